//! A model's generation, told from its name, where a provider's demands changed between two.

/// Such as `(4, 5)` for `claude-sonnet-4-5-20250929` or `(6, 0)` for `gpt-6-luna`. `None` for a model
/// of another family.
pub fn generation(model: &str, family: &str) -> Option<(u8, u8)> {
    // A date is too large a number to pass for a part of the version.
    let parts = model.split_once(family)?.1.split(['-', '.', '@']).map(|part| part.parse::<u8>().ok());
    let mut numbers = parts.skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}
