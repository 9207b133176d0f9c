//! What was added to a page: the values of form fields, comments and stamps.

use hayro_font::{
    hayro_syntax::{
        object::{self, Array, Dict, Name, Object, Stream},
        page::Page,
    },
    kurbo::{Affine, Rect},
};
use hayro_interpret::{RectExt, TransformExt};

use crate::{
    content::{Content, Reader},
    font,
    rows::Field,
    strings,
};

/// How many parents of a field are searched for what it inherits.
const MAX_PARENTS: usize = 32;
/// The flags of an annotation that a viewer doesn't show.
const HIDDEN: u32 = 1 << 1 | 1 << 5;
/// The flags of a field.
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;

#[derive(Default)]
pub(crate) struct Annotations {
    pub fields: Vec<Field>,
    pub comments: Vec<String>,
}

/// Reads fields and comments. The text that any other annotation draws joins `content`.
pub(crate) fn read<'a>(reader: &mut Reader<'a>, page: &Page<'a>, content: &mut Content) -> Annotations {
    let (canvas, mut found) = (page.initial_transform(true).to_kurbo(), Annotations::default());
    let all = page.raw().get::<Array>("Annots");
    let all = all.iter().flat_map(Array::filter_iter::<Dict>);
    for annotation in all.filter(|annotation| annotation.get::<u32>("F").unwrap_or(0) & HIDDEN == 0) {
        let Some(area) = rectangle(&annotation, "Rect").filter(|_| !reader.is_full()) else { continue };
        if let Some(value) = value(&annotation) {
            let name = inherited(&annotation, "T").and_then(strings::text).unwrap_or_default();
            let text = format!("[{}: {}]", one_line(&name), one_line(&value));
            reader.count(&text);
            found.fields.push(Field { text, area: canvas.transform_rect_bbox(area) });
            continue;
        }
        let drawn = content.glyphs.len();
        if let Some((form, place)) = appearance(&annotation, area) {
            reader.appearance(&form, page, canvas * place, content);
        }
        let kind = annotation.get::<Name>("Subtype");
        let is_comment = drawn == content.glyphs.len()
            && kind.is_some_and(|kind| !matches!(&*kind, b"Link" | b"Popup" | b"Widget"));
        let comment = annotation.get("Contents").and_then(strings::text).map(|text| one_line(&text));
        if let Some(comment) = comment.filter(|comment| is_comment && !comment.is_empty()) {
            reader.count(&comment);
            found.comments.push(format!("[comment: {comment}]"));
        }
    }
    found
}

/// A field's stored value. Its drawn appearance is not used, since many programs leave that empty or stale.
fn value(widget: &Dict<'_>) -> Option<String> {
    let flags = inherited(widget, "Ff").and_then(Object::into_i32).unwrap_or(0).cast_unsigned();
    let value = inherited(widget, "V");
    match &*inherited(widget, "FT")?.into_name()? {
        b"Tx" if flags & PASSWORD == 0 => strings::text(value?).filter(|text| !text.trim().is_empty()),
        b"Ch" => {
            let chosen = texts(value?).into_iter().filter(|chosen| !chosen.trim().is_empty());
            let options = inherited(widget, "Opt").and_then(Object::into_array);
            // An option is a text, or a pair of the stored value and the text that is shown.
            let options: Vec<_> = options.iter().flat_map(Array::iter::<Object>).map(texts).collect();
            let shown = |chosen: String| {
                let option = options.iter().find(|option| option.first() == Some(&chosen));
                option.and_then(|option| option.last().cloned()).unwrap_or(chosen)
            };
            chosen.map(shown).reduce(|all, next| format!("{all}, {next}"))
        }
        b"Btn" if flags & PUSH_BUTTON == 0 => {
            // The buttons of a group share one value, and each has an appearance for the value that it stands for.
            let states = widget.get::<Dict>("AP").and_then(|all| all.get::<Dict>("N"));
            let is_own = |state: &Name| states.as_ref().is_none_or(|states| states.contains_key(state));
            let state = match value.and_then(Object::into_name).filter(|state| !state.is_empty()) {
                Some(state) => Some(state).filter(is_own),
                None => widget.get::<Name>("AS"),
            };
            let state = state.and_then(|state| strings::text(Object::Name(state)));
            Some(match state.as_deref() {
                None | Some("Off") => "☐".to_owned(),
                Some(state) if matches!(state, "Yes" | "On") || state.parse::<u32>().is_ok() => {
                    "☒".to_owned()
                }
                Some(state) => format!("☒ {state}"),
            })
        }
        _ => None,
    }
}

fn texts(object: Object<'_>) -> Vec<String> {
    match object {
        Object::Array(all) => all.iter::<Object>().filter_map(strings::text).collect(),
        one => strings::text(one).into_iter().collect(),
    }
}

fn inherited<'a>(field: &Dict<'a>, key: &str) -> Option<Object<'a>> {
    let fields = std::iter::successors(Some(field.clone()), |field| field.get::<Dict>("Parent"));
    fields.take(MAX_PARENTS).find_map(|field| field.get(key))
}

/// The form that shows an annotation, and the transform that fits it into `area`.
fn appearance<'a>(annotation: &Dict<'a>, area: Rect) -> Option<(Stream<'a>, Affine)> {
    let form = annotation.get::<Dict>("AP")?.get::<Stream>("N")?;
    let matrix = form.dict().get("Matrix").map(Affine::new).unwrap_or_default();
    let bounds = matrix.transform_rect_bbox(rectangle(form.dict(), "BBox")?);
    let place = Affine::translate(-bounds.origin().to_vec2())
        .then_scale_non_uniform(area.width() / bounds.width(), area.height() / bounds.height())
        .then_translate(area.origin().to_vec2());
    Some((form, place))
}

fn rectangle(about: &Dict<'_>, key: &str) -> Option<Rect> {
    Some(about.get::<object::Rect>(key)?.to_kurbo().abs())
}

fn one_line(text: &str) -> String {
    font::as_typed(text).split_whitespace().collect::<Vec<_>>().join(" ")
}
