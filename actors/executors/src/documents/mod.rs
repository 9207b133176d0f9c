//! Reading a web page, a document or a text file through the gate, and splitting it into sections.

mod markdown;

use silica_core::{Error, Result, text, tool::Call};
use url::Url;

use crate::{
    files,
    formats::{self, Source, job::Job, process},
    network,
};

pub use crate::formats::Section;

/// A document in sections.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// Its URL; a file has a `file:` URL.
    pub url: Url,
    /// Its own title, or else its file name.
    pub title: String,
    /// The text before the first heading other than the title.
    pub opening: Section,
    /// The sections after the opening, in order.
    pub sections: Vec<Section>,
    /// The pages of a PDF that have no text, and may be scans.
    pub blank_pages: Vec<u32>,
    /// Why its text may be wrong.
    pub warning: Option<String>,
}

/// Reads what a URL or a path leads to. `full` keeps a page's navigation, cookie banners and footers.
pub async fn read(call: &Call, written: &str, full: bool) -> Result<Document> {
    let written = written.trim();
    let local =
        Url::parse(written).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let body = match local {
        Some(path) => files::document(call, &path.to_string_lossy()).await?,
        None if is_web_address(written) => network::document(call, written).await?,
        None => files::document(call, written).await?,
    };
    let (core, name, mut url) = (call.core().clone(), text::brief(written), body.url.clone());
    let _ = (url.set_username(""), url.set_password(None));
    let (content, (mut sections, blank_pages)): (_, (Vec<Section>, _)) =
        match formats::source(&core, body, full).await.map_err(formats::about(&name))? {
            Source::Markdown(content) => (content, Default::default()),
            Source::Pdf(bytes) => {
                let read = process::run(&core, Job::PdfSections, bytes).await;
                (Default::default(), read.map_err(formats::about(&name))?)
            }
        };
    files::blocking(move || {
        sections.extend(markdown::sections(&content.body));
        for section in &mut sections {
            core.secrets.mask_string(&mut section.heading);
            core.secrets.mask_string(&mut section.body);
        }
        sections.retain(|section| !section.heading.is_empty() || !section.body.is_empty());
        if sections.is_empty() {
            return Err(Error::failed(format!("{name} has no text")));
        }
        Ok(Document { warning: content.warning, ..Document::of(url, content.title, sections, blank_pages) })
    })
    .await
}

impl Document {
    /// A first heading that is higher than all others is the title.
    fn of(url: Url, title: Option<String>, mut sections: Vec<Section>, blank_pages: Vec<u32>) -> Self {
        let mut opening = if sections[0].level == 0 { sections.remove(0) } else { Section::default() };
        let mut title = title.unwrap_or_else(|| file_name(&url));
        if sections.split_first().is_some_and(|(first, rest)| {
            first.page.is_none_or(|_| !rest.is_empty()) && rest.iter().all(|other| other.level > first.level)
        }) {
            let first = sections.remove(0);
            opening.body = format!("{}\n\n{}", opening.body, first.body).trim().to_owned();
            (title, opening.page) = (first.heading, opening.page.or(first.page));
        }
        opening.heading.clone_from(&title);
        Self { url, title, opening, sections, blank_pages, warning: None }
    }
}

/// Whether it has a scheme, or begins with a host as in `example.com/page`.
fn is_web_address(written: &str) -> bool {
    let has_host = |(host, _): (&str, &str)| {
        (host.contains('.') && !host.starts_with('.')) || host.starts_with("localhost:")
    };
    written.contains("://") || written.starts_with("www.") || written.split_once('/').is_some_and(has_host)
}

fn file_name(url: &Url) -> String {
    let last = url.path_segments().and_then(|mut segments| segments.rfind(|segment| !segment.is_empty()));
    let name = last.or(url.host_str()).unwrap_or("Document");
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned()
}
