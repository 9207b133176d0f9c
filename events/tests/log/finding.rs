//! A known text is found however it is escaped or encoded, and nothing else is touched.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use silica_events::{FORGOTTEN, Finder};

fn masked(secret: &str, text: &str) -> String {
    let finder = Finder::exact(&[(secret.to_owned(), "{{secret:X}}".to_owned())].into()).unwrap();
    assert_eq!(finder.is_in(text.as_bytes()), finder.replace(text.as_bytes()).is_some());
    finder.replace(text.as_bytes()).map_or(text.to_owned(), |bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn every_way_to_escape_a_text_is_found() {
    for spelling in [
        "p@ß w/\"😀",
        r#"p@ß w/\"😀"#,
        r#"p@ß w/\\\"😀"#,
        r#"p\u0040\u00DF w\/\"\ud83d\ude00"#,
        r#"p@\\u00df w\\/\\\"\\ud83d\\ude00"#,
        "p%40%C3%9F%20w%2F%22%F0%9F%98%80",
        "p@%c3%9f+w/%22%f0%9f%98%80",
    ] {
        assert_eq!(
            masked("p@ß w/\"😀", &format!("%41é {spelling}%42\\")),
            "%41é {{secret:X}}%42\\",
            "{spelling}"
        );
    }
}

#[test]
fn base64_is_found_at_any_offset_and_across_its_line_breaks() {
    let secret = "s3cr?t~~>>";
    assert_eq!(masked(secret, &STANDARD.encode(secret)), "{{secret:X}}");
    for offset in 40..60 {
        let data = format!("{}{secret} and more", "x".repeat(offset));
        let encoded = STANDARD.encode(&data);
        let wrapped =
            ["\n", "\r\n", "\\n"].map(|end| [encoded.split_at(64).0, end, encoded.split_at(64).1].concat());
        for text in wrapped.iter().chain([&encoded, &URL_SAFE_NO_PAD.encode(&data)]) {
            let masked = masked(secret, text);
            assert!(masked.contains("{{secret:X}}") && masked.starts_with("eHh4"), "{text}");
        }
    }
}

#[test]
fn a_placeholder_is_not_masked_again() {
    assert_eq!(masked("secret", "a secret {{secret:X}}"), "a {{secret:X}} {{secret:X}}");
}

#[test]
fn a_text_to_forget_is_found_in_any_case_but_its_base64_is_not() {
    let finder = Finder::to_forget(&["Änne Berg".to_owned()]).unwrap();
    for text in ["änne berg", "ÄNNE BERG", "Änne bERG", &STANDARD.encode("Änne Berg")] {
        assert_eq!(finder.replace(text.as_bytes()), Some(FORGOTTEN.into()), "{text}");
    }
    assert!(!finder.is_in(STANDARD.encode("Änne Berg").to_lowercase().as_bytes()));
}
