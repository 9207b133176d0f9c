//! What takes the room in the home.

use askama::Template;

use crate::{
    commands::{Compact, ShowStorage, Storage},
    console::{
        context::{PageContext, PageResult},
        html, send,
    },
    plain,
};

#[derive(Template)]
#[template(path = "storage.html")]
struct Room {
    storage: Storage,
}

impl Room {
    fn size(&self, bytes: &u64) -> String {
        plain::size(*bytes)
    }
}

pub async fn page(page: PageContext) -> PageResult {
    let storage = page.engine.run(ShowStorage {}).await?;
    page.frame("overview", "Disk space").show(Room { storage }).await
}
