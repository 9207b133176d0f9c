//! A few seeds of the simulation. `bench simulate` runs as many as you like.

use silica_tests::simulation::{self, Tally};

#[test]
fn the_nine_rules_hold_for_a_collective_at_random_work_under_faults() {
    let mut tally = Tally::default();
    for seed in 0..4 {
        println!("seed {seed}");
        tally += simulation::run(seed);
    }
    for what in ["crashes", "full disks", "clock jumps", "model errors", "questions", "turns resumed"] {
        assert!(tally.0[what] > 0, "no {what} in:\n{tally}");
    }
}
