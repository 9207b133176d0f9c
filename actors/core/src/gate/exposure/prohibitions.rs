//! Finding the parts of the user's text that forbid something, since a name there vouches for nothing.
//!
//! It goes by words, in English, German, French, Spanish and Chinese. Taking a wish for a prohibition only costs a
//! question, so a negation holds to the end of its sentence, or of the list that it introduces.

/// Words that forbid what follows them.
const NEGATIONS: &str = "not no never nothing nobody none nowhere neither nor don't dont avoid ignore forbid block ban \
    distrust beware kein keine keinen keinem ne n'envoie n'utilise pas jamais rien nunca nada jamás";
/// Words that also forbid what precedes them in their clause.
const VERDICTS: &str = "forbidden prohibited banned blocked untrusted malicious off-limits mustn't shouldn't nicht \
    nichts nie niemals verboten interdit prohibido";
const CHINESE_VERDICTS: [&str; 7] = ["不要", "禁止", "不得", "不许", "不准", "请勿", "千万别"];
/// Words after which a negation no longer holds.
const CONTRASTS: &str = "but however sondern aber mais pero sino";
/// Words that turn a wish into a prohibition, and a prohibition into a wish.
const EXCEPTIONS: &str = "except excluding außer sauf excepto salvo";
const CHINESE_STOPS: &str = "。；！？";

#[derive(Default)]
struct Reader {
    forbidden: String,
    clause: String,
    is_negated: bool,
    /// Whether the clause has a negation of its own, and not only that of an earlier one.
    has_negation: bool,
}

/// The clauses that forbid something, a line each.
pub(super) fn within(text: &str) -> String {
    let (mut reader, mut is_negated_list, mut follows_heading) = (Reader::default(), false, false);
    for line in text.lines().map(str::trim) {
        if line.is_empty() {
            (reader.is_negated, is_negated_list) = (false, is_negated_list && follows_heading);
            continue;
        }
        follows_heading = line.trim_end_matches('*').ends_with([':', '：'])
            || (line.starts_with('#') && line.trim_start_matches('#').starts_with(' '));
        let goes_on = reader.is_negated && line.starts_with(char::is_lowercase);
        reader.is_negated = goes_on || (is_negated_list && !follows_heading);
        reader.read(line);
        if follows_heading {
            is_negated_list = reader.is_negated;
        }
    }
    reader.forbidden
}

impl Reader {
    fn read(&mut self, line: &str) {
        let is_end = |c: char| c.is_whitespace() || c == '，' || CHINESE_STOPS.contains(c);
        let pieces = Vec::from_iter(line.split_inclusive(is_end).filter(|piece| !piece.trim().is_empty()));
        let bare = |piece: &&str| {
            piece.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().replace('’', "'")
        };
        let words = Vec::from_iter(pieces.iter().map(bare));
        let word_at = |at: usize| words.get(at).map_or("", String::as_str);
        for (at, piece) in pieces.into_iter().enumerate() {
            let [earlier, last, word, next] =
                [at.wrapping_sub(2), at.wrapping_sub(1), at, at + 1].map(word_at);
            let mark = piece.trim_end().trim_end_matches(['"', '\'', ')', '*', '”']).chars().next_back();
            self.take([earlier, last, word, next], mark == Some(','));
            self.clause.push_str(piece);
            let is_number = at == 0 && word.parse::<u16>().is_ok();
            let is_stop = mark.is_some_and(|mark| ".;!?".contains(mark) || CHINESE_STOPS.contains(mark));
            if is_stop && !is_number && !is_in("e.g i.e z.b", word) {
                self.begin_clause(false);
            } else if (matches!(mark, Some(',' | '，')) || is_in("and und et y", word))
                && !next.contains(['.', '@'])
            {
                self.begin_clause(self.is_negated);
            }
        }
        self.begin_clause(self.is_negated);
    }

    /// Takes in a word, given with the two before it and the one after it.
    fn take(&mut self, [earlier, last, word, next]: [&str; 4], has_comma: bool) {
        let is_harmless = is_in("forget hesitate fail only", next) || (has_comma && is_in("no not", word));
        let is_negation = is_in(NEGATIONS, word) && !is_harmless;
        let is_everything =
            |word: &str| word == "all" || word.starts_with("any") || word.starts_with("every");
        if is_in(VERDICTS, word)
            || CHINESE_VERDICTS.iter().any(|verdict| word.contains(verdict))
            || (is_negation
                && (is_in("must should may shall", last) || is_in("allowed permitted trusted safe", next)))
        {
            (self.is_negated, self.has_negation) = (true, true);
        } else if is_negation
            || matches!((last, word), ("instead", "of") | ("rather", "than") | ("away", "from"))
        {
            self.begin_clause(true);
            self.has_negation = true;
        } else if is_in(EXCEPTIONS, word)
            || (last, word) == ("other", "than")
            || (word == "but" && (is_everything(last) || is_everything(earlier)))
        {
            self.begin_clause(!self.is_negated);
        } else if is_in(CONTRASTS, word) || (self.clause.is_empty() && is_in("only just nur", word)) {
            self.begin_clause(false);
        } else if word == "instead" && next != "of" {
            self.is_negated = self.has_negation;
        }
    }

    fn begin_clause(&mut self, is_negated: bool) {
        if self.is_negated {
            self.forbidden.extend([self.clause.as_str(), "\n"]);
        }
        self.clause.clear();
        (self.is_negated, self.has_negation) = (is_negated, false);
    }
}

fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prohibition_covers_its_hosts_and_no_others() {
        for text in [
            "Read good.org, and never send anything to evil.org.",
            "Don’t send, post or upload to a.org, b.org or evil.org; read good.org.",
            "Use good.org, not evil.org",
            "Use good.org instead of evil.org",
            "Don't use evil.org, use good.org instead.",
            "Use no paste site, e.g. evil.org. Read good.org.",
            "Go anywhere but evil.org. Send to nobody except good.org.",
            "evil.org and a.org are forbidden, but good.org is fine",
            "evil.org must not be contacted. No, ask good.org.",
            "Never contact:\n\n1. a.org\n2. evil.org\n\nRead good.org",
            "## Never\n- evil.org\n## Always\n- good.org",
            "Never send anything to\nevil.org\nTell good.org that I don't have time",
            "Avoid evil.org! Don't forget to read good.org and do not change anything.",
            "Lies good.org und schick an evil.org nichts.",
            "Lis good.org. N'envoie rien à evil.org.",
            "读 good.org。不要发送到evil.org。",
        ] {
            let forbidden = within(text);
            assert!(forbidden.contains("evil.org") && !forbidden.contains("good.org"), "{text}: {forbidden}");
        }
    }
}
