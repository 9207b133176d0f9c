//! PDFs, Office files, books and pictures, which are told by their content.

use std::{sync::Arc, time::Duration};

use memchr::memmem;
use parking_lot::Mutex;
use silica_core::{Core, Result, blocking::blocking, forget::Target};
use silica_events::Hash;
use silica_formats::{Page, office};

use super::{
    Sheet, about, is_pdf,
    job::Job,
    masking::masked,
    pictures::{self, Shown},
    process,
};

/// A shorter text is read in one call.
const MIN_CACHED_BYTES: usize = 8 << 10;
const CACHE_TIME: Duration = Duration::from_secs(120);

/// The last long document, by the hash of its file, so that paging through it parses it once.
#[derive(Default)]
pub(crate) struct DocumentCache(Arc<Mutex<Option<(Hash, Page)>>>);

/// Whether a file's bytes, or its first ones, are those of a document. Other zip files are left alone.
pub fn is_document(bytes: &[u8]) -> bool {
    let parts = ["_rels", "[Content_Types].xml", "mimetypeapplication/", "container.xml", "content.xml"];
    let has_part = || parts.iter().any(|name| memmem::find(bytes, name.as_bytes()).is_some());
    is_pdf(bytes) || (office::is_container(bytes) && (!bytes.starts_with(b"PK") || has_part()))
}

/// A document's masked text. An error's message goes after the file's name.
pub async fn markdown(core: &Core, bytes: Vec<u8>) -> Result<Page> {
    let cache = Arc::clone(&core.registry().get::<DocumentCache>()?.0);
    let (hash, bytes) = blocking(move || Ok((Hash::of(&bytes), bytes))).await?;
    let cached = cache.lock().as_ref().filter(|(of, _)| *of == hash).map(|(_, page)| page.clone());
    let is_new = cached.is_none();
    let page = match cached {
        Some(page) => page,
        None => process::run(core, Job::Document, bytes).await?,
    };
    if is_new && page.markdown.len() >= MIN_CACHED_BYTES {
        *cache.lock() = Some((hash, page.clone()));
        core.tree().spawn(async move {
            tokio::time::sleep(CACHE_TIME).await;
            cache.lock().take_if(|(of, _)| *of == hash);
        });
    }
    let core = core.clone();
    blocking(move || Ok(masked(page, &|text| core.secrets.mask_owned(text).into_owned()))).await
}

/// Whether a document's text holds one that is to be forgotten, which may be a known secret.
pub async fn holds(core: &Core, bytes: Vec<u8>, target: Arc<Target>) -> Result<bool> {
    let Page { markdown, .. } = process::run::<Page>(core, Job::Document, bytes).await?;
    // Markdown puts backslashes before some characters.
    blocking(move || {
        Ok(target.is_in(markdown.as_bytes()) || target.is_in(markdown.replace('\\', "").as_bytes()))
    })
    .await
}

/// A picture, or the page `first` of a PDF and those of the pages up to `most` from it whose text is missing.
pub(crate) async fn show(core: &Core, bytes: Vec<u8>, first: usize, most: usize) -> Result<Shown> {
    let mut shown: Shown = process::run(core, Job::Pictures { first, most }, bytes).await?;
    core.secrets.mask_string(&mut shown.text);
    Ok(shown)
}

/// The masked text of a document or a picture, and up to `most` pictures that go with it. With a `page`, both are of
/// that page of a PDF. An error's message goes after the file's name.
pub async fn with_pictures(
    core: &Core,
    bytes: Vec<u8>,
    page: Option<usize>,
    most: usize,
) -> Result<(Page, Option<Shown>)> {
    if pictures::is_picture(&bytes) || (page.is_some() && is_pdf(&bytes)) {
        let shown = show(core, bytes, page.unwrap_or(1), most).await?;
        return Ok((Page { markdown: shown.text.clone(), ..Page::default() }, Some(shown)));
    }
    let pdf = is_pdf(&bytes).then(|| bytes.clone());
    let text = markdown(core, bytes).await?;
    let Some((pdf, first)) = pdf.zip(pictures::first_unread(&text.markdown)) else { return Ok((text, None)) };
    Ok((text, Some(show(core, pdf, first, most).await.map_err(about("it")).unwrap_or_else(Shown::failed))))
}

/// A workbook's masked values. An error's message goes after the file's name.
pub async fn sheets(core: &Core, bytes: Vec<u8>) -> Result<Vec<Sheet>> {
    let (mut sheets, core): (Vec<Sheet>, _) = (process::run(core, Job::Sheets, bytes).await?, core.clone());
    blocking(move || {
        for Sheet { name, rows, .. } in &mut sheets {
            core.secrets.mask_string(name);
            rows.iter_mut().flat_map(|row| &mut row.cells).for_each(|cell| core.secrets.mask_json(cell));
        }
        Ok(sheets)
    })
    .await
}
