//! Fuzzes the splitting of Markdown into a chat's messages, and the writing of it as Word and Excel files.

use serde_json::Value;
use silica::commands::AddChannel;
use silica_executors::channels;
use silica_formats::{office, write};
use tokio::runtime::Runtime;

use super::Check;
use crate::telegram::{TOKEN, Telegram, check_html};

/// An input is repeated until it needs more than one message.
const SPLIT_BYTES: usize = 4500;

pub fn seeds() -> Vec<Vec<u8>> {
    [
        "# Größe\n\n**bold _both_** ~~gone~~ `a < b` <i>tag</i> &amp; 😀\n\n---\n",
        "1. one\n   - two\n\n     ```rust\n     let a = b * c; // <x>\n     ```\n2. three\n\n",
        "> quoted\n> > deeper\n> ~~~\n> code\n> ~~~\n\n    indented\n\n",
        "[a][1] ![p](p.png) [![i](https://e.test/i)](mailto:a@e.test) <https://e.test>\n\n[1]: https://e.test/?a&b\n\n",
        "## Costs\n\n| Day | Sum |\n|---|--:|\n| 2026-03-01 | 1,200.50 |\n| `a\\|b` | =1+1 |\n\n",
        "| a |\n|-|\n| 007 |\n| 12% |\n",
        "| **a** | b |\n|:-|-|\n| [c](https://e.test) | 2026-03-01 09:30:00 |\n\nA note[^1]\n\n[^1]: - [x] done\n\n",
        "````text\nnever closed ``` and long enough to be cut somewhere\n",
    ]
    .map(Into::into)
    .into()
}

pub fn start_splitting() -> Check {
    let runtime = Runtime::new().unwrap();
    let (engine, home) = runtime.block_on(super::engine::open());
    let service = runtime.block_on(async {
        let mut add = AddChannel::new("telegram", TOKEN);
        add.url = Some(Telegram::start().await.url);
        engine.run(add).await.unwrap();
        channels::connect(engine.core(), &channels::listings(engine.core()).unwrap()[0]).await.unwrap()
    });
    runtime.block_on(engine.shut_down()).unwrap();
    drop(home);
    Box::new(move |input| {
        let text = String::from_utf8_lossy(input);
        let messages = service.render(&text.repeat(SPLIT_BYTES.div_ceil(text.len().max(1))));
        for message in &messages {
            check_html(&message.html).unwrap_or_else(|(_, why)| panic!("{why}: {message:?}"));
        }
        messages.iter().any(|message| message.html.contains('<'))
    })
}

/// Accepts a text that has a table or keeps some markup.
pub fn check_writing(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(file) = write::docx(&text) else { return false };
    let read = office::read(&file).expect("a document that was written can be read");
    let Some(tables) = write::tables(&text) else { return read.markdown.contains(['*', '`', '#', '[']) };
    let sheets: Vec<(&str, &[Vec<Value>])> = tables.iter().map(|(name, rows)| (&**name, &**rows)).collect();
    let Ok(file) = write::xlsx(&sheets) else { return false };
    let read = office::sheets(&file).expect("a workbook that was written can be read");
    assert_eq!(read.map(|sheets| sheets.len()), Some(tables.len()));
    true
}
