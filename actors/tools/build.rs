//! Lists the manual's pages for the `help` tool. `docs` is a link, which `cargo package` follows.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=docs");
    let mut ids = Vec::new();
    gather(Path::new("docs"), "", &mut ids)?;
    ids.sort();
    let row = |id: &String| {
        format!(
            "({id:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/docs/\", {id:?}, \".md\"))),\n"
        )
    };
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("pages.rs"), format!("&[\n{}]", ids.iter().map(row).collect::<String>()))
}

fn gather(folder: &Path, prefix: &str, ids: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        let Some(name) = name.filter(|name| !name.starts_with('.')) else { continue };
        if path.is_dir() {
            gather(&path, &format!("{prefix}{name}/"), ids)?;
        } else if let Some(stem) = name.strip_suffix(".md") {
            ids.push(format!("{prefix}{stem}"));
        }
    }
    Ok(())
}
