//! Every place in the source that can send something is known, with the record that covers it.

use std::{collections::BTreeMap, path::Path};

use super::files_in;

/// The calls that connect, send a request, look a name up or start a program.
const CALLS: [&str; 11] = [
    ".send()",
    ".execute(request",
    "TcpStream::connect",
    "TcpSocket::",
    "UdpSocket::bind",
    "lookup_host",
    "to_socket_addrs",
    "connect_async",
    "::with_client(",
    "::from_uri(",
    "Command::new(",
];

/// Each file that has such calls, how many, and where what they send is recorded.
const KNOWN: &[(&str, usize, &str)] = &[
    ("actors/core/src/outbound.rs", 1, "`Sending::send` itself"),
    ("actors/executors/src/browser/driver.rs", 1, "the browser has no way out but the proxy"),
    ("actors/executors/src/channels/api.rs", 1, "the notice of a full disk, once the log can be written"),
    ("actors/executors/src/child_process.rs", 1, "scripts and parsers have no network"),
    ("actors/executors/src/mcp/connection.rs", 2, "each call, in mcp/remote_tool.rs"),
    ("actors/executors/src/network/exchange.rs", 2, "just before it"),
    ("actors/executors/src/network/route.rs", 1, "a name is looked up after the decision that holds it"),
    (
        "actors/executors/src/network/search.rs",
        1,
        "it is the search's own method, which uses `Sending::send`",
    ),
    ("actors/executors/src/notify/receiver.rs", 1, "the notice of a full disk, once the log can be written"),
    ("actors/executors/src/own_port.rs", 1, "it only binds"),
    ("actors/executors/src/process_group.rs", 1, "the watchdog sends nothing"),
    ("actors/executors/src/proxy/onward.rs", 1, "proxy/mod.rs and proxy/traffic.rs"),
    ("actors/executors/src/shell/process.rs", 1, "shell/mod.rs, as unseen"),
    ("actors/executors/src/skills/source.rs", 1, "just before it"),
    (
        "actors/local/src/hub/download.rs",
        1,
        "nowhere: it asks for a public model, and sends nothing of the home",
    ),
    (
        "actors/models/src/provider/connection.rs",
        1,
        "core's model/reservation.rs, embeddings.rs and prices.rs",
    ),
    ("actors/sandbox/src/linux/handle.rs", 2, "they lead into the sandbox"),
    ("actors/sandbox/src/linux/init.rs", 2, "a confined command has no way out but the proxy"),
    ("engine/src/cli/being.rs", 1, "it is the user's editor"),
    ("engine/src/cli/service/mod.rs", 1, "it is the system's service manager"),
];

#[test]
fn no_way_out_is_without_its_record() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut found = BTreeMap::new();
    for path in ["actors", "engine", "events", "snapshots"].iter().flat_map(|top| files_in(&root.join(top))) {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap();
        if name.ends_with(".rs") && name.contains("/src/") && !name.ends_with("/tests.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let calls: usize = CALLS.iter().map(|call| code.matches(call).count()).sum();
            found.extend((calls > 0).then(|| (name.to_owned(), calls)));
        }
    }
    let known: BTreeMap<String, usize> =
        KNOWN.iter().map(|&(name, calls, _)| (name.to_owned(), calls)).collect();
    let new: Vec<_> = found.iter().filter(|(name, calls)| known.get(*name) != Some(*calls)).collect();
    assert!(new.is_empty(), "send with `silica_core::outbound::Sending`, or list what covers these: {new:?}");
    assert_eq!(found, known);
}
