//! `add_column`, `update_column` and `delete_column`.

use silica_core::Error;
use silica_events::Seq;

use crate::{
    requests,
    work::board::{Board, ColumnView, DeletedColumn, edit},
};

requests! {
    /// Adds a column at the right.
    pub struct AddColumn {
        pub name: String,
        /// Such as red or blue.
        pub color: Option<String>,
        pub project_id: Option<String>,
    }
    fn write(self, call) -> ColumnView {
        edit(call, self.project_id, move |editor| {
            editor.add_column(&self.name, self.color.as_deref()).map(|column| view(editor.board(), column))
        })
        .await
    }

    /// Renames, colours or moves a column.
    #[serde(rename_all = "camelCase")]
    pub struct UpdateColumn {
        pub column_name: String,
        pub new_name: Option<String>,
        pub color: Option<String>,
        /// 0 is leftmost.
        pub position: Option<usize>,
        /// Tasks no longer move their cards here.
        pub drop_role: Option<bool>,
        /// Optional: an event, since which the board may not have changed.
        #[schemars(with = "Option<std::num::NonZeroU64>")]
        #[serde(rename = "as_of")] pub as_of: Option<Seq>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> ColumnView {
        if self.new_name.is_none() && self.color.is_none() && self.position.is_none() && self.drop_role.is_none() {
            return Err(Error::invalid("nothing to change; give the column a new name, colour or place"));
        }
        edit(call, self.project_id, move |editor| {
            editor.check_unchanged(self.as_of)?;
            let column = editor.board().find_column(&self.column_name)?;
            let id = editor.board().columns[column].head.id.clone();
            editor.update_column(column, self.new_name.as_deref(), self.color.as_deref(), self.position)?;
            let column = editor.board().find_column(&id)?;
            if self.drop_role == Some(true) {
                editor.drop_lane(column);
            }
            Ok(view(editor.board(), column))
        })
        .await
    }

    /// Deletes a column, after moving its cards to another.
    #[serde(rename_all = "camelCase")]
    pub struct DeleteColumn {
        pub column_name: String,
        /// Needed if it has cards.
        pub move_cards_to: Option<String>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> DeletedColumn {
        edit(call, self.project_id, move |editor| {
            let board = editor.board();
            let column = board.find_column(&self.column_name)?;
            let to = self.move_cards_to.map(|name| board.find_column(&name)).transpose()?;
            let gone = &board.columns[column];
            let result = DeletedColumn { deleted: gone.head.name.clone(), moved_cards: gone.cards.len() };
            editor.delete_column(column, to).map(|()| result)
        })
        .await
    }
}

fn view(board: &Board, position: usize) -> ColumnView {
    let head = board.columns[position].head.clone();
    ColumnView { id: head.id, name: head.name, color: head.color, position }
}
