//! The product of a Q8_0 matrix and vectors, with AVX2. A block is a 16-bit scale and 32 signed bytes.

#![allow(unsafe_code, reason = "calling code for a processor feature has no safe form")]

use std::{
    arch::x86_64::*,
    ops::Range,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use pulp::cast;

use crate::q4k::{low_byte, product::has_avx2};

const NUMBERS: usize = 32;
const BYTES: usize = 2 + NUMBERS;
/// So many inputs share a block of weights while it is in registers.
const TILE_TOKENS: usize = 4;

/// A block of one input, rounded to 8 bits, and its scale.
type Input = ([u8; NUMBERS], f32);

/// The products with the vectors that are concatenated in `inputs`, or `None` if the processor lacks AVX2.
pub(crate) fn product(matrix: &[u8], columns: usize, inputs: &[f32]) -> Option<Vec<f32>> {
    // SAFETY: the processor has the features.
    has_avx2().then(|| unsafe { multiply(matrix.as_chunks().0, columns / NUMBERS, inputs.as_chunks().0) })
}

#[target_feature(enable = "avx2,fma,f16c")]
fn multiply(matrix: &[[u8; BYTES]], blocks: usize, inputs: &[[f32; NUMBERS]]) -> Vec<f32> {
    let (rows, tokens) = (matrix.len() / blocks, inputs.len() / blocks);
    let mut rounded: Vec<Input> = Vec::with_capacity(inputs.len());
    for numbers in inputs {
        let largest = numbers.iter().fold(0, |largest, number| number.abs().to_bits().max(largest));
        let scale = f32::from_bits(largest) / 127.0;
        let inverse = if scale > 0.0 { scale.recip() } else { 0.0 };
        rounded.push((numbers.map(|number| low_byte(number * inverse)), scale));
    }
    let outputs: Vec<AtomicU32> = (0..rows * tokens).map(|_| AtomicU32::new(0)).collect();
    candle_core::utils::barrier_pool().execute_chunked(rows, |own: Range<usize>| {
        for row in own {
            let weights = &matrix[row * blocks..][..blocks];
            let store = |token: usize, sum: f32| outputs[token * rows + row].store(sum.to_bits(), Relaxed);
            let tiled = tokens / TILE_TOKENS * TILE_TOKENS;
            for first in (0..tiled).step_by(TILE_TOKENS) {
                for (token, sum) in (first..).zip(dots::<TILE_TOKENS>(weights, &rounded[first * blocks..])) {
                    store(token, sum);
                }
            }
            for token in tiled..tokens {
                store(token, dots::<1>(weights, &rounded[token * blocks..])[0]);
            }
        }
    });
    outputs.into_iter().map(|bits| f32::from_bits(bits.into_inner())).collect()
}

/// The products of one row with the first `N` inputs.
#[target_feature(enable = "avx2,fma,f16c")]
fn dots<const N: usize>(row: &[[u8; BYTES]], inputs: &[Input]) -> [f32; N] {
    let inputs: [&[Input]; N] = std::array::from_fn(|token| &inputs[token * row.len()..][..row.len()]);
    let mut sums = [_mm256_setzero_ps(); N];
    for (column, [low, high, weights @ ..]) in row.iter().enumerate() {
        let scale = _mm256_cvtph_ps(_mm_set1_epi16(i16::from_le_bytes([*low, *high])));
        let weights: __m256i = cast(*weights);
        // The multiplication wants one side unsigned, so the weights' signs move to the inputs.
        let sizes = _mm256_abs_epi8(weights);
        for (sum, input) in sums.iter_mut().zip(inputs) {
            let (numbers, input_scale) = input[column];
            let pairs = _mm256_maddubs_epi16(sizes, _mm256_sign_epi8(cast(numbers), weights));
            let fours = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            *sum = _mm256_fmadd_ps(fours, _mm256_mul_ps(scale, _mm256_set1_ps(input_scale)), *sum);
        }
    }
    sums.map(|sum| cast::<_, [f32; 8]>(sum).into_iter().sum())
}

#[test]
fn the_product_is_that_of_the_stored_numbers() {
    let (rows, columns) = (5, 3 * NUMBERS);
    let weights: Vec<i8> = (0..rows * columns).map(|at| (at * 37) as i8).collect();
    // These two bytes are a scale of one half.
    let block =
        |weights: &[i8]| [vec![0, 0x38], weights.iter().map(|&weight| weight as u8).collect()].concat();
    let matrix: Vec<u8> = weights.chunks(NUMBERS).flat_map(block).collect();
    let inputs: Vec<f32> = (0..6 * columns).map(|at| (at as f32 * 0.9).sin()).collect();
    let Some(found) = product(&matrix, columns, &inputs) else { return };
    assert_eq!(found.len(), 6 * rows);
    for (at, found) in found.into_iter().enumerate() {
        let pairs = weights[at % rows * columns..].iter().zip(&inputs[at / rows * columns..][..columns]);
        let wanted: f32 = pairs.map(|(&weight, input)| f32::from(weight) * 0.5 * input).sum();
        assert!((found - wanted).abs() < 3.0, "{at}: {found} {wanted}");
    }
}
