//! The report to hand over: whether the log is whole, what left, who allowed it and what it cost, in sentences and
//! tables for a reader who has never seen Silica.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, USER, text};
use silica_events::{Hash, LogError, Seq, Timestamp, Way, log::Verified};

use super::{
    ProgressReporter,
    document::{self, Section, Table},
    permit::PermitKind,
    prompted::Prompted,
    scope::{Names, Scope},
    sent::{SentItem, SentReader},
    spending::{Spending, Total},
    tally::{Listed, MAX_LISTED, Tally, UsedPermit, site},
    wording::{
        ENGINE, MAX_ADDRESS_BYTES, address, beings, count, dollars, exact_size, figure, file_name, hash,
        how_entered, named, note, numbers, place, size, words,
    },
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

impl Writer<'_> {
    fn opening(
        &mut self,
        scope: &Scope,
        (first, last): (Timestamp, Timestamp),
        now: Timestamp,
        verified: &Result<Verified, String>,
    ) -> Section {
        let given = |time: &Timestamp| Some(*time).filter(|time| ![i64::MIN, i64::MAX].contains(&time.0));
        let since = given(scope.times.start()).unwrap_or(first);
        let until = given(scope.times.end()).unwrap_or(last.max(since));
        let being = self
            .names
            .being(scope.being)
            .map_or("all beings".to_owned(), |it| format!("only the being {it}"));
        let project = self.names.project(scope.project).map(|it| format!(", and only the project {it}"));
        let (names, project) = (&self.names, project.unwrap_or_default());
        // The clock of a backup stands at when it was made.
        let end = Some(now.max(last)).filter(|&end| end < until);
        let end = end.map(|end| {
            format!("\nThe history ends at {}, so the rest of the period is not covered.", names.time(end))
        });
        let mut facts = vec![format!(
            "Period\tFrom {} to {}, in the time zone {}. It covers {being}{project}. A being is an AI agent.{}",
            names.time(since),
            names.time(until),
            names.zone,
            end.unwrap_or_default()
        )];
        match verified {
            Ok(Verified { checked, erased, redacted, head, head_hash }) => {
                let gone = (erased + redacted > 0).then(|| {
                    format!(" Text was erased on request from {}, which the log records.", count(erased + redacted, "event"))
                });
                facts.push(format!(
                    "Verification\tThe log is whole: all {} were verified against their hash chain.{}",
                    count(*checked, "event"),
                    gone.unwrap_or_default()
                ));
                facts.push(format!("Head hash\t{head_hash}\nThis is the hash of the last event, {head}, of {}.", names.time(last)));
            }
            Err(fault) => facts.push(format!(
                "Verification\tFAILED: {fault}. This report has only what came before the fault, and can't be relied on."
            )),
        }
        facts.extend([self.cost_sentence(), self.sent_sentence(), self.permits_sentence()]);
        Section::new("Summary", facts, Vec::new())
    }

    fn cost_sentence(&self) -> String {
        let Total { requests, failed, spent, unanswered, reserved } = self.spending.total();
        let (cost, tokens) = (dollars(spent.cost), count(spent.cost.total_tokens(), "token"));
        let mut text = format!(
            "Cost\tModel calls cost {cost} (US dollars), for {} with {tokens}.",
            count(requests, "request")
        );
        if failed > 0 {
            text += &format!(" {} of the requests failed at no cost.", figure(failed));
        }
        if spent.estimated.money_nanos > 0 {
            text += &format!(
                " Of the cost, {} is an estimate, since the provider reported no usage.",
                dollars(spent.estimated)
            );
        }
        if spent.unpriced_tokens > 0 {
            let tokens = count(spent.unpriced_tokens, "token");
            text += &format!(" The cost leaves out {tokens} of models whose price is not known.");
        }
        if unanswered > 0 {
            text += &format!(
                "\nThe log ends before the answer to {}, whose cost is not included. {} and {} were set aside for that.",
                count(unanswered, "more request"),
                count(reserved.total_tokens(), "token"),
                dollars(reserved)
            );
        }
        text
    }

    fn sent_sentence(&self) -> String {
        let Tally { destinations, files, unseen, .. } = self.tally;
        if destinations.is_empty() {
            return "What left\tNothing was sent.".to_owned();
        }
        let sites: BTreeSet<String> = destinations.keys().map(|(site, _)| place(site)).collect();
        let times = count(destinations.values().map(|to| to.times).sum(), "time");
        let bytes = size(destinations.values().map(|to| to.bytes).sum());
        let at_least = if destinations.values().any(|to| to.unmeasured > 0) { "at least " } else { "" };
        let to = count(sites.len() as u64, "destination");
        let mut text = format!(
            "What left\tData was sent {times}, {at_least}{bytes} in all, to {to}: {}.\n",
            named(sites)
        );
        let file = |(item, _): &(SentItem, _)| {
            let name = file_name(item.file.as_deref().unwrap_or_default());
            format!("{name} to {}", site(&item.destination))
        };
        text += &match files.count {
            0 => "No file was uploaded.".to_owned(),
            many => {
                let mut times = BTreeMap::<String, u64>::new();
                files.items.iter().for_each(|listed| *times.entry(file(listed)).or_default() += 1);
                let with_times = |(name, times): (String, u64)| {
                    if times > 1 { format!("{name} ({times} times)") } else { name }
                };
                let names = named(times.into_iter().map(with_times));
                format!(
                    "There {} {}: {names}.",
                    if many == 1 { "was" } else { "were" },
                    count(many, "file upload")
                )
            }
        };
        text += &self.prompts_sentence();
        if *unseen > 0 {
            let hidden =
                destinations.iter().filter(|(_, to)| to.unseen > 0).map(|((site, _), _)| place(site));
            let (cases, hidden) = (count(*unseen, "case"), named(hidden.collect::<BTreeSet<_>>()));
            text += &format!(
                "\nIn {cases} the content could not be seen, and may have included files: {hidden}."
            );
        }
        text
    }

    fn prompts_sentence(&self) -> String {
        let Tally { destinations, prompted, has_more_prompted, .. } = self.tally;
        if !destinations.keys().any(|(_, way)| *way == Way::Model) {
            return String::new();
        }
        let paths: BTreeSet<&str> = prompted.keys().map(|(path, ..)| path.as_str()).collect();
        let sites: BTreeSet<String> = prompted.keys().map(|(_, _, site, _)| place(site)).collect();
        let known = match paths.len() {
            0 => "No file is known to have been in a prompt.".to_owned(),
            many => format!(
                "Prompts to {} held content from {}{}: {}.",
                named(sites),
                if *has_more_prompted { "at least " } else { "" },
                count(many as u64, "file"),
                named(paths.into_iter().map(|path| file_name(path).to_owned()))
            ),
        };
        format!("\n{known} A prompt may also hold what a command printed of a file, or an earlier turn read.")
    }

    fn permits_sentence(&self) -> String {
        let mut givers = BTreeMap::<&str, u64>::new();
        let mut outside = 0;
        for UsedPermit { permit, .. } in &self.tally.permits {
            match &permit.by {
                Some(person) => *givers.entry(person.as_str()).or_default() += 1,
                None => outside += u64::from(permit.kind == PermitKind::Setting),
            }
        }
        let gave = |(person, given): (&str, u64)| {
            let who = if person == USER { ", the owner of this installation," } else { "" };
            format!("{person}{who} gave {}.", count(given, "permission"))
        };
        let mut sentences: Vec<String> = givers.into_iter().map(gave).collect();
        sentences.extend((outside > 0).then(|| {
            format!("The configuration file or the environment names {}; the log can't tell who wrote those, or when.", count(outside, "destination"))
        }));
        sentences.extend(sentences.is_empty().then(|| "No permission was used.".to_owned()));
        format!("Who allowed it\t{}", sentences.join(" "))
    }

    fn destinations(&self) -> Section {
        let mut all = Vec::from_iter(&self.tally.destinations);
        all.sort_by_key(|(_, to)| Reverse(to.bytes));
        let rows = all.iter().take(MAX_LISTED).map(|((site, way), to)| {
            let unseen = match to.unseen {
                0 => "",
                all if all == to.times => "\nContent not seen",
                _ => "\nContent not always seen",
            };
            let times = format!("{}{}", figure(to.times), if to.has_repeats { "+" } else { "" });
            let what = format!("{}{unseen}", words(*way));
            let bytes = match to.unmeasured {
                0 => size(to.bytes),
                all if all == to.times => "unknown".to_owned(),
                _ => format!("at least\n{}", size(to.bytes)),
            };
            [place(site), what, beings(&to.beings), times, bytes, numbers(&to.permits)]
        });
        let table = Table::new(["Destination", "What", "For", "Times", "Size", "Allowed by"], rows);
        let mut notes = omitted(all.len() as u64, "those that got the most");
        notes.extend(
            (!self.tally.permits.is_empty())
                .then(|| "P1, P2 and so on are the permissions under “Who allowed it”.".to_owned()),
        );
        notes.extend(all.iter().any(|(_, to)| to.has_repeats).then(|| {
            "A + means that routine requests, such as polls for new messages, count once a day.".to_owned()
        }));
        Section::new("What was sent where", notes, vec![table])
    }

    fn files(&self) -> Section {
        let files = &self.tally.files;
        let rows = in_order(files).map(|(item, permits)| {
            let file = format!(
                "{}{}",
                text::excerpt(item.file.as_deref().unwrap_or_default(), MAX_ADDRESS_BYTES),
                note(item)
            );
            [
                format!("{}\nEvent {}", self.when_and_for(item), item.seq),
                file,
                address(item),
                exact_size(item),
                hash(item),
                numbers(permits),
            ]
        });
        let table =
            Table::new(["When, for whom", "File", "Destination", "Size", "SHA-256", "Allowed by"], rows);
        Section::new("Files that were uploaded", omitted(files.count, "the first"), vec![table])
    }

    fn prompted_files(&self) -> Section {
        let mut all = Vec::from_iter(&self.tally.prompted);
        all.sort_by_key(|(_, prompting)| prompting.first.seq);
        let rows = all.iter().map(|((path, entry, site, _), prompting)| {
            let file = format!("{}\n{}", text::excerpt(path, MAX_ADDRESS_BYTES), how_entered(*entry));
            let to = format!("{}\n{}", place(site), prompting.first.action);
            [
                self.when_and_for(&prompting.first),
                file,
                to,
                figure(prompting.turns),
                numbers(&prompting.permits),
            ]
        });
        let table = Table::new(["First, for whom", "File", "Destination", "Times", "Allowed by"], rows);
        let limits = "The text or picture of these reached the model's provider, with or without an upload. A file counts \
            once for each turn that took it in, and stays in that conversation's later prompts. So prompts may also hold \
            files from before this period, and what a command, a script or another tool gave back of a file.";
        let mut notes = Vec::from_iter((!all.is_empty()).then(|| limits.to_owned()));
        notes.extend(self.tally.has_more_prompted.then(|| {
            format!(
                "Only the first {} are listed. A shorter period shows the others.",
                figure(MAX_LISTED as u64)
            )
        }));
        Section::new("Files that went to a model in prompts", notes, vec![table])
    }

    fn items(&self, heading: &str, listed: &Listed) -> Section {
        let what = |item: &SentItem| {
            let status = item
                .status
                .filter(|&status| status >= 400)
                .map(|status| format!(" (answered with error {status})"));
            format!("{}: {}{}{}", words(item.way), address(item), status.unwrap_or_default(), note(item))
        };
        let table = if listed.items.iter().any(|(item, _)| item.bytes > 0) {
            let rows = in_order(listed).map(|(item, permits)| {
                [
                    item.seq.to_string(),
                    self.when_and_for(item),
                    what(item),
                    exact_size(item),
                    hash(item),
                    numbers(permits),
                ]
            });
            Table::new(["Event", "When, for whom", "What", "Size", "SHA-256", "Allowed by"], rows)
        } else {
            let rows = in_order(listed).map(|(item, permits)| {
                [item.seq.to_string(), self.when_and_for(item), what(item), numbers(permits)]
            });
            Table::new(["Event", "When, for whom", "What", "Allowed by"], rows)
        };
        Section::new(heading, omitted(listed.count, "the first"), vec![table])
    }

    fn when_and_for(&self, item: &SentItem) -> String {
        let project = item.project.as_ref().map(|project| format!(", in {project}")).unwrap_or_default();
        format!("{}\n{}{project}", self.names.time(item.time), item.being.as_deref().unwrap_or(ENGINE))
    }

    fn permits(&self) -> Section {
        let rows = self.tally.permits.iter().take(MAX_LISTED).zip(1..).map(
            |(used, number): (&UsedPermit, usize)| {
                let permit = &used.permit;
                let (subject, when) = match permit.kind {
                    PermitKind::OwnAct => (
                        "whatever the user did by hand".to_owned(),
                        format!("each time, from {}", self.names.time(used.first_used)),
                    ),
                    PermitKind::Workspace => ("files in a working folder".to_owned(), String::new()),
                    _ => (
                        text::excerpt(&permit.subject(), MAX_ADDRESS_BYTES),
                        permit.time.map_or("not recorded".to_owned(), |time| self.names.time(time)),
                    ),
                };
                let nobody = if permit.kind == PermitKind::Workspace { "(default)" } else { "not recorded" };
                let reason = permit
                    .reason
                    .as_ref()
                    .map(|it| format!("\nReason: {}", text::excerpt(it, MAX_ADDRESS_BYTES)));
                let how = format!("{}{}", permit.manner(), reason.unwrap_or_default());
                let giver = permit.giver().unwrap_or_else(|| nobody.to_owned());
                [format!("P{number}"), subject, how, giver, when, beings(&used.beings), figure(used.times)]
            },
        );
        let table = Table::new(["No.", "Permission", "How", "Given by", "When", "Used for", "Times"], rows);
        Section::new("Who allowed it", omitted(self.tally.permits.len() as u64, "the first"), vec![table])
    }

    fn costs(&mut self) -> Section {
        let (spending, names) = (self.spending, &mut self.names);
        let table = |column: &str, mut totals: Vec<(String, Total)>| {
            if column != "Day" {
                totals.sort_by_key(|(_, total)| Reverse((total.spent.cost.money_nanos, total.requests)));
            }
            let all = (totals.len() > 1).then(|| ("Total".to_owned(), spending.total()));
            let rows =
                totals.into_iter().chain(all).map(|(name, Total { requests, spent, unanswered, .. })| {
                    let unpriced = if spent.unpriced_tokens > 0 { " + unpriced" } else { "" };
                    let open = if unanswered > 0 {
                        format!("\n+ {} unanswered", figure(unanswered))
                    } else {
                        String::new()
                    };
                    [
                        name,
                        format!("{}{open}", figure(requests)),
                        figure(spent.cost.total_tokens()),
                        format!("{}{unpriced}", dollars(spent.cost)),
                    ]
                });
            Table::new([column, "Requests", "Tokens", "Cost"], rows)
        };
        let beings = spending.by(|account| account.being).into_iter();
        let beings =
            beings.map(|(id, total)| (names.being(id).unwrap_or_else(|| ENGINE.to_owned()), total)).collect();
        let mut projects = spending.by(|account| account.project);
        if projects.keys().all(Option::is_none) {
            projects.clear();
        }
        let projects = projects
            .into_iter()
            .map(|(id, total)| (names.project(id).unwrap_or_else(|| "(no project)".to_owned()), total));
        let tables = vec![
            table("Being", beings),
            table("Project", projects.collect()),
            table("Model", spending.by(|account| account.model.clone()).into_iter().collect()),
            table("Day", spending.by(|account| account.day.to_string()).into_iter().collect()),
        ];
        Section::new("What it cost", Vec::new(), tables)
    }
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

fn in_order(listed: &Listed) -> impl Iterator<Item = &(SentItem, BTreeSet<usize>)> {
    listed.items.iter().map(|it| (it.0.seq, it)).collect::<BTreeMap<Seq, _>>().into_values()
}

fn omitted(all: u64, which: &str) -> Vec<String> {
    let sentence = || {
        format!(
            "Of {} in all, only {} are listed: {which}. A shorter period shows the others.",
            figure(all),
            figure(MAX_LISTED as u64)
        )
    };
    Vec::from_iter((all > MAX_LISTED as u64).then(sentence))
}
