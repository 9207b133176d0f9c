//! Keeps a table's figures in their rows and columns.

use std::{cmp::Ordering, collections::HashSet, ops::Range};

use crate::{
    rows::{self, Row},
    words::{Glyph, Word},
};

/// The baselines of one row of a table differ by at most this many font sizes.
const ROW_TOLERANCE: f32 = 0.2;
/// Most lines of prose are more font sizes wide than this, and most cells fewer.
const MAX_CELL_WIDTH: f32 = 11.0;
/// A cell that is wrapped has at most this many lines. It stays whole, and the next cell follows it.
const WRAPPED_CELL_LINES: usize = 12;
/// What stands for an empty cell in a column of figures.
const BLANK: &str = "(blank)";

/// Joins the pieces of rows that were drawn apart: a table that is drawn column by column, or values that were
/// printed onto a finished form.
pub(crate) fn join_rows(rows: &mut Vec<Row>) {
    let is_wide = |row: &Row| {
        row.cells().map(extent).any(|cell| cell.end - cell.start > MAX_CELL_WIDTH * row.level.size)
    };
    let has_figure: Vec<bool> = rows.iter().map(|row| row.cells().any(is_figure)).collect();
    let is_long = |row: &Row| is_wide(row) && !row.cells().any(is_figure);
    let (long, figures): (Vec<bool>, Vec<bool>) =
        rows.iter().map(|row| (is_long(row), is_figure(&row.words))).unzip();
    let around =
        |index: usize, reach: usize| index.saturating_sub(reach)..(index + reach + 1).min(long.len());
    let is_prose = |index: usize| {
        !has_figure[index] && long[around(index, 2)].iter().filter(|is_long| **is_long).count() >= 2
    };
    let is_in_column =
        |index: usize| figures[index] && figures[around(index, 1)].iter().filter(|is| **is).count() > 1;
    let mut by_height: Vec<(Glyph, usize)> = rows.iter().map(|row| row.level.clone()).zip(0..).collect();
    by_height.sort_by(|(a, _), (b, _)| downwards(a, b));
    let is_level = |(a, _): &(Glyph, usize), (b, _): &(Glyph, usize)| {
        a.angle == b.angle && b.baseline - a.baseline <= ROW_TOLERANCE * a.size.min(b.size)
    };
    let (mut first, mut last, mut joined) = (usize::MAX, 0, 0);
    for level in by_height.chunk_by(is_level) {
        let mut pieces: Vec<usize> = level.iter().map(|(_, index)| *index).collect();
        // Prose has no more than three columns, or none of figures.
        if pieces.len() <= 3 || !pieces.iter().any(|&piece| figures[piece]) {
            pieces.retain(|&piece| !is_prose(piece));
        }
        pieces.sort_unstable();
        let are_apart = pieces.windows(2).any(|pair| pair[1] - pair[0] > WRAPPED_CELL_LINES);
        let [row, others @ ..] = &pieces[..] else { continue };
        if !others.is_empty() && (are_apart || pieces.iter().any(|&piece| is_in_column(piece))) {
            for &other in others {
                let words = std::mem::take(&mut rows[other].words);
                rows[*row].words.extend(words);
                last = last.max(other);
            }
            rows[*row].sort();
            (first, joined) = (first.min(*row), joined + pieces.len());
        }
    }
    // Where most rows were in pieces, the order in which they were drawn says nothing.
    if rows.get(first..=last).is_some_and(|span| joined * 3 > span.len() * 2) {
        let mut span: Vec<Row> = rows.drain(first..=last).collect();
        span.sort_by(|a, b| downwards(&a.level, &b.level));
        rows.splice(first..first, rows::of(span.into_iter().flat_map(|row| row.words).collect()));
    }
    rows.retain(|row| !row.words.is_empty());
}

fn downwards(a: &Glyph, b: &Glyph) -> Ordering {
    a.angle.cmp(&b.angle).then(a.baseline.total_cmp(&b.baseline))
}

