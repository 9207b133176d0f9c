//! The KV cache, in pages that sequences with a common prefix share.

use std::{collections::HashSet, sync::Arc};

use half::{bf16, slice::HalfFloatSliceExt};
use pulp::bytemuck::cast_slice;

use crate::dimensions::{Dimensions, PAGE_TOKENS};

/// For each layer and head: its keys, a row for each dimension, then its values, a row for each token.
type Page = Arc<Vec<bf16>>;

/// A sequence of tokens with their keys and values.
#[derive(Clone, Default)]
pub(crate) struct Sequence {
    pub tokens: Vec<u32>,
    pages: Vec<Page>,
}

impl Sequence {
    pub fn truncate(&mut self, tokens: usize) {
        self.tokens.truncate(tokens);
        self.pages.truncate(self.tokens.len().div_ceil(PAGE_TOKENS));
    }

    /// Stores one layer's keys and values for the token at `position`.
    pub fn store(&mut self, sizes: &Dimensions, layer: usize, position: usize, keys: &[f32], values: &[f32]) {
        let (page, slot, width) = (position / PAGE_TOKENS, position % PAGE_TOKENS, sizes.head_width);
        if page == self.pages.len() {
            self.pages.push(Arc::new(vec![bf16::ZERO; page_length(sizes)]));
        }
        let page = Arc::make_mut(&mut self.pages[page]);
        let heads = page.chunks_exact_mut(2 * PAGE_TOKENS * width).skip(layer * sizes.key_heads);
        for ((head, key), value) in heads.zip(keys.chunks_exact(width)).zip(values.chunks_exact(width)) {
            let (keys, values) = head.split_at_mut(PAGE_TOKENS * width);
            for dimension in 0..width {
                keys[dimension * PAGE_TOKENS + slot] = bf16::from_f32(key[dimension]);
                values[slot * width + dimension] = bf16::from_f32(value[dimension]);
            }
        }
    }

    /// The tokens, then the pages, in this machine's byte order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let pages = self.pages.iter().map(|page| cast_slice::<u16, u8>(page.reinterpret_cast()));
        [cast_slice::<u32, u8>(&self.tokens)].into_iter().chain(pages).collect::<Vec<_>>().concat()
    }

    /// Reverses [`Self::to_bytes`], if the bytes are of these tokens.
    pub fn from_bytes(sizes: &Dimensions, tokens: &[u32], bytes: &[u8]) -> Option<Self> {
        let page_bytes = page_length(sizes) * size_of::<bf16>();
        let pages = bytes.strip_prefix(cast_slice::<u32, u8>(tokens))?;
        let page = |bytes: &[u8]| {
            Arc::new(bytes.as_chunks().0.iter().map(|&two| bf16::from_ne_bytes(two)).collect::<Vec<_>>())
        };
        (pages.len() == tokens.len().div_ceil(PAGE_TOKENS) * page_bytes).then(|| Self {
            tokens: tokens.to_vec(),
            pages: pages.chunks_exact(page_bytes).map(page).collect(),
        })
    }

    /// One head's keys and values, page by page.
    pub fn head(&self, sizes: &Dimensions, layer: usize, head: usize) -> Vec<(&[bf16], &[bf16])> {
        let half = PAGE_TOKENS * sizes.head_width;
        let start = (layer * sizes.key_heads + head) * 2 * half;
        self.pages.iter().map(|page| page[start..start + 2 * half].split_at(half)).collect()
    }
}

fn page_length(sizes: &Dimensions) -> usize {
    sizes.layers * sizes.key_heads * 2 * PAGE_TOKENS * sizes.head_width
}

/// The most recently used sequences, oldest first.
pub(crate) struct PrefixCache {
    sequences: Vec<Sequence>,
    most_pages: usize,
}

impl PrefixCache {
    pub fn new(sizes: &Dimensions, bytes: usize) -> Self {
        Self { sequences: Vec::new(), most_pages: (bytes / size_of::<bf16>() / page_length(sizes)).max(1) }
    }

    /// The longest text that fits.
    pub fn most_tokens(&self) -> usize {
        self.most_pages * PAGE_TOKENS
    }

    /// The longest cached prefix of `tokens`.
    pub fn longest_prefix(&self, tokens: &[u32]) -> Sequence {
        let shared =
            |sequence: &Sequence| sequence.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let mut best =
            self.sequences.iter().max_by_key(|sequence| shared(sequence)).cloned().unwrap_or_default();
        best.truncate(shared(&best));
        best
    }

    /// Evicts pages from the ends of the oldest sequences, until `growing` can take `more` tokens.
    pub fn evict_for(&mut self, growing: &Sequence, more: usize) {
        let new_pages = (growing.tokens.len() + more).div_ceil(PAGE_TOKENS) - growing.pages.len();
        while self.pages_with(growing) + new_pages > self.most_pages {
            let Some(oldest) = self.sequences.first_mut() else { return };
            match oldest.pages.len() {
                0 | 1 => drop(self.sequences.remove(0)),
                pages => oldest.truncate((pages - 1) * PAGE_TOKENS),
            }
        }
    }

    pub fn keep(&mut self, sequence: Sequence) {
        self.sequences.retain(|older| !sequence.tokens.starts_with(&older.tokens));
        self.sequences.push(sequence);
    }

    fn pages_with(&self, growing: &Sequence) -> usize {
        let pages = self.sequences.iter().chain([growing]).flat_map(|sequence| &sequence.pages);
        pages.map(Arc::as_ptr).collect::<HashSet<_>>().len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIMENSIONS: Dimensions = Dimensions {
        layers: 1,
        width: 32,
        inner_width: 32,
        heads: 1,
        key_heads: 1,
        head_width: 32,
        window: 1024,
        rope_base: 1.0,
        skips_rope: false,
        epsilon: 1.0,
    };

    /// Returns how many of the tokens were cached.
    fn read(cache: &mut PrefixCache, pages: &[u32]) -> usize {
        let tokens: Vec<u32> = pages.iter().flat_map(|&token| [token; PAGE_TOKENS]).collect();
        let mut sequence = cache.longest_prefix(&tokens);
        let cached = sequence.tokens.len();
        cache.evict_for(&sequence, tokens.len() - cached);
        (cached..tokens.len()).for_each(|at| sequence.store(&DIMENSIONS, 0, at, &[0.0; 32], &[0.0; 32]));
        sequence.tokens = tokens;
        assert!(cache.pages_with(&sequence) <= cache.most_pages);
        cache.keep(sequence);
        cached / PAGE_TOKENS
    }

    #[test]
    fn texts_share_their_start_and_the_oldest_end_gives_way() {
        let mut cache = PrefixCache::new(&DIMENSIONS, 5 * 2 * page_length(&DIMENSIONS));
        assert_eq!(read(&mut cache, &[1, 2, 3]), 0);
        assert_eq!(read(&mut cache, &[1, 4, 5]), 1);
        assert_eq!(read(&mut cache, &[1, 2, 3]), 3);
        assert_eq!(read(&mut cache, &[1, 6]), 1);
        assert_eq!(read(&mut cache, &[1, 2, 3]), 3);
        assert_eq!(read(&mut cache, &[1, 4, 5]), 2);
    }
}
