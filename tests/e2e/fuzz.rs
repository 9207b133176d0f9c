//! Each fuzz target on its seeds and on seeded mutations of them. `SILICA_FUZZ_INPUTS` says how many.

use std::panic::{AssertUnwindSafe, catch_unwind};

use silica_tests::fuzz::{TARGETS, mutations};

fn fuzz(name: &str) {
    let count = std::env::var("SILICA_FUZZ_INPUTS").map_or(500, |count| count.parse().unwrap());
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let (seeds, mut check) = ((target.seeds)(), (target.start)());
    let mut is_accepted = |input: &Vec<u8>| {
        let checked = catch_unwind(AssertUnwindSafe(|| check(input)));
        checked.unwrap_or_else(|_| panic!("it fails on b\"{}\"", input.escape_ascii()))
    };
    let refused: Vec<_> =
        seeds.iter().filter(|it| !is_accepted(it)).map(|it| String::from_utf8_lossy(it)).collect();
    assert!(refused.len() < seeds.len().div_ceil(2), "most seeds are refused: {refused:#?}");
    let accepted = mutations(&seeds, 1).take(count).filter(is_accepted).count();
    println!(
        "{name}: {} of {} seeds refused, {accepted} of {count} mutations accepted",
        refused.len(),
        seeds.len()
    );
    assert!((1..count).contains(&accepted), "the mutations show nothing");
}

#[test]
fn damaged_arguments_are_repaired_for_good_or_refused() {
    fuzz("repair");
}

#[test]
fn a_damaged_stream_reads_the_same_however_it_is_split() {
    fuzz("streams");
}

#[test]
fn a_damaged_date_is_read_or_refused() {
    fuzz("dates");
}

#[test]
fn a_damaged_event_is_refused_or_can_be_stored_again() {
    fuzz("events");
}

#[test]
fn a_damaged_board_file_is_imported_whole_or_not_at_all() {
    fuzz("boards");
}

#[test]
fn the_socket_answers_damaged_lines_and_goes_on() {
    fuzz("socket");
}

#[test]
fn no_tool_crashes_on_damaged_arguments() {
    fuzz("calls");
}
