//! The line that shows how far a download has come.

use super::plain;

const BAR_COLUMNS: u64 = 20;
const NAME_COLUMNS: usize = 32;
/// Anything smaller is over before it could be read.
const LEAST_BYTES: u64 = 10_000_000;

#[derive(Default)]
pub struct Gauge {
    /// The step and the percentage that were shown last.
    shown: Option<(String, u64)>,
}

impl Gauge {
    /// The line to show, if it is time for one: each percent if it replaces the last, else each tenth.
    pub fn next(&mut self, what: &str, done: u64, total: u64, replaces: bool) -> Option<String> {
        let percent = done.min(total).saturating_mul(100) / total.max(1);
        let now = Some((what.to_owned(), if replaces { percent } else { percent / 10 }));
        if total < LEAST_BYTES || std::mem::replace(&mut self.shown, now.clone()) == now {
            return None;
        }
        let (bar, columns) = ("#".repeat((percent * BAR_COLUMNS / 100) as usize), BAR_COLUMNS as usize);
        Some(format!(
            "{} [{bar:<columns$}] {percent:>3}% of {} MB",
            plain::line(what, NAME_COLUMNS),
            total / 1_000_000
        ))
    }
}

#[test]
fn a_pipe_gets_a_line_for_each_tenth() {
    let mut gauge = Gauge::default();
    let lines: Vec<_> =
        (0..=1000).filter_map(|done| gauge.next("Step", done * 50_000, 50_000_000, false)).collect();
    assert_eq!((lines.len(), lines[5].as_str()), (11, "Step [##########          ]  50% of 50 MB"));
}
