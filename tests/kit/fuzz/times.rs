//! Fuzzes the times in words that a timer takes.

use silica_events::Timestamp;
use silica_features::timer::read_time;

/// Half an hour before the clocks go forward in Berlin.
const NOW: Timestamp = Timestamp(1_774_744_200_000);

pub fn seeds() -> Vec<Vec<u8>> {
    super::each_line(
        "in twenty-five minutes
        in 1.5 hours
        1h30m
        tonight at a quarter to nine
        tomorrow at 8.45 UTC
        every 1 hour and 30 minutes
        every other Monday at half past 9
        Mondays and Sundays at 2:30 am
        every last Thursday of the month
        the last day of every month at noon
        3 days before every 3 May
        every 2 weeks on Monday at 9:30
        in 2 months
        on the 15th at 8",
    )
}

pub fn check(input: &[u8]) -> bool {
    let zone = "Europe/Berlin".parse().unwrap();
    let Ok((schedule, first)) = read_time(&String::from_utf8_lossy(input), NOW, zone) else { return false };
    assert!(first >= NOW, "{schedule:?} first fires in the past, at {first}");
    true
}
