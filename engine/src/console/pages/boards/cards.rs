//! The parts of a card that the board, the card's view and the printed document share.

use askama::{
    Template,
    filters::{HtmlSafe, Safe},
};
use pulldown_cmark::Event;
use silica_features::work::{
    board::{BoardCard, COLORS, CheckItem, DueState, LabelView, content},
    task::Status,
};

use crate::console::{html, markdown, send};

/// How much of a card's content is rendered for its preview.
const PREVIEW_CHARS: usize = 600;
const COMMENT_ICON: &str = "M4 5h16v11H10l-4 4v-4H4z";

/// A card's labels, due date, checklist, comments and work, in short.
#[derive(Template)]
#[template(path = "card_badges.html")]
pub struct Badges<'a> {
    pub card: &'a BoardCard,
    pub labels: &'a [LabelView],
}

impl HtmlSafe for Badges<'_> {}

impl Badges<'_> {
    fn color(&self, label: &str) -> &str {
        let known = self.labels.binary_search_by(|it| it.name.as_str().cmp(label));
        known.map_or(COLORS[0], |index| self.labels[index].color.as_str())
    }

    /// The class of the due date's badge, the word before the date, and the date.
    fn due(&self) -> Option<(&'static str, &'static str, &str)> {
        let due = self.card.due.as_ref()?;
        let (class, words) = match due.state {
            DueState::Overdue => ("failed", "Overdue"),
            DueState::Soon => ("waiting", "Due"),
            DueState::Later => ("", "Due"),
            DueState::Done => ("completed", "Done"),
        };
        Some((class, words, due.at.as_str()))
    }

    /// The class of the checklist's badge, and how many of its items are ticked.
    fn progress(&self) -> Option<(&'static str, String)> {
        let items = content::checklist(self.card.content.as_deref()?);
        let ticked = items.iter().filter(|item| item.checked).count();
        let class = if ticked == items.len() { "completed" } else { "" };
        (!items.is_empty()).then(|| (class, format!("{ticked}/{}", items.len())))
    }

    /// The class and the words of the badge for the card's task.
    fn work(&self) -> Option<(String, String)> {
        let task = self.card.task.as_ref()?;
        let (class, state) = if task.waits() {
            ("waiting".to_owned(), "waits for your answer".to_owned())
        } else {
            (task.status.to_string(), task.status.to_string())
        };
        let words = match &task.assignee {
            Some(name) => format!("{name}: {state}"),
            None if task.status == Status::Pending => "not assigned".to_owned(),
            None => state,
        };
        Some((class, words))
    }
}

/// Whether a being works on a card, or is about to.
pub fn is_worked_on(card: &BoardCard) -> bool {
    card.task.as_ref().is_some_and(|task| task.assignee.is_some() && task.status.is_open())
}

pub fn has_label(card: &BoardCard, label: &LabelView) -> bool {
    card.labels.contains(&label.name)
}

pub fn preview(card: &BoardCard) -> Safe<String> {
    html::markdown(html::head(content::preview(card.content.as_deref().unwrap_or_default()), PREVIEW_CHARS))
}

/// A card's whole content. With a project, the boxes of its checklist can be ticked.
pub fn content(card: &BoardCard, project_id: Option<String>) -> Safe<String> {
    let text = card.content.as_deref().unwrap_or_default();
    let mut items = content::checklist(text).into_iter().zip(1..);
    Safe(markdown::render(&content::whole(text), |event| {
        let Event::TaskListMarker(_) = event else { return None };
        let (item, number) =
            items.next().filter(|(item, _)| project_id.is_some() && !item.text.is_empty())?;
        let tick = send::request(&CheckItem {
            card_id: card.id.clone(),
            item: item.text.to_owned(),
            checked: Some(!item.checked),
            number: Some(number),
            add: None,
            project_id: project_id.clone(),
        });
        let (label, state) = (markdown::escape(item.text), if item.checked { " checked" } else { "" });
        Some(format!("<input type=\"checkbox\" aria-label=\"{label}\" {tick}{state}>"))
    }))
}
