//! A page of calls or of what left, as items or as text.

use serde::{Deserialize, Serialize};
use silica_events::Seq;

use super::Report;

/// A page of an audit's list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditPage<T> {
    /// The items, unless a format was given.
    pub items: Vec<T>,
    /// The items in that format. The texts of all pages, joined, are the whole list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Seq>,
}

impl<T: Serialize> AuditPage<T> {
    /// The page in the format that was asked for. Only the first has the header.
    pub(super) fn new<const N: usize>(
        asked: &Report,
        (items, next): (Vec<T>, Option<Seq>),
        title: &str,
        columns: [&str; N],
        cells: fn(&T) -> [String; N],
    ) -> Self {
        let Some(format) = asked.format else { return Self { items, text: None, next } };
        let header = asked.after.is_none().then(|| format.header(title, &columns));
        let lines = items.iter().map(|item| format.line(item, || cells(item).into()));
        Self { text: Some(header.into_iter().chain(lines).collect()), items: Vec::new(), next }
    }
}
