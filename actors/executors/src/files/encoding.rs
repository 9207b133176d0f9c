//! How a file's bytes spell text, and spelling text the same way again.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, GB18030, GBK, ISO_2022_JP, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE};

/// How much of a file's start tells text from binary.
const SNIFFED_BYTES: usize = 8 << 10;
/// How much is weighed to tell legacy encodings apart, from the first byte that isn't ASCII.
const WEIGHED_BYTES: usize = 64 << 10;

/// An encoding, and whether a byte order mark announces it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Spelling {
    encoding: &'static Encoding,
    bom: bool,
}

impl Spelling {
    pub const PLAIN: Self = Self { encoding: UTF_8, bom: false };

    /// That of a file, or of its start unless `whole`. `None` if it isn't text.
    pub fn detect(bytes: &[u8], whole: bool) -> Option<Self> {
        let start = head(bytes, SNIFFED_BYTES);
        if let Some((encoding, _)) = Encoding::for_bom(bytes) {
            let spelling = Self { encoding, bom: true };
            return (!spelling.decode(start).contains('\0')).then_some(spelling);
        }
        let has_zeros = start.contains(&0) && !has_only_stray_zeros(start);
        let encoding = if has_zeros { unmarked_utf16(start)? } else { bytewise(bytes, whole)? };
        Some(Self { encoding, bom: false })
    }

    /// Its name, unless it is UTF-8.
    pub fn unusual_name(self) -> Option<&'static str> {
        (self.encoding != UTF_8).then(|| self.encoding.name())
    }

    pub fn name(self) -> &'static str {
        self.encoding.name()
    }

    /// The text, with U+FFFD for bytes that spell nothing.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.encoding.decode_with_bom_removal(bytes).0
    }

    pub fn decoder(self) -> Decoder {
        self.encoding.new_decoder_with_bom_removal()
    }

    /// The bytes, or the first character that can't be spelled.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let bom = if self.bom && !text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let units = bom.encode_utf16().chain(text.encode_utf16());
        if self.encoding == UTF_8 {
            Ok([bom.as_bytes(), text.as_bytes()].concat())
        } else if self.encoding == UTF_16LE {
            Ok(units.flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Ok(units.flat_map(u16::to_be_bytes).collect())
        } else {
            // An encoder puts an HTML entity or a look-alike for what it lacks; reading back shows both.
            let bytes = self.encoding.encode(text).0;
            let lost = text.chars().zip(self.decode(&bytes).chars()).find(|(wanted, got)| wanted != got);
            lost.map_or_else(|| Ok(bytes.into_owned()), |(wanted, _)| Err(wanted))
        }
    }
}

fn head(bytes: &[u8], most: usize) -> &[u8] {
    bytes.get(..most).unwrap_or(bytes)
}

fn is_unprintable(c: char) -> bool {
    c.is_ascii_control() && !matches!(c, '\t' | '\n' | '\r' | '\x0b' | '\x0c' | '\x1a' | '\x1b')
}

/// Exports and logs that are otherwise clean UTF-8 sometimes have a few.
fn has_only_stray_zeros(start: &[u8]) -> bool {
    let is_utf8 = !str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
    let is_clean = start.iter().all(|&byte| byte == 0 || !is_unprintable(byte.into()));
    is_utf8 && is_clean && start.iter().filter(|&&byte| byte == 0).count() * 10 <= start.len()
}

/// In UTF-16, the zero bytes of ASCII characters all fall on one side.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |side| start.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
    let (encoding, zeros) = if zeros(1) >= zeros(0) { (UTF_16LE, zeros(1)) } else { (UTF_16BE, zeros(0)) };
    let text = encoding.decode_without_bom_handling(start).0;
    // The sample may end in the middle of a character.
    let text = if start.len() == SNIFFED_BYTES { text.trim_end_matches('\u{fffd}') } else { &text };
    let is_clean = !text.contains(|c| is_unprintable(c) || c == '\u{fffd}');
    (is_clean && (zeros * 4 >= start.len() || text.contains('\n'))).then_some(encoding)
}

