//! Writing Word and Excel files. Each is a few parts of XML in a zip file.

mod docx;
mod xlsx;

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{Error, Result, markdown};

pub use self::{
    docx::docx,
    xlsx::{tables, xlsx},
};

/// The zip file's comment. A program that saves the file anew drops it.
const MARK: &str = "Written by Silica";
const SCHEMAS: &str = "http://schemas.openxmlformats.org";

/// Whether the file was written here and not saved by another program since. Then it holds nothing that its
/// Markdown or its rows don't show.
pub fn is_own(bytes: &[u8]) -> bool {
    bytes.ends_with(MARK.as_bytes())
}

/// A part of a file.
struct Part {
    /// Its name in the main part's folder.
    name: String,
    /// The last word of the main part's relation to it, and of its media type.
    kind: &'static str,
    xml: String,
}

/// Zips the main part and the others. It refers to those as `part0` and so on, and to `links` as `link0`.
fn package(folder: &str, family: &str, main: &Part, others: &[Part], links: &[String]) -> Result<Vec<u8>> {
    let relation = |id: String, kind: &str, target: &str, mode: &str| {
        let kind = format!("{SCHEMAS}/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationship Id="{id}" Type="{kind}" Target="{}" TargetMode="{mode}"/>"#, escape(target))
    };
    let relations = |list| {
        format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{list}</Relationships>"#)
    };
    let parts = || std::iter::once(main).chain(others);
    let types = parts().map(|Part { name, kind, .. }| {
        let kind = format!("application/vnd.openxmlformats-officedocument.{family}.{kind}+xml");
        format!(r#"<Override PartName="/{folder}/{name}" ContentType="{kind}"/>"#)
    });
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{}</Types>"#,
        types.collect::<String>()
    );
    let root =
        relations(relation("main".into(), "officeDocument", &format!("{folder}/{}", main.name), "Internal"));
    let inner = others
        .iter()
        .enumerate()
        .map(|(at, it)| relation(format!("part{at}"), it.kind, &it.name, "Internal"));
    let outer =
        links.iter().enumerate().map(|(at, url)| relation(format!("link{at}"), "hyperlink", url, "External"));
    let related = relations(inner.chain(outer).collect());
    let lists = [
        ("[Content_Types].xml".to_owned(), &types),
        ("_rels/.rels".to_owned(), &root),
        (format!("{folder}/_rels/{}.rels", main.name), &related),
    ];
    let write = || -> zip::result::ZipResult<_> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, xml) in
            lists.into_iter().chain(parts().map(|it| (format!("{folder}/{}", it.name), &it.xml)))
        {
            zip.start_file(name, SimpleFileOptions::default())?;
            zip.write_all(br#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#)?;
            zip.write_all(xml.as_bytes())?;
        }
        zip.set_comment(MARK)?;
        Ok(zip.finish()?.into_inner())
    };
    write().map_err(|error| Error::Limit(error.to_string()))
}

/// Whether XML has no way to write the character.
fn is_forbidden(c: char) -> bool {
    matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}

fn escape(text: &str) -> String {
    markdown::escape(text).replace(is_forbidden, "\u{fffd}")
}
