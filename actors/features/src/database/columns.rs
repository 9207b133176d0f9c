//! Reading the names and column definitions of a new table. No word of them reaches SQLite as it was
//! written: a definition becomes a [`SqlColumn`], and the SQL is made from that.

use serde_json::{Map, Value};
use silica_core::{Error, Result, text};
use silica_events::{SqlColumn, SqlDefault, SqlType, SqlValue};

use super::values;

pub(super) const LONGEST_NAME_CHARS: usize = 64;
const MOST_COLUMNS: usize = 200;
const LONGEST_DEFINITION_BYTES: usize = 2000;

/// Each type with its names, the usual one first.
const TYPES: [(SqlType, &[&str]); 6] = [
    (SqlType::Text, &["text", "string", "varchar", "char", "date", "time", "datetime", "timestamp", "uuid"]),
    (SqlType::Integer, &["integer", "int", "bigint", "smallint", "serial"]),
    (SqlType::Real, &["real", "float", "double"]),
    (SqlType::Number, &["number", "numeric", "decimal"]),
    (SqlType::Boolean, &["boolean", "bool"]),
    (SqlType::Json, &["json", "object", "array"]),
];

enum Item {
    Column(SqlColumn),
    PrimaryKey(Vec<String>),
    Unique(Vec<String>),
}

/// `name` without spaces around it, if it can be a table's.
pub(super) fn table_name(name: &str) -> Result<&str> {
    let name = name.trim();
    if !is_name(name, "_") || name.starts_with('_') || name.to_lowercase().starts_with("sqlite_") {
        return Err(Error::invalid(format!(
            "`{}` can't be a table's name: use up to {LONGEST_NAME_CHARS} letters, digits and `_`, \
             and begin with a letter, but not with `sqlite_`",
            text::brief(name)
        )));
    }
    Ok(name)
}

/// Columns and keys from an object of names and definitions, a list of `name definition` texts or of objects
/// with `name` and `type`, or one text with commas. A text may also be a key, as in `unique (a, b)`.
pub(super) fn read(given: &Value) -> Result<(Vec<SqlColumn>, Vec<Vec<String>>)> {
    let items: Vec<Item> = match given {
        Value::Object(by_name) => {
            by_name.iter().map(|(name, rest)| named(name, rest).map(Item::Column)).collect()
        }
        Value::Array(list) => list.iter().map(listed).collect(),
        Value::String(all) => words(all).split(|word| *word == ",").map(from_words).collect(),
        _ => Err(bad_shape()),
    }?;
    let (mut columns, mut keys, mut primary) = (Vec::new(), Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::Column(column) => {
                primary.extend(column.primary_key.then(|| column.name.to_lowercase()));
                columns.push(column);
            }
            Item::PrimaryKey(names) => primary.extend(names.iter().map(|name| name.to_lowercase())),
            Item::Unique(names) => keys.push(names),
        }
    }
    check(&columns)?;
    // A primary key of several columns is a key whose columns can't be null.
    for column in columns.iter_mut().filter(|column| primary.contains(&column.name.to_lowercase())) {
        (column.primary_key, column.not_null) = (primary.len() == 1, column.not_null || primary.len() > 1);
    }
    if !primary.is_empty() && !columns.iter().any(|column| column.primary_key) {
        keys.insert(0, primary);
    }
    Ok((columns, keys))
}

/// Checks that these can be all the columns of a table.
pub(super) fn check(columns: &[SqlColumn]) -> Result<()> {
    if columns.is_empty() {
        return Err(bad_shape());
    }
    if columns.len() > MOST_COLUMNS {
        return Err(Error::limit(format!("a table has at most {MOST_COLUMNS} columns")));
    }
    let mut names = std::collections::BTreeSet::new();
    match columns.iter().find(|column| !names.insert(column.name.to_lowercase())) {
        Some(twice) => Err(Error::invalid(format!("two columns are called `{}`; rename one", twice.name))),
        None => Ok(()),
    }
}

/// A column that may be null, and has no default.
pub(super) fn plain(name: &str, kind: SqlType) -> SqlColumn {
    let default = SqlDefault::Value(SqlValue::Null);
    SqlColumn { name: name.to_owned(), kind, primary_key: false, not_null: false, unique: false, default }
}

