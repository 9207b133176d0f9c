//! The SQL functions that SQLite lacks as it is built, and those of its own that know only ASCII letters.

use rusqlite::{
    Connection, Error, Result,
    functions::{Aggregate, Context, FunctionFlags},
    types::{Value, ValueRef},
};
use unicode_normalization::UnicodeNormalization;

const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);
const LONGEST_PATTERN_BYTES: usize = 1000;
/// A median holds all its values, outside the memory that SQLite bounds.
const MOST_VALUES: usize = 10_000_000;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;
/// It is given values in ascending order, and a fraction from 0 to 1.
type Measure = fn(&[f64], f64) -> f64;

const ROUNDING: [(&str, Unary); 4] =
    [("floor", f64::floor), ("ceil", f64::ceil), ("ceiling", f64::ceil), ("trunc", f64::trunc)];
#[rustfmt::skip]
const UNARY: [(&str, Unary); 20] = [
    ("sqrt", f64::sqrt), ("exp", f64::exp), ("ln", f64::ln), ("log", f64::log10), ("log10", f64::log10),
    ("log2", f64::log2), ("sin", f64::sin), ("cos", f64::cos), ("tan", f64::tan), ("asin", f64::asin),
    ("acos", f64::acos), ("atan", f64::atan), ("sinh", f64::sinh), ("cosh", f64::cosh), ("tanh", f64::tanh),
    ("asinh", f64::asinh), ("acosh", f64::acosh), ("atanh", f64::atanh), ("degrees", f64::to_degrees),
    ("radians", f64::to_radians),
];
const BINARY: [(&str, Binary); 4] =
    [("pow", f64::powf), ("power", f64::powf), ("atan2", f64::atan2), ("log", |base, x| x.log(base))];
/// Each statistic has the number that its second argument is a fraction of, if it takes one.
const STATISTICS: [(&str, Option<f64>, Measure); 9] = [
    ("median", None, |values, _| quantile(values, 0.5)),
    ("percentile", Some(100.0), quantile),
    ("percentile_cont", Some(1.0), quantile),
    ("variance", None, |values, _| variance(values, 1)),
    ("var_samp", None, |values, _| variance(values, 1)),
    ("var_pop", None, |values, _| variance(values, 0)),
    ("stddev", None, |values, _| variance(values, 1).sqrt()),
    ("stddev_samp", None, |values, _| variance(values, 1).sqrt()),
    ("stddev_pop", None, |values, _| variance(values, 0).sqrt()),
];

/// Adds the functions to a connection. SQLite makes null of a result that is not a number.
pub(super) fn add(connection: &mut Connection) -> Result<()> {
    for (name, function) in ROUNDING {
        connection.create_scalar_function(name, 1, FLAGS, move |call| {
            Ok(match (call.get_raw(0), number(call, 0)?.map(function)) {
                (ValueRef::Integer(whole), _) => Value::Integer(whole),
                (_, Some(whole)) if whole.abs() < 9e15 => Value::Integer(whole as i64),
                (_, other) => other.map_or(Value::Null, Value::Real),
            })
        })?;
    }
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, FLAGS, move |call| {
            Ok(number(call, 0)?.map(function).filter(|result| result.is_finite()))
        })?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, FLAGS, move |call| {
            Ok(number(call, 0)?.zip(number(call, 1)?).map(|(a, b)| function(a, b)))
        })?;
    }
    connection.create_scalar_function("mod", 2, FLAGS, |call| {
        Ok(match (call.get_raw(0), call.get_raw(1)) {
            (ValueRef::Integer(a), ValueRef::Integer(b)) => {
                a.checked_rem(b).map_or(Value::Null, Value::Integer)
            }
            _ => number(call, 0)?.zip(number(call, 1)?).map_or(Value::Null, |(a, b)| Value::Real(a % b)),
        })
    })?;
    connection.create_scalar_function("pi", 0, FLAGS, |_| Ok(std::f64::consts::PI))?;
    for (name, whole, measure) in STATISTICS {
        let arguments = 1 + i32::from(whole.is_some());
        connection.create_aggregate_function(name, arguments, FLAGS, Statistic { whole, measure })?;
    }
    connection
        .create_scalar_function("lower", 1, FLAGS, |call| Ok(text(call, 0).map(|it| it.to_lowercase())))?;
    connection
        .create_scalar_function("upper", 1, FLAGS, |call| Ok(text(call, 0).map(|it| it.to_uppercase())))?;
    connection.create_scalar_function("like", 2, FLAGS, like)?;
    connection.create_scalar_function("like", 3, FLAGS, like)?;
    connection.create_collation("NOCASE", |a, b| folded(a).cmp(folded(b)))
}

