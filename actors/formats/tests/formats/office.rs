//! Office files, OpenDocument and EPUB.

use std::io::{Cursor, Write};

use serde_json::json;
use silica_formats::{Error, office};

/// Zips parts. `NS` in a part stands for the declarations of all prefixes that these tests use.
fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let prefixes = ["w", "r", "m", "a", "p", "c", "office", "text", "table", "draw", "style", "fo"];
    let declarations = prefixes.map(|prefix| format!("xmlns:{prefix}='urn:{prefix}'")).join(" ");
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.replace("NS", &declarations).replace('\'', "\"").as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Relations, each by its kind and its target, which is also its id.
fn relations(list: &[(&str, &str)]) -> String {
    let relation = |(kind, target): &(&str, &str)| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        let mode = if target.contains("://") { "External" } else { "Internal" };
        format!("<Relationship Id='{target}' Type='{kind}' Target='{target}' TargetMode='{mode}'/>")
    };
    format!("<Relationships>{}</Relationships>", list.iter().map(relation).collect::<String>())
}

fn markdown(file: &[u8]) -> String {
    office::read(file).unwrap().markdown
}

fn run(properties: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>")
}

fn docx(body: &str) -> Vec<u8> {
    let level = |level, format, text| {
        format!(
            "<w:lvl w:ilvl='{level}'><w:start w:val='1'/><w:numFmt w:val='{format}'/><w:lvlText w:val='{text}'/></w:lvl>"
        )
    };
    let levels = level(0, "decimal", "%1.") + &level(1, "lowerRoman", "%1(%2)");
    let related = [
        ("styles", "s.xml"),
        ("numbering", "n.xml"),
        ("footnotes", "f.xml"),
        ("hyperlink", "https://a.test/"),
    ];
    zip(&[
        ("_rels/.rels", &relations(&[("officeDocument", "/word/main.xml")])),
        ("word/_rels/main.xml.rels", &relations(&related)),
        ("word/main.xml", &format!("<w:document NS><w:body>{body}</w:body></w:document>")),
        (
            "word/s.xml",
            "<w:styles NS><w:style w:styleId='Titre2'><w:name w:val='heading 2'/></w:style></w:styles>",
        ),
        (
            "word/n.xml",
            &format!(
                "<w:numbering NS><w:abstractNum w:abstractNumId='0'>{levels}</w:abstractNum>\
                 <w:num w:numId='1'><w:abstractNumId w:val='0'/></w:num></w:numbering>"
            ),
        ),
        (
            "word/f.xml",
            &format!(
                "<w:footnotes NS><w:footnote w:id='2'><w:p>{}</w:p></w:footnote></w:footnotes>",
                run("", "Net.")
            ),
        ),
    ])
}

#[test]
fn a_word_document_keeps_its_headings_numbers_marks_and_notes() {
    let item = |level, text| {
        format!(
            "<w:p><w:pPr><w:numPr><w:ilvl w:val='{level}'/><w:numId w:val='1'/></w:numPr></w:pPr>{}</w:p>",
            run("", text)
        )
    };
    let body = [
        format!("<w:p><w:pPr><w:pStyle w:val='Titre2'/></w:pPr>{}</w:p>", run("<w:b/>", "Terms")),
        item(0, "Pay") + &item(1, "now") + &item(1, "later"),
        "<w:p>".to_owned()
            + &run("<w:b/>", "Bo")
            + &run("<w:b/>", "ld")
            + &run("<w:b w:val='0'/>", " &amp;10"),
        run("<w:vertAlign w:val='superscript'/>", "6")
            + &run("<w:vanish/>", "no")
            + &run("<w:strike/>", " $5"),
        format!("<w:del>{}</w:del><w:ins>{}</w:ins>", run("", "no"), run("", " new ")),
        format!("<w:hyperlink r:id='https://a.test/'>{}</w:hyperlink>", run("", "link")),
        "<w:r><w:footnoteReference w:id='2'/></w:r></w:p>".to_owned() + &item(0, "Go on"),
        "<w:p><m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2x</m:t></m:den></m:f></m:oMath></w:p>"
            .into(),
    ];
    assert_eq!(
        markdown(&docx(&body.concat())),
        "## Terms\n\n1. Pay\n   - 1(i) now\n   - 1(ii) later\n\n**Bold** &10^6 ~~$5~~ new [link](https://a.test/)[^1]\n\n\
         2. Go on\n\n1/(2x)\n\n[^1]: Net."
    );
}

#[test]
fn merged_cells_of_a_word_table_stay_in_their_columns() {
    let cell = |properties: &str, text| {
        format!("<w:tc><w:tcPr>{properties}</w:tcPr><w:p>{}</w:p></w:tc>", run("", text))
    };
    let rows = [
        cell("", "A") + &cell("", "B") + &cell("", "C"),
        cell("<w:vMerge w:val='restart'/>", "x") + &cell("<w:gridSpan w:val='2'/>", "y"),
        cell("<w:vMerge/>", "") + &cell("", "") + &cell("", "z"),
    ];
    let table = format!("<w:tbl><w:tr>{}</w:tr></w:tbl>", rows.join("</w:tr><w:tr>"));
    assert_eq!(markdown(&docx(&table)), "| A | B | C |\n| --- | --- | --- |\n| x | y |\n| x |  | z |");
}

