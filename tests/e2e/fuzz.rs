//! Each fuzz target on its seeds and on seeded mutations of them. `SILICA_FUZZ_INPUTS` says how many.

use std::panic::{AssertUnwindSafe, catch_unwind};

use silica_tests::fuzz::{TARGETS, mutations};

fn fuzz(name: &str, usual_count: usize) {
    let count = std::env::var("SILICA_FUZZ_INPUTS").map_or(usual_count, |count| count.parse().unwrap());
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
    fuzz("repair", 500);
}

#[test]
fn a_damaged_stream_reads_the_same_however_it_is_split() {
    fuzz("streams", 500);
}

#[test]
fn a_damaged_date_is_read_or_refused() {
    fuzz("dates", 500);
}

#[test]
fn a_damaged_event_is_refused_or_can_be_stored_again() {
    fuzz("events", 500);
}

#[test]
fn a_damaged_board_file_is_imported_whole_or_not_at_all() {
    fuzz("boards", 500);
}

#[test]
fn the_socket_answers_damaged_lines_and_goes_on() {
    fuzz("socket", 500);
}

#[test]
fn no_tool_crashes_on_damaged_arguments() {
    fuzz("calls", 500);
}

#[test]
fn a_damaged_time_is_refused_or_lies_ahead() {
    fuzz("times", 500);
}

#[test]
fn a_damaged_plan_gives_a_call_or_a_reply() {
    fuzz("plans", 500);
}

#[test]
fn a_damaged_skill_is_usable_or_reported() {
    fuzz("skills", 500);
}

#[test]
fn any_markdown_is_split_into_messages_that_a_chat_takes() {
    fuzz("splitting", 100);
}

#[test]
fn any_markdown_is_written_as_files_that_can_be_read() {
    fuzz("writing", 50);
}

#[test]
fn a_damaged_office_file_is_read_or_refused() {
    fuzz("office", 500);
}

#[test]
fn a_damaged_pdf_is_read_or_refused() {
    fuzz("pdf", 200);
}

#[test]
fn a_damaged_page_or_feed_is_read() {
    fuzz("pages", 200);
}

#[test]
fn a_damaged_csv_file_is_imported_once_or_not_at_all() {
    fuzz("csv", 50);
}

#[test]
fn a_damaged_command_line_hides_no_command_after_it() {
    fuzz("shell", 500);
}

#[test]
fn addresses_are_looked_for_in_any_text() {
    fuzz("addresses", 500);
}

#[test]
fn no_spelling_of_a_forgotten_text_is_left() {
    fuzz("forgetting", 500);
}

#[test]
fn any_damage_to_the_archive_is_reported() {
    fuzz("archive", 30);
}

#[test]
fn a_changed_backup_is_restored_whole_or_not_at_all() {
    fuzz("backups", 30);
}
