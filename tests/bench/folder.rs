//! In a repository of 50,000 files: what keeping it for undo adds to a command, and searches beside ripgrep.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use silica::{Engine, commands::CallTool};

const FILES: f64 = 50_000.0;
const FILES_PER_FOLDER: usize = 12;
const SAMPLES: usize = 15;

pub async fn run(scale: f64) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let [home, empty, repository] = ["home", "empty", "repository"].map(|name| folder.path().join(name));
    let files = (FILES * scale) as usize;
    fill(&repository, files);
    fs::create_dir(&empty).expect("a folder is made");
    let environment = [("PATH".to_owned(), "/usr/bin:/bin".to_owned())].into();
    let engine = Engine::builder(&home).environment(environment).open().await.expect("the engine opens");
    let command = async |line: &str, cwd: &Path| {
        call(&engine, "shell", json!({"action": "run", "command": line, "cwd": cwd})).await
    };

    println!("the first command, which copies {files} files: {:.2?}", command("true", &repository).await);
    println!("the copies take {:.0} MiB", crate::served::disk_bytes(&home.join("trash")) as f64 / 1048576.0);
    for line in ["true", "echo x >> a.txt; mkdir -p p0; echo x >> p0/b.txt"] {
        let alone = median(async || command(line, &empty).await).await;
        let whole = median(async || command(line, &repository).await).await;
        println!(
            "`{line}`: {alone:.1?} in an empty folder, and {:.1?} more here (target: under 150 ms)",
            whole.saturating_sub(alone)
        );
    }

    engine
        .run(silica::commands::Grant::new("curator", "filesystem", repository.to_string_lossy()))
        .await
        .expect("a grant");
    for (arguments, flags) in [
        (json!({"action": "search_content", "keyword": "handler_777_"}), ["-F", "handler_777_"].as_slice()),
        (
            json!({"action": "search_content", "keyword": r"def \w+_777_\d\(", "regex": true}),
            &[r"def \w+_777_\d\("],
        ),
        (json!({"action": "search_files", "pattern": "f777.*"}), &["--files", "-g", "f777.*"]),
    ] {
        let mut arguments = arguments;
        arguments["path"] = json!(repository);
        let own = median(async || {
            let (search, started) =
                (CallTool::new("disk", arguments.clone()).as_being("curator"), Instant::now());
            engine.run(search).await.expect("the call runs").into_result().expect("the search succeeds");
            started.elapsed()
        });
        let own = own.await;
        let mut ripgrep = Command::new("rg");
        ripgrep.args(["-i", "-n"]).args(flags).arg(&repository).stdout(Stdio::null());
        if ripgrep.status().is_err() {
            println!("{flags:?}: {own:.0?}; ripgrep is not installed");
            continue;
        }
        let peer = median(async || {
            let started = Instant::now();
            ripgrep.status().map(|_| started.elapsed()).expect("ripgrep runs")
        });
        let peer = peer.await;
        println!(
            "{flags:?}: {own:.0?}, and ripgrep {peer:.0?}: {:.2} times (target: 2)",
            own.div_duration_f64(peer)
        );
    }
    engine.shut_down().await.expect("the engine shuts down");
}

/// Source files of about 4 KB, and an ignored folder with a fifth as many.
fn fill(root: &Path, files: usize) {
    let save = |name: String, text: String| {
        let path = root.join(name);
        let folder = fs::create_dir_all(path.parent().expect("it has a folder"));
        folder.and_then(|()| fs::write(path, text)).expect("a file is saved");
    };
    save(".gitignore".into(), ".venv/\n*.pyc\n__pycache__/\n/build\n".into());
    save(".git/HEAD".into(), "ref: refs/heads/main\n".into());
    for number in 0..files + files / 5 {
        let (top, folder) = (if number < files { "" } else { ".venv/" }, number / FILES_PER_FOLDER);
        let function = |index| {
            format!(
                "def handler_{number}_{index}(request):\n    return request.items[{}]\n\n",
                number * index % 977
            )
        };
        save(format!("{top}p{}/m{folder}/f{number}.py", folder / 64), (0..64).map(function).collect());
    }
}

async fn call(engine: &Engine, tool: &str, arguments: Value) -> Duration {
    let started = Instant::now();
    engine
        .run(CallTool::new(tool, arguments))
        .await
        .expect("the call runs")
        .into_result()
        .expect("the call succeeds");
    started.elapsed()
}

async fn median(mut measure: impl AsyncFnMut() -> Duration) -> Duration {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        times.push(measure().await);
    }
    times.sort();
    times[SAMPLES / 2]
}
