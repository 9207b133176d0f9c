//! Planning the write that puts a file's rows into a table, without those that it already has.

use std::collections::{BTreeMap, HashMap, HashSet};

use silica_core::{Error, Result, text};
use silica_events::{DatabaseEvent, SqlColumn, SqlRow, SqlType, SqlValue};

use super::{
    Line, Parsed, cells,
    formats::{Dates, Format},
    originals,
};
use crate::database::{
    ImportedRows, Table, TableView, alter, columns, plan, statements,
    store::{Planned, Planning},
    values,
};

/// Where a file's rows go.
pub(in crate::database) struct Target<'a> {
    pub table: &'a str,
    /// The names that columns of the file have in the table.
    pub rename: &'a BTreeMap<String, String>,
    /// The columns of the file that are left out.
    pub drop: &'a [String],
    /// The columns of the file that stay text in a new table.
    pub to_text: &'a [String],
    /// The columns of the table by which a row is recognised.
    pub key: Option<&'a [String]>,
}

/// A column of the file that is imported.
struct Input<'a> {
    name: String,
    cell: usize,
    format: &'a Format,
    kind: SqlType,
    /// The index of its column in the table.
    place: usize,
    /// Whether its dates begin with the day. They stay as they are written if this is `None`.
    day_first: Option<bool>,
}

pub(in crate::database) fn plan(
    at: Planning<'_>,
    file: &Parsed,
    target: &Target<'_>,
) -> Planned<ImportedRows> {
    let (mut inputs, mut notes) = (inputs(file, target)?, file.layout.notes.clone());
    let (mut table, mut events, known) = match at.catalog.table(target.table) {
        Ok(table) => (table.clone(), Vec::new(), statements::rows(at.connection, &table.name, &[])?),
        Err(_) => {
            let columns = inputs.iter().map(|input| columns::plain(&input.name, input.kind)).collect();
            let keys = Vec::from_iter(target.key.map(<[String]>::to_vec));
            let table = alter::new_table(at.catalog, target.table, columns, keys)?;
            let events = alter::creation(&table);
            (table, events, Vec::new())
        }
    };
    let by_position =
        !file.layout.has_header && target.rename.is_empty() && inputs.len() == table.columns.len();
    for (position, input) in inputs.iter_mut().enumerate() {
        input.place = if by_position { position } else { place(&table, &input.name)? };
        events.extend(input.adapt(&mut table, &known, &mut notes)?);
    }
    let places: Vec<usize> = inputs.iter().map(|input| input.place).collect();
    if places.iter().collect::<HashSet<_>>().len() < places.len() {
        return Err(Error::invalid("two columns of the file would go to the same column of the table").into());
    }

    // Two equal payments on one day are two rows, so each row of the table stands for only one of the file.
    let key = key(&table, &places, target.key)?;
    let whole = |row: &SqlRow| statements::fingerprint(places.iter().map(|&place| &row.values[place]));
    let key_of = |row: &SqlRow| {
        let values = key.iter().map(|&place| &row.values[place]);
        (!key.is_empty() && values.clone().all(|value| *value != SqlValue::Null))
            .then(|| statements::fingerprint(values))
    };
    let mut keys = HashSet::<_>::from_iter(known.iter().filter_map(key_of));
    // Without a key, a row is known by what it held at first, or else by what it holds now.
    let first = if key.is_empty() && !known.is_empty() {
        originals::of(at.log, at.stream, &table, &known)?
    } else {
        Vec::new()
    };
    let (mut alike, mut matched) = (HashMap::<_, Vec<i64>>::new(), HashSet::new());
    known.iter().chain(&first).for_each(|row| alike.entry(whole(row)).or_default().push(row.id));
    let (mut rows, mut clashes) = (Vec::new(), Vec::new());
    for line in &file.layout.lines {
        let row = cells_of(line, &inputs, &table)
            .and_then(|cells| plan::row(&table, cells, table.last_id, at.limits, at.now));
        let row = row.map_err(|error| Error {
            message: format!("nothing was imported: in line {}, {error}", line.number),
            ..error
        })?;
        if alike
            .get_mut(&whole(&row))
            .is_some_and(|ids| std::iter::from_fn(|| ids.pop()).any(|id| matched.insert(id)))
        {
            continue;
        }
        if key_of(&row).is_some_and(|key| !keys.insert(key)) {
            clashes.push(line.number.to_string());
        } else {
            table.last_id = table.last_id.max(row.id);
            rows.push(row);
        }
    }
    if !clashes.is_empty() {
        notes.push(format!(
            "These lines were skipped for their key alone, and may differ from the row that has it: {}.",
            text::list(clashes)
        ));
    }
    let (inserted, skipped) = (rows.len() as u64, (file.layout.lines.len() - rows.len()) as u64);
    table.rows += inserted;
    events.extend(plan::inserts(&table, rows));
    Ok((events, ImportedRows { inserted, skipped, table: TableView::of(&table), notes }))
}

