//! Fuzzes the files of the log's archive, and a backup's manifest and entries. Both start from real ones.

use std::{
    fs::{self, File},
    io::Read,
};

use serde_json::{Map, Value};
use silica::commands::{Backup, Restore};
use silica_events::{
    Draft, Hash, Log, Stream, TextStored,
    log::{Fault, Options},
};
use tokio::runtime::Runtime;

use super::Check;

/// An input's first byte says how much is cut off the file. The rest flips bits from the end back, where its rows are.
pub fn flips() -> Vec<Vec<u8>> {
    [8, 32, 200, 600].map(|bytes| vec![0; bytes]).into()
}

pub fn start_archive() -> Check {
    let folder = tempfile::tempdir().unwrap();
    let log = Log::open(folder.path(), Options::default()).unwrap();
    for number in 0..6 {
        log.inject_fault((number == 5).then_some(Fault::Archive(2)));
        log.append_one(Draft::new(Stream::Engine, TextStored { text: format!("Text {number}") })).unwrap();
        log.sync_blocking().unwrap();
    }
    log.close().unwrap();
    let path = fs::read_dir(folder.path().join("archive")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&path).unwrap();
    Box::new(move |input| {
        let (cut, flips) = input.split_first().unwrap_or((&0, &[]));
        let mut bytes = whole[..whole.len().saturating_sub(usize::from(*cut))].to_vec();
        bytes.iter_mut().rev().zip(flips).for_each(|(byte, flip)| *byte ^= flip);
        fs::write(&path, &bytes).unwrap();
        let verified = Log::open(folder.path(), Options::default()).and_then(|log| {
            let verified = log.verify(&mut |_, _| {});
            log.close().and(verified)
        });
        assert_eq!(verified.is_ok(), bytes == whole, "{:?}", verified.as_ref().err());
        verified.is_ok()
    })
}

/// An input is an entry's name, a space and its content. For the manifest, that is the fields to change.
pub fn entries() -> Vec<Vec<u8>> {
    super::each_line(
        r#"
        manifest.json {"home": "/elsewhere/home", "version": "0.0.1"}
        manifest.json {"created": "2026-03-01T09:30:00Z", "left_out": ["code.key", "secrets.json"], "secrets": ["KEY"]}
        manifest.json {"home": "a", "left_out": []}
        manifest.json {"home": "/a/long/path/to/another/home/with/many/folders/on/the/way/to/it/and/a/few/more"}
        manifest.json {"head": 2, "files": 1}
        home/workspaces/more.txt Added later
        "#,
    )
}

pub fn start_backup() -> Check {
    let (runtime, folder) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let made = runtime.block_on(async {
        let (engine, _home) = super::engine::open().await;
        let made = engine.run(Backup::new(folder.path().join("backup"))).await.unwrap();
        engine.shut_down().await.unwrap();
        made
    });
    let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(&made.file).unwrap()).unwrap());
    let entries = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().to_str().unwrap().to_owned(), entry.header().clone(), content)
    });
    let entries: Vec<Entry> = entries.collect();
    Box::new(move |input| {
        let Some(backup) = changed(entries.clone(), &String::from_utf8_lossy(input)) else { return false };
        fs::write(&made.file, zstd::encode_all(&*backup, 1).unwrap()).unwrap();
        let home = folder.path().join("restored");
        let restored = runtime.block_on(Restore::new(&made.file, &home).run_alone(None));
        match &restored {
            Ok(new) => assert_eq!((new.head_hash, new.files), (made.head_hash, made.files)),
            Err(error) => {
                assert!(!error.message.contains("crashed"), "{error}");
                assert!(
                    home.read_dir().map_or(0, Iterator::count) == 0,
                    "a refused backup left files behind"
                );
            }
        }
        let _ = fs::remove_dir_all(home);
        restored.is_ok()
    })
}

type Entry = (String, tar::Header, Vec<u8>);

/// The backup's `hash` is made to fit a changed manifest, so that the manifest's fields are used.
fn changed(mut entries: Vec<Entry>, input: &str) -> Option<Vec<u8>> {
    let (name, content) = input.split_once(' ')?;
    let [manifest, hash] =
        ["manifest.json", "hash"].map(|name| entries.iter().position(|it| it.0 == name).unwrap());
    if name == "manifest.json" {
        let mut fields: Map<String, Value> = serde_json::from_slice(&entries[manifest].2).unwrap();
        fields.extend(serde_json::from_str::<Map<_, _>>(content).ok()?);
        entries[manifest].2 = serde_json::to_vec(&fields).unwrap();
        entries[hash].2 = format!("{}\n", Hash::of(&entries[manifest].2)).into();
    } else {
        entries.push((name.to_owned(), entries[hash].1.clone(), content.into()));
    }
    let mut archive = tar::Builder::new(Vec::new());
    for (name, mut header, content) in entries {
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, &*content).ok()?;
    }
    archive.into_inner().ok()
}
