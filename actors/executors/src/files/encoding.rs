//! A text file's encoding, for writing it back the way it was saved.

use std::borrow::Cow;

use encoding_rs::{Decoder, Encoding, GB18030, GBK, UTF_8, UTF_16BE, UTF_16LE};
use silica_formats::encoding;

/// An encoding, and whether the file starts with a byte order mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct TextEncoding {
    encoding: &'static Encoding,
    bom: bool,
}

impl TextEncoding {
    pub const UTF8: Self = Self { encoding: UTF_8, bom: false };

    /// The encoding and the text of a file's bytes, or `None` if they are binary.
    pub fn read(bytes: &[u8]) -> Option<(Self, Cow<'_, str>)> {
        let (text, encoding, _) = encoding::decode(bytes, None);
        // The two are read alike, but only GB18030 can write the four-byte characters.
        let encoding = if encoding == GBK && GBK.encode(&text).2 { GB18030 } else { encoding };
        let bom = Encoding::for_bom(bytes).is_some();
        (!encoding::is_binary(&text, encoding)).then_some((Self { encoding, bom }, text))
    }

    /// Its name, unless it is UTF-8.
    pub fn name_unless_utf8(self) -> Option<&'static str> {
        (self.encoding != UTF_8).then(|| self.encoding.name())
    }

    /// The encoding for text that doesn't start a file.
    pub fn without_bom(self) -> Self {
        Self { bom: false, ..self }
    }

    pub fn name(self) -> &'static str {
        self.encoding.name()
    }

    /// The text, with U+FFFD for invalid bytes.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.encoding.decode_with_bom_removal(bytes).0
    }

    pub fn decoder(self) -> Decoder {
        self.encoding.new_decoder_with_bom_removal()
    }

    /// The bytes, or the first character that the encoding lacks.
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
            // An encoder writes an HTML entity or a look-alike for a character that it lacks. Decoding again
            // reveals both.
            let bytes = self.encoding.encode(text).0;
            let lost = text.chars().zip(self.decode(&bytes).chars()).find(|(wanted, got)| wanted != got);
            lost.map_or_else(|| Ok(bytes.into_owned()), |(wanted, _)| Err(wanted))
        }
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_KR, ISO_2022_JP, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn text_is_recognised_and_written_back_byte_for_byte() {
        for (encoding, bom, text) in [
            (UTF_8, false, ""),
            (UTF_8, false, "name,age\n\0Zoë,3\n"),
            (UTF_8, true, "Grüße\r\n"),
            (UTF_16LE, true, "Grüße 😀"),
            (UTF_16BE, true, "你好"),
            (WINDOWS_1252, false, "Viele Grüße aus Köln, 5 € für Käse"),
            (WINDOWS_1252, false, "un café\n"),
            (WINDOWS_1251, false, "Сегодня хорошая погода"),
            (GBK, false, "今天的天气很好，我们去公园散步。"),
            (GB18030, false, "今天的天气很好，我们去公园散步。😀"),
            (BIG5, false, "今天的天氣很好，我們去公園散步。"),
            (SHIFT_JIS, false, "今日はとても良い天気ですね。公園へ散歩に行きましょう。\n"),
            (ISO_2022_JP, false, "今日はとても良い天気ですね。"),
            (EUC_KR, false, "오늘은 날씨가 아주 좋습니다."),
        ] {
            let encoding = TextEncoding { encoding, bom };
            let bytes = encoding.encode(text).unwrap();
            assert_eq!(TextEncoding::read(&bytes), Some((encoding, text.into())));
        }
    }

    #[test]
    fn utf8_that_is_cut_inside_a_character_is_still_utf8() {
        assert_eq!(
            TextEncoding::read(&"für 日".as_bytes()[..7]),
            Some((TextEncoding::UTF8, "für \u{fffd}".into()))
        );
    }

    #[test]
    fn binary_is_not_text() {
        for bytes in
            [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], b"\0\0\0\0", b"\xff\x01\x02\x03", b"\x01\0\x02\0"]
        {
            assert_eq!(TextEncoding::read(bytes), None, "{bytes:?}");
        }
    }

    #[test]
    fn a_character_that_would_come_back_as_another_is_refused() {
        assert_eq!(TextEncoding { encoding: WINDOWS_1252, bom: false }.encode("ä日&"), Err('日'));
        assert_eq!(TextEncoding { encoding: SHIFT_JIS, bom: false }.encode("5¥"), Err('¥'));
    }
}
