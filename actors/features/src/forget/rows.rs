//! Forgetting in the events of databases, whose values must stay as distinct as they were.

use std::collections::HashMap;

use silica_events::{DatabaseEvent, Seq, SqlCondition, SqlSource, SqlTest, SqlValue};

/// Gives each different value a marker of its own, so that unique columns stay unique and conditions match
/// the rows that they did.
pub(super) struct Markers {
    /// The log's head, which tells this forgetting's markers from those of others.
    forgetting: Seq,
    numbers: HashMap<String, usize>,
}

impl Markers {
    pub fn new(forgetting: Seq) -> Self {
        Self { forgetting, numbers: HashMap::new() }
    }

    pub fn of(&mut self, value: &str) -> String {
        let next = self.numbers.len() + 1;
        format!(
            "{{{{forgotten:{}.{}}}}}",
            self.forgetting,
            self.numbers.entry(value.to_owned()).or_insert(next)
        )
    }

    /// Replaces the numbers that `is_forgotten`. A row whose id is such a number goes as a whole. The ids by
    /// which a write names its rows are replaced only `with_ids`, since the write then misses those rows.
    pub fn replace_numbers(
        &mut self,
        event: &mut DatabaseEvent,
        with_ids: bool,
        is_forgotten: impl Fn(&str) -> bool,
    ) {
        let values: Vec<&mut SqlValue> = match event {
            DatabaseEvent::RowsInserted(inserted) => {
                inserted.rows.retain(|row| {
                    !(is_forgotten(&row.id.to_string()) && row.values.contains(&SqlValue::Integer(row.id)))
                });
                inserted.rows.iter_mut().flat_map(|row| &mut row.values).collect()
            }
            DatabaseEvent::RowsUpdated(updated) => updated
                .values
                .iter_mut()
                .map(|(_, value)| value)
                .chain(compared(&mut updated.conditions, with_ids))
                .collect(),
            DatabaseEvent::RowsDeleted(deleted) => compared(&mut deleted.conditions, with_ids).collect(),
            DatabaseEvent::CellsUpdated(updated) => {
                updated.rows.retain(|row| !(with_ids && is_forgotten(&row.id.to_string())));
                updated.rows.iter_mut().flat_map(|row| &mut row.values).collect()
            }
            DatabaseEvent::TableAltered(altered) => {
                let sources = altered.columns.iter_mut().map(|(_, source)| source);
                sources
                    .filter_map(|it| if let SqlSource::Value(value) = it { Some(value) } else { None })
                    .collect()
            }
            DatabaseEvent::TableCreated(_) | DatabaseEvent::TableDropped(_) => return,
        };
        for value in values {
            let number = match value {
                SqlValue::Integer(number) => number.to_string(),
                SqlValue::Real(number) => number.to_string(),
                SqlValue::Null | SqlValue::Text(_) => continue,
            };
            if is_forgotten(&number) {
                *value = SqlValue::Text(self.of(&number));
            }
        }
    }
}

fn compared(conditions: &mut [SqlCondition], with_ids: bool) -> impl Iterator<Item = &mut SqlValue> {
    use SqlTest::{Above, AtLeast, AtMost, Below, In, Is, IsNot, Like};
    conditions.iter_mut().filter(move |it| with_ids || it.column != "rowid").flat_map(|condition| {
        match &mut condition.test {
            Is(one) | IsNot(one) | Below(one) | AtMost(one) | Above(one) | AtLeast(one) | Like(one) => {
                std::slice::from_mut(one)
            }
            In(list) => &mut list[..],
        }
    })
}