fn bytewise(bytes: &[u8], whole: bool) -> Option<&'static Encoding> {
    if let Ok(text) = str::from_utf8(bytes) {
        let is_jis = text.contains('\x1b') && text.is_ascii() && text.contains("\x1b$B");
        return Some(if is_jis { ISO_2022_JP } else { UTF_8 });
    }
    let start = head(bytes, SNIFFED_BYTES);
    if start.iter().filter(|&&byte| is_unprintable(byte.into())).count() * 20 > start.len() {
        return None;
    }
    if is_damaged_utf8(bytes, whole) {
        return Some(UTF_8);
    }
    let weighed = bytes.split_at(Encoding::ascii_valid_up_to(bytes).saturating_sub(64)).1;
    if is_shift_jis(head(weighed, WEIGHED_BYTES)) {
        return Some(SHIFT_JIS);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(head(weighed, WEIGHED_BYTES), whole && weighed.len() <= WEIGHED_BYTES);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // The two are read alike, but only GB18030 writes the four-byte characters.
    let needs_gb18030 = guess == GBK && GBK.encode(&GBK.decode_without_bom_handling(bytes).0).2;
    Some(if needs_gb18030 { GB18030 } else { guess })
}

/// The detector takes short Japanese for Cyrillic, though no other text reads as so many kana.
fn is_shift_jis(bytes: &[u8]) -> bool {
    let (text, has_errors) = SHIFT_JIS.decode_without_bom_handling(bytes);
    let kana = text.chars().filter(|c| ('ぁ'..='ヿ').contains(c)).count();
    !has_errors && kana >= 2 && kana * 4 >= text.chars().filter(|c| !c.is_ascii()).count()
}

/// Legacy text seldom forms UTF-8 sequences by chance, so a few bad bytes among many good
/// sequences are damage, and so is a cut in the last character.
fn is_damaged_utf8(bytes: &[u8], whole: bool) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    let is_only_cut = str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none());
    good >= 3 * bad || (is_only_cut && (good > 0 || !whole))
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_KR, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn text_is_recognised_and_written_back_byte_for_byte() {
        for (encoding, bom, text) in [
            (UTF_8, false, ""),
            (UTF_8, false, "name,age\n\0Zoë,3\n"),
            (UTF_8, true, "Grüße\r\n"),
            (UTF_16LE, true, "Grüße 😀"),
            (UTF_16BE, true, "你好"),
            (UTF_16LE, false, "name,city"),
            (UTF_16BE, false, "今天的天气很好\n"),
            (WINDOWS_1252, false, "Viele Grüße aus Köln, 5 € für Käse"),
            (WINDOWS_1252, false, "un café"),
            (WINDOWS_1251, false, "Сегодня хорошая погода"),
            (GBK, false, "今天的天气很好，我们去公园散步。"),
            (GB18030, false, "今天的天气很好，我们去公园散步。😀"),
            (BIG5, false, "今天的天氣很好，我們去公園散步。"),
            (SHIFT_JIS, false, "今日はとても良い天気ですね。"),
            (ISO_2022_JP, false, "今日はとても良い天気ですね。"),
            (EUC_KR, false, "오늘은 날씨가 아주 좋습니다."),
        ] {
            let spelling = Spelling { encoding, bom };
            let bytes = spelling.encode(text).unwrap();
            assert_eq!(Spelling::detect(&bytes, true), Some(spelling), "{text}");
            assert_eq!(spelling.decode(&bytes), text);
        }
    }

    #[test]
    fn a_stray_byte_or_a_cut_does_not_make_utf8_legacy() {
        for bytes in [&["größer für".as_bytes(), b" \xff."].concat(), &"für 日".as_bytes()[..7]] {
            assert_eq!(Spelling::detect(bytes, true), Some(Spelling::PLAIN));
        }
    }

    #[test]
    fn binary_is_not_text() {
        for bytes in
            [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], b"\0\0\0\0", b"\xff\x01\x02\x03", b"\x01\0\x02\0"]
        {
            assert_eq!(Spelling::detect(bytes, true), None, "{bytes:?}");
        }
    }

    #[test]
    fn a_character_that_would_come_back_as_another_is_refused() {
        assert_eq!(Spelling { encoding: WINDOWS_1252, bom: false }.encode("ä日&"), Err('日'));
        assert_eq!(Spelling { encoding: SHIFT_JIS, bom: false }.encode("5¥"), Err('¥'));
    }
}
