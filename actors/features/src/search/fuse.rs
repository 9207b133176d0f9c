//! Ranking a search's candidates by their words and their meaning together.
//!
//! Scores are added, not ranks, so that a clear match stays clear. A good hit also lends part of its lead to
//! what was written just before and after it, since an answer often stands next to the words that lead to it.

use std::collections::{BTreeMap, btree_map::Entry};

use rusqlite::{Connection, Result};
use silica_events::Seq;

use super::{
    Collection, Hit, HitDetails,
    index::{Index, Row},
    lookup,
    query::Query,
    rank::{Score, Scorer},
    terms::TermCounts,
    vectors::Meaning,
};

/// The passages of each collection that are candidates by their meaning, beyond the number of hits wanted.
const SPARE_PASSAGES: usize = 192;
/// What the same meaning scores, where the best match of words scores 1.
const MEANING_WEIGHT: f64 = 1.5;
/// Similarity below this is chance.
const CHANCE: f64 = 0.18;
/// A document with none of the query's words must be this similar, and have this share of the best similarity.
const LEAST_SIMILARITY: f64 = 0.28;
const LEAST_SHARE_OF_BEST: f64 = 0.65;
/// The number of hits that lend, and the share of their lead that goes to the document so many places later.
const LENDERS: usize = 24;
const LOANS: [(i64, f64); 4] = [(1, 0.7), (2, 0.5), (-1, 0.5), (-2, 0.5)];
/// Documents that were written further apart are no neighbours.
const NEIGHBOUR_MS: u64 = 15 * 60_000;

struct Candidate {
    collection: Collection,
    id: Seq,
    ordinal: i64,
    /// When it was written, unless it is a page of the manual.
    time: Option<i64>,
    words: Score,
    similarity: f64,
    passage: usize,
    borrowed: f64,
}

/// The best documents, best first, and the newer of two that are as good.
pub(super) fn best(
    index: &mut Index,
    within: &[Collection],
    query: &Query,
    meaning: Option<&Meaning>,
    limit: usize,
) -> Result<Vec<HitDetails>> {
    let db = &index.connection;
    let (scorer, mut rows) = lookup::candidates(db, within, query, limit)?;
    if let Some(Meaning { vector, .. }) = meaning {
        for collection in within {
            let near = index.signs.nearest(db, collection.number(), vector, limit + SPARE_PASSAGES)?;
            rows.extend(near.into_iter().map(Row));
        }
    }
    let read = |row: Row| Candidate::read(db, row, within, &scorer, meaning);
    let mut all: BTreeMap<Row, Candidate> =
        rows.into_iter().map(|row| Ok((row, read(row)?))).collect::<Result<_>>()?;
    let best_words = all.values().map(|it| it.words.value).fold(f64::MIN_POSITIVE, f64::max);
    let least = all.values().map(|it| it.similarity * LEAST_SHARE_OF_BEST).fold(LEAST_SIMILARITY, f64::max);
    let is_match = |it: &Candidate| it.words.matched > 0 || it.similarity >= least;
    let own = |it: &Candidate| {
        it.words.value / best_words + MEANING_WEIGHT * (it.similarity - CHANCE).max(0.0) / (1.0 - CHANCE)
    };

    let lender = |it: &Candidate| Some((own(it), it.collection, it.ordinal, it.time?));
    let mut lenders: Vec<_> = all.values().rev().filter(|it| is_match(it)).filter_map(lender).collect();
    lenders.sort_by(|a, b| (b.0 * b.1.weight()).total_cmp(&(a.0 * a.1.weight())));
    let mut around = db.prepare_cached(
        "SELECT row, ordinal - ?2, time FROM documents WHERE collection = ?1 AND ordinal BETWEEN ?2 - 2 AND ?2 + 2",
    )?;
    for (score, collection, ordinal, time) in lenders.into_iter().take(LENDERS) {
        for neighbour in around.query_map([collection.number(), ordinal], |row| row.try_into())? {
            let (row, places, written): (i64, i64, i64) = neighbour?;
            let loan = LOANS.iter().find(|(to, _)| *to == places && written.abs_diff(time) <= NEIGHBOUR_MS);
            let Some((_, share)) = loan else { continue };
            let borrower = match all.entry(Row(row)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(read(Row(row))?),
            };
            borrower.borrowed = borrower.borrowed.max((score - own(borrower)) * share);
        }
    }

    // A neighbour must match by itself too, or every hit would bring four strangers along.
    let details = |it: &Candidate| HitDetails {
        hit: Hit {
            collection: it.collection,
            id: it.id,
            score: (own(it) + it.borrowed) * it.collection.weight(),
            passage: it.passage,
        },
        asked: query.terms.len(),
        matched: it.words.matched,
        rare: it.words.rare,
        similarity: it.similarity,
    };
    let mut found: Vec<HitDetails> = all.values().filter(|it| is_match(it)).map(details).collect();
    found.sort_by(|a, b| b.hit.score.total_cmp(&a.hit.score).then(b.hit.id.cmp(&a.hit.id)));
    found.truncate(limit);
    Ok(found)
}

impl Candidate {
    fn read(
        db: &Connection,
        row: Row,
        within: &[Collection],
        scorer: &Scorer<'_>,
        meaning: Option<&Meaning>,
    ) -> Result<Self> {
        let (id, number, ordinal, time, length, written): (i64, i64, i64, Option<i64>, u32, String) = db
            .prepare_cached(
                "SELECT id, collection, ordinal, time, length, terms FROM documents WHERE row = ?",
            )?
            .query_row([row.0], |row| row.try_into())?;
        // Only damage could list a document of another collection.
        let collection = within.iter().find(|it| it.number() == number);
        let collection = *collection.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        let nearest = meaning.map(|meaning| meaning.nearest_passage(db, number, row.0)).transpose()?;
        let (similarity, passage) = nearest.unwrap_or_default();
        let words = Some(scorer.score(&TermCounts { written, length })).filter(|score| score.matched > 0);
        let (id, words) = (Seq(id as u64), words.unwrap_or_default());
        Ok(Self { collection, id, ordinal, time, words, similarity, passage, borrowed: 0.0 })
    }
}
