//! The body of a turn's last request. The next one repeats most of it, and that part is hashed only once.

use bytes::Bytes;
use silica_events::{Hash, Measure};

use crate::outbound::Meter;

/// Bodies are compared in blocks of this size, which is also the unit that BLAKE3 hashes.
const BLOCK_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct LastBody {
    body: Bytes,
    hash: Option<Hash>,
    /// The state of the hashes after the start that the last two bodies share, and that start's length.
    shared: (Meter, usize),
}

impl LastBody {
    /// Makes `body` the last one, and returns its size and hashes.
    pub(super) fn replace(&mut self, body: &Bytes) -> (Hash, Measure) {
        let blocks = self.body.chunks_exact(BLOCK_BYTES).zip(body.chunks_exact(BLOCK_BYTES));
        let shared = blocks.take_while(|(old, new)| old == new).count() * BLOCK_BYTES;
        if shared < self.shared.1 {
            self.shared = Default::default();
        }
        self.shared.0.update(&body[self.shared.1..shared]);
        self.shared.1 = shared;
        let mut whole = self.shared.0.clone();
        whole.update(&body[shared..]);
        let mut measure = whole.measure();
        let hash = measure.blake3.take().unwrap_or_else(|| Hash::of(body));
        (self.body, self.hash) = (body.clone(), Some(hash));
        (hash, measure)
    }

    /// The last body, if it has this hash.
    pub(super) fn with_hash(&self, hash: Hash) -> Option<Bytes> {
        (self.hash == Some(hash)).then(|| self.body.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_are_those_of_the_whole_body_wherever_it_changed() {
        let mut last = LastBody::default();
        for (length, changed_at) in [
            (5000, 4990),
            (9000, 8990),
            (9000, 8990),
            (12_288, 9216),
            (12_288, 1023),
            (12_288, 1023),
            (3000, 0),
            (1, 0),
        ] {
            let mut body: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
            body[changed_at] ^= 1;
            let (body, mut whole) = (Bytes::from(body), Meter::default());
            whole.update(&body);
            assert_eq!(last.replace(&body), (Hash::of(&body), Measure { blake3: None, ..whole.measure() }));
            assert_eq!([Hash::of(&body), Hash::of(b"")].map(|hash| last.with_hash(hash)), [Some(body), None]);
        }
    }
}
