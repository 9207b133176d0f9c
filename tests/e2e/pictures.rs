//! Pictures and scans on their way to a model: from a file, the web and an attachment.

use std::io::Cursor;

use image::{ImageFormat, RgbImage};
use silica::commands::{Ask, Forget};
use silica_events::{BytesStored, ErrorCode};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use crate::{
    disk::{pdf::pdf, put},
    models::hosted::{CLAUDE, GPT, MISTRAL, count, refusals, use_model, with_echo},
};

/// A page that is one black picture. It is long and narrow, so that it is drawn quickly.
const SCAN: &str = "200 0 0 2 0 0 cm BI /W 1/H 1/CS/G/BPC 8/F/AHx ID 00> EI";

fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    RgbImage::new(width, height).write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn scanned(pages: &[&str]) -> String {
    pdf(pages, "").replace("/Type/Pages", "/Type/Pages/MediaBox[0 0 200 2]")
}

fn read(path: &str) -> Say {
    call("disk", json!({"action": "read", "path": path}))
}

/// The width and height of each picture in the log.
async fn stored(rig: &Rig) -> Vec<(u32, u32)> {
    let size = |event: silica::commands::EventView| {
        let record = rig.core().log.record(event.seq).unwrap();
        Some(image::load_from_memory(&record.get::<BytesStored>()?.bytes).ok()?.into_rgb8().dimensions())
    };
    rig.events("bytes_stored").await.into_iter().filter_map(size).collect()
}

#[test]
fn every_provider_is_shown_a_file_a_download_and_an_attachment() {
    with_echo(Setup::default(), async |rig| {
        let site =
            Site::start(|_| Reply::new(200, "application/octet-stream", picture(8, 4, ImageFormat::Bmp)))
                .await;
        rig.grant("curator", "network", site.at("/")).await;
        let photo = put(rig, "photo.jpg", picture(3136, 16, ImageFormat::Jpeg));
        let get = call("network", json!({"action": "get", "url": site.at("/chart")}));
        for provider in [GPT, MISTRAL, CLAUDE] {
            let asked = rig.model.seen().len();
            let (replies, left) =
                ([get.clone(), read("photo.jpg"), say("done")], std::sync::atomic::AtomicUsize::new(0));
            rig.model
                .script(move |_| replies[left.fetch_add(1, std::sync::atomic::Ordering::Relaxed)].clone());
            use_model(rig, provider, json!({})).await;
            let mut ask = Ask::new("curator", "What are these?");
            (ask.attachments, ask.conversation) = (vec![photo.clone()], Some(provider.0.to_owned()));
            rig.engine().run(ask).await.unwrap();
            assert_eq!((rig.model.seen().len() - asked, refusals(rig)), (3, vec![]));
            let counts =
                ["image/jpeg", "image/png", "A picture of 3136 by 16 pixels."].map(|text| count(rig, text));
            assert_eq!(counts, [2, 1, 2], "{provider:?}");
        }
        assert_eq!(stored(rig).await[..3], [(1568, 8), (8, 4), (1568, 8)]);
    });
}

#[test]
fn a_model_that_sees_no_pictures_is_told_so() {
    Setup::new(steps([read("a.png")])).run(async |rig| {
        let mut ask = Ask::new("curator", "What is this?");
        ask.attachments = vec![put(rig, "a.png", picture(8, 4, ImageFormat::Png))];
        rig.engine().run(ask).await.unwrap();
        assert_eq!((count(rig, "this model can't see pictures"), count(rig, "image/png")), (2, 0));
    });
}

#[test]
fn forgetting_a_turn_erases_its_pictures() {
    Setup::new(steps([read("a.png")])).run(async |rig| {
        let mut ask = Ask::new("curator", "What are these?");
        put(rig, "a.png", picture(8, 4, ImageFormat::Png));
        ask.attachments = vec![put(rig, "b.png", picture(4, 8, ImageFormat::Png))];
        let turn = rig.engine().run(ask).await.unwrap().turn;
        assert_eq!(stored(rig).await, [(4, 8), (8, 4)]);
        rig.engine().run(Forget::turn(turn)).await.unwrap();
        assert_eq!(stored(rig).await, []);
    });
}

#[test]
fn a_scan_is_shown_a_few_pages_at_a_time() {
    Setup::default().run(async |rig| {
        let file = scanned(&["BT /F 1 Tf (Cover)Tj ET", SCAN, SCAN, SCAN, SCAN, SCAN]);
        put(rig, "scan.pdf", &file);
        let read = async |page: Value| rig.try_call("disk", json!({"action": "read", "path": "scan.pdf", "page": page})).await;
        let text = "[page 1]\nCover\n[pages 2 to 6: text is missing, since it is a scan or a drawing]\n";
        let shown = "Pictures of pages 2, 3, 4, 5 of 6. For the next ones, read it with page=6.";
        assert_eq!(read(Value::Null).await.unwrap(), json!({"content": text, "shown": shown}));
        assert_eq!(read(6.into()).await.unwrap(), json!({"content": "[page 6: text is missing, since it is a scan or a drawing]\n", "shown": "A picture of page 6 of 6."}));
        assert_eq!(read(7.into()).await.unwrap_err().message, "scan.pdf has no page 7; its last is 6");
        assert_eq!(stored(rig).await, [(1568, 15); 5]);

        let found = rig.call("disk", json!({"action": "search_content", "keyword": "invoice"})).await;
        assert!(found.to_string().contains("scan.pdf has pages whose text is missing"), "{found}");

        let site = Site::start(move |_| Reply::new(200, "application/pdf", file.clone())).await;
        let got = rig.call("network", json!({"action": "get", "url": site.at("/")})).await;
        assert_eq!((&got["body"], &got["shown"]), (&json!(text), &json!(shown)));
        let got = rig.call("network", json!({"action": "get", "url": site.at("/"), "page": 6})).await;
        assert_eq!(got["shown"], "A picture of page 6 of 6.");
    });
}

#[test]
fn pictures_that_do_not_fit_the_context_window_are_left_out() {
    with_echo(Setup::default().env("SILICA_CONTEXT_TOKENS", 8192), async |rig| {
        use_model(rig, CLAUDE, json!({"MaxOutputTokens": 2048})).await;
        let mut ask = Ask::new("curator", "What does it say?");
        ask.attachments = vec![put(rig, "scan.pdf", scanned(&[SCAN; 5]))];
        rig.engine().run(ask).await.unwrap();
        assert_eq!((count(rig, "image/png"), count(rig, "has no room for it")), (2, 1));
    });
}

#[test]
fn a_picture_that_cannot_be_shown_is_refused_by_name() {
    Setup::default().run(async |rig| {
        for (file, code, says) in [
            (
                &b"\0\0\0\x18ftypheic\0\0\0\0"[..],
                ErrorCode::InvalidArguments,
                "a is a picture in HEIC format",
            ),
            (&picture(64, 64, ImageFormat::Png)[..50], ErrorCode::Failed, "a is a damaged picture"),
        ] {
            put(rig, "a", file);
            let error = rig.try_call("disk", json!({"action": "read", "path": "a"})).await.unwrap_err();
            assert!(error.code == code && error.message.starts_with(says), "{error}");
        }
    });
}
