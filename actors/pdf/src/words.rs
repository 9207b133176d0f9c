//! Joins glyphs into words. All distances here are in font sizes.

use std::{cmp::Reverse, ops::Range, rc::Rc};

use rustc_hash::FxHashMap;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A wider gap separates two words.
pub(crate) const WORD_GAP: f32 = 0.11;
/// OCR places its letters loosely. If it draws spaces, only a gap this wide separates words without one.
const OCR_WORD_GAP: f32 = 0.5;
/// A space that leaves a narrower gap was drawn back over, as some programs do to kern.
const LEAST_SPACE: f32 = 0.03;
/// A glyph that is further above or below the last one is on another line.
pub(crate) const LINE_GAP: f32 = 0.6;
/// A copy of a text that is drawn this close to it only makes it bold, or gives it a shadow.
const COPY_DISTANCE: f32 = 0.1;
/// The size of a text that is added, which is too small to count as a heading.
const ADDED_SIZE: f32 = 1.0 / 1024.0;

/// Accents that are drawn as glyphs of their own, and the same as combining marks.
const ACCENTS: &str = "`´ˆ˜¯˘˙¨˚˝ˇ¸˛";
const MARKS: &str =
    "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}\u{328}";

/// A glyph on a page, whose coordinates are turned so that its line runs to the right.
#[derive(Debug, Clone)]
pub(crate) struct Glyph {
    pub text: Rc<str>,
    /// Its code, if the font doesn't say which character it is.
    pub unknown_code: Option<u32>,
    /// The direction of its line, in degrees.
    pub angle: i16,
    pub start: f32,
    pub end: f32,
    /// It grows towards the next line.
    pub baseline: f32,
    pub size: f32,
    /// Whether it is in a layer that OCR put over a scan.
    pub is_invisible: bool,
}

impl Glyph {
    pub fn first(&self) -> char {
        self.text.chars().next().unwrap_or(' ')
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        self.angle == other.angle
            && (self.baseline - other.baseline).abs() < LINE_GAP * self.size.max(other.size)
    }

    /// The gap between this glyph and one to its right.
    pub fn gap_to(&self, next: &Self) -> f32 {
        (next.start - self.end) / self.size.max(next.size)
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let near = COPY_DISTANCE * self.size;
        (self.start - other.start).abs() < near.min((self.end - self.start) / 2.0)
            && (self.baseline - other.baseline).abs() < near
            && (self.angle, &self.text) == (other.angle, &other.text)
    }
}

/// Glyphs that were drawn one after the other, from left to right and without a gap.
pub(crate) struct Word {
    /// There is at least one.
    pub glyphs: Vec<Glyph>,
    /// Whether a space was drawn before it.
    pub follows_space: bool,
}

impl Word {
    /// A text that is not drawn on the page, in this place.
    pub fn added(text: &str, angle: i16, Range { start, end }: Range<f32>, baseline: f32) -> Self {
        let (text, size) = (text.into(), ADDED_SIZE);
        let glyph =
            Glyph { text, unknown_code: None, angle, start, end, baseline, size, is_invisible: false };
        Self { glyphs: vec![glyph], follows_space: true }
    }

    pub fn is_added(&self) -> bool {
        self.first().size == ADDED_SIZE
    }

    pub fn first(&self) -> &Glyph {
        &self.glyphs[0]
    }

    pub fn last(&self) -> &Glyph {
        &self.glyphs[self.glyphs.len() - 1]
    }
}

/// Splits a page's glyphs into words, in the order in which they were drawn.
pub(crate) fn split(mut glyphs: Vec<Glyph>) -> Vec<Word> {
    turn_columns(&mut glyphs);
    let has_ocr_spaces = glyphs.iter().any(|glyph| glyph.is_invisible && &*glyph.text == " ");
    let (mut words, mut after_space) = (Vec::<Word>::new(), false);
    for glyph in attach_marks(glyphs) {
        if glyph.text.trim_start().is_empty() {
            after_space = true;
            continue;
        }
        let open = words.last_mut().filter(|word| word.last().is_level_with(&glyph));
        let gap = open.as_ref().map_or(f32::MAX, |word| word.last().gap_to(&glyph));
        let is_drawn_over = (-WORD_GAP..LEAST_SPACE).contains(&gap) && !glyph.is_invisible;
        let follows_space = std::mem::take(&mut after_space) && !is_drawn_over;
        let word_gap = if has_ocr_spaces && glyph.is_invisible { OCR_WORD_GAP } else { WORD_GAP };
        match open {
            Some(word) if glyph.is_copy_of(word.last()) => {}
            Some(word) if !follows_space && gap <= word_gap && glyph.start >= word.last().start => {
                word.glyphs.push(glyph);
            }
            // Text that is drawn from right to left has its spaces on the other side, where they show as gaps.
            Some(word) if glyph.start < word.last().start => {
                word.follows_space |= follows_space;
                words.push(Word { glyphs: vec![glyph], follows_space: false });
            }
            _ => words.push(Word { glyphs: vec![glyph], follows_space }),
        }
    }
    drop_copies(&mut words);
    words
}

