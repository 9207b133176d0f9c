//! A table as Markdown, with each cell under its heading.

use std::collections::{BTreeMap, BTreeSet};

use htmd::{
    element_handler::{Context, Handlers},
    node::Node,
};

use super::node::{self, attribute, children, contains};
use crate::markdown;

/// HTML's own limit on `colspan`.
const MAX_COLUMN_SPAN: usize = 1000;
/// How many cells spans may add to a table. The rows after that are left out, with a note.
const MAX_ADDED_CELLS: usize = 200_000;
/// A longer text is not repeated in each row or column that its cell spans.
const MAX_REPEATED_BYTES: usize = 200;
/// A cell with several paragraphs and this much text is a part of the page's layout.
const LAYOUT_CELL_BYTES: usize = 1000;

struct Cell {
    text: String,
    is_heading: bool,
    columns: usize,
    rows: usize,
}

/// A row's cells by the column in which they start, each with whether it started in a row above.
type PlacedRow<'a> = BTreeMap<usize, (&'a Cell, bool)>;

pub(super) fn convert(handlers: &dyn Handlers, table: &Node<'_>) -> String {
    let shown = |parent: &Node<'_>, tags: &[&str], on_child: &mut dyn FnMut(&Node<'_>)| {
        children(parent).filter(|it| node::is(it, tags) && !node::is_hidden(it)).for_each(|it| on_child(&it));
    };
    let text = |node: &Node<'_>| {
        handlers.handle(node, Context::BLOCK).map(|it| it.content.trim().to_owned()).unwrap_or_default()
    };
    let (mut blocks, mut rows, mut has_blocks) = (Vec::new(), Vec::<Vec<Cell>>::new(), false);
    shown(table, &["caption"], &mut |caption| blocks.push(text(caption)));
    for part in ["thead", "tbody", "tfoot"] {
        shown(table, &[part], &mut |group| {
            let first = rows.len();
            shown(group, &["tr"], &mut |row| {
                let mut cells = Vec::new();
                shown(row, &["td", "th"], &mut |cell| {
                    has_blocks |= contains(cell, &["table", "h1", "h2", "h3", "pre"]);
                    cells.push(Cell {
                        text: text(cell),
                        is_heading: part == "thead" || node::is(cell, &["th"]),
                        columns: span(cell, "colspan").clamp(1, MAX_COLUMN_SPAN),
                        rows: span(cell, "rowspan"),
                    });
                });
                rows.push(cells);
            });
            // A span ends with its group of rows, and 0 stands for all the rest of the group.
            for (row, left) in rows.iter_mut().skip(first).rev().zip(1..) {
                row.iter_mut()
                    .filter(|cell| !(1..=left).contains(&cell.rows))
                    .for_each(|cell| cell.rows = left);
            }
        });
    }
    if is_layout(&rows, has_blocks, attribute(table, "role") == "presentation") {
        blocks.extend(rows.into_iter().flatten().map(|cell| cell.text));
    } else {
        blocks.extend(data(&rows));
    }
    blocks.retain(|block| !block.is_empty());
    format!("\n\n{}\n\n", blocks.join("\n\n"))
}

fn span(cell: &Node<'_>, name: &str) -> usize {
    let written = attribute(cell, name);
    written.trim().split(|c: char| !c.is_ascii_digit()).next().and_then(|it| it.parse().ok()).unwrap_or(1)
}

/// Whether the table only arranges a page, so that its cells are better read one after the other.
fn is_layout(rows: &[Vec<Cell>], has_blocks: bool, says_so: bool) -> bool {
    let filled = |row: &Vec<Cell>| row.iter().filter(|cell| !cell.text.is_empty()).count();
    let (used, wide) = (rows.iter().filter(|it| filled(it) > 0), rows.iter().filter(|it| filled(it) > 1));
    let (used, wide) = (used.count(), wide.count());
    let has_headings = used > 1 && rows.iter().flatten().any(|cell| cell.is_heading);
    let is_long = |cell: &Cell| cell.text.len() > LAYOUT_CELL_BYTES && cell.text.contains("\n\n");
    let is_grid = wide >= 3 && 2 * wide >= used;
    let holds_page = has_blocks || rows.iter().flatten().any(is_long);
    !has_headings && (wide == 0 || (!is_grid && holds_page) || (says_so && holds_page))
}

