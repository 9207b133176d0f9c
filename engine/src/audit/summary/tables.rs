//! The report's sections of tables.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use silica_core::text;
use silica_events::Seq;

use super::Writer;
use crate::audit::{
    document::{Section, Table},
    permit::PermitKind,
    sent::SentItem,
    spending::Total,
    tally::{Listed, MAX_LISTED, UsedPermit},
    wording::{
        ENGINE, MAX_ADDRESS_BYTES, address, beings, dollars, exact_size, figure, hash, how_entered, note,
        numbers, place, size, words,
    },
};

impl Writer<'_> {
    pub(super) fn destinations(&self) -> Section {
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

    pub(super) fn files(&self) -> Section {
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

    pub(super) fn prompted_files(&self) -> Section {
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

    pub(super) fn items(&self, heading: &str, listed: &Listed) -> Section {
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

    pub(super) fn permits(&self) -> Section {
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

    pub(super) fn costs(&mut self) -> Section {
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
