//! Turning the JSON of a call into the values and conditions of a table.

use serde_json::{Map, Number, Value};
use silica_core::{Error, Result, text};
use silica_events::{SqlColumn, SqlCondition, SqlTest, SqlType, SqlValue};

use super::Table;

/// What SQLite calls a row's id. No column may have this name.
pub(super) const ROW_ID: &str = "rowid";
const MOST_LISTED_VALUES: usize = 1000;

/// `value` as a column of this type holds it. What can't be held without loss is refused.
pub(super) fn convert(column: &str, kind: SqlType, value: &Value) -> Result<SqlValue> {
    let scalar = || match value {
        Value::String(text) => parse_or_text(&text.trim().to_lowercase()),
        other => other.clone(),
    };
    let (converted, expected) = match (kind, value) {
        (_, Value::Null) => return Ok(SqlValue::Null),
        (SqlType::Text, Value::String(text)) => return Ok(SqlValue::Text(text.clone())),
        (SqlType::Text | SqlType::Json, _) => return Ok(SqlValue::Text(value.to_string())),
        (SqlType::Integer, _) => (whole(&scalar()).map(SqlValue::Integer), "whole numbers of 64 bits"),
        (SqlType::Real, _) => (scalar().as_f64().map(SqlValue::Real), "numbers"),
        (SqlType::Number, _) => (scalar().as_number().and_then(number), "numbers"),
        (SqlType::Boolean, _) => {
            (whole(&scalar()).filter(|bit| (0..=1).contains(bit)).map(SqlValue::Integer), "true or false")
        }
    };
    converted.ok_or_else(|| {
        Error::invalid(format!("`{column}` holds {expected}, not {}", text::brief(&value.to_string())))
    })
}

/// A value as JSON, from which [`convert`] gives it back. A number that is not finite becomes text.
pub(super) fn to_json(value: &SqlValue) -> Value {
    match value {
        SqlValue::Null => Value::Null,
        SqlValue::Integer(number) => (*number).into(),
        SqlValue::Real(number) if number.is_finite() => (*number).into(),
        SqlValue::Real(infinite) => infinite.to_string().into(),
        SqlValue::Text(text) => text.as_str().into(),
    }
}

/// Like [`convert`], for a value that SQL or a file gives. For a JSON column, its text is the JSON.
pub(super) fn fit(column: &SqlColumn, value: &SqlValue) -> Result<SqlValue> {
    match (column.kind, value) {
        (SqlType::Json, SqlValue::Text(json)) => convert(&column.name, column.kind, &parse_or_text(json)),
        _ => convert(&column.name, column.kind, &to_json(value)),
    }
}

/// The JSON that `text` is, or else the text itself.
pub(super) fn parse_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

/// Conditions from an object of columns. Each has a value, a list of values, or an object of
/// operators and values.
pub(super) fn conditions(table: &Table, given: &Map<String, Value>) -> Result<Vec<SqlCondition>> {
    let mut conditions = Vec::new();
    for (name, wanted) in given {
        let (column, kind) = match table.column(name) {
            Ok(index) => (table.columns[index].name.as_str(), table.columns[index].kind),
            // `insert` calls the row's id `id`.
            Err(_) if [ROW_ID, "id"].contains(&name.to_lowercase().as_str()) => (ROW_ID, SqlType::Integer),
            Err(unknown) => return Err(unknown),
        };
        let tests = match wanted {
            Value::Object(operators) if !operators.is_empty() => {
                operators.iter().map(|(operator, value)| test(column, kind, operator, value)).collect()
            }
            Value::Object(_) => Err(unknown_operator(column, "{}")),
            Value::Array(_) => test(column, kind, "in", wanted).map(|test| vec![test]),
            _ => test(column, kind, "=", wanted).map(|test| vec![test]),
        }?;
        conditions.extend(tests.into_iter().map(|test| SqlCondition { column: column.to_owned(), test }));
    }
    Ok(conditions)
}

fn test(column: &str, kind: SqlType, operator: &str, value: &Value) -> Result<SqlTest> {
    // A whole number can be compared with 2.5, though it can't be that.
    let kind = if kind == SqlType::Integer && value.is_f64() { SqlType::Number } else { kind };
    let one = || convert(column, kind, value);
    Ok(match (operator.trim().trim_start_matches('$').to_lowercase().as_str(), value) {
        ("=" | "==" | "eq" | "is", _) => SqlTest::Is(one()?),
        ("!=" | "<>" | "ne" | "not", _) => SqlTest::IsNot(one()?),
        ("<" | "lt", _) => SqlTest::Below(one()?),
        ("<=" | "lte", _) => SqlTest::AtMost(one()?),
        (">" | "gt", _) => SqlTest::Above(one()?),
        (">=" | "gte", _) => SqlTest::AtLeast(one()?),
        ("like", _) => SqlTest::Like(convert(column, SqlType::Text, value)?),
        ("in", Value::Array(list)) if list.len() > MOST_LISTED_VALUES => {
            return Err(Error::limit(format!("a condition lists at most {MOST_LISTED_VALUES} values")));
        }
        ("in", Value::Array(list)) => {
            SqlTest::In(list.iter().map(|value| convert(column, kind, value)).collect::<Result<_>>()?)
        }
        ("in", _) => SqlTest::Is(one()?),
        _ => return Err(unknown_operator(column, operator)),
    })
}

fn whole(value: &Value) -> Option<i64> {
    // Past 2^53, a float may not be the number that was written.
    let exact = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 9e15);
    value.as_i64().or(value.as_bool().map(i64::from)).or(exact.map(|number| number as i64))
}

fn number(number: &Number) -> Option<SqlValue> {
    number.as_i64().map(SqlValue::Integer).or(number.as_f64().map(SqlValue::Real))
}

fn unknown_operator(column: &str, operator: &str) -> Error {
    Error::invalid(format!(
        r#"`{}` is no condition on `{column}`; give a value, a list of values, or operators such as {{">": 3}}: =, !=, <, <=, >, >=, like, in"#,
        text::brief(operator)
    ))
}
