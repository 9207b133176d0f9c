//! The file that holds the plan of a forgetting while that runs.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it touches only its file in the home"
)]

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
};

use silica_core::{Error, Home, Result};

use super::Plan;

/// The file's name in the home. No backup or fork includes it.
pub const FILE: &str = "forgetting.json";

pub(super) fn save(home: &Home, plan: &Plan) -> Result<()> {
    let write = || {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(home.root().join(FILE))?;
        file.write_all(&serde_json::to_vec(plan)?)?;
        file.sync_all()?;
        File::open(home.root())?.sync_all()
    };
    write().map_err(failed).inspect_err(|_| drop(remove(home)))
}

/// The saved plan, if there is one. A file that a crash cut short is removed, since nothing was begun.
pub(super) fn read(home: &Home) -> Result<Option<Plan>> {
    match fs::read(home.root().join(FILE)) {
        Ok(bytes) => serde_json::from_slice(&bytes).or_else(|_| remove(home).map(|()| None)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed(error)),
    }
}

pub(super) fn remove(home: &Home) -> Result<()> {
    fs::remove_file(home.root().join(FILE)).and_then(|()| File::open(home.root())?.sync_all()).map_err(failed)
}

fn failed(error: io::Error) -> Error {
    Error::failed(format!("can't use {FILE} in the home: {error}"))
}
