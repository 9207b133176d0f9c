//! Embeddings as the index stores them, and finding the nearest ones.
//!
//! A vector is stored with a byte for each number. Only the numbers' signs are kept in memory: they are
//! enough to pick candidates, whose stored vectors are then compared exactly.

use std::collections::{HashMap, hash_map::Entry};

use rusqlite::{Connection, Result, params};

/// A document is embedded in passages of at most this size, about 200 tokens.
pub(super) const PASSAGE_BYTES: usize = 800;

/// An embedding. Each byte is a signed number.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Vector(pub Vec<u8>);

impl Vector {
    /// It is `None` if the numbers point nowhere.
    pub fn of(numbers: &[f32]) -> Option<Self> {
        let largest = numbers.iter().fold(0.0, |largest, number| number.abs().max(largest));
        let byte = |number: &f32| (number / largest * 127.0).round() as i8 as u8;
        largest.is_normal().then(|| Self(numbers.iter().map(byte).collect()))
    }

    pub fn cosine(&self, other: &[u8]) -> f32 {
        let dot = |a: &[u8], b: &[u8]| {
            a.iter().zip(b).map(|(&a, &b)| i32::from(a as i8) * i32::from(b as i8)).sum::<i32>() as f32
        };
        dot(&self.0, other) / (dot(&self.0, &self.0) * dot(other, other)).sqrt().max(1.0)
    }
}

/// What a query means.
#[derive(Debug)]
pub(super) struct Meaning {
    pub vector: Vector,
    /// The cosine of texts that have nothing in common.
    pub baseline: f32,
}

impl Meaning {
    /// How near a document's nearest passage is, from 0 for unrelated to 1, and where that passage starts.
    pub fn nearest_passage(&self, db: &Connection, collection: i64, row: i64) -> Result<(f64, usize)> {
        let mut read =
            db.prepare_cached("SELECT start, vector FROM passages WHERE collection = ? AND row = ?")?;
        let (mut passages, mut best) = (read.query([collection, row])?, (0.0, 0));
        while let Some(passage) = passages.next()? {
            let cosine = self.vector.cosine(passage.get_ref(1)?.as_blob()?);
            let similarity = f64::from((cosine - self.baseline) / (1.0 - self.baseline));
            if similarity > best.0 {
                best = (similarity, passage.get::<_, u32>(0)? as usize);
            }
        }
        Ok(best)
    }
}

/// The signs of the passages of each collection that has been searched.
#[derive(Default)]
pub(super) struct Signs(HashMap<i64, CollectionSigns>);

#[derive(Default)]
struct CollectionSigns {
    /// The document of each passage, or 0 once that is removed.
    rows: Vec<i64>,
    /// The same number of words for each passage.
    bits: Vec<u64>,
}

impl CollectionSigns {
    fn push(&mut self, row: i64, vector: &[u8]) {
        self.rows.push(row);
        self.bits.extend(signs(vector));
    }
}

impl Signs {
    pub fn add(
        &mut self,
        db: &Connection,
        collection: i64,
        row: i64,
        start: usize,
        vector: &Vector,
    ) -> Result<()> {
        db.prepare_cached("INSERT OR REPLACE INTO passages VALUES (?, ?, ?, ?)")?.execute(params![
            collection,
            row,
            start as i64,
            vector.0
        ])?;
        self.0.entry(collection).and_modify(|signs| signs.push(row, &vector.0));
        Ok(())
    }

    pub fn remove(&mut self, db: &Connection, collection: i64, row: i64) -> Result<()> {
        db.prepare_cached("DELETE FROM passages WHERE collection = ? AND row = ?")?
            .execute([collection, row])?;
        let Some(signs) = self.0.get_mut(&collection) else { return Ok(()) };
        signs.rows.iter_mut().filter(|known| **known == row).for_each(|known| *known = 0);
        if signs.rows.iter().filter(|&&row| row == 0).count() * 2 > signs.rows.len() {
            self.0.remove(&collection);
        }
        Ok(())
    }

    /// The documents of the passages whose signs differ least from the query's.
    pub fn nearest(
        &mut self,
        db: &Connection,
        collection: i64,
        query: &Vector,
        most: usize,
    ) -> Result<Vec<i64>> {
        let known = match self.0.entry(collection) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(load(db, collection)?),
        };
        let asked: Vec<u64> = signs(&query.0).collect();
        let distance = |bits: &[u64]| bits.iter().zip(&asked).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>();
        let passages =
            known.rows.iter().zip(known.bits.chunks_exact(asked.len())).filter(|(row, _)| **row != 0);
        let mut near: Vec<(u32, i64)> = passages.map(|(&row, bits)| (distance(bits), row)).collect();
        if near.len() > most {
            near.select_nth_unstable(most);
        }
        Ok(near.into_iter().take(most).map(|(_, row)| row).collect())
    }
}

fn load(db: &Connection, collection: i64) -> Result<CollectionSigns> {
    let mut read = db.prepare("SELECT row, vector FROM passages WHERE collection = ?")?;
    let (mut passages, mut signs) = (read.query([collection])?, CollectionSigns::default());
    while let Some(passage) = passages.next()? {
        signs.push(passage.get(0)?, passage.get_ref(1)?.as_blob()?);
    }
    Ok(signs)
}

fn signs(vector: &[u8]) -> impl Iterator<Item = u64> {
    vector.chunks(64).map(|bytes| bytes.iter().fold(0, |word, byte| word << 1 | u64::from(byte >> 7)))
}
