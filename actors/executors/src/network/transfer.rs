//! Streamed downloads and uploads. Each needs both the network and the file permission.

use std::{
    fs::File,
    io::{Read, Seek},
    path::Path,
};

use bytes::Bytes;
use futures_util::TryStreamExt;
use reqwest::Method;
use serde::Serialize;
use silica_core::{Core, Error, Result, outbound::Meter, tool::Call};
use silica_events::{Measure, PermissionDecided, PermissionType, Record};
use tokio::sync::{mpsc, oneshot};

use super::{
    Answer, Request,
    body::{Body, Limits},
    exchange::Exchange,
    payload::{Payload, Source, Upload},
};
use crate::files::{self, Destination};

/// No secret is longer than this in any form that is masked.
const MAX_SECRET_BYTES: usize = 96 << 10;
const SCANNED_AT_ONCE_BYTES: u64 = 4 << 20;

/// A download that is on disk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Downloaded {
    /// The HTTP status.
    pub status: u16,
    /// Where it came from, after redirects.
    pub url: String,
    /// The server's `content-type`.
    pub content_type: String,
    /// The file, relative if it is in the working folder.
    pub path: String,
    /// Its size.
    pub bytes: usize,
}

/// How a file is sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Packing {
    /// By POST, as the form field with this name.
    Form(String),
    /// By PUT, as the whole body.
    Bare,
}

/// Saves a response as a file. If anything goes wrong, what was at the path stays.
pub async fn download(call: &Call, request: Request, path: &str) -> Result<Downloaded> {
    let mut exchange = Exchange::new(call, Method::GET, &request.url, request.headers)?;
    (exchange.limits, exchange.encodings) = (Limits::for_transfer(&call.core().settings()?.web), "identity");
    let target = Destination::permitted(call, path).await?;
    let mut reply = exchange.run().await?;
    let (status, content_type) = (reply.status, exchange.headers.mask(super::content_type(&reply.headers)));
    if !status.is_success() {
        super::answer(call, &Method::GET, exchange, reply, Default::default()).await?;
        return Err(Error::failed(format!("the server answered {status}, so nothing was saved")));
    }
    // Some servers label a .gz file's own compression as a content encoding. It is still decompressed if a
    // secret was sent, to check for an echo.
    if content_type.contains("gzip") && exchange.headers.secret_values().is_empty() {
        reply.body.compression.clear();
    }
    let ((into, pieces), (complete, is_complete)) = (mpsc::channel(8), oneshot::channel());
    let forward = forward(reply.body, exchange.headers.secret_values(), into, complete);
    let (forwarded, written) = tokio::join!(forward, target.receive(pieces, is_complete));
    let written = forwarded.and(written)?;
    Ok(Downloaded {
        status: status.as_u16(),
        url: exchange.url.into(),
        content_type,
        path: written.path,
        bytes: written.bytes,
    })
}

async fn forward(
    body: Body,
    secrets: Vec<String>,
    into: mpsc::Sender<Bytes>,
    complete: oneshot::Sender<()>,
) -> Result<()> {
    let (longest, mut recent) = (secrets.iter().map(String::len).max(), Vec::new());
    let mut pieces = body.pieces().await?;
    while let Some(piece) = pieces.try_next().await? {
        if let Some(longest) = longest {
            recent.drain(..recent.len().saturating_sub(longest));
            recent.extend_from_slice(&piece);
            if secrets.iter().any(|secret| memchr::memmem::find(&recent, secret.as_bytes()).is_some()) {
                return Err(Error::denied(
                    "the response repeats the secret that was sent, so it was not saved",
                ));
            }
        }
        if into.send(piece).await.is_err() {
            // The writer has failed, and says why.
            return Ok(());
        }
    }
    let _ = complete.send(());
    Ok(())
}

/// Sends a file.
pub async fn upload(call: &Call, request: Request, path: &str, packing: Packing) -> Result<Answer> {
    let method = if packing == Packing::Bare { Method::PUT } else { Method::POST };
    let mut exchange = Exchange::new(call, method.clone(), &request.url, request.headers)?;
    let source = open_to_send(call, path).await?;
    exchange.payload = Some(Payload::File(match packing {
        Packing::Form(field) => Upload::in_form(source, file_name(path), &field),
        Packing::Bare => Upload::bare(source, file_name(path)),
    }));
    exchange.limits.time = Limits::for_transfer(&call.core().settings()?.web).time;
    let reply = exchange.run().await?;
    super::answer(call, &method, exchange, reply, Default::default()).await
}

/// Opens a file that may leave the machine, and measures it.
pub(crate) async fn open_to_send(call: &Call, path: &str) -> Result<Source> {
    let mut file = files::open(call, path).await?;
    let decisions = call.decisions(|request| request.permission_type == PermissionType::Filesystem);
    let decided = decisions.last().map(|&decision| call.core().log.record(decision)).transpose()?;
    let resolved = decided.as_deref().and_then(Record::get::<PermissionDecided>);
    let resolved = resolved.map_or(path, |decided| decided.inputs.request.resource.as_str()).to_owned();
    let (core, path) = (call.core().clone(), path.to_owned());
    files::blocking(move || {
        let unreadable = |error| Error::failed(format!("{path}: {error}"));
        let bytes = file.metadata().map_err(unreadable)?.len();
        Limits::for_transfer(&core.settings()?.web).check_size(&path, bytes)?;
        let content = scan(&core, &mut file, bytes).map_err(unreadable)?;
        let refusal = || Error::denied(format!("{path} holds a known secret, so it is not sent anywhere"));
        Ok(Source { file, path: resolved, content: content.ok_or_else(refusal)?, decisions })
    })
    .await
}

/// The last component of a path.
pub(crate) fn file_name(path: &str) -> &str {
    Path::new(path.trim()).file_name().and_then(|name| name.to_str()).unwrap_or("file")
}

/// Measures the first `bytes` of a file, unless they hold a known secret.
fn scan(core: &Core, file: &mut File, bytes: u64) -> std::io::Result<Option<Measure>> {
    let (mut recent, mut meter, mut rest) = (Vec::new(), Meter::default(), Read::by_ref(file).take(bytes));
    while let added @ 1.. = rest.by_ref().take(SCANNED_AT_ONCE_BYTES).read_to_end(&mut recent)? {
        meter.update(recent.split_at(recent.len() - added).1);
        if core.secrets.mask_bytes(recent.clone()) != recent {
            return Ok(None);
        }
        recent.drain(..recent.len().saturating_sub(MAX_SECRET_BYTES));
    }
    file.rewind().map(|()| Some(meter.measure()))
}
