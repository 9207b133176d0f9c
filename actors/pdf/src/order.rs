//! Turns a line from the order on the page into the order in which it is read, for Hebrew and Arabic.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

/// Each opening bracket is followed by its closing one.
const BRACKETS: [&str; 12] = ["(", ")", "[", "]", "{", "}", "<", ">", "«", "»", "‹", "›"];

/// Whether most letters are of a script that is written from right to left.
pub(crate) fn is_right_to_left(text: impl Iterator<Item = char>) -> bool {
    let letters = text.filter(|c| c.is_alphabetic());
    letters.map(|letter| if runs_left(letter) { 1 } else { -1 }).sum::<i64>() > 0
}

fn runs_left(character: char) -> bool {
    !character.is_ascii() && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Joins the texts of a line's glyphs, which are given from left to right with a tab between cells. A glyph's own
/// text is already in logical order. All rows of a table follow the page's direction, so that figures stay under
/// their headings.
pub(crate) fn logical(mut units: Vec<&str>, page_runs_left: bool) -> String {
    let firsts: Vec<char> = units.iter().map(|unit| unit.chars().next().unwrap_or(' ')).collect();
    let has_left_running = firsts.iter().any(|&first| runs_left(first));
    let line_runs_left = match firsts.contains(&'\t') {
        true => page_runs_left,
        false => has_left_running && (page_runs_left || is_right_to_left(firsts.iter().copied())),
    };
    if has_left_running || line_runs_left {
        // The reordering of the bidirectional algorithm undoes itself. Digits depend on the letter before them,
        // which a leading mark stands in for.
        let is_arabic = firsts.iter().any(|&first| bidi_class(first) == BidiClass::AL);
        let lead = if is_arabic && line_runs_left { '\u{61c}' } else { ' ' };
        let is_digit = |index: usize| firsts.get(index).is_some_and(|first| first.is_numeric());
        let groups_thousands = |at: usize| {
            firsts[at] == ' '
                && [at.wrapping_sub(1), at + 1, at + 2, at + 3, at + 4].map(is_digit)
                    == [true, true, true, true, false]
        };
        // A no-break space keeps a number whole.
        let bound = (0..firsts.len()).map(|at| if groups_thousands(at) { '\u{a0}' } else { firsts[at] });
        let text: String = [lead].into_iter().chain(bound).collect();
        let paragraph =
            ParagraphBidiInfo::new(&text, Some(if line_runs_left { Level::rtl() } else { Level::ltr() }));
        let levels = paragraph.reordered_levels_per_char(0..text.len()).split_off(1);
        let order = ParagraphBidiInfo::reorder_visual(&levels);
        units = order.iter().map(|&index| units[index]).collect();
        mirror(&mut units, &order.iter().map(|&index| levels[index].is_rtl()).collect::<Vec<_>>());
    }
    units.into_iter().map(|unit| if unit == "\t" { " " } else { unit }).collect()
}

/// Brackets are drawn mirrored in text that runs left. Some fonts give the character that was typed and others
/// the one that is seen, so the spaces around them decide.
fn mirror(units: &mut [&str], is_reversed: &[bool]) {
    let bracket =
        |index: usize| BRACKETS.iter().position(|bracket| is_reversed[index] && *bracket == units[index]);
    let brackets: Vec<_> = (0..units.len()).filter_map(|index| Some((index, bracket(index)?))).collect();
    let is_in_word = |index: usize| {
        i32::from(units.get(index).is_some_and(|unit| unit.starts_with(char::is_alphanumeric)))
    };
    let faces_its_text = |&(index, kind): &(usize, usize)| {
        (is_in_word(index + 1) - is_in_word(index.wrapping_sub(1))) * if kind % 2 == 0 { 1 } else { -1 }
    };
    if brackets.iter().map(faces_its_text).sum::<i32>() <= 0 {
        brackets.into_iter().for_each(|(index, kind)| units[index] = BRACKETS[kind ^ 1]);
    }
}
