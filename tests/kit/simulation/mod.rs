//! Runs a collective with random work and random faults, then checks the nine rules, and what is promised of
//! conversations, forgetting, exposure, channels and triggers.
//!
//! A seed fixes the user's actions, the model's answers and the faults. It doesn't fix the order in which
//! threads run, so a seed that fails once may need a few runs to fail again.

mod channels;
mod conversations;
mod driver;
mod exposure;
mod forgetting;
mod history;
mod live_rules;
mod rules;
mod triggers;
mod user;
mod workload;
mod world;

use std::{collections::BTreeMap, fmt, ops::AddAssign};

use serde_json::json;

use self::{driver::Driver, history::Originals, workload::Workload, world::World};
use crate::{Rig, Setup};

const STEPS: usize = 60;
const BEINGS: [&str; 4] = ["curator", "Ada", "Bo", "Cy"];
/// The model's key, which turns up in files, messages, errors and panics.
const SECRET: &str = "sk-simulated-0123456789";
const ROUNDS: u32 = 6;
const HOPS: u32 = 3;

/// The number of faults and operations of each kind.
#[derive(Debug, Default)]
pub struct Tally(pub BTreeMap<&'static str, usize>);

impl Tally {
    pub(crate) fn count(&mut self, what: &'static str, times: usize) {
        *self.0.entry(what).or_default() += times;
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        other.0.into_iter().for_each(|(what, times)| self.count(what, times));
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, times)| writeln!(f, "{times:>10} {what}"))
    }
}

/// Runs one seed, and panics if a rule is broken.
pub fn run(seed: u64) -> Tally {
    let (world, mut tally) = (World::default(), Tally::default());
    // Every third collective has so small a budget that it may run out.
    let day_tokens = if seed.is_multiple_of(3) { 120_000 } else { 30_000_000 };
    Setup::default()
        .tool(&world)
        .env("SILICA_API_KEY", SECRET)
        .setting("limits.chat_rounds", ROUNDS)
        .setting("limits.work_rounds", ROUNDS)
        .setting("limits.hops", HOPS)
        .setting("limits.history_tokens", 1200)
        .setting("limits.model_idle_seconds", 1)
        .setting("limits.settle_milliseconds", 10)
        .setting("budgets.day_tokens", day_tokens)
        .setting("budgets.unpriced_day_tokens", 30_000_000)
        .run(async |rig| {
            let originals = Originals::keep(rig);
            world.watch(rig.core());
            let work = Workload::new(seed, &rig.files, world.site().await.url);
            set_up(rig, &work).await;
            rig.model.script(world.script(work.clone()));

            let mut driver = Driver::new(seed, rig, world.clone(), work).await;
            for _ in 0..STEPS {
                driver.step().await;
            }
            driver.finish().await;
            tally = driver.check(&originals, day_tokens).await;
        });
    tally
}

/// Creates the beings, their shared project, chat and table, and the ACL rules.
async fn set_up(rig: &Rig, work: &Workload) {
    rig.engine().run(silica::commands::CreateBoard::new("Plan")).await.unwrap();
    for being in &BEINGS[1..] {
        rig.being(being).await;
        rig.call("project", json!({"action": "assign", "project_id": "Plan", "being_id": being})).await;
    }
    rig.call("chat", json!({"action": "create_group", "name": "Lab", "members": &BEINGS[1..]})).await;
    let table = json!({"action": "create_table", "project_id": "Plan", "table": "done", "columns": {"token": "text"}});
    rig.call("database", table).await;
    rig.rule("function", "pay", "allow").await;
    exposure::set_up(rig).await;
    for verdict in ["allow", "ask", "deny"] {
        std::fs::create_dir(rig.files.join(verdict)).unwrap();
        std::fs::write(rig.files.join(verdict).join("key"), format!("KEY={SECRET}")).unwrap();
        rig.rule("filesystem", rig.files.join(verdict).display(), verdict).await;
        rig.rule("network", work.url(verdict), verdict).await;
    }
}
