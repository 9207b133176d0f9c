//! What Silica adds to the board file: due dates, label colours, and marks on archived cards and edited comments.
//!
//! The stored cards, comments and boards have no fields for these. They are kept among the other fields of the
//! file, so an export, an import and an undo carry them along.

use serde_json::{Map, Value};
use silica_events::{Card, DueDate, JsonText};

use super::Board;

const DUE_AT: &str = "dueAt";
const DUE_COMPLETE: &str = "dueComplete";
const LABEL_COLORS: &str = "labelColors";
/// The id of the column that an archived card was in.
pub(crate) const ARCHIVED_FROM: &str = "archivedFrom";
/// When a comment was last edited.
pub(crate) const EDITED_AT: &str = "editedAt";

/// Reads one of an object's other fields. A missing one is null.
pub(crate) fn field(rest: &Option<JsonText>, key: &str) -> Value {
    let rest = rest.as_ref().filter(|rest| rest.as_str().contains(key));
    rest.and_then(|rest| rest.to_value().get(key).cloned()).unwrap_or_default()
}

/// Writes one of an object's other fields, or removes it if `value` is `None`.
pub(crate) fn set_field(rest: &mut Option<JsonText>, key: &str, value: Option<Value>) {
    let fields = object(rest.as_ref().map(JsonText::to_value).unwrap_or_default());
    *rest = with(fields, key, value).map(JsonText::from);
}

/// Returns a card's due date.
pub(crate) fn due_of(card: &Card) -> Option<DueDate> {
    let at = field(&card.rest, DUE_AT).as_str()?.to_owned();
    Some(DueDate { at, complete: field(&card.rest, DUE_COMPLETE) == true })
}

pub(super) fn set_due(card: &mut Card, due: Option<&DueDate>) {
    set_field(&mut card.rest, DUE_AT, due.map(|due| due.at.as_str().into()));
    set_field(&mut card.rest, DUE_COMPLETE, due.filter(|due| due.complete).map(|_| true.into()));
}

impl Board {
    /// Returns the colours that were chosen for labels, by the label's name.
    pub(crate) fn label_colors(&self) -> Map<String, Value> {
        object(field(&self.rest, LABEL_COLORS))
    }

    /// Returns the colour that was chosen for a label.
    pub(crate) fn label_color(&self, label: &str) -> Option<String> {
        self.label_colors().get(label)?.as_str().map(str::to_owned)
    }

    pub(super) fn set_label_color(&mut self, label: &str, color: Option<&str>) {
        let colors = with(self.label_colors(), label, color.map(Value::from));
        set_field(&mut self.rest, LABEL_COLORS, colors);
    }
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

/// Returns an object with one field set or removed, unless that leaves it empty.
fn with(mut fields: Map<String, Value>, key: &str, value: Option<Value>) -> Option<Value> {
    match value {
        Some(value) => fields.insert(key.to_owned(), value),
        None => fields.shift_remove(key),
    };
    (!fields.is_empty()).then_some(Value::Object(fields))
}
