//! Each test draws text in one of the ways that real programs do.

#![allow(clippy::unwrap_used)]

use silica_pdf::{Document, Error, Missing, Page, is_pdf};

fn stream(about: &str, content: &str) -> String {
    format!("<<{about}/Length {}>>\nstream\n{content}\nendstream", content.len())
}

/// A PDF of one page, 200 points square. `more` are the objects from 5 on, and `page` joins the page's dictionary.
/// The font `F` is Courier, whose letters are 0.6 wide, and `G` and `X` are object 5.
fn pdf(content: &str, page: &str, more: &[&str]) -> Vec<u8> {
    let resources =
        "/Font<</F<</Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>/G 5 0 R>>/XObject<</X 5 0 R>>";
    let page = format!(
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources<<{resources}>>{page}>>"
    );
    let content = stream("", content);
    let objects =
        [&["<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>", &page, &content], more]
            .concat();
    let size = objects.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

fn page(file: Vec<u8>) -> Page {
    Document::open(file).unwrap().pages(1 << 20).unwrap().remove(0)
}

fn text(file: Vec<u8>) -> String {
    let page = page(file);
    assert_eq!(page.missing, None);
    page.lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n")
}

fn drawn(operators: &str) -> String {
    format!("BT /F 10 Tf 12 TL 10 180 Td {operators} ET")
}

/// A font whose codes are UTF-16, and whose glyphs are half as wide as they are high.
const UNICODE_FONT: &str = "<</Subtype/Type0/Encoding/Identity-H/ToUnicode 6 0 R/DescendantFonts[<</Subtype/CIDFontType2/DW 500/W[1464 [0]]>>]>>";

/// Reads lines whose characters are drawn in this order from left to right. A tab is a wide gap.
fn read_from_left(lines: &[&str]) -> String {
    let code = |c: char| if c == '\t' { "-2000".to_owned() } else { format!("<{:04x}>", c as u32) };
    let shown: String =
        lines.iter().map(|line| format!("[{}]TJ T* ", line.chars().map(code).collect::<String>())).collect();
    let pairs: String = lines
        .concat()
        .chars()
        .map(|c| format!("1 beginbfchar <{0:04x}> <{0:04x}> endbfchar\n", c as u32))
        .collect();
    text(pdf(&drawn(&format!("/G 10 Tf {shown}")), "", &[UNICODE_FONT, &stream("", &pairs)]))
}

#[test]
fn words_follow_where_the_glyphs_are() {
    for (operators, expected) in [
        (r"[(Gr\374)-20(\337e)-300(aus)]TJ T* (Ko)Tj 12 0 Td (eln)Tj 40 0 Td (1)Tj", "Grüße aus\nKoeln 1"),
        // Character spacing makes the gaps between cells, and kerning takes it back within them.
        ("20 Tc [(03)2000(,)2000(4)2000(6)2000(24)2000(7)]TJ", "0 3,462 47"),
        ("2 Tc (SPACED OUT)Tj", "SPACED OUT"),
        ("[(ke )600(rned)]TJ", "kerned"),
        ("50 Tz [(nar)-100(row)-500(er)]TJ", "narrow er"),
        ("(bold face)Tj 0.3 0 Td (bold face)Tj", "bold face"),
        ("(10)Tj /F 7 Tf 4 Ts (6)Tj /F 10 Tf 0 Ts ( and 7)Tj", "10⁶ and 7"),
        ("(years)Tj /F 7 Tf 4 Ts (15)Tj", "years ¹⁵"),
        // Some printer drivers draw a line again in part, for each band of the page.
        ("[(5)-1200(4)]TJ 0 0 Td (52.4 kg)Tj 0 0 Td (52)Tj", "52.4 kg"),
        ("3 Tr 3 Tc (138588 Singapore)Tj", "138588 Singapore"),
        (r"[(caf\264)600(e)]TJ", "café"),
        (
            "(Long-term, long-)Tj (term, well-)' (known e-)' (mail)'",
            "Long-term, long-term,\nwell-known\ne-mail",
        ),
        (
            "(web-based, rule, rule-)Tj (based data-)' (base, database)'",
            "web-based, rule, rule-based\ndatabase,\ndatabase",
        ),
        ("(an exam-)Tj (ple of a.org/b-)' (c and 1-)' (2)'", "an example\nof a.org/b-c\nand 1-\n2"),
        ("/Span<</ActualText(ffi)>>BDC (#)Tj EMC (x)Tj", "ffix"),
        ("0 1 -1 0 50 50 Tm (up)Tj 24 0 Td (wards)Tj (next)'", "up wards\nnext"),
        ("(on)Tj 500 0 Td (off the page)Tj", "on"),
    ] {
        assert_eq!(text(pdf(&drawn(operators), "", &[])), expected, "{operators}");
    }
}

#[test]
fn a_font_that_is_not_embedded_keeps_its_own_widths() {
    let font = format!(
        "<</Subtype/TrueType/BaseFont/Slim/Encoding/WinAnsiEncoding/FirstChar 0/LastChar 255/Widths[{}]>>",
        "300 ".repeat(256)
    );
    assert_eq!(text(pdf(&drawn("/G 10 Tf (mill women)Tj"), "", &[&font])), "mill women");
}

#[test]
fn columns_of_figures_join_their_rows_and_columns_of_prose_do_not() {
    let table = drawn("(Tea)Tj (Coffee)' 90 12 Td (1.50)Tj (2.25)'");
    assert_eq!(text(pdf(&table, "", &[])), "Tea 1.50\nCoffee 2.25");
    let prose = drawn("(one two)Tj (three)' 90 12 Td (four five)Tj (six)'");
    assert_eq!(text(pdf(&prose, "", &[])), "one two\nthree\nfour five\nsix");
}

#[test]
fn an_empty_cell_keeps_figures_under_their_headings() {
    let rows = ["Item  Out  In  Sum", "Rent  500      400", "Pay        90  490", "Tea     4      486"];
    let table = drawn(&rows.map(|row| format!("({row})'")).concat());
    let expected = "Item Out In Sum\nRent 500 (blank) 400\nPay (blank) 90 490\nTea 4 (blank) 486";
    assert_eq!(text(pdf(&table, "", &[])), expected);
}

#[test]
fn the_standard_cmaps_give_chinese_japanese_and_korean() {
    for (cmap, ordering, codes, expected) in [
        ("90ms-RKSJ-H", "Japan1", "93fa967b8cea", "日本語"),
        ("UniJIS-UCS2-V", "Japan1", "65e5672c8a9e", "日本語"),
        ("GBK-EUC-H", "GB1", "d6d0cec4", "中文"),
        ("ETen-B5-H", "CNS1", "a4a4a4e5", "中文"),
        ("KSCms-UHC-H", "Korea1", "c7d1b1db", "한글"),
    ] {
        let collection = format!("/CIDSystemInfo<</Registry(Adobe)/Ordering({ordering})>>");
        let font = format!(
            "<</Subtype/Type0/Encoding/{cmap}/DescendantFonts[<</Subtype/CIDFontType0{collection}>>]>>"
        );
        assert_eq!(text(pdf(&drawn(&format!("/G 10 Tf <{codes}>Tj")), "", &[&font])), expected, "{cmap}");
    }
}

#[test]
fn characters_that_are_set_one_under_another_make_a_line() {
    let characters = stream("", "1 beginbfrange <3040> <30ff> <3040> endbfrange");
    let columns = drawn("/G 10 Tf 10 TL 50 0 Td <3042>' <3044>' <3046>' -15 30 Td <304b>' <304d>' <304f>'");
    assert_eq!(text(pdf(&columns, "", &[UNICODE_FONT, &characters])), "あいう\nかきく");
}

#[test]
fn hebrew_and_arabic_are_in_logical_order() {
    let backwards = |text: &str| text.chars().rev().collect::<String>();
    let (peace, world) = ("שלום", "עולם");
    let (ecaep, dlrow) = (backwards(peace), backwards(world));
    assert_eq!(read_from_left(&[&format!(".({dlrow}) 1,234 {ecaep}")]), format!("{peace} 1,234 ({world})."));
    assert_eq!(
        read_from_left(&[&format!("){dlrow}( Rust 2024 {ecaep}")]),
        format!("{peace} Rust 2024 ({world})")
    );
    assert_eq!(
        read_from_left(&[&format!("He said {dlrow} {ecaep} twice")]),
        format!("He said {peace} {world} twice")
    );
    // A vowel is drawn before its letter.
    assert_eq!(read_from_left(&["\u{5dd}\u{5b8}\u{5e9}"]), "\u{5e9}\u{5b8}\u{5dd}");
    // These are presentation forms, of which the middle one is two letters.
    assert_eq!(read_from_left(&["%25 \u{fee1}\u{fefc}\u{feb3}"]), "سلام 25%");
    // Figures stay under their headings.
    assert_eq!(
        read_from_left(&[&format!("{dlrow}\t{ecaep}"), "3 001\t10"]),
        format!("{peace} {world}\n10 3 001")
    );
}

#[test]
fn a_filled_form_has_its_values_beside_their_labels() {
    let field = |top: u32, about: &str| format!("<</Subtype/Widget/Rect[60 {} 150 {top}]{about}>>", top - 12);
    let fields = [
        field(190, "/Parent<</FT/Tx/T(name)/V<feff005a006f00eb>>>"),
        field(178, "/FT/Ch/T(land)/V(de)/Opt[[(fr)(France)][(de)(Germany)]]"),
        field(166, "/FT/Btn/T(size)/V/Large/AP<</N<</Small 4 0 R>>>>"),
        field(154, "/FT/Btn/T(size)/V/Large/AP<</N<</Large 4 0 R>>>>"),
        field(120, r"/FT/Tx/T(notes)/V(5 \240\rpaid)"),
        field(100, "/FT/Tx/T(pin)/Ff 8192/V(1234)"),
        field(80, "/FT/Tx/T(hidden)/F 2/V(1234)"),
        "<</Subtype/Text/Rect[0 0 9 9]/Contents(Check this)>>".to_owned(),
    ];
    let labels = drawn("(Name)Tj (Land)' (Small)' (Large)' 0 -100 Td (End)Tj");
    let expected = "Name [name: Zoë]\nLand [land: Germany]\nSmall [size: ☐]\nLarge [size: ☒ Large]\n\
                    [notes: 5 € paid]\nEnd\n[comment: Check this]";
    for degrees in [0, 90, 180] {
        assert_eq!(
            text(pdf(&labels, &format!("/Rotate {degrees}/Annots[{}]", fields.concat()), &[])),
            expected
        );
    }
}

#[test]
fn bytes_before_the_header_are_skipped_but_a_text_about_pdfs_is_no_pdf() {
    let file = pdf(&drawn("(found)Tj"), "", &[]);
    let behind = [b"Warning: headers already sent\r\n", &file[..]].concat();
    assert!(is_pdf(&behind));
    assert_eq!(text(behind), "found");
    assert!(!is_pdf(b"A file begins with %PDF-1.7, and ends with %%EOF"));
    assert!(!is_pdf(&[b"sample = '''", &file[..], b"'''\n"].concat()));
}

#[test]
fn a_page_says_why_its_text_is_missing() {
    let missing = |content: &str, object: &str| page(pdf(content, "", &[object])).missing;
    let picture = stream("/Subtype/Image/Width 1/Height 1", "x");
    assert_eq!(missing("", "null"), None);
    assert_eq!(
        missing(&format!("{} 200 0 0 200 0 0 cm /X Do", drawn("(Scanned)Tj")), &picture),
        Some(Missing::Scan)
    );
    assert_eq!(missing(&drawn("/G 10 Tf <00450046>Tj"), UNICODE_FONT), Some(Missing::Characters));
    assert_eq!(missing(&drawn("/G 10 Tf (lost)Tj"), "<</Subtype/Unknown>>"), Some(Missing::Damaged));
    assert_eq!(missing(&drawn("(before)Tj (never closed"), "null"), Some(Missing::Damaged));
    assert_eq!(text(pdf(&format!("7 m {}", drawn("(after a bad path)Tj")), "", &[])), "after a bad path");
    assert_eq!(missing("/X Do", &stream("/Subtype/Form", "/X Do /X Do")), Some(Missing::Damaged));
}

#[test]
fn huge_arrays_and_ranges_are_not_expanded() {
    let font = UNICODE_FONT.replace("[1464 [0]]", "[0 4000000000 500]");
    let characters = stream("", "1 beginbfrange <0000> <ffff> <0000> endbfrange");
    let kerned = drawn(&format!("/G 10 Tf [<0041>{}<0042>]TJ", "0 ".repeat(100_000)));
    assert_eq!(text(pdf(&kerned, "", &[&font, &characters])), "AB");
    let font = "<</Subtype/Type1/BaseFont/Courier/FirstChar 9000000/LastChar 9000000/Widths[1]>>";
    assert_eq!(page(pdf(&drawn("/G 10 Tf (a)Tj"), "", &[font])).missing, Some(Missing::Damaged));
    let long = pdf(&drawn(&format!("[{}]TJ", "(a)600".repeat(2000))), "", &[]);
    assert_eq!(Document::open(long).unwrap().pages(1000), Err(Error::TooMuchText(1000)));
}

#[test]
fn a_scan_is_drawn_the_way_up_that_it_is_shown() {
    let about =
        "/Subtype/Image/Width 2/Height 2/ColorSpace/DeviceGray/BitsPerComponent 8/Filter/ASCIIHexDecode";
    let document =
        Document::open(pdf("200 0 0 200 0 0 cm /X Do", "/Rotate 90", &[&stream(about, "00ffffff>")]))
            .unwrap();
    let picture = document.draw(1, |_, _| (40, 40)).unwrap();
    assert_eq!(
        [(2, 2), (37, 2), (2, 37), (37, 37)].map(|(x, y)| picture.get_pixel(x, y)[0]),
        [255, 0, 255, 255]
    );
    assert_eq!(document.draw(2, |_, _| (40, 40)), Err(Error::NoSuchPage { asked: 2, last: 1 }));
}