/// Columns as `create_table` takes them.
pub fn describe(columns: &[SqlColumn]) -> Map<String, Value> {
    let definition = |column: &SqlColumn| {
        let flags = [
            (column.primary_key, " primary key"),
            (column.not_null, " not null"),
            (column.unique, " unique"),
        ];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let default = match &column.default {
            SqlDefault::Value(SqlValue::Null) => String::new(),
            SqlDefault::Value(SqlValue::Integer(number)) => format!(" default {number}"),
            SqlDefault::Value(SqlValue::Real(number)) => format!(" default {number}"),
            SqlDefault::Value(SqlValue::Text(text)) => format!(" default '{}'", text.replace('\'', "''")),
            SqlDefault::CurrentTimestamp => " default current_timestamp".to_owned(),
            SqlDefault::CurrentDate => " default current_date".to_owned(),
        };
        format!("{}{flags}{default}", type_name(column.kind))
    };
    columns.iter().map(|column| (column.name.clone(), definition(column).into())).collect()
}

fn type_name(kind: SqlType) -> &'static str {
    TYPES.iter().find(|known| known.0 == kind).map_or("", |known| known.1[0])
}

fn listed(item: &Value) -> Result<Item> {
    match (item, item["name"].as_str()) {
        (Value::String(whole), _) => from_words(&words(whole)),
        (_, Some(name)) => named(name, item).map(Item::Column),
        _ => Err(bad_shape()),
    }
}

fn from_words(words: &[&str]) -> Result<Item> {
    let is = |word: &str, keyword| word.eq_ignore_ascii_case(keyword);
    let names = |list: &str| {
        let names = list.trim_matches(['(', ')']).split(',');
        names.map(|name| name.trim().trim_matches('"').to_owned()).collect()
    };
    Ok(match words {
        [primary, key, list] if is(primary, "primary") && is(key, "key") => Item::PrimaryKey(names(list)),
        [unique, list] if is(unique, "unique") && list.starts_with('(') => Item::Unique(names(list)),
        [name, definition @ ..] => Item::Column(define(name, definition)?),
        [] => return Err(bad_shape()),
    })
}

fn named(name: &str, definition: &Value) -> Result<SqlColumn> {
    match definition {
        Value::String(definition) => define(name, &words(definition)),
        Value::Object(fields) => define(name, &words(&spelled_out(name, fields)?)),
        _ => Err(bad_shape()),
    }
}

/// Fields such as `"unique": true` as the words of a definition.
fn spelled_out(name: &str, fields: &Map<String, Value>) -> Result<String> {
    let mut definition = fields.get("type").and_then(Value::as_str).unwrap_or("text").to_owned();
    for (field, value) in fields {
        definition += &match (field.to_lowercase().replace('_', "").as_str(), value) {
            ("name" | "description", _) | ("type", Value::String(_)) | (_, Value::Null) => continue,
            ("default", Value::String(text)) if !text.to_lowercase().starts_with("current_") => {
                format!(" default '{}'", text.replace('\'', "''"))
            }
            ("default", Value::String(word)) => format!(" default {word}"),
            ("default", constant) => format!(" default {constant}"),
            ("nullable", Value::Bool(true)) => continue,
            ("nullable", Value::Bool(false)) | ("notnull" | "required", Value::Bool(true)) => {
                " not null".into()
            }
            ("primarykey", Value::Bool(true)) => " primary key".into(),
            ("unique", Value::Bool(true)) => " unique".into(),
            ("autoincrement", _) | (_, Value::Bool(false)) => continue,
            _ => return Err(unknown_word(name, field)),
        };
    }
    Ok(definition)
}

fn define(name: &str, definition: &[&str]) -> Result<SqlColumn> {
    let name = column_name(name)?;
    if definition.iter().map(|word| word.len()).sum::<usize>() > LONGEST_DEFINITION_BYTES {
        return Err(Error::limit(format!(
            "a column's definition has at most {LONGEST_DEFINITION_BYTES} bytes"
        )));
    }
    let mut words = definition.iter().copied();
    let type_word = words.next().unwrap_or("text");
    let known = TYPES.iter().find(|known| known.1.contains(&type_word.to_lowercase().as_str()));
    let mut column = plain(name, known.ok_or_else(|| unknown_word(name, type_word))?.0);
    while let Some(word) = words.next() {
        let mut then = |next: &str| words.next().is_some_and(|word| word.eq_ignore_ascii_case(next));
        match word.to_lowercase().as_str() {
            "primary" if then("key") => column.primary_key = true,
            "not" if then("null") => column.not_null = true,
            "unique" => column.unique = true,
            "default" => column.default = default(&column, words.next().unwrap_or(word))?,
            // Row ids always increase, and lengths are not enforced, as in SQLite itself.
            "autoincrement" | "auto_increment" if column.kind == SqlType::Integer => {}
            "null" | "precision" => {}
            size if size.starts_with('(')
                && size.chars().all(|c| c.is_ascii_digit() || "(), ".contains(c)) => {}
            _ => return Err(unknown_word(name, word)),
        }
    }
    Ok(column)
}

