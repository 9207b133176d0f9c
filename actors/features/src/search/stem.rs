//! Stemming: Snowball's English for words in Latin letters and its Russian for Cyrillic ones. Arabic and Hebrew
//! words lose their article.

use rust_stemmers::{Algorithm, Stemmer};

/// Snowball leaves `allergi` of allergy and `allerg` of allergic. The `i` goes only after these endings, since
/// elsewhere it tells words apart, as policy and police.
const LEARNED_ENDINGS: [&str; 5] = ["gi", "mi", "phi", "thi", "tri"];
/// The articles, alone and joined to a preposition or conjunction.
const ARTICLES: [&str; 10] = ["ال", "وال", "بال", "كال", "فال", "لل", "ה", "וה", "שה", "מה"];

/// The stem of a folded word.
pub(super) fn stem(word: &str) -> String {
    if word.is_ascii() {
        let english = |word: &str| Stemmer::create(Algorithm::English).stem(word).into_owned();
        let mut stem = english(word);
        // The English rules drop German's `e` and `s` too, so only the `n` of `en` is left to drop.
        if let Some(rest) = stem.strip_suffix('n').filter(|rest| rest.len() > 4 && rest.ends_with('e')) {
            stem = english(rest);
        }
        if stem.len() > 5 && LEARNED_ENDINGS.iter().any(|ending| stem.ends_with(ending)) {
            stem.pop();
        }
        return stem;
    }
    // A noun may itself begin like an article. It then loses that too, with and without a real one before it.
    let mut nouns = ARTICLES.iter().filter_map(|article| word.strip_prefix(article));
    if let Some(noun) = nouns.find(|noun| noun.chars().count() > 1) {
        return stem(noun);
    }
    // Folding turned й into и, and the stemmer needs it back at the end of a word.
    let before_short_i = word.strip_suffix('и').filter(|rest| rest.ends_with(['е', 'и', 'о', 'ы']));
    let word = before_short_i.map_or_else(|| word.to_owned(), |rest| format!("{rest}й"));
    Stemmer::create(Algorithm::Russian).stem(&word).into_owned()
}

#[cfg(test)]
mod tests {
    use super::stem;

    #[test]
    fn the_forms_of_a_word_share_a_stem_that_other_words_lack() {
        let families = [
            "deploy deploys deployed deploying deployment deployments",
            "run runs running",
            "city cities",
            "box boxes",
            "class classes",
            "status statuses",
            "like likes liked liking",
            "order orders ordered",
            "need needs needed",
            "string strings",
            "str",
            "moth moths",
            "mother mothers",
            "allergy allergies allergic",
            "economy economic economical",
            "policy policies",
            "police",
            "كتاب الكتاب والكتاب للكتاب",
            "בית הבית והבית",
            "הודעה ההודעה",
            "הר ההר",
            "bericht berichte berichten berichts",
            "rechnung rechnungen",
            "frage fragen",
            "kunde kunden",
            "garden gardens gardening",
            "token tokens",
            "freitag freitags",
            "книга книги книгу",
            "новыи новая новые",
        ];
        let mut seen = std::collections::BTreeSet::new();
        for family in families {
            let stems: std::collections::BTreeSet<_> = family.split(' ').map(stem).collect();
            assert_eq!(stems.len(), 1, "{stems:?}");
            assert!(seen.insert(stems), "{family}");
        }
    }
}
