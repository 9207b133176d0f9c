//! GGUF's Q4_K format: blocks of 256 numbers in 8 groups, where a number is `step * level - offset`.
//!
//! A block has two 16-bit units, each group's step and offset as 6-bit multiples of those, and a 4-bit level for
//! each number.

#[cfg(target_arch = "x86_64")]
pub(crate) mod product;

use half::f16;

/// The numbers in a block.
pub(crate) const NUMBERS: usize = 256;
pub(crate) const BYTES: usize = 144;
const GROUPS: usize = 8;
const GROUP: usize = NUMBERS / GROUPS;
/// Adding this rounds to a whole number, and leaves it in the low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// A value for each group, so that the groups are computed side by side.
type Groups = [f32; GROUPS];

/// Rounds to a whole number in `0..=most`, in a form that vectorises.
#[inline(always)]
fn level(number: f32, most: f32) -> f32 {
    let number = if number > 0.0 { number } else { 0.0 };
    (if number < most { number } else { most }) + ROUNDER - ROUNDER
}

/// The low byte of a number, rounded. Unlike a cast, this vectorises.
#[inline(always)]
pub(crate) fn low_byte(number: f32) -> u8 {
    (number + ROUNDER).to_bits() as u8
}

#[inline(always)]
fn inverse(number: f32) -> f32 {
    if number > 0.0 { number.recip() } else { 0.0 }
}

/// Each group's step and offset. It tries several ways to assign the levels, and keeps the one with the least
/// squared error, in which large numbers count for more.
#[inline(always)]
fn fit(numbers: &[Groups; GROUP]) -> (Groups, Groups) {
    let (mut low, mut high, mut squares) = ([0.0_f32; GROUPS], [0.0_f32; GROUPS], [0.0; GROUPS]);
    for x in numbers {
        for g in 0..GROUPS {
            low[g] = if x[g] < low[g] { x[g] } else { low[g] };
            high[g] = if x[g] > high[g] { x[g] } else { high[g] };
            squares[g] += x[g] * x[g];
        }
    }
    let usual = squares.map(|sum| (sum / GROUP as f32).sqrt());
    let (mut weights, mut w, mut wx) = ([[0.0; GROUPS]; GROUP], [0.0; GROUPS], [0.0; GROUPS]);
    for (x, weight) in numbers.iter().zip(&mut weights) {
        for g in 0..GROUPS {
            weight[g] = usual[g] + x[g].abs();
            w[g] += weight[g];
            wx[g] += weight[g] * x[g];
        }
    }
    let (mut steps, mut offsets, mut best) = ([0.0; GROUPS], [0.0; GROUPS], [0.0; GROUPS]);
    for levels in [14.2, 14.6, 15.0, 15.4, 15.8] {
        for shift in [-0.3, 0.0, 0.3] {
            let scale: Groups = std::array::from_fn(|g| levels * inverse(high[g] - low[g]));
            let start = shift + (15.0 - levels) / 2.0;
            let (mut wq, mut wqq, mut wqx) = ([0.0; GROUPS], [0.0; GROUPS], [0.0; GROUPS]);
            for (x, weight) in numbers.iter().zip(&weights) {
                for g in 0..GROUPS {
                    let q = level((x[g] - low[g]) * scale[g] + start, 15.0);
                    wq[g] += weight[g] * q;
                    wqq[g] += weight[g] * q * q;
                    wqx[g] += weight[g] * q * x[g];
                }
            }
            for g in 0..GROUPS {
                let offset = (wq[g] * wqx[g] - wqq[g] * wx[g]) * inverse(w[g] * wqq[g] - wq[g] * wq[g]);
                let offset = if wqq[g] > 0.0 { offset.max(0.0) } else { -low[g] };
                let step = (wqx[g] + offset * wq[g]) * inverse(wqq[g]);
                let gain = step * wqx[g] - offset * wx[g];
                if gain > best[g] {
                    (steps[g], offsets[g], best[g]) = (step, offset, gain);
                }
            }
        }
    }
    (steps, offsets)
}

