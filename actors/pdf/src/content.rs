//! Follows the operators of a page that place text.
//!
//! `hayro-interpret` would also decode colours and build paths, and it stretches the glyphs of a font that is
//! not embedded, after which their widths can't be recovered.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use hayro_font::{
    CharCode, FontCache, StandardFont,
    hayro_syntax::{
        content::{TypedIter, ops::TypedInstruction as Op},
        object::{Array, Dict, MaybeRef, Name, Number, ObjRef, Object, ObjectIdentifier, Stream},
        page::{Page, Resources},
        xref::XRef,
    },
    kurbo::{Affine, Point, Rect, Vec2},
};
use hayro_interpret::{InterpreterSettings, RectExt, TransformExt};

use crate::{
    font::{self, Font},
    strings,
    words::Glyph,
};

/// How deeply forms may include each other.
const MAX_FORM_DEPTH: usize = 32;
/// A page with more glyphs counts as damaged. A densely printed one has about 20,000.
const MAX_PAGE_GLYPHS: usize = 1 << 20;
/// How deeply saved states and marked content may nest.
const MAX_NESTING: usize = 1 << 16;
/// The parser stops at a malformed operator as it does at the end. So these operators are put at the end, and it is
/// asked to go on a few times until it reaches them.
const END: &[u8] = b"\nn /EndOfContent MP";
const MAX_MALFORMED_IN_A_ROW: usize = 16;
/// Text that is turned by at most this many degrees counts as straight, as on a skewed scan.
const SKEW_DEGREES: f64 = 4.0;

/// What a page draws.
#[derive(Default)]
pub(crate) struct Content {
    pub glyphs: Vec<Glyph>,
    /// The page's area, in the glyphs' coordinates.
    area: Rect,
    /// The share of the page that pictures cover.
    pub pictured: f64,
    /// Whether it has a picture or a curve.
    pub is_drawn_on: bool,
    pub is_damaged: bool,
}

/// What `q` saves and `Q` restores.
#[derive(Clone, Default)]
struct State<'a> {
    canvas: Affine,
    font: Option<Rc<Font<'a>>>,
    size: f64,
    /// The horizontal scale, less one.
    widening: f64,
    leading: f64,
    rise: f64,
    letter_spacing: f64,
    word_spacing: f64,
    is_invisible: bool,
    /// Where the line began, and where the next glyph goes.
    line: Affine,
    pen: Affine,
}

impl State<'_> {
    fn begin_line(&mut self, line: Affine) {
        (self.line, self.pen) = (line, line);
    }

    fn move_line(&mut self, x: f64, y: f64) {
        self.begin_line(self.line * Affine::translate((x, y)));
    }

    /// The direction in which the pen moves, in text space.
    fn forward(&self) -> Vec2 {
        match &self.font {
            Some(font) if !font.parsed.is_horizontal() => Vec2::new(0.0, -1.0),
            _ => Vec2::new(1.0 + self.widening, 0.0),
        }
    }
}

/// An open sequence of marked content.
struct Marked {
    first_glyph: usize,
    /// The text that stands for its glyphs.
    replacement: Option<String>,
}

