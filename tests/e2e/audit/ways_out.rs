//! Every place in the source that can send something is known, with the record that covers it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use super::files_in;

/// The calls that make a client or a socket, connect, send, look a name up or start a program.
const CALLS: &str = ".send() RequestBuilder::send Client::execute reqwest::get reqwest::blocking Client::new \
    Client::builder Client::default ClientBuilder::new hyper::client hyper_util::client::legacy connect_async client_async \
    tungstenite::connect ::with_client( ::from_uri( AuthorizationManager::new TokioChildProcess Provider::new \
    TcpStream::connect TcpSocket:: UdpSocket:: UnixStream::connect UnixSocket:: UnixDatagram:: .send_to( socket2:: \
    rustix::net nix::sys::socket libc::socket libc::connect libc::send libc::syscall libc::getaddrinfo lookup_host \
    to_socket_addrs Command::new Command::from libc::exec libc::posix_spawn libc::system libc::popen \
    connection.post(";

/// The dependencies that bring networking code along. Any other would have calls that are not among [`CALLS`].
const NETWORKING: [&str; 15] = [
    "async-compression",
    "axum",
    "fantoccini",
    "http-body",
    "hyper",
    "hyper-util",
    "ractor",
    "reqwest",
    "rmcp",
    "rustls",
    "sse-stream",
    "tokio",
    "tokio-rustls",
    "tokio-tungstenite",
    "tokio-util",
];

/// Each file that has such calls, how many, and where what they send is recorded.
const KNOWN: &[(&str, usize, &str)] = &[
    ("actors/core/src/model/embeddings.rs", 1, "there, with its reservation"),
    ("actors/core/src/model/profiles.rs", 2, "model/reservation.rs, and questions.rs for a small model"),
    ("actors/core/src/outbound.rs", 1, "`Sending::send` itself"),
    ("actors/core/src/settings/sources.rs", 1, "it only parses a URL"),
    ("actors/executors/src/browser/driver.rs", 1, "the browser has no way out but the proxy"),
    ("actors/executors/src/browser/session.rs", 3, "it talks to the browser's driver"),
    ("actors/executors/src/channels/api.rs", 1, "the notice of a full disk, once the log can be written"),
    ("actors/executors/src/child_process.rs", 1, "scripts and parsers have no network"),
    ("actors/executors/src/mcp/connection.rs", 2, "each call, in mcp/remote_tool.rs"),
    ("actors/executors/src/mcp/login.rs", 1, "nowhere: a login carries nothing from the beings"),
    ("actors/executors/src/mcp/tokens.rs", 1, "nowhere: a login carries nothing from the beings"),
    ("actors/executors/src/network/client.rs", 1, "it only makes the clients"),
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
    ("actors/executors/src/shell/names.rs", 1, "it answers into the sandbox"),
    ("actors/executors/src/shell/network.rs", 1, "it listens in the sandbox"),
    ("actors/executors/src/shell/process.rs", 1, "shell/mod.rs, as unseen"),
    ("actors/executors/src/skills/source.rs", 1, "just before it"),
    (
        "actors/local/src/hub/download.rs",
        1,
        "nowhere: it asks for a public model, and sends nothing of the home",
    ),
    (
        "actors/models/src/provider/connection.rs",
        2,
        "core's model/reservation.rs, questions.rs, embeddings.rs and prices.rs",
    ),
    ("actors/models/src/provider/embeddings.rs", 1, "core's model/embeddings.rs"),
    ("actors/models/src/provider/mod.rs", 1, "core's model/reservation.rs and questions.rs"),
    ("actors/models/src/provider/ollama.rs", 1, "it repeats a recorded prompt to the same server"),
    ("actors/sandbox/src/linux/handle.rs", 2, "they lead into the sandbox"),
    ("actors/sandbox/src/linux/init.rs", 2, "a confined command has no way out but the proxy"),
    ("actors/sandbox/src/linux/sys.rs", 8, "they set the sandbox up"),
    ("engine/src/cli/being.rs", 1, "it is the user's editor"),
    ("engine/src/cli/service/mod.rs", 1, "it is the system's service manager"),
    ("engine/src/commands/init.rs", 1, "nowhere: it asks which models there are"),
    ("engine/src/socket/address.rs", 1, "it is the engine's own socket"),
    ("engine/src/temporary.rs", 1, "the watchdog sends nothing"),
];

/// The paths that a `use` brings in, each with its `as` or `*`.
fn imported(tree: &str) -> Vec<String> {
    let (mut all, mut prefixes, mut path) = (Vec::new(), vec![String::new()], String::new());
    for c in tree.chars().chain([',']) {
        if !"{},".contains(c) {
            path.push(c);
            continue;
        }
        let whole = format!("{}{}", prefixes.last().unwrap(), std::mem::take(&mut path).trim());
        if c == '{' {
            prefixes.push(whole);
        } else {
            all.extend((!whole.ends_with("::")).then_some(whole));
            prefixes.truncate(prefixes.len() - usize::from(c == '}'));
        }
    }
    all
}

