//! The report to hand over: whether the log is whole, what left, who allowed it and what it cost, in sentences and
//! tables for a reader who has never seen Silica.

mod opening;
mod tables;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result};
use silica_events::{Hash, LogError, Timestamp};

use super::{
    ProgressReporter,
    document::{self, Section},
    prompted::Prompted,
    scope::{Names, Scope},
    sent::SentReader,
    spending::Spending,
    tally::Tally,
};

const TITLE: &str = "Silica audit report";

/// A report on a period.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The hash of the log's last event, if the log is whole.
    pub head_hash: Option<Hash>,
    /// Why the log failed its verification. The report then ends at that point.
    pub fault: Option<String>,
    /// The report.
    pub sections: Vec<Section>,
}

impl Summary {
    /// The report as one HTML file, which needs nothing else to be read or printed.
    pub fn html(&self) -> String {
        let head = self.head_hash.map(|hash| format!(" --head {hash}")).unwrap_or_default();
        let checking = vec![
            format!("Whoever has Silica and a backup can check that it holds this history: silica audit verify --backup FILE{head}"),
            "The command silica audit sent lists every item with its SHA-256, prompts too, and silica audit why EVENT \
             shows what led to one. To check a file, compare its SHA-256 (sha256sum FILE) with the one above."
                .to_owned(),
        ];
        let checking = Section::new("Checking this report", checking, Vec::new());
        document::file(TITLE, self.sections.iter().chain([&checking]))
    }

    /// Verifies the log, and reads all else in the same pass.
    pub(crate) fn of(core: &Core, scope: &Scope, reporter: &mut ProgressReporter) -> Result<Self> {
        let (mut sent, mut spending) =
            (SentReader::new(core, scope, None, usize::MAX)?, Spending::new(core, scope)?);
        let (mut tally, mut read, mut times) = (Tally::default(), Ok(()), None::<(Timestamp, Timestamp)>);
        let mut prompted = Prompted::default();
        reporter.begin("verifying", core.log.head().0);
        let verified = core.log.verify(&mut |record, _| {
            reporter.reach(record.seq().0);
            let time = record.time();
            times = Some(times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
            if read.is_ok() {
                read = sent
                    .see(record)
                    .and_then(|()| spending.see(record))
                    .and_then(|()| prompted.see(record, &mut sent.permits));
                take_ended(&mut sent, &mut prompted, &mut tally);
            }
        });
        let verified = match verified {
            Ok(verified) => {
                read.and_then(|()| sent.finish()).and_then(|()| spending.finish()).map(|()| Ok(verified))?
            }
            Err(fault @ LogError::Damaged { .. }) => Err(fault.to_string()),
            Err(error) => return Err(error.into()),
        };
        take_ended(&mut sent, &mut prompted, &mut tally);
        let mut writer = Writer { names: Names::new(core, scope.zone), tally: &tally, spending: &spending };
        let sections = vec![
            writer.opening(scope, times.unwrap_or_default(), core.clock().now(), &verified),
            writer.destinations(),
            writer.files(),
            writer.prompted_files(),
            writer.permits(),
            writer.costs(),
            writer.items("Everything else that had content", &tally.with_content),
            writer.items("Requests without a body", &tally.bare),
            terms(),
        ];
        let sections =
            sections.into_iter().filter(|it| !it.paragraphs.is_empty() || !it.tables.is_empty()).collect();
        Ok(Self { head_hash: verified.as_ref().ok().map(|it| it.head_hash), fault: verified.err(), sections })
    }
}

fn take_ended(sent: &mut SentReader<'_>, prompted: &mut Prompted, tally: &mut Tally) {
    for item in sent.ended.drain(..) {
        let files = prompted.new_in(&item);
        tally.add(item, files);
    }
}

struct Writer<'a> {
    names: Names<'a>,
    tally: &'a Tally,
    spending: &'a Spending<'a>,
}

fn terms() -> Section {
    let terms = [
        "Prompts\tEach request to a model holds a being's instructions and its conversation so far, with all that it \
         has read there from files and web pages. A turn is a being's work on one message, and takes one or more \
         requests. Prompts are counted above, and not listed one by one.",
        "Permissions\tAn approval that was given once covers only what its row says, and the next call is asked about \
         again. A standing grant or rule lets all that it covers pass unasked while it lasts. \
         One item may need several permissions, such as one to read a file and one to reach a site.",
        "Not listed\tRequests that carry nothing from the beings or their work: looking a name up, asking a provider \
         which models it has, fetching the built-in model, and connecting or logging in to an MCP server, which is a \
         program that offers tools. An Ollama may get a listed prompt a second time, to check that it fitted.",
        "Sizes\tA size and a SHA-256 are those of the file or the body as it was sent, without the address and the \
         headers. An attempt that found no connection is left out.",
        "Costs\tThese are what the providers reported, or else their tokens at the price known at the time. Other \
         services' fees are not known.",
        "The log\tEach event holds the hash of the one before it, so the head hash changes if any is altered. Keep it \
         apart from the log: someone who can write to the log could otherwise replace all of it.",
    ];
    Section::new("How to read this", terms.map(str::to_owned).into(), Vec::new())
}