#[test]
fn slides_come_in_their_order_with_notes_and_the_figures_of_charts() {
    let shape = |kind, text| {
        format!(
            "<p:sp><p:nvSpPr><p:nvPr><p:ph type='{kind}'/></p:nvPr></p:nvSpPr><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
        )
    };
    let slide = |about, shapes: String| {
        format!("<p:sld NS {about}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>")
    };
    let chart = "<c:chartSpace NS><c:ser><c:tx><c:v>Share</c:v></c:tx><c:cat><c:pt idx='0'><c:v>Q1</c:v></c:pt></c:cat>\
        <c:val><c:numCache><c:formatCode>0%</c:formatCode><c:pt idx='0'><c:v>0.07</c:v></c:pt></c:numCache></c:val></c:ser></c:chartSpace>";
    let order = "<p:presentation NS><p:sldIdLst><p:sldId id='1' r:id='b.xml'/><p:sldId id='2' r:id='a.xml'/></p:sldIdLst></p:presentation>";
    let file = zip(&[
        ("_rels/.rels", &relations(&[("officeDocument", "presentation.xml")])),
        ("_rels/presentation.xml.rels", &relations(&[("slide", "a.xml"), ("slide", "b.xml")])),
        ("_rels/a.xml.rels", &relations(&[("notesSlide", "n.xml"), ("chart", "c.xml")])),
        ("presentation.xml", order),
        ("a.xml", &slide("show='0'", "<p:graphicFrame><c:chart r:id='c.xml'/></p:graphicFrame>".into())),
        ("b.xml", &slide("", shape("body", "Point") + &shape("title", "Plan") + &shape("sldNum", "1"))),
        ("n.xml", &slide("", shape("body", "Smile"))),
        ("c.xml", chart),
    ]);
    assert_eq!(
        markdown(&file),
        "## Slide 1: Plan\n\n- Point\n\n## Slide 2 (hidden)\n\n[Chart]\n\n|  | Share |\n| --- | --- |\n| Q1 | 7% |\n\nNotes: Smile"
    );
}

#[test]
fn every_sheet_is_read_with_dates_as_dates_however_far_its_cells_are() {
    let text = |place, text| format!("<c r='{place}' t='inlineStr'><is><t>{text}</t></is></c>");
    let cells = [
        text("A1", "Report") + &text("A3", "Day") + &text("B3", "Value"),
        "<c r='A4' s='1'><v>46082</v></c><c r='B4'><v>0.30000000000000004</v></c>".into(),
        "<c r='A5' s='1'><v>46082.5</v></c><c r='B5' s='2'><v>0.125</v></c>".into(),
        "<c r='A6' s='3'><v>501</v></c><c r='B6'><f>B4*2</f><v>0</v></c>\
         <c r='A7' s='4'><v>-2.5</v></c><c r='B7'><f>A7</f></c>"
            .to_owned()
            + &text("XFD1048576", "far"),
    ];
    let formats = [0, 14, 10, 164, 165].map(|id| format!("<xf numFmtId='{id}'/>")).concat();
    let sheets = "<sheet name='Q1' sheetId='1' r:id='a.xml'/><sheet name='Old' sheetId='2' state='hidden' r:id='b.xml'/>";
    let file = zip(&[
        ("_rels/.rels", &relations(&[("officeDocument", "xl/workbook.xml")])),
        (
            "xl/_rels/workbook.xml.rels",
            &relations(&[("worksheet", "a.xml"), ("worksheet", "b.xml"), ("styles", "styles.xml")]),
        ),
        (
            "xl/workbook.xml",
            &format!("<workbook NS><sheets>{sheets}</sheets><calcPr fullCalcOnLoad='1'/></workbook>"),
        ),
        (
            "xl/styles.xml",
            &format!(
                "<styleSheet><numFmts><numFmt numFmtId='164' formatCode='00000'/>\
                 <numFmt numFmtId='165' formatCode='[$R$-416] 0.00'/></numFmts><cellXfs>{formats}</cellXfs></styleSheet>"
            ),
        ),
        ("xl/a.xml", &format!("<worksheet><sheetData><row>{}</row></sheetData></worksheet>", cells.concat())),
        ("xl/b.xml", "<worksheet><sheetData></sheetData></worksheet>"),
    ]);
    assert_eq!(
        markdown(&file),
        "## Q1\n\nReport\n\n| Day | Value |  |\n| --- | --- | --- |\n| 2026-03-01 | 0.3 |\n| 2026-03-01 12:00:00 | 12.5% |\n\
         | 00501 | =B4*2 |\n| -R$2.5 | =A7 |\n|  |  | far |\n\n## Old (hidden)\n\n(empty)"
    );
    let sheets = office::sheets(&file).unwrap().unwrap();
    assert_eq!(json!(sheets[0].rows[3]), json!({"number": 5, "cells": ["2026-03-01 12:00:00", 0.125]}));
}

