//! Proving what happened, and asking what would have. None of these changes anything.

mod checks;
mod page;
mod report;
mod sent;
mod state;
mod suggest;
mod what_if;
mod why;

pub use self::{
    checks::{Replay, ShowPrompt, ShownPrompt, Verified, Verify},
    page::AuditPage,
    report::{Report, ReportPage, ReportedCall, Summarise},
    sent::ListSent,
    state::{Moment, ShowState, ShownState},
    suggest::{Suggest, Suggestion},
    what_if::{Divergence, Divergences, ProposedRule, WhatIf},
    why::{Explained, Link, Why},
};
