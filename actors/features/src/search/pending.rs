//! The passages that have no embedding yet: handing them out in batches, and storing their vectors.

use rusqlite::params;
use silica_core::{Core, text};
use silica_events::Seq;

use super::{
    Collection, Manual, documents,
    index::{Index, IndexError},
    vectors::{PASSAGE_BYTES, Vector},
};

/// Passages that are embedded together.
pub(super) struct Batch {
    pub texts: Vec<String>,
    /// The events that the texts are from.
    pub sources: Vec<Seq>,
    places: Vec<Place>,
    /// The index's generation when the texts were read.
    generation: u64,
}

struct Place {
    collection: i64,
    row: i64,
    start: usize,
    /// Where the document's next passage starts, if it has one.
    next: Option<i64>,
}

/// The number of documents in these collections that wait for embeddings, counted up to `most` in each.
pub(super) fn count(index: &Index, within: &[Collection], most: usize) -> rusqlite::Result<usize> {
    let mut count = index.connection.prepare_cached(
        "SELECT count(*) FROM (SELECT 1 FROM documents WHERE collection = ? AND embedded IS NOT NULL LIMIT ?)",
    )?;
    let of = |collection: &Collection| {
        count.query_row([collection.number(), most as i64], |row| {
            row.get::<_, u32>(0).map(|count| count as usize)
        })
    };
    within.iter().map(of).sum()
}

/// The number of documents that can have embeddings, and of those that still wait for them.
pub(super) fn totals(index: &Index) -> rusqlite::Result<(u32, u32)> {
    index
        .connection
        .query_row("SELECT count(source), count(embedded) FROM documents", [], |row| row.try_into())
}

/// Up to `most` passages, newest first, and those of the collections `first` before all others.
pub(super) fn next_batch(
    core: &Core,
    index: &Index,
    first: &[Collection],
    most: usize,
) -> Result<Batch, IndexError> {
    let mut waiting = index.connection.prepare_cached(
        "SELECT collection, row, id, source, embedded FROM documents
         WHERE collection BETWEEN ? AND ? AND embedded IS NOT NULL ORDER BY collection DESC, row DESC LIMIT ?",
    )?;
    let mut found: Vec<(i64, i64, i64, i64, u32)> = Vec::new();
    for (from, to) in first.iter().map(|it| (it.number(), it.number())).chain([(0, i64::MAX)]) {
        if found.is_empty() {
            found = waiting
                .query_map([from, to, most as i64], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
        }
    }
    let mut batch =
        Batch { texts: Vec::new(), sources: Vec::new(), places: Vec::new(), generation: index.generation };
    for (collection, row, id, source, embedded) in found {
        let (id, source) = (Seq(id as u64), Seq(source as u64));
        if batch.texts.len() == most {
            break;
        }
        let whole = documents::text(core, id, source)?;
        let whole = core.secrets.mask(&whole);
        batch.sources.extend(Manual::page(id).is_none().then_some(source));
        let mut next = Some(i64::from(embedded));
        while let Some(start) = next.filter(|_| batch.texts.len() < most) {
            let start = whole.floor_char_boundary(start as usize);
            let passage = first_passage(whole.split_at(start).1);
            next = Some(start + passage.len()).filter(|&end| end < whole.len()).map(|end| end as i64);
            // Endpoints refuse an empty text.
            batch.texts.push(if passage.trim().is_empty() { "-" } else { passage }.to_owned());
            batch.places.push(Place { collection, row, start, next });
        }
    }
    Ok(batch)
}

/// Stores a batch's vectors, but not those of documents that have gone since it was read.
pub(super) fn store(index: &mut Index, batch: &Batch, vectors: &[Option<Vector>]) -> rusqlite::Result<()> {
    if index.generation != batch.generation {
        return Ok(());
    }
    let db = &index.connection;
    db.execute_batch("BEGIN")?;
    for (&Place { collection, row, start, next }, vector) in batch.places.iter().zip(vectors) {
        let exists = db
            .prepare_cached("UPDATE documents SET embedded = ? WHERE row = ?")?
            .execute(params![next, row])?;
        if let Some(vector) = vector.as_ref().filter(|_| exists > 0) {
            index.signs.add(db, collection, row, start, vector)?;
        }
    }
    db.execute_batch("COMMIT")
}

/// The start of a text, up to the end of a paragraph, a sentence or a word in the second half of a passage.
fn first_passage(text: &str) -> &str {
    let most = text::head(text, PASSAGE_BYTES);
    let end = |mark: &str| most.rfind(mark).filter(|&at| at > PASSAGE_BYTES / 2).map(|at| at + mark.len());
    match ["\n\n", ". ", "。", "\n", " "].into_iter().find_map(end) {
        Some(end) if most.len() < text.len() => most.split_at(end).0,
        _ => most,
    }
}
