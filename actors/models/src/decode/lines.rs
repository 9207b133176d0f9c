//! Lines out of chunks that may end anywhere, even inside a character or a CRLF.

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    after_carriage_return: bool,
}

impl Lines {
    /// Shows `on_line` each line that `chunk` completes.
    pub fn push<E>(
        &mut self,
        mut chunk: &[u8],
        mut on_line: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(&first) = chunk.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) else { break };
            if self.unfinished.is_empty() {
                on_line(&String::from_utf8_lossy(&chunk[..end]))?;
            } else {
                self.unfinished.extend_from_slice(&chunk[..end]);
                on_line(&String::from_utf8_lossy(&self.unfinished))?;
                self.unfinished.clear();
            }
            self.after_carriage_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
        }
        self.unfinished.extend_from_slice(chunk);
        Ok(())
    }

    pub fn unfinished_bytes(&self) -> usize {
        self.unfinished.len()
    }

    /// The last line, if nothing ended it.
    pub fn into_rest(self) -> String {
        String::from_utf8_lossy(&self.unfinished).into_owned()
    }
}
