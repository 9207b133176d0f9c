//! Dates computed by other projects convert both ways, and results can be read back.

use std::path::Path;

use serde_json::{Map, Value};
use silica_calendars::{Calendar, Error, Result};

use crate::{iso, read, shown};

/// Whether a reading found the day, alone or among its candidates.
fn finds(reading: &Result<String>, gregorian: &str) -> bool {
    match reading {
        Ok(day) => day == gregorian,
        Err(Error::Ambiguous { candidates, .. }) => candidates.iter().any(|date| date.gregorian == gregorian),
        Err(_) => false,
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        other => other.to_string(),
    }
}

fn check_file(calendar: &str, path: &Path) -> usize {
    let table = std::fs::read_to_string(path).unwrap();
    let mut lines = table.lines().map(|line| line.split(','));
    let header = lines.next().unwrap();
    let rows = lines.map(|cells| {
        let cells = header.clone().zip(cells).filter(|&(name, cell)| name != "sources" && !cell.is_empty());
        let mut row: Map<_, _> = cells.map(|(name, cell)| (name.to_owned(), Value::from(cell))).collect();
        let gregorian = cell(&row.remove("gregorian").unwrap());
        let date = serde_json::to_value(shown(calendar, &gregorian).unwrap()).unwrap();
        for (name, expected) in &row {
            assert_eq!(cell(&date[name]), cell(expected), "{name} of {calendar} {gregorian}");
        }
        let back = iso(calendar, row);
        let may_be_ambiguous = matches!(calendar, "sexagenary" | "dai");
        assert!(
            finds(&back, &gregorian) && (back.is_ok() || may_be_ambiguous),
            "{calendar} {gregorian}: {back:?}"
        );
    });
    rows.count()
}

#[test]
fn every_vector_converts_both_ways() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors");
    let files = Calendar::ALL.map(|calendar| (calendar.id(), folder.join(format!("{calendar}.csv"))));
    let rows: usize =
        files.iter().filter(|(_, path)| path.exists()).map(|(id, path)| check_file(id, path)).sum();
    assert_eq!(rows + check_file("juche", &folder.join("roc.csv")), 29 * 60);
}

#[test]
fn a_result_and_its_text_read_back_across_each_range() {
    for calendar in Calendar::ALL {
        let info = calendar.info();
        assert_eq!(info.id.parse(), Ok(calendar));
        let first = read("gregorian", info.first).unwrap();
        let span = first.until(&read("gregorian", info.last).unwrap()).days;
        for step in 0..=150 {
            let date = first.add_days(span * step / 150).unwrap().date(calendar).unwrap();
            assert_eq!(date.approximate, date.convention.is_some());
            assert_eq!(iso("gregorian", serde_json::to_value(&date).unwrap()).as_ref(), Ok(&date.gregorian));
            let back = iso(info.id, date.text.as_str());
            assert!(finds(&back, &date.gregorian), "{calendar} {}: {back:?}", date.text);
        }
        for outside in [-1, span + 1] {
            let result = first.add_days(outside).and_then(|moment| moment.date(calendar));
            assert!(matches!(result, Err(Error::OutOfRange { .. })), "{calendar}: {result:?}");
        }
    }
}

#[test]
fn calendars_without_vectors_follow_their_conventions() {
    for (calendar, gregorian, expected) in [
        ("dehong_dai", "2012-12-14", (2107, 1, 1)),
        ("dehong_dai", "2012-12-13", (2106, 12, 30)),
        ("yi", "2025-12-22", (2026, 1, 1)),
        ("yi", "2024-12-21", (2024, 11, 6)),
        ("cherokee", "2026-04-26", (2026, 4, 26)),
        ("inuit", "2026-04-26", (2026, 4, 26)),
        ("vietnamese", "1967-12-31", (1967, 12, 1)),
        ("vikram_samvat", "2026-04-14", (2083, 1, 1)),
    ] {
        let date = shown(calendar, gregorian).unwrap();
        assert_eq!(((date.year, date.month, date.day), date.approximate), (expected, true), "{calendar}");
    }
}

#[test]
fn the_faults_of_the_chinese_source_tables_are_mended() {
    for (gregorian, expected) in [
        ("0618-07-01", "唐武德元年"),
        ("0664-01-20", "唐龍朔三年"),
        ("0940-06-01", "後晉天福五年"),
        ("0958-06-01", "後周顯德五年"),
        ("0987-06-01", "宋雍熙四年"),
        ("0988-06-01", "宋端拱元年"),
        ("1063-09-01", "宋嘉祐八年"),
        ("1232-10-30", "宋紹定五年閏九月"),
        ("1399-06-01", "明建文元年"),
        ("1403-06-01", "明永樂元年"),
        ("1620-08-27", "明萬曆四十八年"),
        ("1620-08-28", "明泰昌元年八月初一"),
        ("1717-01-20", "清康熙五十五年十二月"),
        ("1718-10-01", "清康熙五十七年閏八月"),
        ("1737-12-01", "清乾隆二年十月"),
        ("1740-08-01", "清乾隆五年閏六月"),
        ("1912-02-12", "清宣統三年十二月廿五"),
        ("1912-02-18", "1912壬子年正月初一"),
    ] {
        let text = shown("chinese_historical", gregorian).unwrap().text_native;
        assert!(text.starts_with(expected), "{gregorian} is {text}");
    }
}

#[test]
fn solar_terms_near_midnight_fall_on_the_right_day() {
    for (gregorian, month) in [("2014-03-05", "丙寅"), ("2016-07-06", "甲午"), ("2047-03-05", "壬寅")] {
        assert_eq!(shown("sexagenary", gregorian).unwrap().fields["month_name_native"], month);
    }
}