fn inputs<'a>(file: &'a Parsed, target: &Target<'_>) -> Result<Vec<Input<'a>>> {
    let headings = file.layout.columns.iter().map(|(name, _)| columns::plain(name, SqlType::Text));
    let headings = Table { name: "the file".to_owned(), columns: headings.collect(), ..Table::default() };
    let input = |((name, cell), format): (&(String, usize), &'a Format)| {
        Some(Input { name: name.clone(), cell: *cell, format, kind: format.kind, place: 0, day_first: None })
    };
    let mut inputs: Vec<Option<Input<'a>>> =
        file.layout.columns.iter().zip(&file.formats).map(input).collect();
    for (heading, name) in target.rename {
        let name = columns::column_name(name)?;
        inputs[headings.column(heading)?].iter_mut().for_each(|input| name.clone_into(&mut input.name));
    }
    for heading in target.to_text {
        inputs[headings.column(heading)?].iter_mut().for_each(|input| input.kind = SqlType::Text);
    }
    for heading in target.drop {
        inputs[headings.column(heading)?] = None;
    }
    Ok(inputs.into_iter().flatten().collect())
}

/// The table's column with this name, or with the same letters and digits.
fn place(table: &Table, name: &str) -> Result<usize> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    table.column(name).or_else(|error| {
        let advice = "`rename` gives a column of the file its name in the table, `drop` leaves it out, and `alter_table` adds it";
        let alike = table.columns.iter().position(|column| letters(&column.name) == letters(name));
        alike.ok_or_else(|| Error::invalid(format!("nothing was imported: {error}. {advice}")))
    })
}

/// The columns by which a row is recognised: those that are given, or else a key of the table that the file fills.
fn key(table: &Table, places: &[usize], given: Option<&[String]>) -> Result<Vec<usize>> {
    let find = |key: &[String]| key.iter().map(|name| table.column(name)).collect::<Result<Vec<usize>>>();
    let single = table
        .columns
        .iter()
        .enumerate()
        .filter(|(_, it)| it.primary_key || it.unique)
        .map(|(at, _)| vec![at]);
    let mut keys = single.chain(table.keys.iter().flat_map(|key| find(key)));
    given.map_or_else(
        || Ok(keys.find(|key| key.iter().all(|place| places.contains(place))).unwrap_or_default()),
        find,
    )
}

fn cells_of(line: &Line, inputs: &[Input<'_>], table: &Table) -> Result<Vec<Option<SqlValue>>> {
    let mut cells = vec![None; table.columns.len()];
    for input in inputs {
        cells[input.place] = input.read(line.cell(input.cell), &table.columns[input.place])?;
    }
    Ok(cells)
}

impl Input<'_> {
    /// Settles how the column is read into this table, and returns the change that the table needs for it.
    fn adapt(
        &mut self,
        table: &mut Table,
        known: &[SqlRow],
        notes: &mut Vec<String>,
    ) -> Result<Option<DatabaseEvent>> {
        let column = &mut table.columns[self.place];
        let held = known.iter().map(|row| &row.values[self.place]).find(|value| **value != SqlValue::Null);
        // A column that was empty in every earlier file had no type to go by.
        let gets_type = !known.is_empty()
            && held.is_none()
            && *column == columns::plain(&column.name, SqlType::Text)
            && self.kind == SqlType::Number;
        if gets_type {
            column.kind = SqlType::Number;
        }
        let (name, Format { doubtful_number, obstacle, dates, .. }) = (&column.name, self.format);
        let held = if let Some(SqlValue::Text(text)) = held { Some(text.as_str()) } else { None };
        match dates {
            Dates::None => {}
            _ if held.is_some_and(|date| {
                !cells::is_iso(date) && [true, false].iter().any(|&it| cells::date(date, it).is_some())
            }) => {}
            Dates::DayFirst(day_first) => self.day_first = Some(*day_first),
            Dates::Doubtful(date) => {
                let problem = format!(
                    r#"nothing in the file says whether {date} in `{name}` begins with the day; give `format` {{"day_first": true}} or false"#
                );
                if held.is_some() {
                    return Err(Error::ambiguous(format!("nothing was imported: {problem}")));
                }
                notes.push(format!("Dates were kept as they are written, and don't sort: {problem} in an import into a new table."));
            }
        }
        match (column.kind, obstacle, doubtful_number) {
            (SqlType::Text, Some(why), _) if known.is_empty() => {
                notes.push(format!("`{name}` is text, and can't be summed, because {why}."))
            }
            (SqlType::Text | SqlType::Json, ..) | (.., None) => {}
            (.., Some(number)) => {
                return Err(Error::ambiguous(format!(
                    r#"nothing was imported: nothing in the file says whether {number} in `{name}` has decimals or thousands; give `format` {{"decimal": "."}} or ",""#
                )));
            }
        }
        Ok(gets_type.then(|| alter::redefinition(table)))
    }

    /// An empty cell gives no value, so that the column's default applies.
    fn read(&self, cell: &SqlValue, column: &SqlColumn) -> Result<Option<SqlValue>> {
        let value = match (cell, column.kind) {
            (SqlValue::Null, _) => return Ok(None),
            (SqlValue::Text(text), SqlType::Text) => {
                let date = self.day_first.and_then(|day_first| cells::date(text, day_first));
                return Ok(Some(SqlValue::Text(date.unwrap_or_else(|| text.clone()))));
            }
            (SqlValue::Text(text), kind) if kind != SqlType::Json && cells::is_placeholder(text) => {
                return Ok(None);
            }
            (SqlValue::Text(text), SqlType::Integer | SqlType::Real | SqlType::Number) => {
                let unfit = || {
                    let (name, text) = (&column.name, text::brief(text));
                    Error::invalid(format!(
                        "`{name}` holds numbers, not `{text}`; `alter_table` with `to_text` makes it a column of text"
                    ))
                };
                cells::amount(text, self.format.decimal).ok_or_else(unfit)?.value
            }
            _ => cell.clone(),
        };
        values::fit(column, &value).map(Some)
    }
}
