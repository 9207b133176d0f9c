//! Writes a page's rows as lines of text. All distances here are in font sizes.

use crate::{
    order,
    rows::{CELL_GAP, Row},
    words::{Glyph, WORD_GAP, Word, is_dense},
};

/// The widest gap between the letters of a word that is spaced out, and between the digits of such a number.
const MAX_LETTER_SPACING: f32 = 0.4;
const MAX_DIGIT_SPACING: f32 = 0.2;

/// A line of a page.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// Its text, in logical order.
    pub text: String,
    /// The size of most of its letters, in half points.
    pub size: u32,
}

pub(crate) fn of(rows: &[Row]) -> Vec<Line> {
    let is_right_to_left = order::is_right_to_left(rows.iter().flat_map(Row::glyphs).map(Glyph::first));
    rows.iter().map(|row| line(row, is_right_to_left)).filter(|line| !line.text.is_empty()).collect()
}

fn line(row: &Row, is_right_to_left: bool) -> Line {
    let letters = row.glyphs().filter(|glyph| glyph.first().is_alphabetic());
    let mut sizes: Vec<u32> = letters.map(|glyph| (glyph.size * 2.0).round() as u32).collect();
    sizes.sort_unstable();
    let mut units: Vec<&str> = Vec::new();
    let mut base: Option<&Glyph> = None;
    for (word, separator) in row.words.iter().zip(separators(&row.words)) {
        units.extend(separator);
        base = base.filter(|_| separator.is_none());
        for glyph in &word.glyphs {
            let raised = base.and_then(|base| superscript(glyph, base));
            // The number of a footnote stands apart from a word, so that a search finds the word.
            let is_letter = |unit: &&str| unit.starts_with(char::is_alphabetic);
            let ends_word =
                raised.is_some() && units.last_chunk::<3>().is_some_and(|end| end.iter().all(is_letter));
            let begins_word =
                base.is_some_and(|base| superscript(base, glyph).is_some()) && is_letter(&&*glyph.text);
            units.extend((ends_word || begins_word).then_some(" "));
            units.push(raised.unwrap_or(&glyph.text));
            base = if raised.is_some() { base } else { Some(glyph) };
        }
    }
    let text = order::logical(units, is_right_to_left);
    Line { text, size: sizes.get(sizes.len() / 4).copied().unwrap_or(0) }
}

/// What goes before each word: nothing, a space, or a tab between cells.
fn separators(words: &[Word]) -> Vec<Option<&'static str>> {
    let gap = |pair: &[Word]| pair[0].last().gap_to(pair[1].first());
    let is_spaced_out = |a: &Word, b: &Word| {
        let are_digits = a.first().first().is_numeric() && b.first().first().is_numeric();
        let widest = if are_digits { MAX_DIGIT_SPACING } else { MAX_LETTER_SPACING };
        a.glyphs.len() + b.glyphs.len() == 2
            && !b.follows_space
            && (WORD_GAP..widest).contains(&a.last().gap_to(b.first()))
    };
    // Three or more single letters at even distances are one word.
    let widest_inner_gaps = words.chunk_by(is_spaced_out).flat_map(|run| {
        let narrowest = run.windows(2).map(gap).fold(f32::MAX, f32::min);
        std::iter::repeat_n(
            if run.len() > 2 { (narrowest * 1.3 + 0.08).min(MAX_LETTER_SPACING) } else { 0.0 },
            run.len(),
        )
        .enumerate()
    });
    let separator = |(pair, (index, inner)): (&[Word], (usize, f32))| {
        let is_dense = is_dense(pair[0].last().first()) && is_dense(pair[1].first().first());

        let widest = if is_dense {
            0.5
        } else if index > 0 {
            inner.max(WORD_GAP)
        } else {
            WORD_GAP
        };
        match gap(pair) {
            gap if gap > CELL_GAP => Some("\t"),
            gap if gap > widest || gap < -0.5 || pair[1].follows_space || pair[0].is_added() => Some(" "),
            _ => None,
        }
    };
    [None].into_iter().chain(words.windows(2).zip(widest_inner_gaps.skip(1)).map(separator)).collect()
}

/// A raised digit as a superscript, so that an exponent or a footnote doesn't change the number before it.
fn superscript(glyph: &Glyph, base: &Glyph) -> Option<&'static str> {
    if glyph.size > 0.9 * base.size || base.baseline - glyph.baseline < 0.2 * base.size {
        return None;
    }
    let mut forms = "0123456789+-−".split_inclusive(|_| true).zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻".split_inclusive(|_| true));
    forms.find(|(plain, _)| *plain == &*glyph.text).map(|(_, raised)| raised)
}
