//! A PDF's text, and its pages as pictures. All of this runs in the parsing process.

mod headings;

use silica_core::{Error, Result};
pub(crate) use silica_pdf::is_pdf;
use silica_pdf::{Document, Missing, Page};

use super::{
    Section,
    pictures::{self, Picture, Shown},
};

const MAX_TEXT_BYTES: usize = 32 << 20;

/// The text of all pages, with a line before each. That line says so if the page's text is missing.
pub(crate) fn text(bytes: Vec<u8>) -> Result<String> {
    let pages: Vec<_> = (1..).zip(read(bytes)?.1).collect();
    Ok(text_of(&pages))
}

fn text_of(pages: &[(usize, Page)]) -> String {
    let mut text = String::new();
    // Pages that lack all text for the same reason share one line.
    for run in pages.chunk_by(|(_, a), (_, b)| a.lines.is_empty() && a == b) {
        let ((first, page), (last, _)) = (&run[0], &run[run.len() - 1]);
        let name = if first == last { format!("page {first}") } else { format!("pages {first} to {last}") };
        text += &match page.missing {
            Some(why) => format!("[{name}{}{}]\n", pictures::UNREAD, reason(why)),
            None if page.lines.is_empty() => format!("[{name}: blank]\n"),
            None if pages.len() == 1 => String::new(),
            None => format!("[{name}]\n"),
        };
        text.extend(page.lines.iter().flat_map(|line| [line.text.as_str(), "\n"]));
    }
    text
}

/// The same text in sections, and the numbers of the pages whose text is missing.
pub(crate) fn sections(bytes: Vec<u8>) -> Result<(Vec<Section>, Vec<u32>)> {
    let (_, pages) = read(bytes)?;
    let has_letters =
        pages.iter().flat_map(|page| &page.lines).any(|line| line.text.contains(char::is_alphanumeric));
    if let Some(why) = pages.iter().find_map(|page| page.missing).filter(|_| !has_letters) {
        return Err(Error::failed(format!("is a PDF without text: {}", reason(why))));
    }
    let unread = (1..).zip(&pages).filter_map(|(number, page)| page.missing.and(Some(number))).collect();
    let lines: Vec<_> = (1..).zip(pages.into_iter().map(|page| page.lines)).collect();
    Ok((headings::sections(&lines), unread))
}

/// Draws the page `first`, and those of the pages up to `most` from it whose text is missing.
pub(crate) fn pictures(bytes: Vec<u8>, first: usize, most: usize) -> Result<Shown> {
    let (document, pages) = read(bytes)?;
    let unread =
        (1_usize..).zip(&pages).skip(first).filter_map(|(number, page)| page.missing.and(Some(number)));
    let (near, later): (Vec<usize>, Vec<usize>) = unread.partition(|number| number - first < most);
    let numbers = [vec![first], near].concat();
    let draw = |&number: &usize| {
        let pixels = document.draw(number, silica_pictures::largest_size).map_err(explain)?;
        silica_pictures::encode(&pixels, false).map(Picture::from).map_err(pictures::explain)
    };
    let pictures = numbers.iter().map(draw).collect::<Result<Vec<_>>>()?;
    let text =
        text_of(&numbers.iter().map(|&number| (number, pages[number - 1].clone())).collect::<Vec<_>>());
    let list = numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let noun = if numbers.len() == 1 { "A picture of page" } else { "Pictures of pages" };
    let next = later.first().map(|next| format!(" For the next ones, read it with page={next}."));
    Ok(Shown {
        pictures,
        text,
        caption: format!("{noun} {list} of {}.{}", pages.len(), next.unwrap_or_default()),
    })
}

fn read(bytes: Vec<u8>) -> Result<(Document, Vec<Page>)> {
    let document = Document::open(bytes).map_err(explain)?;
    let pages = document.pages(MAX_TEXT_BYTES).map_err(explain)?;
    Ok((document, pages))
}

fn reason(why: Missing) -> &'static str {
    match why {
        Missing::Scan => "it is a scan or a drawing",
        Missing::Characters => "its fonts don't say which characters they draw",
        Missing::Damaged => "some of it can't be decoded",
    }
}

fn explain(error: silica_pdf::Error) -> Error {
    match error {
        silica_pdf::Error::TooMuchText(_) => Error::limit(error.to_string()),
        silica_pdf::Error::NoSuchPage { .. } => Error::invalid(error.to_string()),
        _ => Error::failed(error.to_string()),
    }
}
