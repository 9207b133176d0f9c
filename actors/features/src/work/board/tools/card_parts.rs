//! The tools for parts of a card: its comments, its labels and its checklist.

use silica_core::{Error, text};
use silica_events::{CardContent, Seq};

use super::{CardName, cards::view};
use crate::{
    page::Paged,
    requests,
    work::board::{AddedComment, EditedCard, LabelView, checks, content, edit, same_name},
};

requests! {
    /// Comments on a card. If its task waits for an answer, the comment is that answer.
    pub struct AddComment {
        /// Id or heading.
        #[serde(rename = "cardId")] pub card_id: String,
        pub text: String,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> AddedComment {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let at = card.find(editor.board(), None)?;
            Ok(AddedComment { id: editor.add_comment(at, self.text)?, card: view(editor, at).heading })
        })
        .await
    }

    /// Replaces the text of one of the caller's own comments.
    #[serde(rename_all = "camelCase")]
    pub struct UpdateComment {
        /// Id or heading.
        pub card_id: String,
        /// From read_board.
        pub comment_id: String,
        pub text: String,
        /// Optional: an event, since which the board may not have changed.
        #[schemars(with = "Option<std::num::NonZeroU64>")]
        #[serde(rename = "as_of")] pub as_of: Option<Seq>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> AddedComment {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let at = card.find(editor.board(), None)?;
            editor.check_unchanged(self.as_of)?;
            Ok(AddedComment { id: editor.update_comment(at, &self.comment_id, self.text)?, card: view(editor, at).heading })
        })
        .await
    }

    /// Deletes a comment. Only the user and the curator can delete someone else's.
    #[serde(rename_all = "camelCase")]
    pub struct DeleteComment {
        /// Id or heading.
        pub card_id: String,
        /// From read_board.
        pub comment_id: String,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> AddedComment {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let at = card.find(editor.board(), None)?;
            Ok(AddedComment { id: editor.delete_comment(at, &self.comment_id)?, card: view(editor, at).heading })
        })
        .await
    }

    /// Puts a label on a card or takes it off, or gives the label a colour on all cards. It returns the board's labels.
    pub struct SetLabel {
        pub label: String,
        /// Id or heading.
        #[serde(rename = "cardId")] pub card_id: Option<String>,
        /// Take it off the card.
        pub remove: Option<bool>,
        /// Such as red or blue.
        pub color: Option<String>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> Paged<LabelView> {
        if self.card_id.is_none() && self.color.is_none() {
            return Err(Error::invalid("nothing to change; give a card or a colour"));
        }
        let card = self.card_id.map(|name| CardName::new(call, name));
        edit(call, self.project_id, move |editor| {
            let given = checks::name("a label", &self.label)?;
            let names = Vec::from_iter(editor.board().labels().into_iter().map(|known| known.name));
            let alike = names.iter().find(|name| same_name(name, &given)).filter(|_| !names.contains(&given));
            let label = alike.cloned().unwrap_or(given);
            if let Some(card) = card {
                let at = card.find(editor.board(), None)?;
                let mut face = editor.board().card(at).face.clone();
                match self.remove {
                    Some(true) => face.labels.retain(|own| *own != label),
                    _ => face.labels.push(label.clone()),
                }
                editor.update_card(at, face)?;
            } else if !names.contains(&label) {
                return Err(Error::not_found(format!("no card has the label \"{}\"", text::brief(&label))));
            }
            if let Some(color) = &self.color {
                editor.color_label(&label, Some(color.as_str()))?;
            }
            Ok(Paged { items: editor.board().labels(), next: None })
        })
        .await
    }

    /// Ticks or unticks an item of a card's checklist, which is a line such as `- [ ] Print it`, or adds one.
    pub struct CheckItem {
        /// Id or heading.
        #[serde(rename = "cardId")] pub card_id: String,
        /// Its text.
        pub item: String,
        /// False unticks it.
        pub checked: Option<bool>,
        /// From 1, if several have that text.
        #[schemars(range(min = 1))] pub number: Option<usize>,
        /// Add it as a new item.
        pub add: Option<bool>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> EditedCard {
        let card = CardName::new(call, self.card_id);
        edit(call, self.project_id, move |editor| {
            let at = card.find(editor.board(), None)?;
            let face = editor.board().card(at).face.clone();
            let content = match self.add {
                Some(true) => content::add_item(&face.content, &self.item, self.checked == Some(true))?,
                _ => content::tick(&face.content, &self.item, self.number, self.checked != Some(false))?,
            };
            editor.update_card(at, CardContent { content, ..face })?;
            Ok(view(editor, at))
        })
        .await
    }
}
