//! Runs a collective through a year on the movable clock, with outages, downtime and wrong clocks. Then it checks that
//! every occurrence was delivered or reported once, that no cap was passed, and that nothing has grown.
//!
//! A seed fixes the timers and the agenda, but not the order in which threads run.

mod agenda;
mod driver;
mod provider;
mod rules;

use std::time::Duration;

use fastrand::Rng;

use self::{agenda::Year, driver::Driver};
use crate::{Setup, simulation::Tally};

/// Runs one seed, and panics if a rule is broken.
pub fn run(seed: u64) -> Tally {
    let (mut rng, mut tally) = (Rng::with_seed(seed), Tally::default());
    let year = Year::new(seed, &mut rng);
    Setup::default()
        .with(|builder| builder.built_in_tools(["memory", "task"]).socket(false))
        .setting("time_zone", year.zone.to_string())
        // A further attempt would wait in real time.
        .setting("limits.model_attempts", 1)
        // With these, a conversation and the recalled memories reach their full size in January.
        .setting("limits.history_tokens", 600)
        .setting("limits.recall_tokens", 150)
        .setting("budgets.day_tokens", year.day_tokens)
        .setting("budgets.month_tokens", year.month_tokens)
        .longer_by(Duration::from_secs(1200))
        .run(async |rig| {
            let mut driver = Driver::set_up(rig, &year, rng).await;
            for &(time, action) in &year.agenda {
                driver.run_until(time).await;
                driver.act(action).await;
            }
            let history = driver.finish().await;
            tally = rules::check(&rig.core().log, &year, history);
        });
    tally
}
