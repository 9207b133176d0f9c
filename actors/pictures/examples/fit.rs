//! Writes a picture as a model is shown it: `fit FILE > FITTED`.

use std::io::{Write, stdout};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let picture = silica_pictures::fit(&std::fs::read(std::env::args().nth(1).ok_or("usage: fit FILE")?)?)?;
    eprintln!("{} of an original of {:?}", picture.media_type, picture.original);
    Ok(stdout().write_all(&picture.bytes)?)
}
