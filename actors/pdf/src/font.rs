//! The characters and widths of a font's codes.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use hayro_font::{CharCode, FontGlyph, OutlineGlyph, UNITS_PER_EM, hayro_cmap::BfString};
use skrifa::{FontRef, MetadataProvider};
use unicode_normalization::UnicodeNormalization;

use crate::words::Glyph;

/// What a code draws.
#[derive(Clone)]
pub(crate) struct Symbol {
    /// It is `None` if the font doesn't say.
    pub text: Option<Rc<str>>,
    /// How far it moves the pen along the line, in font sizes.
    pub advance: f64,
}

pub(crate) struct Font<'a> {
    pub parsed: hayro_font::Font<'a>,
    /// The height of its letters in font sizes. Only a Type 3 font can have a scale of its own.
    pub scale: f64,
    symbols: RefCell<HashMap<CharCode, Symbol>>,
    /// The embedded font program's own table, from glyph to character.
    embedded: OnceCell<HashMap<u32, char>>,
}

impl<'a> Font<'a> {
    pub fn new(parsed: hayro_font::Font<'a>, is_type3: bool) -> Self {
        let codes = (0..256).filter(|_| is_type3).map(|value| CharCode { value, len: 1 });
        let widths: Vec<f64> = codes.map(|code| parsed.code_advance(code).x).filter(|x| *x > 0.0).collect();
        let mean = widths.iter().sum::<f64>() / widths.len() as f64 / f64::from(UNITS_PER_EM);
        let scale = if widths.is_empty() || (0.25..1.3).contains(&mean) { 1.0 } else { 2.0 * mean };
        Self { parsed, scale, symbols: RefCell::default(), embedded: OnceCell::new() }
    }

    pub fn symbol(&self, code: CharCode) -> Symbol {
        self.symbols.borrow_mut().entry(code).or_insert_with(|| self.look_up(code)).clone()
    }

    fn look_up(&self, code: CharCode) -> Symbol {
        let text = match self.parsed.glyph(self.parsed.map_code(code), code) {
            FontGlyph::Type3(glyph) => glyph.as_unicode().and_then(plain),
            FontGlyph::Outline(glyph) => {
                let blank = || (code.value == 32 && glyph.outline().is_empty()).then(|| " ".into());
                let embedded = || plain(BfString::Char(self.embedded_character(&glyph)?));
                glyph.as_unicode().and_then(plain).or_else(embedded).or_else(blank)
            }
        };
        let advance = self.parsed.code_advance(code);
        Symbol { text, advance: (advance.x - advance.y) / f64::from(UNITS_PER_EM) }
    }

    fn embedded_character(&self, glyph: &OutlineGlyph) -> Option<char> {
        let table = self.embedded.get_or_init(|| {
            let data = glyph.font_data().map(|font| font.data);
            let program = data.as_ref().and_then(|data| FontRef::new((**data).as_ref()).ok());
            let mut table = HashMap::new();
            for (character, id) in program.iter().flat_map(|program| program.charmap().mappings()) {
                // A symbol font numbers its glyphs in the private use area, which says nothing about them.
                if let Some(character) =
                    char::from_u32(character).filter(|c| !matches!(c, '\u{e000}'..='\u{f8ff}'))
                {
                    table.entry(id.to_u32()).or_insert(character);
                }
            }
            table
        });
        table.get(&glyph.glyph_id().to_u32()).copied()
    }
}

fn plain(text: BfString) -> Option<Rc<str>> {
    let text = match text {
        BfString::Char(character) => as_typed(character.encode_utf8(&mut [0; 4])),
        BfString::String(text) => as_typed(&text),
    };
    (!text.is_empty() && text != "\u{fffd}").then(|| text.into())
}

/// Replaces ligatures and other presentation forms with the characters that a search would use.
pub(crate) fn as_typed(text: &str) -> String {
    let mut typed = String::new();
    for character in text.chars() {
        match character {
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                typed.extend([character].into_iter().nfkc().skip_while(|c| *c == ' '));
            }
            // A soft hyphen that is drawn is a hyphen.
            '\u{ad}' => typed.push('-'),
            // Word takes its bullets from the fonts Symbol and Wingdings.
            '\u{f0b7}' | '\u{f0a7}' => typed.push('•'),
            _ if character.is_whitespace() => typed.push(' '),
            _ if character.is_control() => {}
            _ => typed.push(character),
        }
    }
    typed
}

/// Reads unknown codes as ASCII if that gives prose, as it does for TeX's bitmap fonts. The codes of a font
/// that numbers its glyphs freely give no prose, and stay unknown.
pub(crate) fn guess_ascii(glyphs: &mut [Glyph]) {
    let codes: Vec<u32> = glyphs.iter().filter_map(|glyph| glyph.unknown_code).collect();
    let count =
        |letters: &str| codes.iter().filter(|&&code| letters.chars().any(|c| c as u32 == code)).count();
    if count("abcdefghijklmnopqrstuvwxyz") * 2 <= codes.len() || count("aeinorst") * 5 < codes.len() * 2 {
        return;
    }
    for glyph in glyphs {
        let text: Rc<str> = match glyph.unknown_code {
            Some(code @ 0x20..0x7f) => char::from(code as u8).to_string().into(),
            // TeX's two encodings have their ligatures here.
            Some(code @ (0x0b..=0x0f | 0x1b..=0x1f)) => {
                ["ff", "fi", "fl", "ffi", "ffl"][code as usize % 16 - 11].into()
            }
            _ => continue,
        };
        (glyph.text, glyph.unknown_code) = (text, None);
    }
}
