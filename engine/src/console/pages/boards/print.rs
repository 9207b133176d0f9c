//! A board as a document to print, with whole cards, their comments and their pictures.
//!
//! Loading a picture tells its address to another host, and a being can put anything into an address. So a
//! picture from elsewhere is loaded only if the user gave its address, or has agreed after seeing the hosts.

use std::collections::BTreeSet;

use askama::{Template, filters::Safe};
use axum::{extract::Path, http::header, response::IntoResponse};
use pulldown_cmark::{Event, Tag, TagEnd};
use silica_core::blocking::blocking;
use silica_features::work::board::{BoardCard, changes, content};
use url::Url;

use super::{cards::Badges, files};
use crate::{
    commands::{ShowBoard, ShownBoard},
    console::{
        access::POLICY,
        context::{Frame, PageContext, PageResult},
        html, markdown,
    },
};

#[derive(Template)]
#[template(path = "board_print.html")]
struct Document {
    page: PageContext,
    shown: ShownBoard,
    /// The addresses of the pictures that are loaded.
    pictures: BTreeSet<String>,
    /// Those of the pictures that wait for the user's consent.
    withheld: BTreeSet<String>,
}

pub async fn document(page: PageContext, Path(project): Path<String>) -> PageResult<impl IntoResponse> {
    let mut shown =
        page.engine.run(ShowBoard { at: page.query.seq("at")?, ..ShowBoard::new(project) }).await?;
    let is_wanted = |name: &str, id: &str| page.query.get(name).is_none_or(|wanted| wanted == id);
    shown.board.columns.retain_mut(|column| {
        column.cards.retain(|card| is_wanted("only", &card.id));
        is_wanted("column", &column.id) && !(page.query.has("only") && column.cards.is_empty())
    });
    let (mut pictures, mut withheld): (BTreeSet<String>, BTreeSet<String>) =
        addresses(&shown).into_iter().partition(|address| address.starts_with("data:image/"));
    withheld.retain(|address| host(address).is_some());
    if page.query.text("pictures") == "none" {
        pictures.clear();
    } else {
        let (core, project, remote) = (page.engine.core().clone(), shown.project, withheld.clone());
        pictures.extend(blocking(move || changes::first_written_by_user(&core, project, remote)).await?);
        withheld.retain(|address| !pictures.contains(address));
        if page.query.text("pictures") == html::fingerprint(&withheld) {
            pictures.append(&mut withheld);
        }
    }
    let frame = Frame { still: true, ..page.frame("boards", &shown.board.name) };
    let policy = POLICY.replace("img-src 'self'", "img-src 'self' data: http: https:");
    Ok((
        [(header::CONTENT_SECURITY_POLICY, policy)],
        frame.show(Document { page, shown, pictures, withheld }).await?,
    ))
}

/// The addresses of all pictures on a board.
fn addresses(shown: &ShownBoard) -> BTreeSet<String> {
    let (mut all, mut texts) = (BTreeSet::new(), vec![shown.board.description.clone()]);
    for card in shown.board.columns.iter().flat_map(|column| &column.cards) {
        all.extend(card.image.clone());
        texts.extend(card.content.as_deref().map(content::whole));
        texts.extend(card.comments.iter().map(|comment| comment.text.clone()));
    }
    for text in texts.iter().filter(|text| text.contains("![")) {
        markdown::render(text, |event| {
            if let Event::Start(Tag::Image { dest_url, .. }) = event {
                all.insert(dest_url.to_string());
            }
            None
        });
    }
    all
}

fn host(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.host_str().map(str::to_owned)
}

impl Document {
    fn hosts(&self) -> String {
        silica_core::text::list(BTreeSet::from_iter(self.withheld.iter().filter_map(|address| host(address))))
    }

    fn badges<'a>(&'a self, card: &'a BoardCard) -> Badges<'a> {
        Badges { card, labels: &self.shown.labels }
    }

    fn picture(&self, card: &BoardCard) -> Option<String> {
        let remote = || card.image.clone().filter(|address| self.pictures.contains(address));
        files::cover(&self.shown, card, self.page.query.has("at")).or_else(remote)
    }

    /// Renders Markdown with its pictures. The text of each becomes its caption.
    fn prose(&self, text: &str) -> Safe<String> {
        let mut are_loaded = Vec::new();
        Safe(markdown::render(&content::whole(text), |event| match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                let is_loaded = self.pictures.contains(&**dest_url);
                are_loaded.push(is_loaded);
                let address = markdown::escape(dest_url);
                is_loaded.then(|| format!("<span class=\"captioned\"><img src=\"{address}\" alt=\"\">"))
            }
            Event::End(TagEnd::Image) => (are_loaded.pop() == Some(true)).then(|| "</span>".to_owned()),
            _ => None,
        }))
    }
}
