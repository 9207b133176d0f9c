//! Runs a fuzz target against an engine.

use std::time::Duration;

use serde_json::json;
use silica::{
    Engine,
    commands::{CreateBoard, Replay},
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::Check;
use crate::InstantModel;

/// After this many inputs, the log is replayed and a new engine is opened, so that none gets slow or full.
const INPUTS: usize = 250;
const CHECK_TIMEOUT: Duration = Duration::from_secs(100);
/// A being with no permissions, so that no input can reach beyond its workspace.
pub const BEING: &str = "Fuzz";

pub fn on_engine(check: impl AsyncFn(&Engine, &[u8]) -> bool + 'static) -> Check {
    let runtime = Runtime::new().unwrap();
    let (mut current, mut inputs) = (runtime.block_on(open()), 0);
    Box::new(move |input| {
        let (engine, _) = &current;
        let checked = async { tokio::time::timeout(CHECK_TIMEOUT, check(engine, input)).await };
        let is_accepted = runtime.block_on(checked).expect("the engine hangs");
        assert_eq!(engine.core().tree().crashed(), [].into(), "an actor crashed");
        inputs += 1;
        if inputs % INPUTS == 0 {
            runtime.block_on(engine.run(Replay::default())).expect("the log replays");
            let (engine, _home) = std::mem::replace(&mut current, runtime.block_on(open()));
            runtime.block_on(engine.shut_down()).expect("the engine stops");
        }
        is_accepted
    })
}

pub async fn open() -> (Engine, TempDir) {
    let home = tempfile::tempdir().unwrap();
    let builder = Engine::builder(home.path()).environment([].into()).model("instant", InstantModel);
    let engine = builder.open().await.unwrap();
    engine.run(CreateBoard::new("Plan")).await.unwrap();
    for (tool, arguments) in [
        ("silicon_manager", json!({"action": "create_being", "name": BEING, "soul": "Be brief."})),
        ("project", json!({"action": "assign", "project_id": "Plan", "being_id": BEING})),
    ] {
        engine.call(tool, arguments).await.unwrap().into_result().unwrap();
    }
    (engine, home)
}
