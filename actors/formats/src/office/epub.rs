//! An EPUB book as Markdown: its chapters in reading order.

use std::collections::HashMap;

use super::{
    package::{self, Package},
    xml::{self, Lookup},
};
use crate::{Error, Page, Result, html, markdown::one_line};

pub(super) fn read(package: &Package<'_>) -> Result<Page> {
    let container = package.text("META-INF/container.xml")?;
    let container = xml::parse(&container)?;
    let part = container.root().below("rootfile").find_map(|it| it.get("full-path")).ok_or(Error::Unknown)?;
    let (text, encryption) = (package.text(part)?, package.optional(Some("META-INF/encryption.xml"))?);
    let (book, encryption) = (xml::parse(&text)?, xml::parse(&encryption)?);
    // Free books obfuscate their fonts in the same way.
    let mut encrypted = encryption.root().below("CipherReference").filter_map(|it| it.get("URI"));
    if encrypted.any(|name| name.contains("htm")) {
        return Err(Error::Encrypted);
    }
    let items: HashMap<_, _> = book.root().below("item").filter_map(|it| Some((it.get("id")?, it))).collect();
    let mut chapters = Vec::new();
    for item in book.root().below("itemref").filter_map(|it| items.get(it.get("idref")?)) {
        let name = package::resolve(part, item.get("href").unwrap_or_default());
        chapters.push(if !package.has(&name) {
            format!("[The book lacks its part {name}]")
        } else if item.get("media-type").is_some_and(|kind| kind.starts_with("image/")) {
            "[Picture]".to_owned()
        } else {
            html::read(&package.text(&name)?, None, true).markdown
        });
    }
    let about = |name| book.root().below(name).map(|it| one_line(&it.words())).filter(|it| !it.is_empty());
    let (title, authors) = (about("title").next(), about("creator").collect::<Vec<_>>().join(", "));
    let opening = [title.as_ref().map(|title| format!("# {title}")).unwrap_or_default(), authors];
    let parts: Vec<String> = opening.into_iter().chain(chapters).filter(|part| !part.is_empty()).collect();
    Ok(Page { title, markdown: parts.join("\n\n"), is_trimmed: false })
}
