//! A few seeds of the simulations. `bench simulate` and `bench year` run as many as you like.

use silica_tests::simulation::{self, Tally};

#[test]
fn the_nine_rules_hold_for_a_collective_at_random_work_under_faults() {
    let mut tally = Tally::default();
    for seed in 0..4 {
        println!("seed {seed}");
        tally += simulation::run(seed);
    }
    for what in [
        "crashes",
        "full disks",
        "clock jumps",
        "model errors",
        "questions",
        "turns resumed",
        "conversations: messages",
        "forgetting: events that held them",
        "exposure: calls to the address",
        "channels: messages",
        "triggers: deliveries",
        "triggers: files",
    ] {
        assert!(tally.0[what] > 0, "no {what} in:\n{tally}");
    }
}

#[test]
fn a_year_unattended_loses_nothing_passes_no_cap_and_grows_nothing() {
    let tally = silica_tests::year::run(0);
    for what in [
        "crashes",
        "full disks",
        "changes of the clock",
        "occurrences reported as missed",
        "waits for a budget",
    ] {
        assert!(tally.0[what] > 0, "no {what} in:\n{tally}");
    }
}
