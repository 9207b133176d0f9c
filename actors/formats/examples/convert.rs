//! Converts one file: `convert FILE` prints it as Markdown, and `convert FILE.md OUT.docx` or `OUT.xlsx` writes
//! an Office file.

use std::{env, error::Error, fs};

use silica_formats::{feed, html, office, write};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("give a file")?;
    let (bytes, url) = (fs::read(path)?, "https://example.com/".parse()?);
    let text = String::from_utf8_lossy(&bytes);
    match env::args().nth(2) {
        Some(out) if out.ends_with(".docx") => fs::write(out, write::docx(&text)?)?,
        Some(out) => {
            let tables = write::tables(&text).ok_or("give nothing but headings and tables")?;
            let sheets: Vec<_> = tables.iter().map(|(name, rows)| (name.as_str(), rows.as_slice())).collect();
            fs::write(out, write::xlsx(&sheets)?)?;
        }
        None if office::is_container(&bytes) => println!("{}", office::read(&bytes)?.markdown),
        None => {
            let feed = feed::read(&text, &url, feed::Selection::default());
            println!("{}", feed.unwrap_or_else(|| html::read(&text, Some(&url), false)).markdown);
        }
    }
    Ok(())
}
