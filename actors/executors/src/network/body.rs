//! A response's body, piece by piece, within limits on its time and its decompressed size.

use std::{
    io::{self, Write},
    time::Duration,
};

use bytes::Bytes;
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::{
    Response, Version,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING},
};
use silica_core::{Error, Result, settings::Web, text};
use tokio::time::{Instant, timeout_at};

use super::client;

/// Deflate grows its input about a thousandfold at most, so a step yields no more than a few megabytes.
const STEP_BYTES: usize = 4 << 10;

/// What one exchange may take, with the settings that say so.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub bytes: (u64, &'static str),
    pub time: (Duration, &'static str),
    pub silence: Duration,
}

impl Allowance {
    pub fn for_request(web: &Web) -> Self {
        Self {
            bytes: (web.response_bytes.get().into(), "web.response_bytes; download takes more"),
            time: (web.request_seconds.seconds(), "web.request_seconds"),
            silence: web.request_seconds.seconds(),
        }
    }

    pub fn for_transfer(web: &Web) -> Self {
        Self {
            bytes: (web.transfer_bytes.get().into(), "web.transfer_bytes"),
            time: (web.transfer_seconds.seconds(), "web.transfer_seconds"),
            silence: web.request_seconds.seconds(),
        }
    }

    pub fn check_size(&self, what: &str, bytes: u64) -> Result<()> {
        let (most, setting) = self.bytes;
        if bytes > most {
            Err(Error::limit(format!("{what} has more than {most} bytes ({setting})")))
        } else {
            Ok(())
        }
    }

    /// Waits for the next thing from the server: until `deadline`, and no longer than the silence allowed.
    pub async fn wait<T>(&self, deadline: Instant, next: impl Future<Output = T>) -> Result<T> {
        let (silence_ends, (time, setting)) = (Instant::now() + self.silence, self.time);
        let late =
            || Error::timeout(format!("the server did not finish answering within {time:?} ({setting})"));
        if deadline <= Instant::now() {
            return Err(late());
        }
        timeout_at(deadline.min(silence_ends), next).await.map_err(|_| match silence_ends < deadline {
            true => {
                Error::timeout(format!("the server was silent for {:?} (web.request_seconds)", self.silence))
            }
            false => late(),
        })
    }
}

pub(super) struct Body {
    response: Response,
    allowance: Allowance,
    deadline: Instant,
    /// `None` for a body that isn't compressed, and after the end.
    decoder: Option<Decoder>,
    undecoded: Bytes,
    received_bytes: u64,
    yielded_bytes: u64,
}

enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    /// `deflate` should have zlib's header, and some servers leave that out. These are its first bytes.
    Undecided(Vec<u8>),
    Zlib(ZlibDecoder<Vec<u8>>),
    Raw(DeflateDecoder<Vec<u8>>),
}

