//! A command's output in bounded memory: all of a short one, the head and the tail of a long one.

use silica_core::{secrets::Secrets, text};
use tokio::io::{AsyncRead, AsyncReadExt};

const HEAD_BYTES: usize = 6 << 10;
const TAIL_BYTES: usize = 10 << 10;

/// Reads a pipe to its end, and hands on its text in pieces. Neither a secret nor a character is split.
pub async fn read_masked(pipe: Option<impl AsyncRead + Unpin>, secrets: &Secrets, take: impl Fn(&str)) {
    let Some(mut pipe) = pipe else { return };
    let (mut buffer, mut unmasked, mut masked) = (vec![0; 64 << 10], Vec::new(), Vec::new());
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        unmasked.extend_from_slice(buffer.split_at(count).0);
        masked.extend(secrets.mask_settled(&mut unmasked));
        let unfinished = masked.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let rest = masked.split_off(masked.len() - unfinished);
        take(&String::from_utf8_lossy(&std::mem::replace(&mut masked, rest)));
    }
    masked.extend(secrets.mask_bytes(unmasked));
    take(&String::from_utf8_lossy(&masked));
}

#[derive(Default)]
pub struct Capture {
    head: String,
    tail: String,
    bytes: usize,
}

impl Capture {
    pub fn push(&mut self, piece: &str) {
        let room = if self.tail.is_empty() { HEAD_BYTES - self.head.len() } else { 0 };
        let (head, tail) = piece.split_at(piece.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        if self.tail.len() > TAIL_BYTES {
            self.tail = text::tail(&self.tail, TAIL_BYTES).to_owned();
        }
        self.bytes += piece.len();
    }

    pub fn into_text(self) -> String {
        let Self { head, tail, bytes } = self;
        match bytes > head.len() + tail.len() {
            true => format!("{head}\n[… the middle of {bytes} bytes is left out …]\n{tail}"),
            false => head + &tail,
        }
    }
}
