//! Fuzzes the readers of Office files, books, PDFs, pages and feeds. Other crates read the containers, so an input is
//! what goes inside one.

use std::io::{Cursor, Write};

use silica_formats::{feed, html, office};
use silica_pdf::Document;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

const MOST_TEXT_BYTES: usize = 1 << 20;

/// An input has a line for each part: its name, a space and its XML, in which `NS` declares the prefixes.
pub fn packages() -> Vec<Vec<u8>> {
    let related = |part: &str, list: &[(&str, &str)]| {
        let each =
            list.iter().map(|(kind, to)| format!("<Relationship Id='{to}' Type='/{kind}' Target='{to}'/>"));
        format!("_rels/{part}.rels <r>{}</r>\n", each.collect::<String>())
    };
    let main = |part: &str, list| related("", &[("officeDocument", part)]) + &related(part, list);
    let word = main("d", &[("styles", "s"), ("numbering", "n"), ("footnotes", "f")])
        + "d <w:document NS><w:body><w:p><w:pPr><w:pStyle w:val='H'/></w:pPr><w:r><w:t>Title</w:t></w:r></w:p>\
           <w:p><w:pPr><w:numPr><w:ilvl w:val='1'/><w:numId w:val='1'/></w:numPr></w:pPr><w:r><w:rPr><w:b/></w:rPr>\
           <w:t>Item</w:t><w:footnoteReference w:id='2'/></w:r><m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num></m:f></m:oMath></w:p>\
           <w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val='2'/><w:vMerge/></w:tcPr><w:p><w:r><w:t>A</w:t></w:r></w:p></w:tc></w:tr></w:tbl>\
           </w:body></w:document>\n\
           s <w:styles NS><w:style w:styleId='H'><w:name w:val='heading 2'/><w:basedOn w:val='H'/></w:style></w:styles>\n\
           n <w:numbering NS><w:abstractNum w:abstractNumId='0'><w:lvl w:ilvl='1'><w:start w:val='3'/><w:numFmt w:val='lowerRoman'/>\
           <w:lvlText w:val='%1(%2)'/></w:lvl></w:abstractNum><w:num w:numId='1'><w:abstractNumId w:val='0'/></w:num></w:numbering>\n\
           f <w:footnotes NS><w:footnote w:id='2'><w:p><w:r><w:t>Note</w:t></w:r></w:p></w:footnote></w:footnotes>";
    let slides = main("presentation", &[("slide", "a")])
        + &related("a", &[("chart", "c")])
        + "presentation <p:presentation NS><p:sldIdLst><p:sldId id='1' r:id='a'/></p:sldIdLst></p:presentation>\n\
           a <p:sld NS><p:cSld><p:spTree><p:sp><p:txBody><a:p><a:pPr lvl='2'><a:buAutoNum type='alphaLcPeriod' startAt='4'/></a:pPr>\
           <a:r><a:t>Point</a:t></a:r></a:p></p:txBody></p:sp><p:graphicFrame><c:chart r:id='c'/></p:graphicFrame></p:spTree></p:cSld></p:sld>\n\
           c <c:chartSpace NS><c:ser><c:cat><c:pt idx='0'><c:v>Q1</c:v></c:pt></c:cat><c:val><c:numCache><c:formatCode>0.0%</c:formatCode>\
           <c:pt idx='1'><c:v>0.07</c:v></c:pt></c:numCache></c:val></c:ser></c:chartSpace>";
    let open = |kind: &str, body: &str| {
        format!(
            "mimetype application/vnd.oasis.opendocument.{kind}\nMETA-INF/manifest.xml <manifest/>\n\
             content.xml <office:document-content NS><office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
        )
    };
    let text = "<text:h text:outline-level='2'>Terms</text:h><text:list><text:list-item text:start-value='7'><text:p>Pay<text:s text:c='3'/>now\
        </text:p></text:list-item></text:list><table:table><table:table-row table:number-rows-repeated='2'>\
        <table:table-cell table:number-columns-spanned='2'><text:p>A</text:p></table:table-cell></table:table-row></table:table>";
    let sheet = "<table:table table:name='S'><table:table-row><table:table-cell office:date-value='2026-03-01'/>\
        <table:table-cell office:time-value='PT09H30M00S'/><table:table-cell office:value='1.5'/></table:table-row></table:table>";
    let book = "META-INF/container.xml <container><rootfile full-path='o/b'/></container>\n\
        o/b <package><title>Tea</title><item id='a' href='../a%201'/><itemref idref='a'/></package>\n\
        a%201 <h2>First</h2><ol start='3'><li><a href='#x'>Next</a></ol>";
    [word, slides, open("text", text), open("spreadsheet", sheet), book.to_owned()].map(Into::into).into()
}

