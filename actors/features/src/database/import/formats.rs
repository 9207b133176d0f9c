//! Working out how each column writes its numbers and dates. Its own values decide, then the other columns'.

use std::{cmp::Ordering, collections::BTreeSet};

use silica_core::text;
use silica_events::{SqlType, SqlValue};

use super::{FileFormat, cells, layout::Layout};

/// How one column of a file is read.
pub(super) struct Format {
    /// The type that it gets in a new table.
    pub kind: SqlType,
    pub decimal: char,
    /// A value that would be another number with the other decimal mark, if nothing in the file decides.
    pub doubtful_number: Option<String>,
    /// Why it is text, though most of its values are numbers.
    pub obstacle: Option<String>,
    pub dates: Dates,
}

pub(super) enum Dates {
    None,
    DayFirst(bool),
    /// Nothing in the file says whether this date begins with its day.
    Doubtful(String),
}

/// How a column's texts fare under two conventions: the point and the comma, or the month and the day first.
#[derive(Default)]
struct Tally<'a> {
    texts: usize,
    read: [usize; 2],
    /// The first text that both read, but differently.
    differing: Option<&'a str>,
}

impl<'a> Tally<'a> {
    fn of<T: PartialEq>(
        texts: impl Iterator<Item = &'a str>,
        read: impl Fn(&'a str, bool) -> Option<T>,
    ) -> Self {
        let mut tally = Self::default();
        for text in texts {
            let [first, second] = [false, true].map(|convention| read(text, convention));
            tally.texts += 1;
            tally.read =
                [tally.read[0] + usize::from(first.is_some()), tally.read[1] + usize::from(second.is_some())];
            tally.differing = tally.differing.or(first.zip(second).filter(|(a, b)| a != b).map(|_| text));
        }
        tally
    }

    fn reads_most(&self) -> bool {
        self.read[0].max(self.read[1]) * 2 > self.texts
    }

    /// Whether the second convention reads more of the texts, if one does.
    fn choice(&self) -> Option<bool> {
        Some(self.read[1].cmp(&self.read[0])).filter(|order| order.is_ne()).map(Ordering::is_gt)
    }

    /// The choice that all columns agree on which have one.
    fn common(all: &[Self]) -> Option<bool> {
        let choices: BTreeSet<bool> =
            all.iter().filter(|it| it.reads_most()).filter_map(Self::choice).collect();
        choices.first().copied().filter(|_| choices.len() == 1)
    }
}

/// Returns the format of each of a layout's columns.
pub(super) fn of(layout: &Layout, given: &FileFormat) -> Vec<Format> {
    let mark = |is_comma| if is_comma { ',' } else { '.' };
    let texts = |index: usize| texts(layout, index).map(|(_, text)| text);
    let indexes = || layout.columns.iter().map(|(_, index)| *index);
    let numbers = Vec::from_iter(indexes().map(|index| {
        Tally::of(texts(index), |text, is_comma| {
            cells::amount(text, mark(is_comma)).map(|amount| amount.value)
        })
    }));
    let dates = Vec::from_iter(indexes().map(|index| Tally::of(texts(index), cells::date)));
    let (usual_comma, usual_day_first) = (Tally::common(&numbers), Tally::common(&dates));
    let format = |((index, numbers), dates): ((usize, Tally<'_>), Tally<'_>)| {
        let decided = given.decimal.or(numbers.choice().or(usual_comma).map(mark));
        let decimal = decided.unwrap_or('.');
        let obstacle = obstacle(layout, index, decimal);
        let is_typed = layout
            .lines
            .iter()
            .any(|line| matches!(line.cell(index), SqlValue::Integer(_) | SqlValue::Real(_)));
        let is_boolean = |text: &str| ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
        let kind = match obstacle {
            None if is_typed || numbers.texts > 0 => SqlType::Number,
            Some(_) if !is_typed && texts(index).all(is_boolean) => SqlType::Boolean,
            _ => SqlType::Text,
        };
        let dates = match (given.day_first.or(dates.choice()).or(usual_day_first), dates.differing) {
            _ if !dates.reads_most() => Dates::None,
            (None, Some(date)) => Dates::Doubtful(date.to_owned()),
            (day_first, _) => Dates::DayFirst(day_first.unwrap_or(true)),
        };
        Format {
            kind,
            decimal,
            doubtful_number: numbers.differing.filter(|_| decided.is_none()).map(str::to_owned),
            obstacle: obstacle.flatten().filter(|_| is_typed || numbers.reads_most()),
            dates,
        }
    };
    indexes().zip(numbers).zip(dates).map(format).collect()
}

/// A column's texts with their lines' numbers, without those that only stand for no value.
fn texts(layout: &Layout, index: usize) -> impl Iterator<Item = (usize, &str)> {
    layout.lines.iter().filter_map(move |line| match line.cell(index) {
        SqlValue::Text(text) if !cells::is_placeholder(text) => Some((line.number, text.as_str())),
        _ => None,
    })
}

/// Returns `Some` if a column can't be one of numbers, with the cause unless its values are plainly codes.
fn obstacle(layout: &Layout, index: usize, decimal: char) -> Option<Option<String>> {
    let mut unit = "";
    texts(layout, index).find_map(|(line, text)| match cells::amount(text, decimal) {
        None => Some(Some(format!("line {line} has `{}`", text::brief(text)))),
        Some(amount) if amount.is_code => Some(None),
        Some(amount) if amount.unit.is_empty() => None,
        Some(amount) => {
            let other = std::mem::replace(&mut unit, amount.unit);
            (!other.is_empty() && other != unit).then(|| Some(format!("it has both {other} and {unit}")))
        }
    })
}