/// Marks the empty cells in columns of figures, so that a debit can be told from a credit.
pub(crate) fn mark_blanks(rows: &mut [Row]) {
    let mut tables: Vec<Vec<usize>> = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if row.cells().count() < 2 || !row.cells().any(is_figure) {
            continue;
        }
        // A wrapped cell may put a few lines between two rows, but a heading of several cells begins a new table.
        let follows = |&above: &usize| {
            let (above, between) = (&rows[above].level, &rows[above + 1..index]);
            (above.angle == row.level.angle && above.baseline < row.level.baseline)
                && (between.len() <= 3 && between.iter().all(|row| row.cells().count() < 3))
        };
        match tables.last_mut() {
            Some(table) if table.last().is_some_and(follows) => table.push(index),
            _ => tables.push(vec![index]),
        }
    }
    for table in tables.iter().filter(|table| table.len() >= 3) {
        let headings = &rows[table[0].saturating_sub(3)..table[0]];
        let columns = columns(&table.iter().map(|&index| &rows[index]).collect::<Vec<_>>(), headings);
        for &index in table {
            let row = &mut rows[index];
            let mut is_empty = vec![true; columns.len()];
            row.cells().for_each(|cell| is_empty[overlapped(&columns, cell)].fill(false));
            // A row with one number among many columns is a heading or a note.
            if is_empty.iter().filter(|is_empty| !**is_empty).count() < if columns.len() > 2 { 2 } else { 1 }
            {
                continue;
            }
            let empty = columns.iter().zip(is_empty).filter(|(_, is_empty)| *is_empty);
            let Glyph { angle, baseline, .. } = row.level;
            row.words.extend(empty.map(|(column, _)| Word::added(BLANK, angle, column.clone(), baseline)));
            row.sort();
        }
    }
}

/// The columns that hold more figures than words. One that is mostly empty needs a heading of its own, or it may be
/// a total that is out of line, or the labels of a chart.
fn columns(rows: &[&Row], headings: &[Row]) -> Vec<Range<f32>> {
    let cells = || rows.iter().flat_map(|row| row.cells());
    let mut columns: Vec<Range<f32>> = cells().filter(|cell| is_figure(cell)).map(extent).collect();
    columns.sort_by(|a, b| a.start.total_cmp(&b.start));
    columns.dedup_by(|next, column| {
        let overlaps = next.start < column.end;
        column.end = if overlaps { column.end.max(next.end) } else { column.end };
        overlaps
    });
    // For each column, these are the number of its figures and of its other cells.
    let mut counts = vec![[0, 0]; columns.len()];
    for cell in cells() {
        counts[overlapped(&columns, cell)]
            .iter_mut()
            .for_each(|count| count[usize::from(!is_figure(cell))] += 1);
    }
    let headed = headings
        .iter()
        .filter(|row| row.cells().count() > 2)
        .flat_map(Row::cells)
        .map(|cell| overlapped(&columns, cell));
    let headed: HashSet<usize> = headed.filter(|under| under.len() == 1).map(|under| under.start).collect();
    let is_column = |index: &usize| {
        let [figures, others] = counts[*index];
        figures > others && (figures * 3 >= rows.len() * 2 || headed.contains(index))
    };
    (0..columns.len()).filter(is_column).map(|index| columns[index].clone()).collect()
}

/// The indexes of the columns that a cell reaches into.
fn overlapped(columns: &[Range<f32>], cell: &[Word]) -> Range<usize> {
    let Range { start, end } = extent(cell);
    let first = columns.partition_point(|column| column.end <= start);
    first..columns.partition_point(|column| column.start < end).max(first)
}

fn extent(cell: &[Word]) -> Range<f32> {
    cell[0].first().start..cell[cell.len() - 1].last().end
}

fn glyphs(words: &[Word]) -> impl Iterator<Item = char> {
    words.iter().flat_map(|word| &word.glyphs).map(Glyph::first)
}

fn is_figure(words: &[Word]) -> bool {
    glyphs(words).any(char::is_numeric) && !glyphs(words).any(char::is_alphabetic)
}
