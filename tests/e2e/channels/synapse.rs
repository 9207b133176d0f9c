//! One Synapse for all tests, and its users. It runs in a network namespace of its own, and is reached through a
//! Unix socket. It ends with this process.

use std::{
    io::{BufRead, BufReader},
    os::unix::net::UnixStream as BlockingStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use silica_tests::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, UnixStream},
    sync::watch,
};

static SERVER: LazyLock<Option<(PathBuf, Child)>> = LazyLock::new(start);
static COUNTER: AtomicU64 = AtomicU64::new(0);

fn start() -> Option<(PathBuf, Child)> {
    let works = |flags: &&str| {
        Command::new("unshare").args([*flags, "true"]).output().is_ok_and(|it| it.status.success())
    };
    let flags = ["-rn", "-n"].into_iter().find(works)?;
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = here.join("../target/test-synapse/bin/python");
    assert!(python.exists(), "run ./test once, which installs Synapse");
    let mut command = Command::new("unshare");
    command.arg(flags).arg(python).arg(here.join("e2e/channels/homeserver.py"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let socket = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    while BlockingStream::connect(&socket).is_err() {
        assert!(child.try_wait().unwrap().is_none(), "Synapse ended");
        std::thread::sleep(Duration::from_millis(50));
    }
    Some((socket.into(), child))
}

/// Starts the server if need be. Returns false where no network namespace can be made.
pub fn is_available() -> bool {
    if SERVER.is_none() {
        eprintln!("skipped: Synapse needs a network namespace");
    }
    SERVER.is_some()
}

async fn connect() -> UnixStream {
    UnixStream::connect(&SERVER.as_ref().unwrap().0).await.unwrap()
}

/// A port on loopback that leads to the server. While `is_down`, it drops every connection.
pub struct Port {
    pub url: String,
    pub is_down: Arc<watch::Sender<bool>>,
}

impl Port {
    pub async fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), is_down: Arc::default() };
        let is_down = Arc::clone(&port.is_down);
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (mut server, mut is_down) = (connect().await, is_down.subscribe());
                client.set_nodelay(true).unwrap();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = async { is_down.wait_for(|is_down| *is_down).await.is_ok() } => {}
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                    }
                });
            }
        });
        port
    }
}

/// An account on the server.
#[derive(Default)]
pub struct Account {
    pub id: String,
    pub token: String,
}

impl Account {
    pub async fn new(name: &str) -> Self {
        let body = json!({"username": format!("{name}{}", COUNTER.fetch_add(1, SeqCst)), "password": "test", "auth": {"type": "m.login.dummy"}});
        let made = Self::default().call("POST", "register", body).await;
        let [id, token] = ["user_id", "access_token"].map(|field| made[field].as_str().unwrap().to_owned());
        Self { id, token }
    }

    /// Sends a request that must succeed, for a path below `/_matrix/`.
    pub async fn raw(&self, method: &str, path: &str, body: &str) -> String {
        let login = if self.token.is_empty() {
            String::new()
        } else {
            format!("authorization: Bearer {}\r\n", self.token)
        };
        let head = format!(
            "{method} /_matrix/{path} HTTP/1.0\r\nx-forwarded-for: 127.0.0.1\r\ncontent-type: text/plain"
        );
        let (mut server, mut answer) = (connect().await, String::new());
        let request = format!("{head}\r\n{login}content-length: {}\r\n\r\n{body}", body.len());
        server.write_all(request.as_bytes()).await.unwrap();
        server.read_to_string(&mut answer).await.unwrap();
        assert_eq!(answer.split(' ').nth(1), Some("200"), "{path}: {answer}");
        answer.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Value {
        serde_json::from_str(&self.raw(method, &format!("client/v3/{path}"), &body.to_string()).await)
            .unwrap()
    }

    /// Creates a private room with these further fields.
    pub async fn room(&self, mut fields: Value) -> String {
        fields["preset"] = json!("private_chat");
        self.call("POST", "createRoom", fields).await["room_id"].as_str().unwrap().to_owned()
    }

    pub async fn send(&self, room: &str, kind: &str, content: Value) {
        self.call("PUT", &format!("rooms/{room}/send/{kind}/{}", COUNTER.fetch_add(1, SeqCst)), content)
            .await;
    }

    pub async fn write(&self, room: &str, text: &str) {
        self.send(room, "m.room.message", json!({"msgtype": "m.text", "body": text})).await;
    }

    pub async fn react(&self, room: &str, event: &Value, key: &str) {
        let relation = json!({"rel_type": "m.annotation", "event_id": event["event_id"], "key": key});
        self.send(room, "m.reaction", json!({"m.relates_to": relation})).await;
    }

    /// The events of one kind that an account has sent to a room, oldest first.
    pub async fn events(&self, room: &str, from: &Self, kind: &str) -> Vec<Value> {
        let page = self.call("GET", &format!("rooms/{room}/messages?dir=f&limit=1000"), json!({})).await;
        let events = page["chunk"].as_array().unwrap().iter();
        events.filter(|event| event["sender"] == from.id && event["type"] == kind).cloned().collect()
    }

    pub async fn texts(&self, room: &str, from: &Self) -> Vec<String> {
        let messages = self.events(room, from, "m.room.message").await;
        messages.iter().map(|event| event["content"]["body"].as_str().unwrap().to_owned()).collect()
    }
}
