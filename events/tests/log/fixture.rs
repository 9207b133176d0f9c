//! Logs and events for tests.

use std::{path::Path, sync::Arc};

use silica_events::{log::Options, *};
use tempfile::TempDir;

pub fn open(dir: &Path) -> Log {
    Log::open(dir, Options::default()).unwrap()
}

pub fn fresh() -> (TempDir, Log) {
    let dir = TempDir::new().unwrap();
    let log = open(dir.path());
    (dir, log)
}

pub fn reopen(dir: &TempDir, log: Log) -> Log {
    log.close().unwrap();
    open(dir.path())
}

pub fn being(number: u64) -> Stream {
    Stream::Being(BeingId(Seq(number)))
}

/// An erasable event that touches no work.
pub fn soul(stream: Stream, text: impl Into<String>) -> Draft {
    Draft::new(stream, SoulWritten { text: text.into() })
}

/// An event that opens work.
pub fn call(stream: Stream) -> Draft {
    let called = ToolCalled {
        tool: "disk".into(),
        arguments: JsonText::empty_object(),
        origin: Origin::Model { provider_id: "c".into(), verbatim: None },
        repairs: Vec::new(),
        written: None,
        defect: None,
    };
    Draft::new(stream, called)
}

/// The event that closes a call.
pub fn result(stream: Stream, call: Seq) -> Draft {
    let outcome = CallOutcome::Result(JsonText::empty_object());
    Draft::new(stream, ToolFinished { outcome, images: Vec::new() }).caused_by(call)
}

/// Text that compresses badly, the same for the same seed.
pub fn noise(seed: u64, bytes: usize) -> String {
    let mut random = vec![0; bytes];
    blake3::Hasher::new().update(&seed.to_be_bytes()).finalize_xof().fill(&mut random);
    random.into_iter().map(|byte| char::from(byte % 128)).collect()
}

pub fn all(log: &Log) -> Vec<Arc<Record>> {
    log.scan(Seq::START).collect::<Result<_, _>>().unwrap()
}

pub fn seqs(records: impl Iterator<Item = Result<Arc<Record>, LogError>>) -> Vec<u64> {
    records.map(|record| record.unwrap().seq().0).collect()
}

pub fn verify(log: &Log) -> Result<log::Verified, LogError> {
    log.verify(&mut |_| {})
}
