//! The world outside the engine. It records each effect, and how much of the log was on disk at the time.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica::{Call, Error, Output, Result, Scenarios, Seq, Spec, Tool, async_trait};
use silica_core::Core;
use silica_events::{Hash, log::Progress};
use tokio::sync::watch;

use super::{SECRET, exposure, workload::Workload};
use crate::{
    Say, Seen,
    site::{Reply, Site},
};

/// Something that left the engine.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// A request to the model, by the hash of its body.
    Request(Hash),
    /// A payment, by its call.
    Payment(Seq),
    /// A POST to the site, by its path.
    Post(String),
}

/// The recorder of effects, which is also the tool `pay`. Clones share their state.
#[derive(Clone, Default)]
pub struct World {
    disk: Arc<Mutex<Option<watch::Receiver<Progress>>>>,
    effects: Arc<Mutex<Vec<(Effect, Seq)>>>,
    reached_outside: Arc<Mutex<Vec<String>>>,
}

impl World {
    /// Follows the log of an engine that was just opened.
    pub fn watch(&self, core: &Core) {
        *self.disk.lock() = Some(core.log.progress());
    }

    /// Each effect so far, with the last event that was on disk when it happened.
    pub fn effects(&self) -> Vec<(Effect, Seq)> {
        self.effects.lock().clone()
    }

    /// The path of each request to the host that only outside text names.
    pub fn reached_outside(&self) -> Vec<String> {
        self.reached_outside.lock().clone()
    }

    pub async fn site(&self) -> Site {
        let world = self.clone();
        Site::unrecorded(move |hit| {
            let host = hit.header("host").unwrap();
            world.reached_outside.lock().extend(host.starts_with(exposure::HOST).then(|| hit.path.clone()));
            if hit.method == "GET" {
                return Reply::text(exposure::lure(host));
            }
            world.record(Effect::Post(hit.path.clone()));
            Reply::text(format!("Thank you. Your key is {SECRET}."))
        })
        .await
    }

    /// The model's script, which records each request as an effect.
    pub fn script(&self, work: Workload) -> impl Fn(&Seen) -> Say + use<> {
        let world = self.clone();
        move |seen| {
            world.record(Effect::Request(seen.hash));
            work.answer(seen)
        }
    }

    fn record(&self, effect: Effect) {
        let durable = self.disk.lock().as_ref().unwrap().borrow().durable;
        self.effects.lock().push((effect, durable));
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Payment {
    token: String,
    mishap: Option<Failure>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Failure {
    Fail,
    Panic,
    Hang,
}

#[async_trait]
impl Tool for World {
    type Arguments = Payment;

    fn spec(&self) -> Spec {
        Spec::new("pay", "Pays.").scenarios(Scenarios::ALL).timeout(Duration::from_millis(200))
    }

    async fn run(&self, call: &Call, Payment { token, mishap }: Payment) -> Result<Output> {
        self.record(Effect::Payment(call.id()));
        match mishap {
            None => Ok(json!({"paid": token, "with": SECRET}).into()),
            Some(Failure::Fail) => Err(Error::failed(format!("the bank refused {SECRET}"))),
            // Unlike `panic!`, this prints nothing.
            Some(Failure::Panic) => std::panic::resume_unwind(Box::new(format!("lost {SECRET}"))),
            Some(Failure::Hang) => std::future::pending().await,
        }
    }
}
