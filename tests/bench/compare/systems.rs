//! Starting each engine, and giving it a turn. The loops of the others are in `peers/`.

use std::{
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use silica_tests::client::fetch;

use super::model::Reader;
use crate::served::{Client, Process, ROOT, Served};

pub const NAMES: [&str; 5] = ["silica", "restate", "langgraph", "dbos", "bare"];
const JSON: [(&str, &str); 1] = [("content-type", "application/json")];
const LONGEST_START: Duration = Duration::from_secs(90);

pub struct System {
    processes: Vec<Process>,
    door: Door,
}

enum Door {
    Socket(Client),
    Http(SocketAddr),
    /// There is no engine, and this is the model.
    Bare(SocketAddr),
}

fn peers() -> PathBuf {
    Path::new(ROOT).join("target/peers")
}

/// Installs the pinned versions of the other engines, if any is wanted.
pub fn install(names: &[&str]) {
    if names.iter().any(|name| !["silica", "bare"].contains(name)) {
        let status = Command::new(Path::new(ROOT).join("tests/bench/peers/install")).arg(peers()).status();
        assert!(status.is_ok_and(|it| it.success()), "the other engines need Python 3, Node.js and npm");
    }
}

impl System {
    pub async fn start(name: &str, store: &Path, model: &Reader, agents: usize) -> Self {
        match name {
            "silica" => silica(store, model, agents).await,
            "restate" => restate(store, model).await,
            "bare" => Self { processes: Vec::new(), door: Door::Bare(model.address) },
            _ => python(name, store, model).await,
        }
    }

    /// The agent's reply.
    pub async fn turn(&self, agent: usize) -> Value {
        match &self.door {
            Door::Socket(client) => {
                client.run("ask", json!({"being": format!("b{agent}"), "message": "Read."})).await["reply"]
                    .take()
            }
            Door::Bare(model) => super::bare::turn(*model).await,
            Door::Http(address) => {
                let answer = fetch(*address, "POST /agent/turn", &JSON, &agent.to_string()).await;
                serde_json::from_str(&answer.body).unwrap_or_else(|_| panic!("{answer:?}"))
            }
        }
    }

    pub fn peak_mib(&self) -> f64 {
        self.processes.iter().map(|process| process.memory_mib("VmHWM")).sum()
    }
}

async fn silica(store: &Path, model: &Reader, agents: usize) -> System {
    let words = ["--no-web", "--set", &format!("limits.chat_rounds={}", model.rounds + 1)];
    let Served { process, client, .. } = Served::start(store, &model.url, &words).await;
    client.allow("filesystem", model.files.path().display()).await;
    for agent in 0..agents {
        client.hire(&format!("b{agent}")).await;
    }
    System { processes: vec![process], door: Door::Socket(client) }
}

async fn python(name: &str, store: &Path, model: &Reader) -> System {
    let ([address], mut command) = (free_addresses(), Command::new(peers().join("python/bin/python")));
    command.arg(peers().join(format!("on_{name}.py"))).arg(address.port().to_string()).arg(&model.url);
    let process = Process::start(command.arg(store));
    until_accepted(address, "GET /", "").await;
    System { processes: vec![process], door: Door::Http(address) }
}

/// With one partition, and else its defaults.
async fn restate(store: &Path, model: &Reader) -> System {
    let [service, ingress, admin, node] = free_addresses();
    let mut command = Command::new("node");
    command.arg(peers().join("on_restate.mjs")).arg(service.port().to_string()).arg(&model.url);
    let worker = Process::start(command.env("RESTATE_LOGGING", "ERROR"));

    let mut command = Command::new(peers().join("restate-server"));
    command.arg("--base-dir").arg(store).args(["--default-num-partitions", "1", "--log-filter", "error"]);
    command.args(["--listen-mode", "tcp", "--bind-ip", "127.0.0.1", "--advertised-host", "127.0.0.1"]);
    command.args(["--bind-port", &node.port().to_string()]).env_clear().stdout(Stdio::null());
    command.envs(
        [("RESTATE_INGRESS__BIND_ADDRESS", ingress), ("RESTATE_ADMIN__BIND_ADDRESS", admin)]
            .map(|(name, it)| (name, it.to_string())),
    );
    let server = Process::start(command.envs([("RESTATE_DISABLE_TELEMETRY", "true"), ("DO_NOT_TRACK", "1")]));

    until_accepted(admin, "POST /deployments", &json!({"uri": format!("http://{service}")}).to_string())
        .await;
    until_accepted(ingress, "POST /agent/turn", "0").await;
    System { processes: vec![worker, server], door: Door::Http(ingress) }
}

fn free_addresses<const COUNT: usize>() -> [SocketAddr; COUNT] {
    let held = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
    held.map(|listener| listener.local_addr().expect("its address"))
}

async fn until_accepted(address: SocketAddr, request: &str, body: &str) {
    let began = Instant::now();
    while std::net::TcpStream::connect(address).is_err()
        || fetch(address, request, &JSON, body).await.status >= 300
    {
        assert!(began.elapsed() < LONGEST_START, "{address} doesn't accept {request}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
