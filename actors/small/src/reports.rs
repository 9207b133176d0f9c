//! Saying what was done in the user's language. That is exact and immediate, which the model's translation is not.

use crate::language::ENGLISH;

/// Each paragraph is a sentence in these languages. `{}` stands for any text, and `{1}` for the first such text.
const SENTENCES: &str = include_str!("reports.txt");
const LANGUAGES: [&str; 4] = [ENGLISH, "German", "Spanish", "Chinese"];

/// An English report in the language, if all of its lines are known in that.
pub(crate) fn translate(report: &str, language: Option<&str>) -> Option<String> {
    let column = LANGUAGES.iter().position(|known| Some(*known) == language)?;
    if column == 0 {
        return Some(report.to_owned());
    }
    let line = |line: &str| {
        SENTENCES.split("\n\n").find_map(|versions| {
            Some(fill(versions.lines().nth(column)?, &gaps(versions.lines().next()?, line)?))
        })
    };
    Some(report.lines().map(line).collect::<Option<Vec<_>>>()?.join("\n"))
}

/// The texts that stand in the sentence's gaps, if the line is that sentence.
fn gaps<'l>(sentence: &str, line: &'l str) -> Option<Vec<&'l str>> {
    let pieces: Vec<&str> = sentence.split("{}").collect();
    let [start, between @ .., end] = &pieces[..] else { return (sentence == line).then(Vec::new) };
    let (mut rest, mut texts) = (line.strip_prefix(start)?.strip_suffix(end)?, Vec::new());
    for piece in between {
        let (text, after) = rest.split_once(piece)?;
        texts.push(text);
        rest = after;
    }
    texts.push(rest);
    Some(texts)
}

fn fill(sentence: &str, texts: &[&str]) -> String {
    let text = |piece| str::parse::<usize>(piece).map_or(piece, |number| texts[number - 1]);
    sentence.split(['{', '}']).map(text).collect()
}

#[test]
fn every_sentence_keeps_all_of_its_texts_in_every_language() {
    for versions in SENTENCES.split("\n\n") {
        let (english, marks) = (versions.lines().next().unwrap(), ["<a>", "<b>", "<c>"]);
        let marks = &marks[..english.matches("{}").count()];
        let report = marks.iter().fold(english.to_owned(), |report, mark| report.replacen("{}", mark, 1));
        for (language, version) in LANGUAGES.into_iter().zip(versions.lines()).skip(1) {
            let said = translate(&report, Some(language)).unwrap();
            assert!(said == fill(version, marks) && marks.iter().all(|mark| said.contains(mark)), "{said}");
        }
        assert_eq!(versions.lines().count(), LANGUAGES.len(), "{versions}");
    }
}
