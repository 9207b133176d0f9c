//! What a confined command can and can't do. Every target is a file, socket or process that the test made, and
//! every command that goes past a limit also ends by itself.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test may panic")]

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, symlink},
        net::{UnixDatagram, UnixListener},
        process::CommandExt,
    },
    path::{Path, PathBuf},
};

use silica_sandbox::{Ending, Entrance, Limit, Plan, Sandbox, View};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// A folder with `open`, which is writable, and `outside`, which is not in the plan.
struct Place {
    root: PathBuf,
    plan: Plan,
    _folder: tempfile::TempDir,
}

impl Place {
    async fn new() -> Option<Self> {
        if let Err(missing) = silica_sandbox::check().await {
            eprintln!("SKIPPED: this system has no sandbox: {missing}");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut plan = Plan::new(["bash", "-c"], root.join("open"));
        plan.variables.insert("PATH".into(), "/usr/bin:/bin".into());
        ["/bin", "/etc", "/lib", "/lib64", "/usr"].iter().for_each(|path| plan.show(Path::new(path)));
        plan.views.insert(root.join("open"), View::Write);
        plan.views.insert("/tmp".into(), View::Folder(root.join("tmp")));
        let place = Self { root, plan, _folder: folder };
        ["open/f", "outside/f", "tmp/f"].iter().for_each(|file| place.write(file));
        Some(place)
    }

    fn write(&self, file: &str) {
        fs::create_dir_all(self.root.join(file).parent().unwrap()).unwrap();
        fs::write(self.root.join(file), "text").unwrap();
    }

    fn view(&mut self, path: &str, view: View) {
        self.plan.views.insert(self.root.join(path), view);
    }

    async fn prepare(&self, line: &str) -> Sandbox {
        let mut plan = self.plan.clone();
        plan.command.push(line.to_owned());
        Sandbox::prepare(&plan).await.unwrap()
    }

    async fn run(&self, line: &str) -> (Ending, String) {
        finish(self.prepare(&format!("exec 2>&1; {line}")).await).await
    }

    async fn allows(&self, lines: &[&str]) {
        for line in lines {
            let (ending, output) = self.run(line).await;
            assert_eq!(ending, Ending::Exited(0), "{line}: {output}");
        }
    }

    async fn refuses(&self, lines: &[&str]) {
        for line in lines {
            let (ending, output) = self.run(line).await;
            assert!(matches!(ending, Ending::Exited(1..127)), "{line}: {ending:?} {output}");
        }
    }
}

async fn finish(mut sandbox: Sandbox) -> (Ending, String) {
    sandbox.start().unwrap();
    let mut output = String::new();
    sandbox.output().0.unwrap().read_to_string(&mut output).await.unwrap();
    (sandbox.wait().await.unwrap(), output)
}

fn python(code: &str) -> String {
    format!("python3 -c 'import mmap, os, socket, threading, time\n{code}'")
}

#[tokio::test]
async fn files_outside_keep_their_content_mode_and_times() {
    let Some(mut place) = Place::new().await else { return };
    place.write("shown/f");
    place.view("shown", View::Read);
    let state = |place: &Place| {
        let found =
            ["", "outside/f", "shown", "shown/f"].map(|path| place.root.join(path).metadata().unwrap());
        found.map(|found| (found.mode(), found.mtime_nsec(), found.len()))
    };
    let before = state(&place);
    place
        .allows(&[
            "cat ../shown/f",
            "mkdir d && mv f d/ && ln d/f g",
            "echo > /tmp/new",
            "echo > /dev/stdout",
        ])
        .await;
    place
        .refuses(&[
            "cat ../outside/f",
            "chmod go+rw ..",
            "chmod go+rw ../outside/f",
            "chmod go+rw ../shown/f",
            "touch ../shown/f",
            "touch ../beside",
            "ln ../shown/f hard",
            "ln -s ../outside link && cat link/f",
            "unshare -U true",
        ])
        .await;
    assert_eq!(state(&place), before);
    assert!(place.root.join("tmp/new").exists());
}

#[tokio::test]
async fn what_is_read_only_or_hidden_in_a_writable_folder_stays_in_place() {
    let Some(mut place) = Place::new().await else { return };
    ["open/a/b/hooks/h", "open/a/.env", "open/private/f", "open/private/shared/f"]
        .iter()
        .for_each(|f| place.write(f));
    symlink("f", place.root.join("open/link")).unwrap();
    place.view("open/a/b/hooks", View::Read);
    place.view("open/link", View::Read);
    place.view("open/a/.env", View::Hidden);
    place.view("open/private", View::Hidden);
    place.view("open/private/shared", View::Write);
    place.view("open/missing", View::Hidden);
    let rename = python("os.rename(\"f\", \"a/b/f\"); os.rename(\"a/b/f\", \"f\")");
    place.allows(&["cat a/b/hooks/h link", &rename, "echo >> private/shared/f"]).await;
    place
        .refuses(&[
            "echo > a/b/hooks/new",
            "mv a/b/hooks a/b/old",
            "mv a/b a/c",
            "mv a c",
            "rm link",
            "cat a/.env",
            "chmod +r a/.env",
            "mv a/.env e",
            "ls private",
            "cat private/f",
        ])
        .await;
}

#[tokio::test]
async fn other_processes_are_out_of_reach() {
    let Some(place) = Place::new().await else { return };
    let mut other = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let id = other.id();
    let lines = [format!("kill {id}"), format!("prlimit --pid {id} --fsize=0:0"), format!("ls /proc/{id}")];
    place.refuses(&lines.each_ref().map(String::as_str)).await;
    place.refuses(&["prlimit --pid $PPID --nofile=0:0", "cat /proc/1/environ", "ls /proc/1/fd/0/"]).await;
    place.allows(&["kill -9 $PPID; kill -STOP $PPID; grep -q 'CapEff:.0*$' /proc/self/status"]).await;
    assert_eq!(place.run("ls /proc/self/fd").await.1, "0\n1\n2\n3\n");
    assert_eq!(place.run("kill -9 $$").await.0, Ending::Exited(137));
    assert!(other.try_wait().unwrap().is_none());
    drop(other.stdin.take());
    other.wait().unwrap();
}

#[tokio::test]
async fn terminals_shared_memory_and_sockets_work_among_its_own_processes() {
    let Some(place) = Place::new().await else { return };
    let serve = |family: &str, address: &str| {
        python(&format!(
            "s = socket.socket(socket.{family}); s.bind({address}); s.listen()\n\
             socket.socket(socket.{family}).connect(s.getsockname())"
        ))
    };
    place
        .allows(&[
            &python("a, b = os.openpty(); os.write(b, b\"x\"); assert os.read(a, 1) == b\"x\""),
            &python("import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]"),
            &serve("AF_UNIX", "\"own.sock\""),
            &serve("AF_INET", "(\"127.0.0.1\", 0)"),
            "timeout 0.01 sleep 30; [ $? = 124 ]",
        ])
        .await;
}

#[tokio::test]
async fn sockets_outside_are_out_of_reach_even_in_a_shared_folder() {
    let Some(place) = Place::new().await else { return };
    let tcp = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = tcp.local_addr().unwrap().port();
    let multipath = format!("socket.socket(proto=socket.IPPROTO_MPTCP).connect((\"127.0.0.1\", {port}))");
    place.refuses(&[&format!("echo > /dev/tcp/127.0.0.1/{port}"), &python(&multipath)]).await;
    for folder in ["open", "outside"] {
        let _stream = UnixListener::bind(place.root.join(folder).join("stream")).unwrap();
        let _datagram = UnixDatagram::bind(place.root.join(folder).join("datagram")).unwrap();
        let connect = python(&format!("socket.socket(socket.AF_UNIX).connect(\"../{folder}/stream\")"));
        let send =
            format!("socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b\"x\", \"../{folder}/datagram\")");
        place.refuses(&[&connect, &python(&send)]).await;
    }
}

#[tokio::test]
async fn the_caller_serves_the_addresses_that_it_chooses_and_reaches_the_commands_servers() {
    let Some(place) = Place::new().await else { return };
    let code = "s = socket.create_server((\"127.0.0.1\", 4000))\n\
                socket.getaddrinfo(None, 4001); socket.create_server((\"127.0.0.1\", 4001)).close()\n\
                assert socket.socket().connect_ex((\"127.0.0.1\", 4002))\n\
                print(socket.create_connection((\"127.0.0.1\", 4001)).recv(9), s.accept()[0].recv(9))";
    let sandbox = place.prepare(&python(code)).await;
    let network = sandbox.network();
    network.serve_if(|address| address.port() == 4001);
    let serve = async {
        while let Some(entrance) = network.next_entrance().await {
            if let Entrance::Address(_, listener) = entrance {
                std::io::Write::write_all(&mut listener.accept().unwrap().0, b"out").unwrap();
                assert!(network.listens_on(4000) && !network.listens_on(4002));
                network.connect(4000).await.unwrap().write_all(b"in").await.unwrap();
            }
        }
    };
    assert_eq!(tokio::join!(finish(sandbox), serve).0.1, "b'out' b'in'\n");
}

#[tokio::test]
async fn the_name_server_is_the_callers_even_where_resolv_conf_is_a_link() {
    let Some(mut place) = Place::new().await else { return };
    place.write("etc/hosts");
    symlink("../run/systemd/resolve/stub-resolv.conf", place.root.join("etc/resolv.conf")).unwrap();
    place.plan.views.insert("/etc".into(), View::Folder(place.root.join("etc")));
    assert_eq!(place.run("cat /etc/resolv.conf").await.1, "nameserver 127.0.0.53\n");
}

#[tokio::test]
async fn too_many_processes_or_threads_end_the_command() {
    let Some(mut place) = Place::new().await else { return };
    place.plan.limits.processes = 8;
    let threads = python("for _ in range(40): threading.Thread(target=time.sleep, args=[20]).start()");
    for line in ["for i in {1..20}; do sleep 20 & done; wait", &threads] {
        assert_eq!(place.run(line).await.0, Ending::Exceeded(Limit::Processes), "{line}");
    }
}

#[tokio::test]
async fn too_much_memory_of_any_kind_ends_the_command() {
    let Some(mut place) = Place::new().await else { return };
    place.plan.limits.memory_bytes = 64 << 20;
    let shared = python("a = b\"x\" * (30 << 20); os.fork(); os.fork(); time.sleep(0.3)");
    place.allows(&[&shared]).await;
    for code in [
        "a = b\"x\" * (100 << 20)",
        "os.fork(); os.fork(); a = b\"x\" * (25 << 20)",
        "m = mmap.mmap(-1, 100 << 20)\nfor _ in range(100): m.write(b\"x\" * (1 << 20))",
    ] {
        let ending = place.run(&python(&format!("{code}\ntime.sleep(20)"))).await.0;
        assert_eq!(ending, Ending::Exceeded(Limit::Memory(64 << 20)), "{code}");
    }
    for file in ["os.memfd_create(\"m\")", "os.open(\"/dev/shm/m\", os.O_CREAT | os.O_RDWR)"] {
        let code =
            format!("f = {file}\nfor _ in range(100): os.write(f, b\"x\" * (1 << 20))\ntime.sleep(20)");
        assert_eq!(place.run(&python(&code)).await.0, Ending::Exceeded(Limit::Memory(64 << 20)), "{file}");
    }
}

#[tokio::test]
async fn a_file_and_all_files_together_are_bounded() {
    let Some(mut place) = Place::new().await else { return };
    place.plan.limits.disk_bytes = 1 << 20;
    let (ending, _) = place.run("head -c 8M /dev/zero > big").await;
    assert!([Ending::Exited(153), Ending::Exceeded(Limit::Disk)].contains(&ending), "{ending:?}");
    assert_eq!(place.root.join("open/big").metadata().unwrap().len(), 1 << 20);
    let many = "for i in {1..200}; do head -c 500K /dev/zero > $i; sleep 0.01; done; sleep 20";
    assert_eq!(place.run(many).await.0, Ending::Exceeded(Limit::Disk));
}

#[tokio::test]
async fn no_process_outlives_the_command_or_its_handle() {
    let Some(place) = Place::new().await else { return };
    // The output ends only when no process holds its pipe.
    assert_eq!(place.run("setsid sleep 1000 & echo left").await.1, "left\n");
    let mut sandbox = place.prepare("setsid sleep 1000 & echo; wait").await;
    sandbox.start().unwrap();
    let mut output = sandbox.output().0.unwrap();
    output.read_u8().await.unwrap();
    drop(sandbox);
    assert_eq!(output.read(&mut [0]).await.unwrap(), 0);
}

#[test]
fn all_of_it_holds_for_an_ordinary_user() {
    if fs::metadata("/proc/self").unwrap().uid() != 0 {
        return;
    }
    let mut again = std::process::Command::new("/proc/self/exe");
    let ran = again
        .arg("--nocapture")
        .uid(65534)
        .gid(65534)
        .current_dir("/")
        .env("TMPDIR", "/tmp")
        .output()
        .unwrap();
    let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(ran.status.success(), "{stdout}{stderr}");
    eprint!("{stderr}");
}
