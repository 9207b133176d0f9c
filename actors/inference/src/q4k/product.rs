//! The product of a Q4_K matrix and vectors, with AVX2.
//!
//! It reads the blocks as they are in the file, so a model needs no time to load and no second copy. Inputs are
//! rounded to 8 bits, and ordered so that four products add up in 16 bits before a group's step is applied.

#![allow(unsafe_code, reason = "calling code for a processor feature has no safe form")]

use std::{
    arch::x86_64::*,
    array,
    ops::Range,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use pulp::cast;

use super::{BYTES, GROUP, GROUPS, NUMBERS, low_byte};

/// So many rows share a block of inputs while it is in the first-level cache.
const TILE_ROWS: usize = 8;
/// Up to so many tokens, memory is the limit, and it is fastest to read row by row.
const FEW_TOKENS: usize = 4;
const PREFETCH_BYTES: usize = 32 * BYTES;

/// A block of one input.
struct Input {
    /// Eight numbers from each even group in the first four, and from each odd group in the others.
    numbers: [__m256i; 8],
    /// The sum of each group's numbers.
    sums: __m256,
    scale: f32,
}

/// A block of one row, in the order of an [`Input`].
struct Unpacked {
    levels: [__m256i; 8],
    steps: [__m256i; 2],
    step_unit: __m256,
    offsets: __m256,
}

/// Whether the processor has AVX2, and the features that come with it.
pub(crate) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// The products with the vectors that are concatenated in `inputs`, or `None` if the processor lacks AVX2.
pub(crate) fn product(matrix: &[u8], columns: usize, inputs: &[f32]) -> Option<Vec<f32>> {
    // SAFETY: the processor has the features.
    has_avx2().then(|| unsafe { multiply(matrix.as_chunks().0, columns / NUMBERS, inputs.as_chunks().0) })
}

#[target_feature(enable = "avx2,fma,f16c")]
fn multiply(matrix: &[[u8; BYTES]], blocks: usize, inputs: &[[f32; NUMBERS]]) -> Vec<f32> {
    let (rows, tokens) = (matrix.len() / blocks, inputs.len() / blocks);
    let mut rounded = Vec::with_capacity(inputs.len());
    for block in 0..blocks {
        for token in 0..tokens {
            rounded.push(round(&inputs[token * blocks + block]));
        }
    }
    let outputs: Vec<AtomicU32> = (0..rows * tokens).map(|_| AtomicU32::new(0)).collect();
    let tile_rows = if tokens <= FEW_TOKENS { 1 } else { TILE_ROWS };
    candle_core::utils::barrier_pool().execute_chunked(rows, |own: Range<usize>| {
        let mut sums = Vec::new();
        for first in own.clone().step_by(tile_rows) {
            let last = own.end.min(first + tile_rows);
            sums.clear();
            sums.resize((last - first) * tokens, _mm256_setzero_ps());
            add_tile(&matrix[first * blocks..last * blocks], &rounded, tokens, &mut sums);
            for (row, sums) in (first..).zip(sums.chunks_exact(tokens)) {
                for (token, &sum) in sums.iter().enumerate() {
                    let [a, b, c, d, e, f, g, h]: [f32; 8] = cast(sum);
                    let sum = ((a + e) + (c + g)) + ((b + f) + (d + h));
                    outputs[token * rows + row].store(sum.to_bits(), Relaxed);
                }
            }
        }
    });
    outputs.into_iter().map(|bits| f32::from_bits(bits.into_inner())).collect()
}

#[target_feature(enable = "avx2,fma,f16c")]
fn round(numbers: &[f32; NUMBERS]) -> Input {
    let largest = numbers.iter().fold(0, |largest, number| number.abs().to_bits().max(largest));
    let scale = f32::from_bits(largest) / 127.0;
    let inverse = if scale > 0.0 { scale.recip() } else { 0.0 };
    let mut bytes = [0; NUMBERS];
    for (byte, number) in bytes.iter_mut().zip(numbers) {
        *byte = low_byte(number * inverse);
    }
    let (eights, groups): ([[i64; 4]; GROUPS], [[i8; GROUP]; GROUPS]) = (cast(bytes), cast(bytes));
    let ordered: [[i64; 4]; 8] =
        array::from_fn(|at| array::from_fn(|lane| eights[2 * lane + at / 4][at % 4]));
    let sums = groups.map(|group| group.into_iter().map(i32::from).sum::<i32>() as f32);
    Input { numbers: cast(ordered), sums: cast(sums), scale }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn add_tile(rows: &[[u8; BYTES]], inputs: &[Input], tokens: usize, sums: &mut [__m256]) {
    let blocks = inputs.len() / tokens;
    for (column, inputs) in inputs.chunks_exact(tokens).enumerate() {
        for (row, sums) in sums.chunks_exact_mut(tokens).enumerate() {
            let block = &rows[row * blocks + column];
            for line in [0, 64, 128] {
                _mm_prefetch::<_MM_HINT_T0>(block.as_ptr().wrapping_add(PREFETCH_BYTES + line).cast());
            }
            let weights = unpack(block);
            for (sum, input) in sums.iter_mut().zip(inputs) {
                *sum = add_block(&weights, input, *sum);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn unpack(block: &[u8; BYTES]) -> Unpacked {
    let part = |at: usize| -> __m128i { cast(block.as_chunks::<16>().0[at]) };
    let (units, [_, steps, offsets, rest]): (_, [u32; 4]) = (_mm_cvtph_ps(part(0)), cast(part(0)));
    let six_bits = |first: u32, rest: u32| {
        i64::from(first & 0x3f3f_3f3f)
            | (i64::from((rest & 0x0f0f_0f0f) | ((first >> 2) & 0x3030_3030)) << 32)
    };
    let steps = _mm256_set1_epi64x(six_bits(steps, rest));
    let offsets = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(six_bits(offsets, rest >> 4))));
    // This shuffle widens a group's step to 16 bits, four times.
    let step_of = |group: u64| ((0x8000 | group) * 0x0001_0001_0001_0001) as i64;
    let (mut levels, nibble) = ([_mm256_setzero_si256(); 8], _mm256_set1_epi8(15));
    for half in 0..2 {
        let even = _mm256_set_m128i(part(5 + half), part(1 + half));
        let odd = _mm256_set_m128i(part(7 + half), part(3 + half));
        for (at, both) in
            [(2 * half, _mm256_unpacklo_epi64(even, odd)), (2 * half + 1, _mm256_unpackhi_epi64(even, odd))]
        {
            levels[at] = _mm256_and_si256(both, nibble);
            levels[4 + at] = _mm256_and_si256(_mm256_srli_epi16::<4>(both), nibble);
        }
    }
    Unpacked {
        levels,
        steps: [
            _mm256_shuffle_epi8(steps, _mm256_setr_epi64x(step_of(0), step_of(2), step_of(4), step_of(6))),
            _mm256_shuffle_epi8(steps, _mm256_setr_epi64x(step_of(1), step_of(3), step_of(5), step_of(7))),
        ],
        step_unit: _mm256_broadcastss_ps(units),
        offsets: _mm256_mul_ps(offsets, _mm256_broadcastss_ps(_mm_movehdup_ps(units))),
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn add_block(weights: &Unpacked, input: &Input, sum: __m256) -> __m256 {
    let one = |at: usize| _mm256_maddubs_epi16(weights.levels[at], input.numbers[at]);
    let two = |at: usize| _mm256_add_epi16(one(at), one(at + 1));
    let four = |half: usize| {
        _mm256_madd_epi16(_mm256_add_epi16(two(4 * half), two(4 * half + 2)), weights.steps[half])
    };
    let stepped = _mm256_cvtepi32_ps(_mm256_add_epi32(four(0), four(1)));
    let block = _mm256_fmsub_ps(stepped, weights.step_unit, _mm256_mul_ps(weights.offsets, input.sums));
    _mm256_fmadd_ps(block, _mm256_set1_ps(input.scale), sum)
}
