//! Joins words into rows. Rows keep the order in which they were drawn, which follows the columns of prose.

use std::collections::BTreeMap;

use hayro_font::kurbo::{Affine, Rect};

use crate::words::{Glyph, Word};

/// A wider gap, in font sizes, separates the cells of a table.
pub(crate) const CELL_GAP: f32 = 0.7;

/// A form field as text, and its place on the page.
pub(crate) struct Field {
    pub text: String,
    pub area: Rect,
}

/// The words on one baseline.
pub(crate) struct Row {
    /// They run from left to right.
    pub words: Vec<Word>,
    /// Its largest glyph, which is not a superscript.
    pub level: Glyph,
}

impl Row {
    pub fn glyphs(&self) -> impl Iterator<Item = &Glyph> {
        self.words.iter().flat_map(|word| &word.glyphs)
    }

    pub fn cells(&self) -> impl Iterator<Item = &[Word]> {
        self.words.chunk_by(|left, right| left.last().gap_to(right.first()) <= CELL_GAP)
    }

    pub fn sort(&mut self) {
        self.words.sort_by(|a, b| a.first().start.total_cmp(&b.first().start));
    }

    /// A much larger glyph, such as a drop cap or a watermark, is as high as several rows and belongs to none.
    fn holds(&self, glyph: &Glyph) -> bool {
        let smaller = glyph.size.min(self.level.size);
        glyph.is_level_with(&self.level) && (glyph.baseline - self.level.baseline).abs() < smaller
    }
}

pub(crate) fn of(words: Vec<Word>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for word in words {
        let level = word.glyphs.iter().fold(word.first(), |a, b| if b.size > a.size { b } else { a }).clone();
        match rows.last_mut() {
            Some(row) if row.holds(&level) => {
                if level.size >= row.level.size {
                    row.level = level;
                }
                row.words.push(word);
            }
            _ => rows.push(Row { words: vec![word], level }),
        }
    }
    rows.iter_mut().for_each(Row::sort);
    rows
}

/// Puts each field into the row that it is on, or else into a new one under the row above it.
pub(crate) fn add_fields(rows: &mut Vec<Row>, fields: Vec<Field>) {
    let height = |baseline: f32| (baseline * 100.0) as i64;
    let count = |angle: &i16| rows.iter().filter(|row| row.level.angle == *angle).count();
    let angle = [270, 180, 90, 0].into_iter().max_by_key(count).unwrap_or(0);
    let upright = rows.iter().enumerate().filter(|(_, row)| row.level.angle == angle);
    let mut by_height: BTreeMap<i64, usize> =
        upright.map(|(index, row)| (height(row.level.baseline), index)).collect();
    // A place is the number of the drawn row that a row is or follows, and then its height.
    let mut places: Vec<(usize, i64)> = (1..=rows.len()).map(|number| (number, i64::MIN)).collect();
    for Field { text, area } in fields {
        let area = Affine::rotate(-f64::from(angle).to_radians()).transform_rect_bbox(area);
        let (top, size) = (area.y0 as f32, (area.height() as f32).clamp(4.0, 20.0));
        let word = Word::added(&text, angle, area.x0 as f32 + 1.0..area.x1 as f32, top + 0.75 * size);
        let own = height(word.first().baseline);
        let beside = by_height.range(height(top + 0.3 * size)..=height(top + 1.2 * size));
        if let Some((_, &row)) = beside.min_by_key(|(other, _)| other.abs_diff(own)) {
            rows[row].words.push(word);
            continue;
        }
        places.push((by_height.range(..own).next_back().map_or(0, |(_, &above)| places[above].0), own));
        by_height.insert(own, rows.len());
        rows.push(Row { level: word.first().clone(), words: vec![word] });
    }
    let mut placed: Vec<_> = places.into_iter().zip(rows.drain(..)).collect();
    placed.sort_by_key(|(place, _)| *place);
    rows.extend(placed.into_iter().map(|(_, row)| row));
    rows.iter_mut().for_each(Row::sort);
}
