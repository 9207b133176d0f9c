//! The addresses of relays and boards.

use nostr::{
    event::Kind,
    key::PublicKey,
    nips::{
        nip01::Coordinate,
        nip19::{FromBech32, Nip19Coordinate, ToBech32},
    },
    types::RelayUrl,
};
use silica_core::{Core, Error, Result, text};
use silica_features::work::board::publication::Publication;
use url::Url;

use super::events::BOARD;

const MOST_RELAYS: usize = 16;
const MOST_MAINTAINERS: usize = 64;
/// An naddr has room for only a few relays, each at most this long.
const LONGEST_RELAY_BYTES: usize = 120;
const MOST_HINTS: usize = 3;

/// The address of a published board.
pub(super) struct Address {
    pub author: String,
    pub board: String,
    pub relays: Vec<String>,
}

/// Checks and normalises relays' URLs. The default scheme is `wss`.
pub(super) fn relays(core: &Core, written: &[String]) -> Result<Vec<String>> {
    if written.len() > MOST_RELAYS {
        return Err(Error::limit(format!("a board has at most {MOST_RELAYS} relays")));
    }
    let one = |written: &String| {
        let written = written.trim();
        let whole = if written.contains("://") { written.to_owned() } else { format!("wss://{written}") };
        let is_fit =
            |url: &Url| matches!(url.scheme(), "ws" | "wss") && url.as_str().len() <= LONGEST_RELAY_BYTES;
        match Url::parse(&whole).ok().filter(is_fit) {
            // A relay's URL is recorded, and is part of the board's public address.
            Some(url)
                if url.password().is_some()
                    || !url.username().is_empty()
                    || core.secrets.mask(written).was_changed() =>
            {
                Err(Error::invalid("a relay's URL can't hold a password or a secret"))
            }
            Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
            None => Err(Error::invalid(format!(
                "`{}` is no relay; give one like wss://relay.example.org",
                text::brief(&core.secrets.mask(written))
            ))),
        }
    };
    written.iter().map(one).collect()
}

/// Returns the address under which others find a published board.
pub fn naddr(publication: &Publication) -> Result<String> {
    let failed =
        |error: nostr::error::Error| Error::failed(format!("the board's address can't be written: {error}"));
    let public_key = PublicKey::from_hex(&publication.author).map_err(failed)?;
    let coordinate =
        Coordinate { kind: Kind::from(BOARD), public_key, identifier: publication.board.clone() };
    let hints = publication.relays.keys().filter_map(|relay| RelayUrl::parse(relay).ok()).take(MOST_HINTS);
    Nip19Coordinate::new(coordinate, hints).to_bech32().map_err(failed)
}

/// Parses an naddr that stands alone, after `nostr:` or at the end of a link.
pub(super) fn read(written: &str) -> Result<Address> {
    let word = written.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| word.starts_with("naddr1"));
    let Some(Nip19Coordinate { coordinate, relays }) =
        word.and_then(|word| Nip19Coordinate::from_bech32(word).ok())
    else {
        return Err(Error::invalid("that is no naddr, or a part of it is missing"));
    };
    if coordinate.kind.as_u16() != BOARD {
        return Err(Error::invalid(format!(
            "the naddr is of kind {}, and a board's is {BOARD}",
            coordinate.kind
        )));
    }
    let relays = relays.iter().take(MOST_RELAYS).map(ToString::to_string).collect();
    Ok(Address { author: coordinate.public_key.to_hex(), board: coordinate.identifier, relays })
}

/// Reads public keys that are written as an npub or in hex, and returns them in hex. The error quotes none, since
/// people paste their nsec by mistake.
pub(super) fn keys(written: &[String]) -> Result<Vec<String>> {
    if written.len() > MOST_MAINTAINERS {
        return Err(Error::limit(format!("a board has at most {MOST_MAINTAINERS} maintainers")));
    }
    let key = |written: &String| PublicKey::parse(written.trim()).ok().map(|key| key.to_hex());
    let unfit = || Error::invalid("a maintainer is an npub, or a public key in hex");
    written
        .iter()
        .filter(|written| *written != "none")
        .map(|written| key(written).ok_or_else(unfit))
        .collect()
}
