//! The verdict that ends a task's turn when no call does. A model that gives none is asked once more.

use silica_core::{Core, Result, being::Being, text::excerpt, tool::Call, turn::Ending};
use silica_events::{BeingId, Part, Seq};

/// Every question begins with these words, by which it is found again in the turn.
const ASKED: &str = "One word, please.";

/// How a task ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The task is done, or the review approves.
    Done,
    Rework,
    Failed,
}

/// The kind of a task, which decides what verdicts it can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskKind {
    Work,
    /// The task builds on other tasks of its project, and may send them back.
    FollowUp,
    /// The task is a workflow's review. To say that it is done is not to approve.
    Review,
}

/// A turn's verdict, if it gave one, with its result or reason.
#[derive(Debug, Clone)]
pub(crate) struct Judgement {
    pub verdict: Option<Verdict>,
    pub text: String,
}

impl TaskKind {
    /// Returns the question for a reply without a verdict, unless the turn was asked already.
    pub fn objection(self, core: &Core, being: BeingId, turn: Seq, reply: &str) -> Result<Option<String>> {
        if self.verdict(reply, false).is_some() || questioned_reply(core, being, turn)?.is_some() {
            return Ok(None);
        }
        let question = match self {
            Self::Work => "Is the task done? Answer DONE if it is, or FAILED if it is not.",
            Self::FollowUp => {
                "Is the task done? Answer DONE if it is, REWORK if the earlier work must be corrected \
                 first, or FAILED if you could not do it."
            }
            Self::Review => {
                "Is the work good as it is? Answer APPROVE if it is, REWORK if it must be corrected, or \
                 FAILED if you could not check it."
            }
        };
        Ok(Some(format!("{ASKED} {question}")))
    }

    /// Reads the verdict of a turn that ends. The text is the reply that was questioned, if one was, and
    /// whatever the answer says beyond one word.
    pub fn judge(self, core: &Core, ending: &Ending) -> Result<Judgement> {
        let (being, reply) = (ending.being.id, ending.reply.as_deref().unwrap_or_default().trim());
        let earlier = questioned_reply(core, being, ending.turn)?;
        let mut verdict = self.verdict(reply, earlier.is_some());
        let has_no_model =
            |being: &Being| being.turns.get(&ending.turn).is_some_and(|it| it.progress.rounds == 0);
        // A being's script can't be asked again, and its answer is the result that it was written to give.
        if self != Self::Review && !reply.is_empty() && core.entity::<Being>(being).read(has_no_model)? {
            verdict = verdict.or(Some(Verdict::Done));
        }
        let text = match earlier {
            Some(earlier) if earlier == reply || !reply.contains(char::is_whitespace) => earlier,
            Some(earlier) => format!("{earlier}\n\n{reply}"),
            None => reply.to_owned(),
        };
        Ok(Judgement { verdict, text: excerpt(&text, core.settings()?.limits.entry_bytes.size()) })
    }

    /// Returns the verdict that a reply opens with. In an answer to the question, it may also be a yes or a
    /// no, or the only verdict in capitals in its first line.
    pub fn verdict(self, reply: &str, is_answer: bool) -> Option<Verdict> {
        let meaning = |word: &str| match (word.to_lowercase().as_str(), self) {
            ("failed", _) => Some(Verdict::Failed),
            ("approve" | "approved" | "lgtm", _) => Some(Verdict::Done),
            ("done" | "complete" | "completed", Self::Work | Self::FollowUp) => Some(Verdict::Done),
            ("rework" | "reject" | "rejected", Self::FollowUp | Self::Review) => Some(Verdict::Rework),
            _ => None,
        };
        let opening = opening_word(reply);
        if !is_answer {
            return opening.and_then(meaning);
        }
        let line = reply.trim_start().lines().next()?;
        let words = || line.split(|c: char| !c.is_alphanumeric());
        let is_negated = words().any(|word| ["not", "t", "cannot"].contains(&word.to_lowercase().as_str()));
        let said = opening.and_then(|word| match (word.to_lowercase().as_str(), self) {
            ("yes", _) if !is_negated => Some(Verdict::Done),
            ("no", Self::Review) => Some(Verdict::Rework),
            ("no", _) => Some(Verdict::Failed),
            _ => meaning(word),
        });
        let mut capitals = words().filter(|word| *word == word.to_uppercase()).filter_map(meaning);
        // Small models repeat the question, and that must not pass as its first choice.
        match said.or_else(|| capitals.clone().next().filter(|_| !is_negated))? {
            Verdict::Done if capitals.any(|other| other != Verdict::Done) => None,
            verdict => Some(verdict),
        }
    }
}