fn open_document(kind: &str, styles: &str, body: &str) -> Vec<u8> {
    let content = format!(
        "<office:document-content NS><office:automatic-styles>{styles}</office:automatic-styles>\
         <office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    );
    let kind = format!("application/vnd.oasis.opendocument.{kind}");
    zip(&[("mimetype", &kind), ("META-INF/manifest.xml", "<manifest/>"), ("content.xml", &content)])
}

#[test]
fn open_documents_read_as_their_counterparts_do() {
    let styles = "<style:style style:name='T'><style:text-properties fo:font-weight='bold'/></style:style>\
        <text:list-style style:name='L'><text:number text:level='1' style:num-format='1' style:num-suffix='.'/></text:list-style>";
    let text = "<text:tracked-changes><text:p>no</text:p></text:tracked-changes><text:h text:outline-level='2'>Terms</text:h>\
        <text:list text:style-name='L'><text:list-item><text:p>Pay<text:s/><text:span text:style-name='T'>now</text:span>\
        <text:note><text:note-citation>1</text:note-citation><text:note-body><text:p>Net.</text:p></text:note-body></text:note>\
        </text:p></text:list-item></text:list>";
    assert_eq!(
        markdown(&open_document("text", styles, text)),
        "## Terms\n\n1. Pay **now**[^1]\n\n[^1]: Net."
    );
    let inner = "<text:list><text:list-item><text:p>Pay</text:p></text:list-item></text:list>";
    let list = format!(
        "<text:list text:style-name='L' text:continue-numbering='true'><text:list-item>{inner}</text:list-item></text:list>"
    );
    let lists = format!("{list}<text:p>And</text:p>{list}");
    assert_eq!(
        markdown(&open_document("text", &styles.replace("level='1'", "level='2'"), &lists)),
        "1. Pay\n\nAnd\n\n2. Pay"
    );
    let slide = "<draw:page><draw:frame><draw:text-box><text:p>Point</text:p></draw:text-box></draw:frame>\
        <draw:frame p:class='title'><draw:text-box><text:p>Plan</text:p></draw:text-box></draw:frame></draw:page>";
    assert_eq!(markdown(&open_document("presentation", "", slide)), "## Slide 1: Plan\n\nPoint");
    let sheet = "<table:table table:name='S'><table:table-row><table:table-cell office:date-value='2026-03-01'/>\
        <table:table-cell office:time-value='PT09H30M00S'/></table:table-row></table:table>";
    assert_eq!(
        markdown(&open_document("spreadsheet", "", sheet)),
        "## S\n\n| 2026-03-01 | 09:30:00 |\n| --- | --- |"
    );
}

#[test]
fn a_book_is_read_in_the_order_of_its_spine_unless_it_is_encrypted() {
    let book = "<package><title>Tea</title><creator>Ada</creator><item id='a' href='../a%201.xhtml'/><item id='b' href='b.xhtml'/>\
        <itemref idref='b'/><itemref idref='a'/></package>";
    let mut parts = vec![
        ("META-INF/container.xml", "<container><rootfile full-path='OPS/book.opf'/></container>"),
        ("OPS/book.opf", book),
        ("a 1.xhtml", "<html><head><title/></head><body><p>Second</p></body></html>"),
        ("OPS/b.xhtml", "<h2>First</h2><p><a href='../a%201.xhtml'>Next</a></p>"),
    ];
    assert_eq!(markdown(&zip(&parts)), "# Tea\n\nAda\n\n## First\n\nNext\n\nSecond");
    parts.push(("META-INF/encryption.xml", "<encryption><CipherReference URI='OPS/b.xhtml'/></encryption>"));
    assert_eq!(office::read(&zip(&parts)), Err(Error::Encrypted));
}

#[test]
fn what_cannot_be_read_names_the_cause() {
    let whole = docx("");
    assert!(office::read(&whole[..whole.len() / 2]).unwrap_err().to_string().contains("unfinished download"));
    assert!(matches!(office::read(&docx("<w:p>")), Err(Error::Damaged(_))));
    assert_eq!(office::read(&zip(&[("notes.txt", "Tea")])), Err(Error::Unknown));
    for (stream, error) in [("EncryptedPackage", Error::Encrypted), ("WordDocument", Error::Outdated)] {
        let mut file = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec();
        file.resize(512, 0);
        file.extend(stream.bytes().chain([0]).flat_map(|byte| [byte, 0]));
        assert_eq!(office::read(&file), Err(error));
    }
}