/// Reads the pages of one document.
pub(crate) struct Reader<'a> {
    settings: InterpreterSettings,
    programs: FontCache<'a>,
    /// The fonts, by the address of their dictionary.
    fonts: HashMap<*const u8, Option<Rc<Font<'a>>>>,
    hidden_layers: HashSet<ObjRef>,
    /// The forms that are being drawn.
    forms: Vec<ObjectIdentifier>,
    text_bytes_left: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(xref: &'a XRef, most_text_bytes: usize) -> Self {
        let catalog = xref.get::<Dict>(xref.root_id());
        let off =
            catalog.and_then(|all| all.get::<Dict>("OCProperties")?.get::<Dict>("D")?.get::<Array>("OFF"));
        let hidden_layers = off.iter().flat_map(Array::raw_iter).filter_map(|layer| match layer {
            MaybeRef::Ref(layer) => Some(layer),
            MaybeRef::NotRef(_) => None,
        });
        Self {
            settings: InterpreterSettings::default(),
            programs: FontCache::new(),
            fonts: HashMap::new(),
            hidden_layers: hidden_layers.collect(),
            forms: Vec::new(),
            text_bytes_left: Some(most_text_bytes),
        }
    }

    /// Whether the document has more text than its limit.
    pub fn is_full(&self) -> bool {
        self.text_bytes_left.is_none()
    }

    /// Counts text against the limit.
    pub fn count(&mut self, text: &str) {
        self.text_bytes_left = self.text_bytes_left.and_then(|left| left.checked_sub(text.len()));
    }

    /// Reads a page without its annotations. Coordinates run right and down on the page as it is shown.
    pub fn page(&mut self, page: &Page<'a>) -> Content {
        let canvas = page.initial_transform(true).to_kurbo();
        let area = canvas.transform_rect_bbox(page.media_box().to_kurbo());
        let mut content = Content { area, ..Content::default() };
        let streams: Vec<Option<Stream>> = match page.raw().get::<Object>("Contents") {
            Some(Object::Array(streams)) => streams.iter::<Object>().map(Object::into_stream).collect(),
            Some(Object::Null(_)) => Vec::new(),
            None if page.raw().get_ref("Contents").is_none() => Vec::new(),
            other => vec![other.and_then(Object::into_stream)],
        };
        let mut operators = Vec::new();
        for stream in streams {
            match stream.and_then(|stream| stream.decoded_data().ok()) {
                Some(decoded) => operators.extend_from_slice(&decoded),
                None => content.is_damaged = true,
            }
            operators.push(b'\n');
        }
        self.forms.clear();
        self.follow(&operators, page.resources(), State { canvas, ..State::default() }, &mut content);
        content
    }

    /// Reads the form that shows an annotation, which `canvas` puts in its place.
    pub fn appearance(&mut self, form: &Stream<'a>, page: &Page<'a>, canvas: Affine, content: &mut Content) {
        self.form(form, page.resources(), State { canvas, ..State::default() }, content);
    }

    fn follow(
        &mut self,
        operators: &[u8],
        resources: &Resources<'a>,
        mut state: State<'a>,
        content: &mut Content,
    ) {
        let matrix = |numbers: [&Number; 6]| Affine::new(numbers.map(Number::as_f64));
        let operators = [operators, END].concat();
        let (mut operators, mut saved, mut malformed) = (TypedIter::new(&operators), Vec::new(), 0);
        let mut marked: Vec<Marked> = Vec::new();
        while malformed < MAX_MALFORMED_IN_A_ROW
            && saved.len().max(marked.len()) < MAX_NESTING
            && !self.is_full()
        {
            let Some(operator) = operators.next() else {
                malformed += 1;
                continue;
            };
            malformed = 0;
            let mut open =
                |replacement| marked.push(Marked { first_glyph: content.glyphs.len(), replacement });
            match operator {
                Op::SaveState(_) => saved.push(state.clone()),
                Op::RestoreState(_) => {
                    let (line, pen) = (state.line, state.pen);
                    state = State { line, pen, ..saved.pop().unwrap_or(state) };
                }
                Op::Transform(m) => state.canvas *= matrix([&m.0, &m.1, &m.2, &m.3, &m.4, &m.5]),
                Op::BeginText(_) => state.begin_line(Affine::IDENTITY),
                Op::SetTextMatrix(m) => state.begin_line(matrix([&m.0, &m.1, &m.2, &m.3, &m.4, &m.5])),
                Op::NextLine(by) => state.move_line(by.0.as_f64(), by.1.as_f64()),
                Op::NextLineAndSetLeading(by) => {
                    state.leading = -by.1.as_f64();
                    state.move_line(by.0.as_f64(), by.1.as_f64());
                }
                Op::NextLineUsingLeading(_) => state.move_line(0.0, -state.leading),
                Op::TextLeading(leading) => state.leading = leading.0.as_f64(),
                Op::TextRise(rise) => state.rise = rise.0.as_f64(),
                Op::CharacterSpacing(spacing) => state.letter_spacing = spacing.0.as_f64(),
                Op::WordSpacing(spacing) => state.word_spacing = spacing.0.as_f64(),
                Op::HorizontalScaling(percent) => state.widening = percent.0.as_f64() / 100.0 - 1.0,
                Op::TextRenderingMode(mode) => state.is_invisible = mode.0.as_i64() == 3,
                Op::TextFont(font) => {
                    (state.font, state.size) = (self.font(resources.get_font(font.0)), font.1.as_f64());
                }
                Op::ShowText(text) => self.show(text.0, &mut state, content),
                Op::NextLineAndShowText(text) => {
                    state.move_line(0.0, -state.leading);
                    self.show(text.0, &mut state, content);
                }
                Op::ShowTextWithParameters(text) => {
                    (state.word_spacing, state.letter_spacing) = (text.0.as_f64(), text.1.as_f64());
                    state.move_line(0.0, -state.leading);
                    self.show(text.2, &mut state, content);
                }
                Op::ShowTexts(items) => {
                    items.0.iter::<Object>().for_each(|item| self.show_or_move(item, &mut state, content));
                }
                Op::XObject(name) => match resources.get_x_object(name.0) {
                    Some(object) if self.is_hidden(object.dict().get_ref("OC")) => {}
                    Some(form) if form.dict().get::<Name>("Subtype").as_deref() == Some(b"Form") => {
                        self.form(&form, resources, state.clone(), content);
                    }
                    _ => content.add_picture(state.canvas),
                },
                Op::InlineImage(_) => content.add_picture(state.canvas),
                Op::CubicTo(_) | Op::NonStrokeColorNamed(_) => content.is_drawn_on = true,
                Op::BeginMarkedContent(_) => open(None),
                Op::BeginMarkedContentWithProperties(mark) => open(self.replacement(mark.1, resources)),
                Op::EndMarkedContent(_) => {
                    if let Some(Marked { first_glyph, replacement: Some(text) }) = marked.pop() {
                        self.count(&text);
                        content.replace(first_glyph, &text);
                    }
                }
                Op::MarkedContentPoint(mark) if **mark.0 == *b"EndOfContent" => return,
                _ => {}
            }
        }
        content.is_damaged = true;
    }

    /// The text that stands for marked content: its `ActualText`, or none at all on a hidden layer.
    fn replacement(&self, properties: &Object<'_>, resources: &Resources<'a>) -> Option<String> {
        match properties {
            Object::Name(name) if self.is_hidden(resources.properties.get_ref(name)) => Some(String::new()),
            Object::Name(name) => strings::text(resources.properties.get::<Dict>(name)?.get("ActualText")?),
            Object::Dict(properties) => strings::text(properties.get("ActualText")?),
            _ => None,
        }
    }

    fn is_hidden(&self, layer: Option<ObjRef>) -> bool {
        layer.is_some_and(|layer| self.hidden_layers.contains(&layer))
    }

    /// Loads a font. Viewers draw in Helvetica where a page names a font that it doesn't have.
    fn font(&mut self, about: Option<Dict<'a>>) -> Option<Rc<Font<'a>>> {
        let InterpreterSettings { font_resolver, cmap_resolver, .. } = &self.settings;
        let address = about.as_ref().map_or(std::ptr::null(), |about| about.data().as_ptr());
        let load = || {
            let parsed = match &about {
                // The parser would fill a table of widths up to this code.
                Some(about) if about.get::<f64>("FirstChar").is_some_and(|code| code > 65_535.0) => None,
                Some(about) => self.programs.font(about, font_resolver, cmap_resolver),
                None => self.programs.standard_font(StandardFont::Helvetica, font_resolver),
            };
            let is_type3 = about.as_ref().is_some_and(|about| about.contains_key("CharProcs"));
            Some(Rc::new(Font::new(parsed?, is_type3)))
        };
        self.fonts.entry(address).or_insert_with(load).clone()
    }

    /// A form is a drawing that a page includes, with text of its own.
    fn form(
        &mut self,
        form: &Stream<'a>,
        outer: &Resources<'a>,
        mut state: State<'a>,
        content: &mut Content,
    ) {
        let may_nest = self.forms.len() < MAX_FORM_DEPTH && !self.forms.contains(&form.obj_id());
        let Some(operators) = may_nest.then(|| form.decoded_data().ok()).flatten() else {
            content.is_damaged = true;
            return;
        };
        state.canvas *= form.dict().get("Matrix").map(Affine::new).unwrap_or_default();
        let own = form.dict().get("Resources").map(Resources::new);
        self.forms.push(form.obj_id());
        self.follow(&operators, own.as_ref().unwrap_or(outer), state, content);
        self.forms.pop();
    }

    /// A number between strings moves the pen left or down, by thousandths of the font size.
    fn show_or_move(&mut self, item: Object<'_>, state: &mut State<'a>, content: &mut Content) {
        match item {
            Object::String(text) => self.show(&text, state, content),
            Object::Number(back) => {
                let Vec2 { x, y } = state.forward();
                state.pen *= Affine::translate(Vec2::new(-x, y) * back.as_f64() / 1000.0 * state.size);
            }
            _ => {}
        }
    }

    fn show(&mut self, codes: &[u8], state: &mut State<'a>, content: &mut Content) {
        let Some(font) = state.font.clone() else {
            content.is_damaged |= !codes.is_empty();
            return;
        };
        let (to_page, forward) = (state.canvas * state.pen, state.forward());
        let origin = to_page * Point::new(0.0, state.rise);
        let step = to_page * (forward + Vec2::new(0.0, state.rise)).to_point() - origin;
        let degrees = (step * state.size.signum()).atan2().to_degrees();
        let straight = (degrees / 90.0).round() * 90.0;
        let degrees = if (degrees - straight).abs() <= SKEW_DEGREES { straight } else { degrees.round() };
        let (along, angle) = (Vec2::from_angle(degrees.to_radians()), (degrees as i16).rem_euclid(360));
        let size = (to_page.determinant() * forward.length() / step.length() * state.size * font.scale).abs();
        let (mut at, mut moved) = (0, 0.0);
        while at < codes.len() && !self.is_full() {
            let code = font.parsed.read_code(codes, at);
            let (symbol, start) = (font.symbol(code), origin + step * moved);
            let word_spacing =
                if code == (CharCode { value: 32, len: 1 }) { state.word_spacing } else { 0.0 };
            let width = symbol.advance * state.size;
            at += usize::from(code.len);
            moved += width + (state.letter_spacing + word_spacing) * if forward.y < 0.0 { -1.0 } else { 1.0 };
            let is_on_page = content.area.is_zero_area() || content.area.inflate(size, size).contains(start);
            if !size.is_normal() || !is_on_page {
                continue;
            }
            let unknown_code = symbol.text.is_none().then_some(code.value);
            let text = symbol.text.unwrap_or_else(|| "\u{fffd}".into());
            self.count(&text);
            if content.glyphs.len() == MAX_PAGE_GLYPHS {
                content.is_damaged = true;
                continue;
            }
            let left = along.dot(start.to_vec2());
            content.glyphs.push(Glyph {
                text,
                unknown_code,
                angle,
                start: left as f32,
                end: (left + along.dot(step) * width) as f32,
                baseline: along.cross(start.to_vec2()) as f32,
                size: size as f32,
                is_invisible: state.is_invisible,
            });
        }
        state.pen *= Affine::translate(forward * moved);
    }
}

impl Content {
    fn add_picture(&mut self, canvas: Affine) {
        self.pictured += canvas.determinant().abs() / self.area.area();
        self.is_drawn_on = true;
    }

    /// Replaces the glyphs from `first` on with one that has this text.
    fn replace(&mut self, first: usize, text: &str) {
        let mut glyphs = self.glyphs.split_off(first).into_iter();
        let text = font::as_typed(text);
        let Some(mut whole) = glyphs.next().filter(|_| !text.is_empty()) else { return };
        for glyph in glyphs.filter(|glyph| (glyph.baseline - whole.baseline).abs() < whole.size) {
            (whole.start, whole.end) = (whole.start.min(glyph.start), whole.end.max(glyph.end));
        }
        self.glyphs.push(Glyph { text: text.into(), unknown_code: None, ..whole });
    }
}
