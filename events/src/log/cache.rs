//! A size-limited cache of recent reads from the disk.

use std::{collections::BTreeMap, mem, sync::Arc};

use parking_lot::{Mutex, MutexGuard};

use crate::Seq;

/// Values that each cover a range of events, keyed by the range's last position.
///
/// The cache has two generations. When the young one is full, the old one is dropped. A value that is read
/// moves to the young one. This approximates least-recently-used eviction.
pub(super) struct Cache<T> {
    young: BTreeMap<Seq, Slot<T>>,
    old: BTreeMap<Seq, Slot<T>>,
    young_bytes: usize,
    generation_bytes: usize,
    /// How often the cache was cleared. A value that was read before the last time is not inserted.
    clears: u64,
}

struct Slot<T> {
    first: Seq,
    bytes: usize,
    value: Arc<T>,
}

impl<T> Cache<T> {
    pub fn new(bytes: usize) -> Self {
        Self {
            young: BTreeMap::new(),
            old: BTreeMap::new(),
            young_bytes: 0,
            generation_bytes: bytes / 2,
            clears: 0,
        }
    }

    pub fn clear(&mut self) {
        *self = Self { clears: self.clears + 1, ..Self::new(self.generation_bytes * 2) };
    }

    /// Returns the value that covers `seq`, or else reads it, outside the lock, with its range and its size.
    pub fn get_or_read<E>(
        cache: &Mutex<Self>,
        seq: Seq,
        read: impl FnOnce() -> Result<(Seq, Seq, usize, Arc<T>), E>,
    ) -> Result<Arc<T>, E> {
        let mut locked = cache.lock();
        if let Some(value) = locked.get(seq) {
            return Ok(value);
        }
        let clears = locked.clears;
        let (first, last, bytes, value) = MutexGuard::unlocked(&mut locked, read)?;
        if locked.clears == clears {
            locked.insert(first, last, bytes, value.clone());
        }
        Ok(value)
    }

    /// The value that covers `seq`.
    fn get(&mut self, seq: Seq) -> Option<Arc<T>> {
        if let Some((_, slot)) = covering(&self.young, seq) {
            return Some(slot.value.clone());
        }
        let last = *covering(&self.old, seq)?.0;
        let Slot { first, bytes, value } = self.old.remove(&last)?;
        self.insert(first, last, bytes, value.clone());
        Some(value)
    }

    fn insert(&mut self, first: Seq, last: Seq, bytes: usize, value: Arc<T>) {
        if bytes > self.generation_bytes {
            return;
        }
        if self.young_bytes + bytes > self.generation_bytes {
            self.old = mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += bytes;
        self.young.insert(last, Slot { first, bytes, value });
    }
}

fn covering<T>(slots: &BTreeMap<Seq, Slot<T>>, seq: Seq) -> Option<(&Seq, &Slot<T>)> {
    slots.range(seq..).next().filter(|(_, slot)| slot.first <= seq)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_is_used_and_drops_the_rest() {
        let mut cache = Cache::new(60);
        for number in 0..20 {
            cache.insert(Seq(number * 10), Seq(number * 10 + 4), 10, Arc::new(number));
            assert_eq!(cache.get(Seq(2)), Some(Arc::new(0)));
        }
        assert!(cache.young.len() + cache.old.len() <= 6);
        assert_eq!([12, 189, 190, 194].map(|seq| cache.get(Seq(seq)).is_some()), [false, false, true, true]);
    }
}
