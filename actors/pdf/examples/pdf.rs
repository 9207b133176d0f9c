//! Prints a PDF's text, or writes one of its pages as a PPM picture: `pdf FILE [PAGE]`.

use std::io::{Write, stdout};

use silica_pdf::Document;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let document = Document::open(std::fs::read(arguments.next().ok_or("usage: pdf FILE [PAGE]")?)?)?;
    let mut out = std::io::BufWriter::new(stdout());
    if let Some(number) = arguments.next() {
        let picture =
            document.draw(number.parse()?, |width, height| (920, (920.0 * height / width) as u32))?;
        writeln!(out, "P6 {} {} 255", picture.width(), picture.height())?;
        return Ok(out.write_all(&picture)?);
    }
    for (number, page) in (1..).zip(document.pages(usize::MAX)?) {
        writeln!(out, "[page {number}] {}", page.missing.map(|why| format!("{why:?}")).unwrap_or_default())?;
        page.lines.iter().try_for_each(|line| writeln!(out, "{}", line.text))?;
    }
    Ok(())
}