/// The table, after any title that stands alone in its first row.
fn data(rows: &[Vec<Cell>]) -> Vec<String> {
    let mut placed = place(rows);
    let left_out = rows.len() - placed.len();
    let starts = |row: &PlacedRow<'_>| {
        let own = row.iter().filter(|(_, (cell, is_from_above))| !is_from_above && !cell.text.is_empty());
        own.map(|(&column, _)| column).collect::<Vec<_>>()
    };
    placed.retain(|row| !starts(row).is_empty());
    let mut blocks = Vec::new();
    if let [first, _, ..] = placed.as_slice()
        && let [(title, _)] = first.values().collect::<Vec<_>>().as_slice()
        && title.columns > 1
    {
        blocks.push(title.text.clone());
        placed.remove(0);
    }
    // A column in which nothing starts is only there for the spans or the spacing.
    let columns: Vec<usize> = placed.iter().flat_map(starts).collect::<BTreeSet<_>>().into_iter().collect();
    let mut lines: Vec<Vec<String>> =
        placed.iter().enumerate().map(|(index, row)| line(row, &columns, index == 0)).collect();
    // A first row such as `<th>Born<td>1815` is no header.
    if let Some(first) = placed.first().map(|row| row.values().map(|(cell, _)| cell.is_heading))
        && first.clone().next() == Some(true)
        && first.clone().count() > 1
        && !first.skip(1).any(|is_heading| is_heading)
    {
        lines.insert(0, Vec::new());
    }
    blocks.push(markdown::table(&lines).trim_end().to_owned());
    blocks.extend(
        (left_out > 0).then(|| format!("({left_out} more rows are left out: the table is too large.)")),
    );
    blocks
}

fn place(rows: &[Vec<Cell>]) -> Vec<PlacedRow<'_>> {
    // The cells that reach down from rows above, each with its column and the row at which it ends.
    let (mut spanning, mut placed, mut added) = (Vec::<(usize, &Cell, usize)>::new(), Vec::new(), 0);
    for (index, row) in rows.iter().enumerate() {
        spanning.retain(|&(_, _, end)| end > index);
        let mut cells: PlacedRow<'_> = spanning.iter().map(|&(at, cell, _)| (at, (cell, true))).collect();
        let mut column = 0;
        for cell in row {
            while let Some((start, (above, _))) = cells.range(..=column).next_back()
                && start + above.columns > column
            {
                column = start + above.columns;
            }
            cells.insert(column, (cell, false));
            spanning.push((column, cell, index + cell.rows));
            column += cell.columns;
        }
        // A span to the end of a row adds nothing, unless it is a heading that is repeated.
        let reach = cells
            .last_key_value()
            .map_or(0, |(at, (last, _))| at + if last.is_heading { last.columns } else { 1 });
        added += reach.saturating_sub(row.len());
        if added > MAX_ADDED_CELLS + 10 * index {
            break;
        }
        placed.push(cells);
    }
    placed
}

/// A row's texts. A cell is repeated in each row that it spans, and a heading also in each column.
fn line(row: &PlacedRow<'_>, columns: &[usize], is_first: bool) -> Vec<String> {
    let mut line = Vec::new();
    for (&start, &(cell, is_from_above)) in row.iter().filter(|(_, (cell, _))| !cell.text.is_empty()) {
        let index = |column| columns.partition_point(|&it| it < column);
        let is_short = cell.text.len() <= MAX_REPEATED_BYTES;
        let is_repeated = is_short && (cell.is_heading || is_first) && row.len() > 1;
        let text = if is_from_above && !is_short { "(as above)" } else { &cell.text };
        line.resize(index(start), String::new());
        line.resize(index(start + if is_repeated { cell.columns } else { 1 }), text.to_owned());
    }
    line
}
