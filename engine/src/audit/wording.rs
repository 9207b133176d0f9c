//! Names, numbers and sizes as the report writes them.

use std::{collections::BTreeSet, net::IpAddr};

use silica_core::text;
use silica_events::{Cost, Way};

use super::{prompted::Entry, scope::host_and_port, sent::SentItem};
use crate::plain;

/// A cell or a sentence names this many things, and counts the rest.
const MAX_NAMED: usize = 8;
pub const MAX_ADDRESS_BYTES: usize = 300;
pub const ENGINE: &str = "(the engine)";

pub fn words(way: Way) -> &'static str {
    match way {
        Way::Model => "Prompts to a model",
        Way::Embeddings => "Texts to index for search",
        Way::Network => "Web request",
        Way::Search => "Web search",
        Way::Browser => "Browser",
        Way::Command => "Shell command",
        Way::Mcp => "Call to an MCP server",
        Way::Tool => "Call to an added tool",
        Way::Notification => "Notification to the user",
        Way::Channel => "Chat service",
        Way::Relay => "Board on a Nostr relay",
        _ => "Download",
    }
}

/// A site and whether it is on this machine, or the program that stands for unknown sites.
pub fn place(site: &str) -> String {
    match site.split_once(':').filter(|(_, port)| port.parse::<u16>().is_err()) {
        Some(("command", _)) => return "unknown (a command outside the sandbox)".to_owned(),
        Some(("mcp", name)) => return format!("{name} (a program on this machine)"),
        Some(("tool", name)) => return format!("unknown (the added tool {name})"),
        _ => {}
    }
    let host = host_and_port(site).0.trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    if is_local { format!("{site} (this machine)") } else { site.to_owned() }
}

pub fn address(item: &SentItem) -> String {
    let [action, destination] =
        [&item.action, &item.destination].map(|it| text::excerpt(it, MAX_ADDRESS_BYTES));
    format!("{action} {destination}").trim_start().to_owned()
}

pub fn note(item: &SentItem) -> String {
    item.note.as_ref().map(|note| format!("\n{note}")).unwrap_or_default()
}

pub fn hash(item: &SentItem) -> String {
    item.sha256.map_or("none".to_owned(), |hash| hash.to_string())
}

pub fn exact_size(item: &SentItem) -> String {
    if item.is_measured() { count(item.bytes, "byte") } else { "unknown".to_owned() }
}

pub fn beings(names: &BTreeSet<Option<String>>) -> String {
    named(names.iter().map(|name| name.as_deref().unwrap_or(ENGINE).to_owned()))
}

pub fn numbers(permits: &BTreeSet<usize>) -> String {
    if permits.is_empty() {
        "none recorded".to_owned()
    } else {
        named(permits.iter().map(|it| format!("P{it}")))
    }
}

pub fn named(names: impl IntoIterator<Item = String>) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// A number with commas between its thousands.
pub fn figure(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", figure(number / 1000), number % 1000) }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", figure(number), if number == 1 { "" } else { "s" })
}

pub fn dollars(cost: Cost) -> String {
    match cost.money_nanos {
        1..=50_000 => "under $0.0001".to_owned(),
        nanos => format!("${:.4}", nanos as f64 / 1e9),
    }
}

pub fn size(bytes: u64) -> String {
    if bytes < 100_000 { count(bytes, "byte") } else { plain::size(bytes) }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

pub fn how_entered(entry: Entry) -> &'static str {
    match entry {
        Entry::Read => "Read by the being, whole or in part",
        Entry::Searched => "Only the lines that a search found there",
        Entry::Attached => "Attached to a message",
        Entry::Instructions => "Read for the being's instructions",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_is_never_rounded_to_nothing() {
        let costs = [0, 1, 49_999, 50_001, 1_234_567_890]
            .map(|money_nanos| dollars(Cost { money_nanos, ..Cost::default() }));
        assert_eq!(costs, ["$0.0000", "under $0.0001", "under $0.0001", "$0.0001", "$1.2346"]);
    }
}