/// Makes lines that run downwards of Chinese and Japanese that is set in columns with a font meant for rows.
fn turn_columns(glyphs: &mut [Glyph]) {
    let step = |a: &Glyph, b: &Glyph| (b.baseline - a.baseline) / a.size.max(b.size);
    let is_under = |a: &Glyph, b: &Glyph| {
        (a.angle, b.angle) == (0, 0) && (a.start - b.start).abs() < 0.7 * a.size && step(a, b) > 0.2
    };
    for column in glyphs.chunk_by_mut(is_under) {
        // The rows of a table are further apart than the characters of a column.
        let is_close = |pair: &&[Glyph]| is_dense(pair[0].first()) && step(&pair[0], &pair[1]) < 1.1;
        if column.len() < 2 || column.windows(2).filter(is_close).count() * 2 < column.len() {
            continue;
        }
        let baseline = -(column[0].start + column[0].end) / 2.0;
        for glyph in column {
            (glyph.start, glyph.end) = (glyph.baseline - glyph.size, glyph.baseline);
            (glyph.angle, glyph.baseline) = (90, baseline);
        }
    }
}

/// Joins each accent to the letter that it is drawn over, which may come before or after it.
fn attach_marks(glyphs: Vec<Glyph>) -> Vec<Glyph> {
    let mut joined: Vec<Glyph> = Vec::with_capacity(glyphs.len());
    let mut waiting = String::new();
    for (index, glyph) in glyphs.iter().enumerate() {
        let Some(mark) = mark(glyph) else {
            joined.push(glyph.clone());
            joined.last_mut().into_iter().for_each(|base| add_marks(base, &std::mem::take(&mut waiting)));
            continue;
        };
        let middle = (glyph.start + glyph.end) / 2.0 + 0.01 * glyph.size;
        let is_under = |base: &Glyph| {
            (base.start..base.end).contains(&middle)
                && base.first().is_alphabetic()
                && base.is_level_with(glyph)
        };
        let is_combining = is_combining_mark(glyph.first());
        // Hebrew and Arabic are drawn from their end, so their marks come first. Other scripts' come last.
        let may_lead = !is_combining || matches!(glyph.first(), '\u{300}'..='\u{8ff}');
        let next = glyphs.iter().skip(index + 1).take(4).find(|next| self::mark(next).is_none());
        match joined.last_mut() {
            Some(base) if is_under(base) => add_marks(base, mark),
            _ if may_lead && next.is_some_and(is_under) => waiting += mark,
            Some(base) if is_combining && base.is_level_with(glyph) && base.first() != ' ' => {
                add_marks(base, mark)
            }
            _ => joined.push(glyph.clone()),
        }
    }
    joined
}

/// The glyph as a combining mark, if it is an accent. A mark that takes up room, as Indic vowels do, is not.
fn mark(glyph: &Glyph) -> Option<&str> {
    let first = glyph.first();
    if first.is_ascii() && first != '`' {
        return None;
    }
    let accent = ACCENTS.chars().zip(MARKS.split_inclusive(|_| true)).find(|(accent, _)| *accent == first);
    let is_mark =
        is_combining_mark(first) && (first < '\u{900}' || glyph.end - glyph.start < 0.01 * glyph.size);
    accent.map(|(_, mark)| mark).or(is_mark.then_some(&*glyph.text))
}

fn add_marks(base: &mut Glyph, marks: &str) {
    if !marks.is_empty() {
        let letter = if &*base.text == "ı" { "i" } else { &base.text };
        base.text = letter.chars().chain(marks.chars()).nfc().collect::<String>().into();
    }
}

/// Drops text that is drawn again in the same place, whole or in pieces. The longest word of each place stays.
fn drop_copies(words: &mut Vec<Word>) {
    // Glyphs are filed in a grid, whose cells are so wide that a copy is in one of four.
    let cell = |glyph: &Glyph, (x, y): (f32, f32)| {
        let index = |at: f32, shift: f32| ((at / glyph.size / COPY_DISTANCE + shift) / 2.0).floor() as i32;
        (glyph.first(), index(glyph.start, x), index(glyph.baseline, y))
    };
    let mut cells: FxHashMap<(char, i32, i32), Glyph> = FxHashMap::default();
    let mut longest_first: Vec<&mut Word> = words.iter_mut().collect();
    longest_first.sort_by_key(|word| Reverse(word.glyphs.len()));
    for Word { glyphs, .. } in longest_first {
        let is_copy = |glyph: &Glyph| {
            let around = [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)].into_iter();
            around.filter_map(|shift| cells.get(&cell(glyph, shift))).any(|other| glyph.is_copy_of(other))
        };
        // Where two different words overlap, one of their letters may agree by chance.
        if glyphs.iter().filter(|glyph| is_copy(glyph)).count() * 2 > glyphs.len() {
            glyphs.retain(|glyph| !is_copy(glyph));
        }
        cells.extend(glyphs.iter().map(|glyph| (cell(glyph, (0.0, 0.0)), glyph.clone())));
    }
    words.retain(|word| !word.glyphs.is_empty());
}

/// Whether a character is of Chinese or Japanese, which justify a line between any two characters.
pub(crate) fn is_dense(character: char) -> bool {
    matches!(character, '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ff0f}' | '\u{ff1a}'..='\u{ffef}')
}
