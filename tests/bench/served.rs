//! The real binary as a process of its own, and what the kernel says of a process. Linux only.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader},
    net::SocketAddr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use silica_tests::{site::Reply, socket::Socket};

/// The project's folder.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// `SILICA_BIN`, or else the release binary, which is built first.
pub static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("SILICA_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let built = Command::new("cargo").args(["build", "--release", "--locked"]).current_dir(ROOT).status();
        assert!(built.expect("cargo starts").success(), "the binary was not built");
        std::env::current_exe().expect("this program").with_file_name("..").join("release/silica")
    })
});

/// A child that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    /// A size from its status, such as `VmRSS`, in MiB.
    pub fn memory_mib(&self, field: &str) -> f64 {
        memory_mib(self.0.id(), field)
    }

    /// How many entries it has in a folder of `/proc`, such as `fd`.
    pub fn count(&self, folder: &str) -> usize {
        std::fs::read_dir(format!("/proc/{}/{folder}", self.0.id())).expect("it runs").count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn memory_mib(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok());
    kib.unwrap_or(f64::NAN) / 1024.0
}

/// What a folder takes on disk.
pub fn disk_bytes(path: &Path) -> u64 {
    let below = std::fs::read_dir(path).into_iter().flatten().flatten();
    let own = path.symlink_metadata().map_or(0, |about| about.blocks() * 512);
    own + below.map(|entry| disk_bytes(&entry.path())).sum::<u64>()
}

/// The median time of this many runs, each of which is given its number.
pub async fn median_ms(runs: usize, mut run: impl AsyncFnMut(usize)) -> f64 {
    let mut times = Vec::new();
    for number in 0..runs {
        let began = Instant::now();
        run(number).await;
        times.push(began.elapsed());
    }
    times.sort();
    times[runs / 2].as_secs_f64() * 1000.0
}

/// `silica serve`.
pub struct Served {
    pub process: Process,
    pub client: Client,
    /// From the start of the process to its answer to `status`.
    pub ready_after: Duration,
}

impl Served {
    /// With budgets that no benchmark reaches.
    pub async fn start(home: &Path, model_url: &str, more: &[impl AsRef<OsStr>]) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command.arg("serve").args(more).env_clear().env("SILICA_HOME", home).stdout(Stdio::piped());
        command.envs([("SILICA_MODEL_URL", model_url), ("SILICA_MODEL", "bench")]);
        command.env("PATH", "/usr/bin:/bin");
        command.envs([("SILICA_CONTEXT_TOKENS", "1000000"), ("SILICA_LOG", "warn")]);
        for budget in ["turn", "being_day", "day", "month"] {
            command.args(["--set", &format!("budgets.{budget}_tokens={}", 1_u64 << 50)]);
        }
        let (began, mut process) = (Instant::now(), Process::start(&mut command));
        while Socket::try_connect(home).await.is_err() {
            assert_eq!(process.0.try_wait().expect("it is a child"), None, "the engine has ended");
            std::thread::sleep(Duration::from_micros(500));
        }
        let client = Client(home.to_owned());
        client.run("status", json!({})).await;
        Self { process, client, ready_after: began.elapsed() }
    }

    /// The console's address, and the value of a header that lets a request in. It needs `--json`.
    pub fn console(&mut self) -> (SocketAddr, String) {
        let said = BufReader::new(self.process.0.stdout.as_mut().expect("a pipe")).lines().next();
        let said: Value =
            serde_json::from_str(&said.expect("a line").expect("text")).expect("the console's link");
        let token = said["console"].as_str().and_then(|link| link.split_once("token=")).expect("a token").1;
        (serde_json::from_value(said["address"].clone()).expect("an address"), format!("Bearer {token}"))
    }
}

/// Sends each request on a connection of its own. All must succeed.
#[derive(Clone)]
pub struct Client(PathBuf);

impl Client {
    pub async fn run(&self, method: &str, params: Value) -> Value {
        let mut response = Socket::connect(&self.0).await.request(method, params).await;
        let result = &response["result"];
        assert!(
            result.is_object() && result["ok"] != false && result["failed_calls"].is_null(),
            "{response}"
        );
        response["result"].take()
    }

    /// Runs the command line in a folder. The words are separated by spaces.
    pub fn command(&self, line: &str, folder: &Path) {
        let mut command = Command::new(&*PROGRAM);
        command.args(line.split(' ')).env_clear().env("SILICA_HOME", &self.0).current_dir(folder);
        let ran = command.stdin(Stdio::null()).output().expect("it starts");
        assert!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.run("call", json!({"tool": tool, "arguments": arguments})).await["result"].take()
    }

    pub async fn hire(&self, name: &str) {
        self.call("silicon_manager", json!({"action": "create_being", "name": name, "soul": "Work."})).await;
    }

    pub async fn allow(&self, permission_type: &str, prefix: impl ToString) {
        let rule = json!({
            "action": "manage_acl", "acl_action": "add_rule", "acl_result": "allow",
            "permission_type": permission_type, "resource_prefix": prefix.to_string(),
        });
        self.call("permission", rule).await;
    }
}

/// A model's answer on the OpenAI wire: these calls, each with its id, or else this text.
pub fn completion(request: &str, calls: &[(String, &str, Value)], text: &str) -> Reply {
    let calls = calls.iter().enumerate().map(|(index, (id, tool, arguments))| {
        let function = json!({"name": tool, "arguments": arguments.to_string()});
        json!({"index": index, "id": id, "type": "function", "function": function})
    });
    let (message, reason) = match calls.collect::<Vec<_>>() {
        calls if calls.is_empty() => (json!({"role": "assistant", "content": text}), "stop"),
        calls => (json!({"role": "assistant", "content": null, "tool_calls": calls}), "tool_calls"),
    };
    let whole = |key: &str| {
        let usage = json!({"prompt_tokens": request.len() / 4, "completion_tokens": 20});
        json!({"choices": [{"index": 0, key: message, "finish_reason": reason}], "usage": usage})
    };
    match request.contains(r#""stream":true"#) {
        true => Reply::new(200, "text/event-stream", format!("data: {}\n\ndata: [DONE]\n\n", whole("delta"))),
        false => Reply::new(200, "application/json", whole("message").to_string()),
    }
}
