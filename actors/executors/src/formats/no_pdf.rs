//! Stands in for the PDF reader in a build without the `pdf` feature.

use silica_core::{Error, Result};

use super::{Section, pictures::Shown};

pub fn is_pdf(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"%PDF-")
}

pub fn text(_bytes: Vec<u8>) -> Result<String> {
    Err(Error::failed("is a PDF, and this engine was built without the `pdf` feature"))
}

pub fn sections(bytes: Vec<u8>) -> Result<(Vec<Section>, Vec<u32>)> {
    text(bytes).map(|_| Default::default())
}

pub fn pictures(bytes: Vec<u8>, _first: usize, _most: usize) -> Result<Shown> {
    text(bytes).map(|_| Default::default())
}
