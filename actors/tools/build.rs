//! Gathers the manual's pages for the `help` tool. `docs` is a link, which `cargo package` follows.

#![allow(clippy::disallowed_methods, reason = "this runs at build time, not for a being")]

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=docs");
    let mut pages = Vec::new();
    gather(Path::new("docs"), "", &mut pages)?;
    pages.sort();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("pages.rs"), format!("&{pages:?}"))
}

/// Adds the id and text of each page in and below a folder.
fn gather(folder: &Path, prefix: &str, pages: &mut Vec<(String, String)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        let Some(name) = name.filter(|name| !name.starts_with('.')) else { continue };
        if path.is_dir() {
            gather(&path, &format!("{prefix}{name}/"), pages)?;
        } else if let Some(stem) = name.strip_suffix(".md") {
            pages.push((format!("{prefix}{stem}"), fs::read_to_string(&path)?));
        }
    }
    Ok(())
}