struct Statistic {
    whole: Option<f64>,
    measure: Measure,
}

impl Aggregate<(Vec<f64>, f64), Option<f64>> for Statistic {
    fn init(&self, call: &mut Context<'_>) -> Result<(Vec<f64>, f64)> {
        let Some(whole) = self.whole else { return Ok((Vec::new(), 0.0)) };
        let part = number(call, 1)?.filter(|part| (0.0..=whole).contains(part));
        Ok((Vec::new(), part.ok_or_else(|| refusal(format!("a percentile is from 0 to {whole}")))? / whole))
    }

    fn step(&self, call: &mut Context<'_>, (values, _): &mut (Vec<f64>, f64)) -> Result<()> {
        if values.len() >= MOST_VALUES {
            return Err(refusal(format!("a statistic takes at most {MOST_VALUES} values")));
        }
        values.extend(number(call, 0)?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, all: Option<(Vec<f64>, f64)>) -> Result<Option<f64>> {
        Ok(all.filter(|(values, _)| !values.is_empty()).map(|(mut values, fraction)| {
            values.sort_by(f64::total_cmp);
            (self.measure)(&values, fraction)
        }))
    }
}

fn quantile(values: &[f64], fraction: f64) -> f64 {
    let place = fraction * (values.len() - 1) as f64;
    let (low, high) = (values[place.floor() as usize], values[place.ceil() as usize]);
    low + (high - low) * place.fract()
}

fn variance(values: &[f64], fewer: usize) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - fewer) as f64
}

/// Reads an argument as a number. Other text is an error, where SQLite's own sums take it as 0.
fn number(call: &Context<'_>, index: usize) -> Result<Option<f64>> {
    match call.get_raw(index) {
        ValueRef::Integer(number) => Ok(Some(number as f64)),
        ValueRef::Real(number) => Ok(Some(number)),
        _ => {
            let parse =
                |text: String| text.trim().parse().map_err(|_| refusal(format!("'{text}' is no number")));
            text(call, index).map(parse).transpose()
        }
    }
}

fn text(call: &Context<'_>, index: usize) -> Option<String> {
    match call.get_raw(index) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(format!("{number:?}")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    }
}

fn refusal(why: String) -> Error {
    Error::UserFunctionError(why.into())
}

/// The letters of a text in lower case, with composed accents.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.nfc().filter_map(|letter| if letter == 'ς' { Some('σ') } else { letter.to_lowercase().next() })
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Letter(char),
    One,
    Any,
}

/// `like(pattern, text, escape?)`, which SQLite calls for `text LIKE pattern`.
fn like(call: &mut Context<'_>) -> Result<Option<bool>> {
    let Some((written, subject)) = text(call, 0).zip(text(call, 1)) else { return Ok(None) };
    if written.len() > LONGEST_PATTERN_BYTES {
        return Err(refusal(format!("a `like` pattern has at most {LONGEST_PATTERN_BYTES} bytes")));
    }
    let escape = (call.len() > 2).then(|| folded(&text(call, 2)?).next()).flatten();
    let (mut letters, mut pattern) = (folded(&written), Vec::new());
    while let Some(letter) = letters.next() {
        pattern.push(match letter {
            _ if Some(letter) == escape => Wanted::Letter(letters.next().unwrap_or(letter)),
            '%' => Wanted::Any,
            '_' => Wanted::One,
            _ => Wanted::Letter(letter),
        });
    }
    // After a mismatch, the last `%` takes one more letter.
    let (subject, mut at, mut next, mut retry) = (Vec::from_iter(folded(&subject)), 0, 0, None);
    while let Some(&letter) = subject.get(at) {
        match (pattern.get(next), retry) {
            (Some(Wanted::Any), _) => (next, retry) = (next + 1, Some((next, at))),
            (Some(&wanted), _) if [Wanted::One, Wanted::Letter(letter)].contains(&wanted) => {
                (next, at) = (next + 1, at + 1)
            }
            (_, Some((any, from))) => (next, at) = (any, from + 1),
            (_, None) => return Ok(Some(false)),
        }
    }
    Ok(Some(pattern.iter().skip(next).all(|wanted| *wanted == Wanted::Any)))
}
