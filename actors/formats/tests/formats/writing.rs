//! Writing docx and xlsx, checked by reading them back.

use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};
use serde_json::{Value, json};
use silica_formats::{Error, office, write};

fn rows(rows: Value) -> Vec<Vec<Value>> {
    serde_json::from_value(rows).unwrap()
}

#[test]
fn markdown_comes_back_from_a_word_document() {
    let markdown = "# Report\n\nA **bold** and *slanted* ~~old~~ `x<y` [link **here**](https://a.test/?a=1&b=2).  \nR&D 日本\n\n\
        3. one\n   - inner\n4. two\n\n> Quoted\n\n| A | B |\n| --- | --- |\n|  | 1<br>2 |\n\n```\nlet a;\n  b\n```";
    let file = write::docx(markdown).unwrap();
    assert_eq!(office::read(&file).unwrap().markdown, markdown);
    assert!(write::is_own(&file));
    assert_eq!(office::read(&write::docx("a\u{1}<w:p>").unwrap()).unwrap().markdown, "a\u{fffd}\\<w:p>");
}

#[test]
fn text_stays_text_in_a_sheet() {
    let texts = json!(["=1+1", "+49 30", "@x", "007", " a\u{1}\r\n<b> ", "_x0041_", "1899-01-01"]);
    let written = rows(json!([
        ["Name"],
        texts,
        [1.5, true, null, "2026-03-01", "2026-03-01 09:30:00", 1_844_674_407_370_955_161_u64]
    ]));
    let file = write::xlsx(&[("a/b", &written), ("A B", &[])]).unwrap();
    let mut book = Xlsx::new(Cursor::new(&file)).unwrap();
    assert_eq!(book.sheet_names(), ["a b", "A B (2)"]);
    assert!(book.worksheet_formula("a b").unwrap().is_empty());
    assert!(matches!(book.worksheet_range("a b").unwrap()[(2, 3)], Data::DateTime(_)));
    let read = office::sheets(&file).unwrap().unwrap().remove(0).rows;
    assert_eq!(json!(read[1].cells), texts);
    assert_eq!(
        json!(read[2].cells),
        json!([1.5, true, null, "2026-03-01", "2026-03-01 09:30:00", "1844674407370955161"])
    );
    let long = write::xlsx(&[("", &rows(json!([[1, "x".repeat(40_000)]])))]);
    assert_eq!(long, Err(Error::Limit("cell B1 has more than 32767 characters".into())));
}

#[test]
fn markdown_tables_become_sheets_unless_other_text_would_be_lost() {
    let tables = write::tables("## Q1\n\n| A | B | C |\n|-|-|-|\n| 007 | -1.5 | 2*3*4 |\n");
    assert_eq!(tables, Some(vec![("Q1".to_owned(), rows(json!([["A", "B", "C"], ["007", -1.5, "2*3*4"]])))]));
    assert_eq!(write::tables("A note\n\n| A |\n|-|\n"), None);
}
