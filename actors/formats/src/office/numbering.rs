//! Counting the items of a list. Documents store no numbers, though their text refers to "clause 4.2 (b)".

const LEVELS: usize = 10;

/// How one level of a list is labelled.
#[derive(Clone, Default)]
pub(super) struct Level {
    /// The kind of numeral, by the way that it writes one: `1`, `01`, `a`, `A`, `i` or `I`.
    pub numeral: &'static str,
    /// The label, with `%1` for the first level's number and so on. It is empty for a bullet.
    pub pattern: String,
    pub start: usize,
}

/// The current number at each level of a list.
#[derive(Clone, Default)]
pub(super) struct Counter([Option<usize>; LEVELS]);

impl Counter {
    /// Makes the next item of this level start anew.
    pub fn restart(&mut self, level: usize) {
        self.0.iter_mut().skip(level).for_each(|count| *count = None);
    }

    /// Counts an item, and returns its label. Levels count from 0.
    pub fn next(&mut self, level: usize, style: impl Fn(usize) -> Level) -> String {
        let level = level.min(LEVELS - 1);
        let own = style(level);
        self.0[level] = Some(self.0[level].map_or(own.start, |count| count.saturating_add(1)));
        self.restart(level + 1);
        (0..=level).rev().fold(own.pattern, |label, above| {
            let Level { numeral: kind, start, .. } = style(above);
            let count = *self.0[above].get_or_insert(start);
            label.replace(&format!("%{}", above + 1), &numeral(kind, count))
        })
    }
}

fn numeral(kind: &str, number: usize) -> String {
    match (kind, number) {
        ("A" | "I", _) => numeral(&kind.to_lowercase(), number).to_uppercase(),
        ("a", 1..=780) => {
            char::from(b'a' + ((number - 1) % 26) as u8).to_string().repeat(number.div_ceil(26))
        }
        ("i", 1..4000) => {
            let digits = ["", "a", "aa", "aaa", "ab", "b", "ba", "baa", "baaa", "ac"];
            let place = |(unit, signs): (usize, &'static [u8; 3])| {
                digits[number / unit % 10].bytes().map(|sign| char::from(signs[usize::from(sign - b'a')]))
            };
            [(1000, b"m??"), (100, b"cdm"), (10, b"xlc"), (1, b"ivx")].into_iter().flat_map(place).collect()
        }
        ("01", _) => format!("{number:02}"),
        _ => number.to_string(),
    }
}
