//! What reading large documents and odd pages costs: the time, and the most memory that the engine holds.

use std::{fs, time::Instant};

use serde_json::{Value, json};
use silica_formats::write;
use silica_tests::site::{Reply, Site};

use crate::served::Served;

pub async fn run(scale: f64) {
    let times = |count: f64| (count * scale) as usize;
    let row = |at: usize| {
        (0..10).map(|column| if column < 5 { json!(at * column) } else { json!("Tea") }).collect()
    };
    let rows: Vec<Vec<Value>> = (0..times(100_000.0)).map(row).collect();
    let chapter =
        format!("## Chapter\n\n{}", "Some **plain** words in a paragraph of a report.\n\n".repeat(30));
    let fonts: String = (0..2000).map(|size| format!("<p><font size={size}>x")).collect();
    let inputs: [(&str, Vec<u8>); 7] = [
        ("a short page", "<p>Tea".into()),
        (
            "one long cell",
            format!("<table><tr><th>{}{}", "x".repeat(90_000), "<tr><td>a<td>b".repeat(7000)).into(),
        ),
        (
            "10,000 ragged columns",
            format!("<table><tr>{}{}", "<th>h".repeat(10_000), "<tr><td>a".repeat(10_000)).into(),
        ),
        ("2,000 unclosed fonts", fonts.into()),
        (
            "a long base",
            format!("<base href=/{}/>{}", "a".repeat(90_000), "<a href=b>c</a>".repeat(6000)).into(),
        ),
        ("docx, 1,000 chapters", write::docx(&chapter.repeat(times(1000.0))).expect("a docx")),
        ("xlsx, 1,000,000 cells", write::xlsx(&[("Sheet", &rows)]).expect("an xlsx")),
    ];
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (index, (name, bytes)) in inputs.into_iter().enumerate() {
        let (file, size) = (folder.path().join("file"), bytes.len());
        fs::write(&file, &bytes).expect("a file");
        let is_document = bytes.starts_with(b"PK");
        let site = Site::unrecorded(move |_| Reply::html(bytes.clone())).await;
        let served =
            Served::start(&folder.path().join(index.to_string()), &site.at("/v1"), &["--no-web"]).await;
        let began = Instant::now();
        match is_document {
            true => served.client.call("disk", json!({"action": "read", "path": file})).await,
            false => served.client.call("network", json!({"action": "get", "url": site.at("/")})).await,
        };
        let (millis, peak) = (began.elapsed().as_millis(), served.process.memory_mib("VmHWM"));
        println!("{name:<24} {:>6} KiB {millis:>6} ms, the engine's peak {peak:.0} MiB", size >> 10);
    }
}
