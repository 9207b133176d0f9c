//! Word, Excel and PowerPoint files, OpenDocument and EPUB as Markdown. The content decides the format, not
//! the file's name.
//!
//! The readers of text and slides write plain HTML, so lists, tables and formulas become Markdown in one place.
//! They read the XML themselves, because the crates for these formats have 35,000 to 95,000 lines each, which
//! every cold build would compile.

mod blocks;
mod docx;
mod drawing;
mod epub;
mod numbering;
mod odf;
mod omml;
mod package;
mod pptx;
mod sheets;
mod word_styles;
mod xml;

use self::{package::Package, sheets::Workbook, xml::Lookup};
use crate::{Error, Page, Result, html};

pub use self::sheets::{Row, Sheet};

const ZIP_START: &[u8] = b"PK\x03\x04";
/// The container of Office 97 to 2003, and of newer files that have a password.
const COMPOUND_START: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

enum Format<'a> {
    Word(Package<'a>, String),
    Slides(Package<'a>, String),
    OpenDocument(Package<'a>),
    Book(Package<'a>),
    Sheets(Workbook),
}

/// Whether the bytes start as a document's container does. Other zip files do too.
pub fn is_container(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP_START) || bytes.starts_with(COMPOUND_START)
}

/// Converts a document.
pub fn read(bytes: &[u8]) -> Result<Page> {
    let markdown = match format(bytes)? {
        Format::Word(package, part) => html::to_markdown(&docx::read(&package, &part)?),
        Format::Slides(package, part) => html::to_markdown(&pptx::read(&package, &part)?),
        Format::OpenDocument(package) => html::to_markdown(&odf::read(&package)?),
        Format::Book(package) => return epub::read(&package),
        Format::Sheets(workbook) => workbook.markdown(bytes)?,
    };
    Ok(Page { markdown, ..Page::default() })
}

/// The values in each sheet of a workbook, or `None` if the document is no workbook.
pub fn sheets(bytes: &[u8]) -> Result<Option<Vec<Sheet>>> {
    match format(bytes)? {
        Format::Sheets(workbook) => workbook.values(bytes).map(Some),
        _ => Ok(None),
    }
}

fn format(bytes: &[u8]) -> Result<Format<'_>> {
    if bytes.starts_with(COMPOUND_START) {
        return compound_format(bytes);
    }
    if !bytes.starts_with(ZIP_START) {
        return Err(Error::Unknown);
    }
    let package = Package::open(bytes)?;
    if package.has("META-INF/container.xml") {
        return Ok(Format::Book(package));
    }
    if package.has("content.xml") {
        let optional = |name| package.text(name).unwrap_or_default();
        return if optional("META-INF/manifest.xml").contains("encryption-data") {
            Err(Error::Encrypted)
        } else if optional("mimetype").contains("spreadsheet") {
            Ok(Format::Sheets(Workbook::Ods))
        } else {
            Ok(Format::OpenDocument(package))
        };
    }
    if package.has("encrypted-package") {
        return Err(Error::Encrypted);
    }
    let main = package.relations("")?.of_kind("officeDocument").next().ok_or(Error::Unknown)?.to_owned();
    match main.rsplit('/').next().unwrap_or_default().to_ascii_lowercase() {
        name if name == "workbook.bin" => Ok(Format::Sheets(Workbook::Xlsb)),
        name if name.starts_with("workbook") => {
            let text = package.text(&main)?;
            let asks = xml::parse(&text)?
                .root()
                .below("calcPr")
                .any(|it| it.get("fullCalcOnLoad").is_some_and(xml::is_on));
            Ok(Format::Sheets(Workbook::Xlsx { is_uncalculated: asks }))
        }
        name if name.starts_with("presentation") => Ok(Format::Slides(package, main)),
        _ => Ok(Format::Word(package, main)),
    }
}

/// Tells the format by the names of the container's streams, which are in UTF-16.
fn compound_format(bytes: &[u8]) -> Result<Format<'_>> {
    const ENTRY_BYTES: usize = 128;
    let has = |name: &str| {
        let name: Vec<u8> = name.bytes().chain([0]).flat_map(|byte| [byte, 0]).collect();
        bytes
            .chunks(ENTRY_BYTES)
            .any(|entry| entry.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(&name)))
    };
    if has("EncryptedPackage") {
        Err(Error::Encrypted)
    } else if has("WordDocument") || has("PowerPoint Document") {
        Err(Error::Outdated)
    } else if has("Workbook") || has("Book") {
        Ok(Format::Sheets(Workbook::Xls))
    } else {
        Err(Error::Unknown)
    }
}
