//! BM25 scoring.

use super::{query::Query, terms::TermCounts};

const SATURATION: f64 = 1.2;
const LENGTH_BIAS: f64 = 0.75;
const STOP_WORD_WEIGHT: f64 = 0.02;

/// Scores documents for one query.
pub(super) struct Scorer<'a> {
    query: &'a Query,
    documents: f64,
    mean_length: f64,
    /// For each of the query's terms, how many documents have it.
    frequencies: Vec<f64>,
}

/// How well a document answers.
#[derive(Debug, Default)]
pub(super) struct Score {
    pub value: f64,
    pub matched: usize,
    pub rare: usize,
}

impl<'a> Scorer<'a> {
    pub fn new(query: &'a Query, documents: f64, total_length: f64, frequencies: Vec<f64>) -> Self {
        Self { query, documents, mean_length: (total_length / documents.max(1.0)).max(1.0), frequencies }
    }

    /// The inverse document frequency of the query's term with this index.
    pub fn weight(&self, term: usize) -> f64 {
        let having = self.frequencies[term].min(self.documents);
        (1.0 + (self.documents - having + 0.5) / (having + 0.5)).ln()
    }

    /// The share of its weight that a term gets for occurring `count` times in a document of this length.
    pub fn share(&self, count: f64, length: f64) -> f64 {
        let stretch = 1.0 - LENGTH_BIAS + LENGTH_BIAS * length / self.mean_length;
        count * (SATURATION + 1.0) / (count + SATURATION * stretch)
    }

    pub fn score(&self, counts: &TermCounts) -> Score {
        let mut score = Score::default();
        for (term, count) in counts.counts() {
            let share = || self.share(count.into(), counts.length.into());
            if let Some(index) = self.query.terms.iter().position(|asked| asked == term) {
                score.value += self.weight(index) * share();
                score.matched += 1;
                score.rare += usize::from(self.frequencies[index] <= (self.documents / 20.0).max(3.0));
            } else if self.query.stop_words.iter().any(|word| word == term) {
                score.value += STOP_WORD_WEIGHT * share();
            }
        }
        score
    }
}
