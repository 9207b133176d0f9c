//! Finding the documents that have a query's words, without scoring every match.
//!
//! FTS5's own ranking scores every match, and weighs words by all collections at once. Here only the newest
//! part of each term's list is read. Those documents, and the ones that have several common terms together,
//! are the candidates, and only they are scored exactly. For a single term, the shortest documents of any age are too.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    Collection,
    index::{Row, token},
    query::Query,
    rank::Scorer,
};

/// Entries that are read from all lists together, and the bounds on one list's share of them.
const READ_ENTRIES: usize = 12_000;
const LONGEST_READ: usize = 4000;
const SHORTEST_READ: usize = 100;
/// This many extra candidates are scored, since the first ranking is rough.
const SPARE_CANDIDATES: usize = 64;
/// How many combinations of common terms are tried, and the entries after which no further one is.
const COMBINED_ENTRIES: f64 = 80_000.0;
const MOST_COMBINATIONS: usize = 3;

/// The size of a collection that has documents.
struct CollectionSize {
    collection: Collection,
    documents: i64,
    length: i64,
    added: i64,
}

/// The newest documents of one collection that have one term.
struct List {
    collection: Collection,
    term: usize,
    rows: Vec<Row>,
    /// How many there are in all; an estimate if the list was not read to its end.
    frequency: f64,
    is_whole: bool,
}

/// The documents that may be among the best by their words, and what scores them exactly.
pub(super) fn candidates<'a>(
    db: &Connection,
    within: &[Collection],
    query: &'a Query,
    limit: usize,
) -> Result<(Scorer<'a>, BTreeSet<Row>)> {
    let sizes = within.iter().filter_map(|&collection| size(db, collection).transpose());
    let sizes: Vec<CollectionSize> = sizes.collect::<Result<_>>()?;
    let share = READ_ENTRIES / (query.terms.len() * sizes.len()).max(1);
    let most = share.clamp(SHORTEST_READ, LONGEST_READ).max(limit);
    let (mut lists, mut candidates) = (Vec::new(), BTreeSet::new());
    for size in &sizes {
        let read = (0..query.terms.len()).map(|term| list(db, size, query, term, most));
        let mut read: Vec<List> = read.collect::<Result<_>>()?;
        read.retain(|list| !list.rows.is_empty());
        read.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
        candidates.extend(combined(db, size, query, &read, limit + SPARE_CANDIDATES)?);
        if let [List { term, is_whole: false, .. }] = read.as_slice() {
            candidates.extend(shortest(db, size, &query.terms[*term], limit + SPARE_CANDIDATES)?);
        }
        lists.append(&mut read);
    }
    let mut frequencies = vec![0.0; query.terms.len()];
    lists.iter().for_each(|list| frequencies[list.term] += list.frequency);
    let sum = |of: fn(&CollectionSize) -> i64| sizes.iter().map(of).sum::<i64>() as f64;
    let scorer = Scorer::new(query, sum(|size| size.documents), sum(|size| size.length), frequencies);
    candidates.extend(best_candidates(&scorer, &lists, limit + SPARE_CANDIDATES));
    Ok((scorer, candidates))
}

fn size(db: &Connection, collection: Collection) -> Result<Option<CollectionSize>> {
    db.prepare_cached(
        "SELECT documents, length, added FROM collections WHERE collection = ? AND documents > 0",
    )?
    .query_row([collection.number()], |row| {
        Ok(CollectionSize { collection, documents: row.get(0)?, length: row.get(1)?, added: row.get(2)? })
    })
    .optional()
}

fn list(db: &Connection, size: &CollectionSize, query: &Query, term: usize, most: usize) -> Result<List> {
    let rows = having_all(db, size, [query.terms[term].as_str()], most)?;
    let (mut frequency, is_whole) = (rows.len() as f64, rows.len() < most);
    if let Some(oldest) = rows.last().filter(|_| !is_whole) {
        // The term is taken to be as common in the older documents as in those that were passed.
        let mut read = db.prepare_cached("SELECT ordinal FROM documents WHERE row = ?")?;
        let ordinal: i64 = read.query_row([oldest.0], |row| row.get(0))?;
        frequency *= (size.documents as f64 / (size.added - ordinal + 1).max(1) as f64).max(1.0);
    }
    Ok(List { collection: size.collection, term, rows, frequency, is_whole })
}

/// The newest documents that have all of these terms. Terms hold no ASCII but letters and digits, so
/// none can end its quotes.
fn having_all<'a>(
    db: &Connection,
    size: &CollectionSize,
    terms: impl IntoIterator<Item = &'a str>,
    most: usize,
) -> Result<Vec<Row>> {
    let quoted = terms.into_iter().map(|term| format!("\"{}\"", token(size.collection.number(), term)));
    db.prepare_cached("SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC")?
        .query_map(params![quoted.collect::<Vec<_>>().join(" AND ")], |row| row.get(0).map(Row))?
        .take(most)
        .collect()
}

/// The shortest documents that have a term, however old. A row's lowest byte tells its length.
fn shortest(db: &Connection, size: &CollectionSize, term: &str, most: usize) -> Result<Vec<Row>> {
    let quoted = format!("\"{}\"", token(size.collection.number(), term));
    db.prepare_cached("SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid & 255, rowid DESC LIMIT ?")?
        .query_map(params![quoted, most as i64], |row| row.get(0).map(Row))?
        .collect()
}

/// Documents, however old, that have all terms, or else all but the commonest. `lists` are rarest first.
fn combined(
    db: &Connection,
    size: &CollectionSize,
    query: &Query,
    lists: &[List],
    most: usize,
) -> Result<Vec<Row>> {
    let (mut rows, mut passed) = (Vec::new(), 0.0);
    for count in (2..=lists.len()).rev().take(MOST_COMBINATIONS) {
        let rarest = lists.split_at(count).0;
        if !rows.is_empty() || passed > COMBINED_ENTRIES || rarest.iter().all(|list| list.is_whole) {
            break;
        }
        passed += rarest.iter().map(|list| list.frequency).sum::<f64>();
        rows = having_all(db, size, rarest.iter().map(|list| query.terms[list.term].as_str()), most)?;
    }
    Ok(rows)
}

/// The documents that look best if each term that they are listed for occurs once.
fn best_candidates(scorer: &Scorer<'_>, lists: &[List], most: usize) -> Vec<Row> {
    let mut entries = Vec::new();
    for list in lists {
        let weight = scorer.weight(list.term) * list.collection.weight();
        entries.extend(list.rows.iter().map(|&row| (row, weight)));
    }
    // A stable sort merges the lists, which are in this order already.
    entries.sort_by_key(|&(row, _)| std::cmp::Reverse(row));
    let score = |same: &[(Row, f64)]| {
        let (row, weight) = (same[0].0, same.iter().map(|(_, weight)| weight).sum::<f64>());
        (weight * scorer.share(1.0, row.rough_length()), row)
    };
    let mut scored: Vec<(f64, Row)> = entries.chunk_by(|a, b| a.0 == b.0).map(score).collect();
    if scored.len() > most {
        scored.select_nth_unstable_by(most, |a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    }
    scored.into_iter().take(most).map(|(_, row)| row).collect()
}
