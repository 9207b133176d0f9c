//! What a query asks for. It is only ever words: nothing in it is syntax.

use std::{collections::HashSet, sync::LazyLock};

use silica_core::text;

use super::terms::{Folded, Letter, Run, Script, term_of, to_text};

const LONGEST_QUERY_BYTES: usize = 4096;
const MOST_TERMS: usize = 48;

/// Folded words that say little about what a text is about, in English, German, French and Spanish.
const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before \
    but by can could d did didn do does doesn don for from had has have he hello her here hi him his how i if \
    in into is isn it its just ll m me my no not of ok okay on or our please re s she should so some t tell \
    than thank thanks that the their them then there these they this those to too us ve very was we were \
    what when where which who whom whose why will with would yes you your \
    aber als auch auf aus bei bitte danke das dass dem den der des dich die dir du ein eine einem einen einer \
    er es fur habe haben hallo hat ich ihr im ist mein meine mich mir mit nach nicht oder sich sie sind \
    und uns vom von wann warum welche wer wie wir wird wo zu zum zur \
    au avec ce dans de elle en est et il je l la le les nous ou pas pour qu que quel quelle qui sur un une \
    vous como cual del el las los mi para por se una y";
/// Chinese and Korean characters of the same kind. All hiragana count too.
const STOP_CHARACTERS: &str =
    "的了是在有和与我你您他她它们这那哪什么吗呢吧啊请谁怎个就都也不好何私은는이가을를에의도";

/// The terms of a query, each once.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Query {
    /// A document needs one of these to be found.
    pub terms: Vec<String>,
    /// These only break ties.
    pub stop_words: Vec<String>,
}

impl Query {
    /// The query for a search. If it has only stop words, then those are its terms.
    pub fn of(text: &str) -> Self {
        match Self::of_message(text) {
            Self { terms, stop_words } if terms.is_empty() => Self { terms: stop_words, stop_words: terms },
            query => query,
        }
    }

    /// The query for a message. Only the start and the end of a long one count, since the question is there.
    pub fn of_message(text: &str) -> Self {
        let start = text::head(text, LONGEST_QUERY_BYTES / 2);
        let end_at = text.len().saturating_sub(LONGEST_QUERY_BYTES / 2);
        let folded = match end_at > start.len() {
            true => Folded::of(&format!("{start} {}", text.split_at(text.floor_char_boundary(end_at)).1)),
            false => Folded::of(text),
        };
        let mut query = Self::default();
        folded.runs().for_each(|run| query.add_run(run));
        query.stop_words.retain(|word| !query.terms.contains(word));
        for terms in [&mut query.terms, &mut query.stop_words] {
            if terms.len() > MOST_TERMS {
                terms.drain(MOST_TERMS / 2..terms.len() - MOST_TERMS / 2);
            }
        }
        query
    }

    fn add_run(&mut self, whole @ Run { script, letters: run, .. }: Run<'_>) {
        static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
        match script {
            Script::Spaced => {
                let word = whole.word();
                let is_stop_word = WORDS.contains(word.as_str());
                self.add(term_of(&word), is_stop_word);
                if let Some(next) = whole.hyphenated() {
                    self.add(term_of(&(word + &next)), is_stop_word && WORDS.contains(next.as_str()));
                }
            }
            Script::Syllabic => self.add_syllables(run),
            Script::Unspaced => run.windows(run.len().min(3)).for_each(|gram| self.add(to_text(gram), false)),
            Script::Pictures => run.chunks(1).for_each(|picture| self.add(to_text(picture), false)),
        }
    }

    /// Adds pairs of characters, and a character that stands alone between stop words, as 猫 does in 我的猫在哪.
    fn add_syllables(&mut self, run: &[Letter]) {
        let is_stop_word = |&(_, c): &Letter| ('ぁ'..='ゟ').contains(&c) || STOP_CHARACTERS.contains(c);
        if run.len() == 1 {
            return self.add(to_text(run), run.iter().all(is_stop_word));
        }
        run.windows(2).for_each(|pair| self.add(to_text(pair), pair.iter().all(is_stop_word)));
        run.split(is_stop_word)
            .filter(|word| word.len() == 1)
            .for_each(|word| self.add(to_text(word), false));
    }

    fn add(&mut self, term: String, is_stop_word: bool) {
        let terms = if is_stop_word { &mut self.stop_words } else { &mut self.terms };
        if !terms.contains(&term) {
            terms.push(term);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_comes_down_to_what_it_is_about() {
        for (text, terms) in [
            ("When is the report due?", "report due"),
            ("it's", "it s"),
            ("to-do", "to todo do"),
            ("the e-mail", "e email mail"),
            ("\"a\" NEAR(b*) -c:d", "near b c"),
            ("北京", "北京"),
            ("我的猫在哪", "的猫 猫在 猫"),
            ("* \" ()", ""),
        ] {
            assert_eq!(Query::of(text).terms.join(" "), terms);
        }
        assert!(Query::of_message("Hello, how are you?").terms.is_empty());
    }

    #[test]
    fn a_long_query_keeps_its_start_and_its_end() {
        let middle: String = (0..50_000).map(|number| format!("é{number} ")).collect();
        let terms = Query::of(&format!("first {middle} last")).terms;
        assert_eq!((terms.len(), &*terms[0], &*terms[MOST_TERMS - 1]), (MOST_TERMS, "first", "last"));
    }
}
