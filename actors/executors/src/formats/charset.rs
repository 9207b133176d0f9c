//! The encoding that a response declares.

use encoding_rs::Encoding;

/// An encoding, or the label of one that can't be decoded.
type Declared = Result<&'static Encoding, String>;

/// The charset in the `content-type` header, or else in the document's XML declaration or `meta` tag.
pub(super) fn declared(bytes: &[u8], content_type: &str) -> Option<Declared> {
    match label_after(content_type, "charset") {
        Some(Ok(encoding)) => Some(Ok(encoding)),
        // A document whose declaration could be read as ASCII is not UTF-16, whatever it says.
        unknown => in_document(bytes).map(|own| own.map(Encoding::output_encoding)).or(unknown),
    }
}

/// Looks through all tags before the body's, except those in comments, scripts and quoted markup.
fn in_document(bytes: &[u8]) -> Option<Declared> {
    const SKIPPED: [(&str, &str); 3] = [("!--", "-->"), ("script", "</script"), ("![CDATA[", "]]>")];
    let starts = |rest: &[u8], with: &str| {
        rest.get(..with.len()).is_some_and(|it| it.eq_ignore_ascii_case(with.as_bytes()))
    };
    let mut rest = bytes.trim_ascii_start().strip_prefix(b"<")?;
    while !starts(rest, "body") {
        let end = SKIPPED.iter().find(|(start, _)| starts(rest, start)).map_or(">", |(_, end)| end);
        let length = rest.windows(end.len()).position(|it| it.eq_ignore_ascii_case(end.as_bytes()))?;
        let (tag, after) = rest.split_at(length);
        let key = [("meta", "charset"), ("?xml", "encoding")].into_iter().find(|(name, _)| starts(tag, name));
        if let Some(declared) = key.and_then(|(_, key)| label_after(&String::from_utf8_lossy(tag), key)) {
            return Some(declared);
        }
        let after = after.get(1..)?;
        rest = after.get(memchr::memchr(b'<', after)? + 1..)?;
    }
    None
}

fn label_after(text: &str, key: &str) -> Option<Declared> {
    let at = text.to_ascii_lowercase().find(key)? + key.len();
    let value = text.get(at..)?.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    let label = value.split([' ', '"', '\'', ';', ',', '/', '?']).next().filter(|label| !label.is_empty())?;
    Some(Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| label.to_owned()))
}