impl Body {
    pub fn of(response: Response, allowance: Allowance, deadline: Instant) -> Result<Self> {
        allowance.check_size("the response", response.content_length().unwrap_or(0))?;
        let encoding = response.headers().get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
        let decoder = match encoding.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Decoder::Gzip(MultiGzDecoder::new(Vec::new()))),
            "deflate" => Some(Decoder::Undecided(Vec::new())),
            unasked @ ("br" | "zstd" | "compress") => {
                return Err(Error::failed(format!(
                    "the server compressed with {unasked}, which was not offered"
                )));
            }
            // Servers put all sorts here, a charset most often, and browsers pass over it.
            _ => None,
        };
        Ok(Self {
            response,
            allowance,
            deadline,
            decoder,
            undecoded: Bytes::new(),
            received_bytes: 0,
            yielded_bytes: 0,
        })
    }

    /// Leaves it as it is sent.
    pub fn keep_compressed(&mut self) {
        self.decoder = None;
    }

    /// The next piece, which may be empty, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.undecoded.is_empty() {
            match self.receive().await? {
                Some(piece) => self.undecoded = piece,
                None => {
                    let decoder = self.decoder.take().filter(|_| self.received_bytes > 0);
                    return decoder.map(|decoder| self.count(decoder.finish())).transpose();
                }
            }
            self.received_bytes += self.undecoded.len() as u64;
            self.allowance.check_size("the response", self.received_bytes)?;
        }
        let Some(decoder) = &mut self.decoder else { return Ok(Some(std::mem::take(&mut self.undecoded))) };
        let decoded = decoder.decode(&self.undecoded.split_to(self.undecoded.len().min(STEP_BYTES)));
        tokio::task::coop::consume_budget().await;
        self.count(decoded).map(Some)
    }

    pub async fn whole(mut self) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        while let Some(piece) = self.next().await? {
            whole.extend_from_slice(&piece);
        }
        Ok(whole)
    }

    async fn receive(&mut self) -> Result<Option<Bytes>> {
        let received = self.allowance.wait(self.deadline, self.response.chunk()).await?;
        match received.map_err(client::cause) {
            // Many servers end a body of no stated length by hanging up, without TLS's own farewell.
            Err(cause) if self.ends_with_connection() && cause.contains("close_notify") => Ok(None),
            received => received.map_err(|cause| Error::failed(format!("the response broke off: {cause}"))),
        }
    }

    fn ends_with_connection(&self) -> bool {
        let states_end =
            [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| self.response.headers().contains_key(name));
        self.response.version() < Version::HTTP_2 && !states_end
    }

    fn count(&mut self, decoded: io::Result<Vec<u8>>) -> Result<Bytes> {
        let damaged = |error: io::Error| {
            format!("the compressed response is damaged: {}", text::brief(&error.to_string()))
        };
        let decoded = decoded.map_err(|error| Error::failed(damaged(error)))?;
        self.yielded_bytes += decoded.len() as u64;
        self.allowance.check_size("the response, decompressed,", self.yielded_bytes)?;
        Ok(decoded.into())
    }
}

impl Decoder {
    fn decode(&mut self, piece: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(decoder) => decoder.write_all(piece).map(|()| std::mem::take(decoder.get_mut())),
            Self::Zlib(decoder) => decoder.write_all(piece).map(|()| std::mem::take(decoder.get_mut())),
            Self::Raw(decoder) => decoder.write_all(piece).map(|()| std::mem::take(decoder.get_mut())),
            Self::Undecided(start) => {
                start.extend_from_slice(piece);
                let Some(&header) = start.first_chunk() else { return Ok(Vec::new()) };
                let start = std::mem::take(start);
                *self = match is_zlib(header) {
                    true => Self::Zlib(ZlibDecoder::new(Vec::new())),
                    false => Self::Raw(DeflateDecoder::new(Vec::new())),
                };
                self.decode(&start)
            }
        }
    }

    fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(decoder) => decoder.finish(),
            Self::Zlib(decoder) => decoder.finish(),
            Self::Raw(decoder) => decoder.finish(),
            Self::Undecided(_) => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// By RFC 1950: the method is 8, the window at most 32 KiB, and the two bytes a multiple of 31.
fn is_zlib(header: [u8; 2]) -> bool {
    header[0] & 0x8F == 8 && u16::from_be_bytes(header).is_multiple_of(31)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::{Compression, read};

    use super::*;

    #[test]
    fn deflate_is_read_with_and_without_its_header_however_it_is_cut() {
        let text = "Größe und Gewicht. ".repeat(50);
        for level in [Compression::none(), Compression::fast(), Compression::best()] {
            let (mut zlib, mut raw) = (Vec::new(), Vec::new());
            read::ZlibEncoder::new(text.as_bytes(), level).read_to_end(&mut zlib).unwrap();
            read::DeflateEncoder::new(text.as_bytes(), level).read_to_end(&mut raw).unwrap();
            for (packed, step) in [(&zlib, 1), (&zlib, STEP_BYTES), (&raw, 1), (&raw, STEP_BYTES)] {
                let mut decoder = Decoder::Undecided(Vec::new());
                let start: Vec<u8> =
                    packed.chunks(step).flat_map(|piece| decoder.decode(piece).unwrap()).collect();
                assert_eq!([start, decoder.finish().unwrap()].concat(), text.as_bytes());
            }
        }
    }
}