/// Quantises one block.
#[inline(always)]
fn block(numbers: &[f32; NUMBERS]) -> [u8; BYTES] {
    let across: [Groups; GROUP] = std::array::from_fn(|at| std::array::from_fn(|g| numbers[g * GROUP + at]));
    let (steps, offsets) = fit(&across);
    let six_bits = |values: Groups| {
        let unit = f16::from_f32(values.into_iter().fold(0.0, f32::max) / 63.0);
        (unit, values.map(|value| level(value * inverse(unit.to_f32()), 63.0) as u8))
    };
    let ((step_unit, steps), (offset_unit, offsets)) = (six_bits(steps), six_bits(offsets));
    let mut block = [0; BYTES];
    block[..2].copy_from_slice(&step_unit.to_le_bytes());
    block[2..4].copy_from_slice(&offset_unit.to_le_bytes());
    for g in 0..4 {
        block[4 + g] = steps[g] | (steps[g + 4] >> 4 << 6);
        block[8 + g] = offsets[g] | (offsets[g + 4] >> 4 << 6);
        block[12 + g] = (steps[g + 4] & 15) | (offsets[g + 4] << 4);
    }
    for (g, numbers) in numbers.as_chunks::<GROUP>().0.iter().enumerate() {
        let scale = inverse(step_unit.to_f32() * f32::from(steps[g]));
        let offset = offset_unit.to_f32() * f32::from(offsets[g]);
        for (byte, number) in block[16 + g / 2 * GROUP..].iter_mut().zip(numbers) {
            *byte |= low_byte(level((number + offset) * scale, 15.0)) << (g % 2 * 4);
        }
    }
    block
}

/// Quantises numbers, whose count is a multiple of a block's.
pub(crate) fn quantise(numbers: &[f32]) -> Vec<u8> {
    struct Blocks<'a>(&'a [f32]);
    impl pulp::WithSimd for Blocks<'_> {
        type Output = Vec<u8>;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<u8> {
            let mut bytes = Vec::with_capacity(self.0.len() / NUMBERS * BYTES);
            for numbers in self.0.as_chunks().0 {
                bytes.extend_from_slice(&block(numbers));
            }
            bytes
        }
    }
    pulp::Arch::new().dispatch(Blocks(numbers))
}

#[test]
fn candle_reads_the_blocks_and_agrees_with_the_product() {
    use candle_core::{Device, quantized::GgmlDType, quantized::ggml_file::qtensor_from_ggml};
    let (rows, columns) = (11, 2 * NUMBERS);
    let wave = |count: usize, pace: f32| -> Vec<f32> {
        (0..count).map(|at| (at as f32 * pace).sin() * (at / GROUP % 7) as f32).collect()
    };
    let error = |found: &[f32], wanted: &[f32]| {
        let squares = found.iter().zip(wanted).map(|(found, wanted)| (found - wanted).powi(2));
        (squares.sum::<f32>() / wanted.iter().map(|wanted| wanted * wanted).sum::<f32>()).sqrt()
    };
    let weights = wave(rows * columns, 1.7);
    let blocks = quantise(&weights);
    let tensor = qtensor_from_ggml(GgmlDType::Q4K, &blocks, vec![rows, columns], &Device::Cpu).unwrap();
    let stored: Vec<f32> = tensor.dequantize(&Device::Cpu).unwrap().flatten_all().unwrap().to_vec1().unwrap();
    assert!(error(&stored, &weights) < 0.07, "{}", error(&stored, &weights));
    #[cfg(target_arch = "x86_64")]
    for tokens in [1, 3, 9] {
        let inputs = wave(tokens * columns, 1.7);
        let dot = |row: &[f32], input: &[f32]| row.iter().zip(input).map(|(a, b)| a * b).sum::<f32>();
        let wanted: Vec<f32> = inputs
            .chunks(columns)
            .flat_map(|input| stored.chunks(columns).map(move |row| dot(row, input)))
            .collect();
        let found = product::product(&blocks, columns, &inputs);
        assert!(found.is_none_or(|found| error(&found, &wanted) < 0.01), "{tokens}");
    }
}
