//! The colours of a board's labels.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use silica_core::Result;
use silica_events::{Hash, LabelColored};

use super::{Board, BoardEditor, COLORS, checks};

/// A label that is on a card.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LabelView {
    /// The label's name.
    pub name: String,
    /// The colour that was chosen for it, or else one that follows from its name.
    pub color: String,
}

impl Board {
    /// Returns the labels that are on any card, sorted by name.
    pub fn labels(&self) -> Vec<LabelView> {
        let chosen = self.label_colors();
        let view = |name: &String| {
            let given = chosen.get(name).and_then(|color| color.as_str()).unwrap_or(name);
            let usual = COLORS[1 + usize::from(Hash::of(name.as_bytes()).0[0]) % (COLORS.len() - 1)];
            let color = COLORS.into_iter().find(|color| color.eq_ignore_ascii_case(given)).unwrap_or(usual);
            LabelView { name: name.clone(), color: color.to_owned() }
        };
        BTreeSet::from_iter(self.cards().flat_map(|card| &card.face.labels)).into_iter().map(view).collect()
    }
}

impl BoardEditor<'_, '_, '_> {
    /// Gives a label a colour on all cards, or with `None` its usual one.
    pub fn color_label(&mut self, label: &str, color: Option<&str>) -> Result<()> {
        let (label, color) = (checks::name("a label", label)?, color.map(checks::color).transpose()?);
        if color != self.board.label_color(&label) {
            self.emit(LabelColored { label, color });
        }
        Ok(())
    }
}
