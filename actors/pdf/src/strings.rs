//! Decoding the strings that a PDF holds outside its pages, such as a field's value.

use hayro_font::hayro_syntax::object::Object;

/// The characters of `PDFDocEncoding` from 0x80 on. The rest agrees with Latin-1.
const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// The text of a string, a name or a stream.
pub(crate) fn text(object: Object<'_>) -> Option<String> {
    match object {
        Object::String(string) => Some(decode(&string)),
        Object::Name(name) => Some(str::from_utf8(&name).map_or_else(|_| decode(&name), str::to_owned)),
        Object::Stream(stream) => Some(decode(&stream.decoded_data().ok()?)),
        _ => None,
    }
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let special = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    match bytes {
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8_lossy(rest).into_owned(),
        _ => bytes.iter().map(|&byte| special(byte).unwrap_or(byte.into())).collect(),
    }
}