pub fn check_package(input: &[u8]) -> bool {
    let prefixes = ["w", "r", "m", "a", "p", "c", "office", "text", "table"];
    let declared = prefixes.map(|prefix| format!("xmlns:{prefix}='urn:{prefix}'")).join(" ");
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in String::from_utf8_lossy(input).lines().filter_map(|line| line.split_once(' ')) {
        if zip
            .start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .is_err()
        {
            return false;
        }
        zip.write_all(xml.replace("NS", &declared).replace('\'', "\"").as_bytes()).unwrap();
    }
    let file = zip.finish().unwrap().into_inner();
    let _ = office::sheets(&file);
    office::read(&file).is_ok()
}

/// An input is `CONTENT|PAGE|OBJECT`: a page's operators, more of its dictionary, and the object `5 0 R`.
pub fn pdfs() -> Vec<Vec<u8>> {
    super::each_line(
        r"
        BT /F 10 Tf 12 TL 10 180 Td [(Gr\374)-20(\337e)-300(aus)]TJ T* (an exam-)Tj (ple)' /F 7 Tf 4 Ts (6)Tj ET
        BT /F 10 Tf 2 Tc 50 Tz 0 1 -1 0 50 50 Tm /Span<</ActualText(ffi)>>BDC (#)Tj EMC (x)Tj ET|/Rotate 90
        BT /F 9 Tf 10 150 Td (A)Tj 60 0 Td (1)Tj -60 -12 Td (B)Tj 60 0 Td (2)Tj ET 5 135 120 26 re S 60 135 m 60 161 l S
        BT /G 10 Tf 10 90 Td (abc)Tj ET||<</Subtype/Type1/BaseFont/X/FirstChar 97/Widths[500 0 250]/Encoding<</Differences[97/uni05D0/fi/g3]>>>>
        q 2 0 0 2 0 0 cm /X Do Q||<</Subtype/Form/BBox[0 0 99 99]/Matrix[1 0 0 1 5 5]/Length 37>>stream\nBT /F 8 Tf 5 5 Td (in a form)Tj ET   \nendstream
        BT /F 10 Tf 10 90 Td (Name:)Tj ET|/Annots[5 0 R]|<</Subtype/Widget/FT/Tx/T(name)/V<FEFF004100E4>/Rect[50 85 150 100]>>
        ",
    )
}

pub fn check_pdf(input: &[u8]) -> bool {
    let input = String::from_utf8_lossy(input).replace("\\n", "\n");
    let mut parts = input.splitn(3, '|');
    let [content, page, object] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let resources =
        "/Font<</F<</Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>/G 5 0 R>>/XObject<</X 5 0 R>>";
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        &format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources<<{resources}>>{page}>>"
        ),
        &format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
        object,
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let file = format!("{file}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len());
    let Ok(document) = Document::open(file.into()) else { return false };
    let Ok(pages) = document.pages(MOST_TEXT_BYTES) else { return false };
    assert_eq!(pages.len(), document.page_count());
    pages.iter().any(|page| !page.lines.is_empty())
}

pub fn pages() -> Vec<Vec<u8>> {
    super::each_line(
        "<title>T</title><base href=/b/><nav><a href=x>Menu</a></nav><main><h1>Größe</h1><p>a<sup>2</sup> <img src=i alt=I></main>
        <table><tr><th colspan=2>A<th rowspan=3>B<tr><td>1|2<td><table><tr><td>in</table><td><pre>a  b</pre></table>
        <ol start=9 reversed><li>one<ul><li><code>`two`</code></ul></ol><dl><dt>a<dd>b</dl><blockquote><b> c </b></blockquote>
        <p hidden>no<p><math><mfrac><mi>x</mi><msup><mn>2</mn><mi>n</mi></msup></mfrac></math><details><summary>s</summary>d</details>
        <rss version='2.0'><channel><title>Käse</title><item><title>Q &amp; A</title><link>/a</link><pubDate>Mon, 02 Mar 2026 10:00:00 +0100</pubDate><description><![CDATA[<b>new</b>]]></description></item></channel></rss>
        <feed xmlns='http://www.w3.org/2005/Atom'><entry><link rel='enclosure' href='/a.mp3' length='9'/><content type='html'>&lt;p>x</content></entry></feed>",
    )
}

pub fn check_page(input: &[u8]) -> bool {
    let (text, url) = (String::from_utf8_lossy(input), "https://site.test/a/b".parse().unwrap());
    let _ = (feed::read(&text, &url, feed::Selection::default()), html::read(&text, None, true));
    !html::read(&text, Some(&url), false).markdown.is_empty()
}
