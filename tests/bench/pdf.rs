//! The time that an engine takes for a PDF's text, beside that of `pdftotext`. Each starts a process for each file.

use std::{
    process::{Command, ExitCode, Stdio},
    time::Instant,
};

use serde_json::json;
use silica_tests::site::Site;

use crate::served::{Served, completion};

const PASSES: usize = 5;

/// The engine keeps the text of the last long document, so this needs two or more.
pub async fn run(files: &[String]) -> ExitCode {
    let model = Site::unrecorded(|hit| completion(&hit.text(), &[], "done")).await.at("/v1");
    let home = tempfile::tempdir().expect("a temporary folder");
    let served = Served::start(home.path(), &model, &["--no-web"]).await;
    let mut least = vec![[f64::MAX; 2]; files.len()];
    for _ in 0..PASSES {
        for (file, [own, other]) in files.iter().zip(&mut least) {
            let (path, began) = (std::fs::canonicalize(file).expect("the file exists"), Instant::now());
            served.client.call("disk", json!({"action": "count_lines", "path": path})).await;
            *own = own.min(began.elapsed().as_secs_f64() * 1000.0);
            let began = Instant::now();
            Command::new("pdftotext")
                .args([file, "-"])
                .stderr(Stdio::null())
                .output()
                .expect("pdftotext is installed");
            *other = other.min(began.elapsed().as_secs_f64() * 1000.0);
        }
    }
    println!("the least of {PASSES} runs, in ms\n  Silica  pdftotext  ratio");
    let total = [0, 1].map(|column| least.iter().map(|times| times[column]).sum::<f64>());
    for (name, [own, other]) in
        files.iter().map(String::as_str).zip(least).chain([("in all (target: 2.0 or less)", total)])
    {
        println!("{own:8.1} {other:10.1} {:6.1}  {name}", own / other);
    }
    if total[0] <= 2.0 * total[1] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
