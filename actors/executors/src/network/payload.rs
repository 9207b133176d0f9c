//! A request's body: text, or a file that is streamed.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::Frame;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use silica_core::{
    Error, Result,
    outbound::{Meter, Sending},
};
use silica_events::{Measure, Seq};
use tokio::sync::mpsc;

const PIECE_BYTES: u64 = 256 << 10;

pub(super) enum Payload {
    Text(Bytes),
    File(Upload),
}

/// An open file that may leave the machine.
pub(crate) struct Source {
    pub file: File,
    /// Its resolved path.
    pub path: String,
    pub content: Measure,
    /// The decisions that let it be read.
    pub decisions: Vec<Seq>,
}

impl Source {
    /// Makes this file the content of a record.
    pub fn describe(&self, sending: Sending) -> Sending {
        let sending = sending.measured_file(&self.path, self.content);
        self.decisions.iter().copied().fold(sending, Sending::allowed_by)
    }
}

/// An open file, and the multipart text before and after it.
#[derive(Clone)]
pub(super) struct Upload {
    source: Arc<Source>,
    /// The file as it was last read to its end for a request. It may have changed since it was opened.
    streamed: Arc<Mutex<Option<Measure>>>,
    /// The content type, which for a form includes the boundary.
    content_type: String,
    before: String,
    after: String,
}

impl Payload {
    /// Makes this the content of a record.
    pub fn describe(&self, sending: Sending) -> Sending {
        match self {
            Self::Text(text) => sending.body(text),
            Self::File(upload) => upload.source.describe(sending),
        }
    }

    /// The file as it was sent, if all of it was.
    pub fn streamed(&self) -> Option<Measure> {
        if let Self::File(upload) = self { upload.streamed.lock().take() } else { None }
    }

    /// Makes a new body for one request, and sets the headers that describe it.
    pub fn to_body(&self, headers: &mut HeaderMap) -> Result<reqwest::Body> {
        match self {
            Self::Text(text) => {
                headers.entry(CONTENT_TYPE).or_insert_with(|| HeaderValue::from_static(type_of_text(text)));
                Ok(text.clone().into())
            }
            Self::File(upload) => {
                // A form's content type holds its boundary, so it overrides the caller's.
                if !upload.before.is_empty() || !headers.contains_key(CONTENT_TYPE) {
                    let value = HeaderValue::try_from(&upload.content_type);
                    headers.insert(CONTENT_TYPE, value.map_err(|error| Error::failed(error.to_string()))?);
                }
                let around = (upload.before.len() + upload.after.len()) as u64;
                headers.insert(CONTENT_LENGTH, (upload.source.content.bytes + around).into());
                let (upload, (sender, pieces)) = (upload.clone(), mpsc::channel(2));
                tokio::task::spawn_blocking(move || upload.send_pieces(&sender));
                Ok(reqwest::Body::wrap(Pieces(pieces)))
            }
        }
    }
}

impl Upload {
    /// The file as the whole body.
    pub fn bare(source: Source, name: &str) -> Self {
        let content_type = type_of_file(name).to_owned();
        let (streamed, before, after) = Default::default();
        Self { source: Arc::new(source), streamed, content_type, before, after }
    }

    /// The file as one field of a form, as a browser sends it.
    pub fn in_form(source: Source, name: &str, field: &str) -> Self {
        let quoted = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let boundary = uuid::Uuid::new_v4().simple();
        let before = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"; filename=\"{}\"\r\nContent-Type: {}\r\n\r\n",
            quoted(field),
            quoted(name),
            type_of_file(name)
        );
        let content_type = format!("multipart/form-data; boundary={boundary}");
        let after = format!("\r\n--{boundary}--\r\n");
        Self { source: Arc::new(source), streamed: Arc::default(), content_type, before, after }
    }

    /// Sends the body in pieces, and stops if the receiver is dropped.
    fn send_pieces(self, into: &mpsc::Sender<io::Result<Bytes>>) {
        let (bytes, mut meter) = (self.source.content.bytes, Meter::default());
        let read = |at: u64| -> io::Result<Bytes> {
            let mut piece = vec![0; (bytes - at).min(PIECE_BYTES) as usize];
            self.source.file.read_exact_at(&mut piece, at)?;
            meter.update(&piece);
            if at + PIECE_BYTES >= bytes {
                *self.streamed.lock() = Some(meter.measure());
            }
            Ok(piece.into())
        };
        let middle = (0..bytes).step_by(PIECE_BYTES as usize).map(read);
        let mut pieces =
            [Ok(self.before.clone().into())].into_iter().chain(middle).chain([Ok(self.after.clone().into())]);
        let _ = pieces.try_for_each(|piece| into.blocking_send(piece));
    }
}

struct Pieces(mpsc::Receiver<io::Result<Bytes>>);

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map_ok(Frame::data)
    }
}

fn type_of_text(text: &[u8]) -> &'static str {
    let is_pair = |pair: &[u8]| pair.iter().position(|&byte| byte == b'=').is_some_and(|at| at > 0);
    match text.trim_ascii_start().first() {
        Some(b'{' | b'[') if serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok() => {
            "application/json"
        }
        Some(b'<') => "text/plain; charset=utf-8",
        _ if text.iter().all(u8::is_ascii_graphic) && text.split(|&byte| byte == b'&').all(is_pair) => {
            "application/x-www-form-urlencoded"
        }
        _ => "text/plain; charset=utf-8",
    }
}

pub(crate) fn type_of_file(name: &str) -> &'static str {
    match name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default().as_str() {
        "txt" | "log" => "text/plain",
        "md" => "text/markdown",
        "csv" => "text/csv",
        "htm" | "html" => "text/html",
        "json" => "application/json",
        "xml" => "application/xml",
        "pdf" => "application/pdf",
        "zip" => "application/zip",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "svg" => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