/// How many of [`CALLS`] a file has. An import that would let one go by another name counts too.
fn calls_in(text: &str) -> usize {
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().map(str::trim);
    let (mut code, mut imports, mut is_import) = (String::new(), String::new(), false);
    for line in lines.filter(|line| !line.starts_with("//")) {
        let import = line
            .split_once("use ")
            .filter(|(before, _)| ["", "pub ", "pub(crate) ", "pub(super) "].contains(before));
        // A line of a long string may begin with the same word.
        let import = import.filter(|(_, tree)| tree.ends_with(';') || tree.ends_with("::{"));
        if is_import || import.is_some() {
            imports += &import.map_or(line, |(_, tree)| tree).replace(';', ",");
            is_import = !line.ends_with(';');
        } else {
            code += &format!("{line} ");
        }
    }
    let count = |text: &str| -> usize {
        let is_whole = |(at, call): &(usize, &str)| {
            !call.starts_with(char::is_alphabetic) || !text.split_at(*at).0.ends_with(char::is_alphanumeric)
        };
        CALLS.split_whitespace().map(|call| text.match_indices(call).filter(is_whole).count()).sum()
    };
    let renames = |path: &&String| {
        let hidden = path.split_once(" as ").map(|(path, _)| path).or(path.strip_suffix("::*"));
        let hidden = hidden.and_then(|path| path.trim_end_matches("::self").rsplit("::").next());
        hidden.is_some_and(|name| CALLS.split_whitespace().any(|call| call.starts_with(&format!("{name}::"))))
    };
    let imports = imported(&imports);
    // SQLite has an `execute` too.
    let executes = if text.contains("reqwest") { code.matches(".execute(").count() } else { 0 };
    count(&code) + executes + count(&imports.join(" ")) + imports.iter().filter(renames).count()
}

#[test]
fn a_new_way_out_is_noticed_however_it_is_written() {
    for code in [
        "reqwest::get(url).await",
        "use reqwest::{\n    Url,\n    get,\n};\nget(url).await",
        "use reqwest::*;",
        "use reqwest as web;",
        "use reqwest::Client;\nclient.execute(built).await",
        "request\n    .send()\n    .await",
        "std::net::TcpStream::connect_timeout(&address, time)",
        "use std::{io, net::{TcpStream as Line}};",
        "socket.send_to(bytes, address)",
        "unsafe { libc::socket(AF_INET, SOCK_RAW, 0) }",
        "use rustix::{fs, net::socket};",
        "tokio::process::Command::new(\"curl\")",
    ] {
        assert_eq!(calls_in(code), 1, "{code}");
    }
    assert_eq!(calls_in("// reqwest::get\nuse std::io::Write as _;\nsender.send(1); SubCommand::new()"), 0);
}

#[test]
fn no_dependency_brings_an_unknown_way_out() {
    let lock = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../Cargo.lock")).unwrap();
    let (mut needs, mut own) = (BTreeMap::<&str, BTreeSet<&str>>::new(), BTreeSet::<&str>::new());
    for package in lock.split("[[package]]").skip(1) {
        let name = package.split('"').nth(1).unwrap();
        let listed = package.lines().filter_map(|line| line.strip_prefix(" \"")?.split(['"', ' ']).next());
        needs.entry(name).or_default().extend(listed);
        own.extend((!package.contains("\nsource = ")).then_some(name));
    }
    let mut networking = BTreeSet::from(["socket2", "rustls", "native-tls", "curl-sys", "http"]);
    while let Some((name, _)) =
        needs.iter().find(|(name, its)| !networking.contains(*name) && !its.is_disjoint(&networking))
    {
        networking.insert(name);
    }
    let ours = own.iter().filter(|name| !["silica-tests", "silica-manual-examples"].contains(name));
    let used = BTreeSet::from_iter(ours.flat_map(|name| &needs[name]).copied());
    let new =
        used.intersection(&networking).filter(|name| !own.contains(*name) && !NETWORKING.contains(name));
    assert_eq!(
        Vec::from_iter(new.copied()),
        [""; 0],
        "add their calls to `CALLS`, and their names to `NETWORKING`"
    );
}

#[test]
fn no_way_out_is_without_its_record() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut found = BTreeMap::new();
    for path in ["actors", "engine", "events", "snapshots"].iter().flat_map(|top| files_in(&root.join(top))) {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap();
        if name.ends_with(".rs") && name.contains("/src/") && !name.ends_with("/tests.rs") {
            let calls = calls_in(&std::fs::read_to_string(&path).unwrap());
            found.extend((calls > 0).then(|| (name.to_owned(), calls)));
        }
    }
    let known: BTreeMap<String, usize> =
        KNOWN.iter().map(|&(name, calls, _)| (name.to_owned(), calls)).collect();
    let new: Vec<_> = found.iter().filter(|(name, calls)| known.get(*name) != Some(*calls)).collect();
    assert!(new.is_empty(), "send with `silica_core::outbound::Sending`, or list what covers these: {new:?}");
    assert_eq!(found, known);
}
