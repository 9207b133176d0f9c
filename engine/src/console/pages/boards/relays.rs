//! The panel that publishes a board on Nostr relays.

use askama::Template;
use silica_core::Result;

use crate::{
    commands::{PublishBoard, Published, ShowPublication, ShownBoard, UnpublishBoard},
    console::{
        context::PageContext,
        html::{self, Part},
        send,
    },
};

#[derive(Template)]
#[template(path = "board_publish.html")]
struct Panel {
    page: PageContext,
    publish: PublishBoard,
    unpublish: UnpublishBoard,
    published: Option<Published>,
    /// The relays and the maintainers, each with commas.
    relays: String,
    maintainers: String,
}

pub async fn panel(page: &PageContext, shown: &ShownBoard) -> Result<Part> {
    let project = shown.project.to_string();
    let published = page.engine.run(ShowPublication::new(&project)).await?;
    let relays =
        Vec::from_iter(published.iter().flat_map(|it| &it.relays).map(|relay| relay.url.as_str())).join(", ");
    let of_file =
        || serde_json::from_value::<Vec<String>>(shown.board.other.get("maintainers")?.clone()).ok();
    let maintainers = published.as_ref().and_then(|it| it.maintainers.clone()).or_else(of_file);
    let maintainers = maintainers.unwrap_or_default().join(", ");
    let (publish, unpublish) = (PublishBoard::new(&project, Vec::new()), UnpublishBoard::new(project));
    Ok(html::part(Panel { page: page.clone(), publish, unpublish, published, relays, maintainers }))
}
