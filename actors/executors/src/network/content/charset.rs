//! A response's bytes as text, in the encoding that it declares or shows.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// How far into a document its own declaration is looked for.
const DECLARED_WITHIN_BYTES: usize = 4096;

/// A byte order mark wins, then the header, then the document's own word. `None` if it isn't text.
pub(super) fn decode(bytes: &[u8], content_type: &str) -> Option<String> {
    let start = bytes.get(..DECLARED_WITHIN_BYTES).unwrap_or(bytes);
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    let told = marked.or_else(|| label_after(content_type, "charset"));
    if told.is_none_or(Encoding::is_ascii_compatible) && start.contains(&0) {
        return None;
    }
    let encoding = told.or_else(|| declared(&String::from_utf8_lossy(start)));
    let usual = || if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    Some(encoding.unwrap_or_else(usual).decode(bytes).0.into_owned())
}

fn declared(start: &str) -> Option<&'static Encoding> {
    let start = Some(start.trim_start().to_ascii_lowercase()).filter(|start| start.starts_with('<'))?;
    let in_tag = |tag: &str| match tag.split('>').next()? {
        tag if tag.starts_with("meta") => label_after(tag, "charset"),
        tag if tag.starts_with("?xml") => label_after(tag, "encoding"),
        _ => None,
    };
    // A document whose declaration could be read as ASCII is not UTF-16, whatever it says.
    start.split('<').find_map(in_tag).map(Encoding::output_encoding)
}

fn label_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_an_encoding_counts() {
        let cases: [(&[u8], &str, Option<&str>); 7] = [
            (b"\xd6\xd0", "text/plain; Charset=\"GBK\"", Some("中")),
            (b"<META charset=shift_jis>\x93\xfa", "text/html", Some("<META charset=shift_jis>日")),
            (b"<?xml encoding='koi8-r'?>\xd1", "", Some("<?xml encoding='koi8-r'?>я")),
            (b"\xff\xfea\0", "text/plain; charset=utf-8", Some("a")),
            (b"K\xe4se", "text/plain", Some("Käse")),
            ("Käse".as_bytes(), "", Some("Käse")),
            (b"PK\x03\x04\0\0", "text/plain", None),
        ];
        for (bytes, content_type, text) in cases {
            assert_eq!(decode(bytes, content_type).as_deref(), text);
        }
    }
}
