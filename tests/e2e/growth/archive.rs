//! Older events leave sled for the archive, and nothing is lost or changed by that.

use std::{
    fs,
    path::{Path, PathBuf},
};

use silica_events::{
    Draft, ForgottenSubject, Log, LogError, Seq, Stream, TextStored,
    log::{Fault, Options},
};

use super::noise;
use crate::{audit::files_in, forget::files_holding};

fn open(folder: &Path) -> Result<Log, LogError> {
    Log::open(folder, Options::default())
}

fn append(log: &Log, text: &str) -> Result<(), LogError> {
    log.append_one(Draft::new(Stream::Engine, TextStored { text: text.to_owned() }))?;
    log.sync_blocking()
}

fn copy(from: &Path) -> tempfile::TempDir {
    let to = tempfile::tempdir().unwrap();
    for file in files_in(from) {
        let target = to.path().join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    to
}

fn archived(folder: &Path) -> Vec<PathBuf> {
    files_in(&folder.join("archive"))
}

fn verify(log: &Log) -> Result<Seq, LogError> {
    log.verify(&mut |_, _| {}).map(|verified| verified.head)
}

#[test]
fn archiving_survives_a_crash_at_each_step_and_damage_to_the_archive_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let log = open(folder.path()).unwrap();
    for file in 0..2 {
        append(&log, "the first words").unwrap();
        (0..20).for_each(|seed| append(&log, &noise(seed, 1000)).unwrap());
        log.inject_fault(Some(Fault::Archive(2)));
        append(&log, "the first in a new store").unwrap();
        log.inject_fault(None);
        assert_eq!(archived(folder.path()).len(), file + 1);
    }
    let records: Vec<_> = log.scan(Seq::START).collect();
    log.close().unwrap();

    for (step, is_discarded) in [(0, false), (1, false), (1, true)] {
        let crashed = copy(folder.path());
        let log = open(crashed.path()).unwrap();
        log.inject_fault(Some(Fault::Archive(step)));
        assert!(append(&log, "never acknowledged").is_err() && log.close().is_err());
        if is_discarded {
            fs::rename(crashed.path().join("store"), crashed.path().join("discarded")).unwrap();
        }
        let log = open(crashed.path()).unwrap();
        assert_eq!(log.scan(Seq::START).collect::<Vec<_>>(), records, "step {step}");
        append(&log, "afterwards").unwrap();
        assert_eq!(verify(&log), Ok(log.head()));
    }

    let mut files = archived(folder.path());
    files.sort();
    let sound = fs::read(&files[0]).unwrap();
    for at in [sound.len() / 2, sound.len() - 1, sound.len() - 10, sound.len() - 26] {
        let mut damaged = sound.clone();
        damaged[at] ^= 1;
        fs::write(&files[0], damaged).unwrap();
        let verified = open(folder.path()).and_then(|log| verify(&log));
        assert!(matches!(verified, Err(LogError::Damaged { .. })), "byte {at}: {verified:?}");
    }
    fs::remove_file(&files[0]).unwrap();
    assert!(matches!(open(folder.path()), Err(LogError::Damaged { at: Seq(1), .. })));
    fs::write(&files[0], sound).unwrap();
    fs::rename(&files[1], folder.path().join("aside")).unwrap();
    assert!(matches!(open(folder.path()), Err(LogError::Damaged { at: Seq(23), .. })));
    fs::rename(folder.path().join("aside"), &files[1]).unwrap();

    let log = open(folder.path()).unwrap();
    let short = || Some(TextStored { text: "gone".to_owned() }.into());
    log.redact(ForgottenSubject::Text, "test", &mut |_, _| Ok(short())).unwrap();
    assert_eq!(verify(&log), Ok(log.head()));
    assert_eq!((files_holding(folder.path(), "first words"), archived(folder.path())), (vec![], vec![]));
}
