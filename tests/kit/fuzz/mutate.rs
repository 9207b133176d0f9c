//! Blind, seeded changes to inputs.

use fastrand::Rng;

/// What parsers tend to trip over, apart by spaces.
const AWKWARD: &str = "\" ' \\ { } [ ] , : - . / \n \r \0 é 語 🦀 İ \u{feff} \u{202e} \\ud83e null true 0 -1 00 1e999 \
    0.5 2147483648 4294967296 9223372036854775807 -9223372036854775808 18446744073709551616 ``` <think> </think>";

/// Endless inputs, each a seed after one to three changes.
pub fn mutations(seeds: &[Vec<u8>], seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut dice = Rng::with_seed(seed);
    std::iter::repeat_with(move || {
        let mut input = seeds[dice.usize(..seeds.len())].clone();
        for _ in 0..dice.u8(1..=3) {
            let other = &seeds[dice.usize(..seeds.len())];
            change(&mut input, other, &mut dice);
        }
        input
    })
}

fn change(input: &mut Vec<u8>, other: &[u8], dice: &mut Rng) {
    let mut span_of = |bytes: &[u8]| {
        let start = dice.usize(..=bytes.len());
        start..bytes.len().min(start + dice.usize(..12))
    };
    let (here, there) = (span_of(input), span_of(other));
    let awkward = dice.choice(AWKWARD.split(' ').collect::<Vec<_>>()).unwrap_or_default().as_bytes();
    let (gone, put) = match dice.u8(..8) {
        0 => (here, Vec::new()),
        1 => (here.start..input.len(), Vec::new()),
        2 => (here.clone(), input[here].repeat(dice.usize(2..200))),
        3 => (here, other[there].to_vec()),
        4 => (here.start..here.end.min(here.start + 1), vec![dice.u8(..)]),
        5 => (here, awkward.to_vec()),
        _ => (here.start..here.start, awkward.to_vec()),
    };
    input.splice(gone, put);
}
