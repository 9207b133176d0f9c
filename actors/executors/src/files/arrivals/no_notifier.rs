//! Other systems than Linux give no notifications, so a watched folder is polled.

use std::{io, path::Path};

pub enum Notifier {}

impl Notifier {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch(&self, _folder: &Path) {}

    pub fn begin_listing(&self) {}

    pub fn is_unclosed(&self, _file: &Path, _bytes: u64) -> bool {
        false
    }

    pub async fn changed(&self) {}
}
