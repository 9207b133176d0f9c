//! The report's first section, which sums it up in sentences.

use std::collections::{BTreeMap, BTreeSet};

use silica_core::USER;
use silica_events::{Timestamp, Way, log::Verified};

use super::Writer;
use crate::audit::{
    document::Section,
    permit::PermitKind,
    scope::Scope,
    sent::SentItem,
    spending::Total,
    tally::{Tally, UsedPermit, site},
    wording::{count, dollars, figure, file_name, named, place, size},
};

impl Writer<'_> {
    pub(super) fn opening(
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
}
