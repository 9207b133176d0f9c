//! Reading PDF files.

use super::*;

/// A PDF with these pages, each of which can use the font `F` and the form `X`.
pub fn pdf(pages: &[&str], form: &str) -> String {
    let stream = |about: &str, content: &str| {
        format!("<<{about}/Length {}>>\nstream\n{content}\nendstream", content.len())
    };
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 5 + 2 * index)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!(
            "<</Type/Pages/Kids[{kids}]/Count {}/Resources<</Font<</F 3 0 R>>/XObject<</X 4 0 R>>>>>>",
            pages.len()
        ),
        format!(
            "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding/FirstChar 0/Widths[{}]>>",
            "600 ".repeat(256)
        ),
        stream("/Subtype/Form", form),
    ];
    for content in pages {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(stream("", content));
    }
    let size = objects.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

#[test]
fn words_and_lines_follow_where_the_text_is_drawn() {
    Setup::default().run(async |rig| {
        let first = r"BT /F 10 Tf 0 99 Td [(Gr\374)-20(\337e)-300(aus)]TJ 0 -12 Td (Ko)Tj 12 0 Td (eln)Tj 40 0 Td (1)Tj ET";
        put(rig, "a.pdf", pdf(&[first, "", "/X Do"], "BT /F 10 Tf 12 TL 0 99 Td (in a)Tj (form)' ET"));
        let text = "[page 1]\nGrüße aus\nKoeln 1\n[page 2: blank]\n[page 3]\nin a\nform\n";
        assert_eq!(disk(rig, json!({"action": "read", "path": "a.pdf"})).await, json!({"content": text}));
        assert_eq!(paths(&disk(rig, json!({"action": "search_content", "keyword": "grüße"})).await), ["a.pdf"]);
        refusal(rig, ErrorCode::InvalidArguments, replace("a.pdf", "aus", "from")).await;
    });
}

#[test]
fn a_damaged_file_is_refused_and_a_damaged_page_is_named() {
    Setup::default().run(async |rig| {
        let read = json!({"action": "read", "path": "a.pdf"});
        for (file, says) in [
            (pdf(&[], ""), "it has no pages"),
            ("%PDF-1.7\nand nothing else".to_owned(), "it can't be parsed"),
        ] {
            put(rig, "a.pdf", file);
            assert_eq!(
                refusal(rig, ErrorCode::Failed, read.clone()).await,
                format!("a.pdf is a damaged PDF: {says}")
            );
        }
        let deep = format!("BT /F 10 Tf (Before)Tj {} TJ ET", "[".repeat(100_000));
        let file = pdf(&[&deep, "BT /F 10 Tf (Whole)Tj ET"], "")
            .replace("/Type/Pages", "/Type/Pages/MediaBox[0 0 200 2]");
        put(rig, "a.pdf", format!("Notice: words before the header\n{file}"));
        let text = "[page 1: text is missing, since some of it can't be decoded]\nBefore\n[page 2]\nWhole\n";
        assert_eq!(disk(rig, read).await["content"], text);
    });
}
