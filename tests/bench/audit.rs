//! `audit sent`, a month's report and `usage` on a million events, from the start of the real binary to its end.

use std::{fs::File, process::Command, time::Instant};

use crate::{served::PROGRAM, verify};

const EVENTS: f64 = 1_000_000.0;

pub async fn run(scale: f64) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (home, output, program) = (folder.path().join("home"), folder.path().join("output"), &*PROGRAM);
    verify::fill(&home, (EVENTS * scale) as u64).await;
    let time = |words: &str| {
        let mut command = Command::new(program);
        command.args(words.split(' ')).env_clear().env("SILICA_HOME", &home).current_dir(folder.path());
        let (file, began) = (File::create(&output).expect("a file for the output"), Instant::now());
        assert!(command.stdout(file).status().expect("it starts").success(), "{words} failed");
        let (took, text) = (began.elapsed(), std::fs::read_to_string(&output).expect("the output"));
        println!("{words}: {took:.2?}, {} lines, {} kB", text.lines().count(), text.len() / 1000);
    };
    time("audit sent --json");
    time("audit sent --json --host files.example");
    time("audit report --since 30d --format html");
    time("usage --since 30d");
    time("usage --since 30d --csv");
    time("backup month.backup");
    time("audit report --since 30d --format html --backup month.backup");
    println!("target for audit sent and the report, on a home: under 5 s each");
}