fn default(column: &SqlColumn, word: &str) -> Result<SqlDefault> {
    let quoted = word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let value = match (quoted, word.to_lowercase().as_str()) {
        (Some(text), _) if column.kind == SqlType::Json => values::parse_or_text(&text.replace("''", "'")),
        (Some(text), _) => text.replace("''", "'").into(),
        (None, "current_timestamp") if column.kind == SqlType::Text => {
            return Ok(SqlDefault::CurrentTimestamp);
        }
        (None, "current_date") if column.kind == SqlType::Text => return Ok(SqlDefault::CurrentDate),
        (None, lower) => {
            serde_json::from_str(word).or_else(|_| serde_json::from_str(lower)).map_err(|_| {
                Error::invalid(format!(
                    "`{}` can't be the default of `{}`; use a number, 'text', true or false, \
                 or for a text column current_timestamp or current_date",
                    text::brief(word),
                    column.name
                ))
            })?
        }
    };
    values::convert(&column.name, column.kind, &value).map(SqlDefault::Value)
}

/// Splits at spaces and commas, but not inside quotes or brackets. A comma is a word.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        text = text.trim_start();
        let mut quoted = false;
        let mut ends_word = |c: char| {
            quoted ^= c == '\'';
            !quoted && (c.is_whitespace() || matches!(c, ',' | '('))
        };
        let end = match text.chars().next() {
            None => return words,
            Some(',') => 1,
            Some('(') => text.find(')').map_or(text.len(), |end| end + 1),
            Some(_) => text.find(&mut ends_word).unwrap_or(text.len()),
        };
        let word;
        (word, text) = text.split_at(end);
        words.push(word);
    }
}

/// `name` without spaces around it, if it can be a column's.
pub(super) fn column_name(name: &str) -> Result<&str> {
    let name = name.trim();
    if !is_name(name, "_- ") || name.eq_ignore_ascii_case(values::ROW_ID) {
        return Err(Error::invalid(format!(
            "`{}` can't be a column's name: use up to {LONGEST_NAME_CHARS} letters, digits, spaces, `_` and `-`, \
             begin with a letter or `_`, and leave `rowid` to the row's id",
            text::brief(name)
        )));
    }
    Ok(name)
}

fn is_name(name: &str, signs: &str) -> bool {
    let fits = |c: char| {
        c.is_alphanumeric() || signs.contains(c) || unicode_normalization::char::is_combining_mark(c)
    };
    let begins_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    begins_well && name.chars().count() <= LONGEST_NAME_CHARS && name.chars().all(fits)
}

fn bad_shape() -> Error {
    Error::invalid(
        r#"`columns` must name each column and its type, such as {"name": "text", "age": "integer"}"#,
    )
}

fn unknown_word(column: &str, word: &str) -> Error {
    Error::invalid(format!(
        "`{}` is not understood in the column `{}`; give a type ({}), and then any of \
         `primary key`, `not null`, `unique` and `default VALUE`",
        text::brief(word),
        text::brief(column),
        text::list(TYPES.map(|known| known.1[0]))
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_way_to_write_columns_gives_the_same_and_a_description_reads_back() {
        let expected = json!({
            "id": "integer primary key", "name": "text not null default 'it''s, (a)'", "price": "number unique",
        });
        for given in [
            expected.clone(),
            json!(
                "id INT PRIMARY KEY AUTOINCREMENT, name VARCHAR(20) NOT NULL DEFAULT 'it''s, (a)', price DECIMAL (8, 2) UNIQUE"
            ),
            json!(["id int primary key", {"name": "name", "nullable": false, "default": "it's, (a)"}, "price numeric unique"]),
            json!({"id": {"type": "int", "primaryKey": true}, "name": expected["name"], "price": {"type": "number", "unique": true}}),
        ] {
            assert_eq!(Value::from(describe(&read(&given).unwrap().0)), expected, "{given}");
        }
    }
}
