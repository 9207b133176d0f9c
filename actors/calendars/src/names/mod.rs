//! Names of months, eras, years and days, in English and in each calendar's own script.

pub(crate) mod cycles;
pub(crate) mod months;
pub(crate) mod numerals;

/// Names in order, separated by `|`. Further accepted spellings of a name follow it after `/`.
#[derive(Clone, Copy)]
pub(crate) struct List(pub &'static str);

impl List {
    /// The name at `index`, counted from 0.
    pub fn at(self, index: impl TryInto<usize>) -> &'static str {
        let entry = index.try_into().ok().and_then(|index| self.0.split('|').nth(index));
        entry.and_then(|spellings| spellings.split('/').next()).unwrap_or_default()
    }

    /// Every spelling with its number, counted from 1.
    pub fn spellings(self) -> impl Iterator<Item = (&'static str, u8)> {
        let all =
            self.0.split('|').zip(1..).flat_map(|(entry, n)| entry.split('/').map(move |name| (name, n)));
        all.filter(|(name, _)| !name.is_empty())
    }
}