/// Returns the text that a call gives for ending a task, or else its turn's reply that was questioned.
pub(crate) fn text_or_reply(call: &Call, text: Option<String>) -> Result<Option<String>> {
    let Some(turn) = call.turn().filter(|_| text.is_none()) else { return Ok(text) };
    let most = call.core().settings()?.limits.entry_bytes.size().saturating_sub('…'.len_utf8());
    Ok(questioned_reply(call.core(), call.being().id, turn)?.map(|reply| excerpt(&reply, most)))
}

fn questioned_reply(core: &Core, being: BeingId, turn: Seq) -> Result<Option<String>> {
    let corrected: Vec<(Seq, Seq)> = core.entity::<Being>(being).read(|being| {
        let steps = being.turns.get(&turn).into_iter().flat_map(|turn| &turn.thread.steps);
        let pairs = steps.filter_map(|step| match step.parts.as_slice() {
            [Part::Assistant(reply), Part::User(correction), ..] => Some((*reply, *correction)),
            _ => None,
        });
        pairs.collect()
    })?;
    for (reply, correction) in corrected {
        if core.text_at(correction)?.starts_with(ASKED) {
            return Ok(Some(core.text_at(reply)?.trim().to_owned()));
        }
    }
    Ok(None)
}

/// Returns a reply's first word if it is in capitals, or set off by punctuation or a line's end.
/// `Failed: no file` has one, and `Failed logins rose` has none.
fn opening_word(reply: &str) -> Option<&str> {
    let reply = reply.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, rest) = reply.split_at(reply.find(|c: char| !c.is_alphanumeric()).unwrap_or(reply.len()));
    let goes_on = rest.strip_prefix([' ', '-']).is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    (!rest.starts_with('?') && (!goes_on || word == word.to_uppercase())).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::{TaskKind::*, Verdict::*};

    #[test]
    fn a_verdict_is_told_from_a_sentence_that_has_the_same_word() {
        for (kind, is_answer, reply, verdict) in [
            (Work, false, "FAILED to find it", Some(Failed)),
            (Work, false, "**Failed**: no file", Some(Failed)),
            (Work, false, "Failed - no file", Some(Failed)),
            (Work, false, "Failed logins rose by 3%.", None),
            (Work, false, "It failed.", None),
            (Work, false, "失败", None),
            (Work, false, "Done.", Some(Done)),
            (Work, false, "Done with half of it.", None),
            (Work, false, "Yes.", None),
            (Work, false, "Rework: I added the tests.", None),
            (Work, true, "Yes, it is.", Some(Done)),
            (Work, true, "The answer is DONE.", Some(Done)),
            (Work, true, "It isn't DONE.", None),
            (Work, true, "DONE if it is, or FAILED", None),
            (Work, true, "No.", Some(Failed)),
            (FollowUp, true, "REWORK", Some(Rework)),
            (Review, false, "Done. This is wrong.", None),
            (Review, false, "Approved.", Some(Done)),
            (Review, true, "no", Some(Rework)),
            (Review, true, "I can't APPROVE it", None),
        ] {
            assert_eq!(kind.verdict(reply, is_answer), verdict, "{reply}");
        }
    }
}
