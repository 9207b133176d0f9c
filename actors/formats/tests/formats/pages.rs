//! HTML.

use silica_formats::{Page, html};

fn page(html: &str, full: bool) -> Page {
    html::read(html, Some(&"https://site.test/docs/a.html".parse().unwrap()), full)
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let got: Vec<_> = cases.iter().map(|(html, _)| page(html, false).markdown).collect();
    assert_eq!(got, cases.iter().map(|(_, markdown)| *markdown).collect::<Vec<_>>());
}

#[test]
fn a_page_keeps_what_a_reader_sees() {
    let html = "<title> A &amp; B </title><style>p{}</style><h1>Tea</h1><script>x('<p>')</script>\
        <p>See <a href='../b (1)'>this</a>, <a href='javascript:x()'>that</a>.<img src=t.gif>\
        <div hidden>no</div><p style='display: none'>no<ul><li>one<li><img alt=Pot src=p.png></ul>";
    let markdown = "# Tea\n\nSee [this](https://site.test/b%20%281%29), that.\n\n- one\n- ![Pot](https://site.test/docs/p.png)";
    assert_eq!(
        page(html, false),
        Page { title: Some("A & B".into()), markdown: markdown.into(), is_trimmed: false }
    );
    check(&[
        ("<span><p>a</p></span><span><p>b</p></span>", "a\n\nb"),
        ("<pre>a\n\n\n- \n  b</pre>", "```\na\n\n\n- \n  b\n```"),
        ("<head><title/><script src='x'/></head><p>XHTML", "XHTML"),
        ("<ul><li><input type=checkbox checked>done</ul>", "- [x] done"),
    ]);
}

#[test]
fn only_what_would_be_markup_is_escaped() {
    check(&[
        (
            r"<p>AT&amp;T, $5, snake_case, _not_, &amp;amp; C:\$ <code>\$x\_y</code></p><pre><code>a\&amp;b</code></pre>",
            "AT&T, $5, snake_case, \\_not\\_, \\&amp; C:\\\\$ `\\$x\\_y`\n\n```\na\\&b\n```",
        ),
        (
            "<h2>1. Aim</h2><p>1. No list<p>-5 [1] [a](b) ~3",
            "## 1. Aim\n\n1\\. No list\n\n-5 [1] [a\\](b) ~3",
        ),
    ]);
}

#[test]
fn each_cell_stays_under_its_heading() {
    let head = "<table><tr><th>Plan<th>Price<th>Seats";
    let table = |rows: &str| format!("| Plan | Price | Seats |\n| --- | --- | --- |\n{rows}");
    check(&[
        (&format!("{head}<tr><th>Team<td>20<td>8"), &table("| Team | 20 | 8 |")),
        (
            &format!("{head}<tr><td rowspan=2>A<td>1<td>2<tr><td>3<td>4"),
            &table("| A | 1 | 2 |\n| A | 3 | 4 |"),
        ),
        (
            &format!("{head}<tr><td>A<td rowspan=0>1<td>2<tr><td>B<td>4"),
            &table("| A | 1 | 2 |\n| B | 1 | 4 |"),
        ),
        (&format!("{head}<tr><td colspan=2>All<td>9<tr hidden><td>no"), &table("| All |  | 9 |")),
        (&format!("{head}<tr><td><td><p>a|b<p>c<td hidden>no<td>-1"), &table("|  | a\\|b<br>c | -1 |")),
        (
            "<table><caption>Sales</caption><tfoot><tr><td>Sum<td>3<td>4</tfoot>\
             <thead><tr><th rowspan=2>Shop<th colspan=2>2026<tr><th>Q1<th>Q2</thead>",
            "Sales\n\n| Shop | 2026 | 2026 |\n| --- | --- | --- |\n| Shop | Q1 | Q2 |\n| Sum | 3 | 4 |",
        ),
        ("<table><tr><th>Born<td>1815", "|  |  |\n| --- | --- |\n| Born | 1815 |"),
        ("<table><tr><td>Tea<td>3<tr><td><tr><td>Cake<td>5", "| Tea | 3 |\n| --- | --- |\n| Cake | 5 |"),
        ("<table><tr><td><h1>Menu</h1><td>Tea</table>", "# Menu\n\nTea"),
    ]);
}

#[test]
fn raised_struck_and_mathematical_text_keeps_its_meaning() {
    let tex = "<annotation encoding='application/x-tex'>{\\displaystyle x_{1}}</annotation>";
    check(&[
        (
            "10<sup>6</sup>, $12<sup>99</sup>, 2<sup>n+1</sup>, x<sup>2</sup>y",
            "10^6, $12^99, 2^(n+1), x^(2)y",
        ),
        ("H<sub>2</sub>O, a<sub>i</sub>, 1<sup>st</sup>, 5<sup>[1]</sup>", "H₂O, a_i, 1st, 5[1]"),
        ("<s>$20</s> <del>$18 </del>$15", "~~$20~~ ~~$18~~ $15"),
        ("<span style='text-decoration: line-through'>$20</span>$15", "~~$20~~$15"),
        ("<style>b{} .was{text-decoration:line-through}</style><p class='x was'>$20", "~~$20~~"),
        ("<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac></math>", "(a+1)/2"),
        ("<style>i.price{text-decoration:line-through}</style><p class=price>$15", "$15"),
        ("<math><mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "3 1/2"),
        ("<math><msqrt><msup><mi>x</mi><mn>2</mn></msup></msqrt></math>", "√(x^2)"),
        (
            &format!(
                "<span style='display:none'><math><semantics><mi>x</mi>{tex}</semantics></math></span>\
                 <img aria-hidden=true alt=drawn>"
            ),
            "$x_{1}$",
        ),
    ]);
}

#[test]
fn navigation_banners_and_footers_are_dropped_unless_asked_for() {
    let clutter = [
        "<nav><a href=/>Clutter</a></nav>",
        "<header><a href=/>Clutter</a></header>",
        "<ul class=main-menu><li><a href=/>Clutter</a></ul>",
        "<div id=cookie-notice>Clutter: we use cookies. <a href=#>OK</a></div>",
        "<footer>© Clutter</footer>",
        "<div class=site-footer>Clutter</div>",
    ];
    for part in clutter {
        let html = format!("{part}<p>Text");
        assert_eq!(page(&html, false), Page { title: None, markdown: "Text".into(), is_trimmed: true });
        assert!(page(&html, true).markdown.contains("Clutter"));
    }
    let content = [
        "<ul class=menu><li>Kept, 5 €</ul>",
        "<div class=cookie-recipe>Kept cookies</div>",
        "<header><h1><a href=/>Kept</a></h1></header>",
        "<article><footer>Kept</footer></article>",
        "<div><footer>Kept</footer></div><div><footer>2</footer></div>",
        "<nav><a rel=next href=2>Kept</a></nav>",
    ];
    content
        .iter()
        .for_each(|part| assert!(page(&format!("{part}<p>Text"), false).markdown.contains("Kept"), "{part}"));
    check(&[("<nav><a href=/>Only this</a></nav>", "[Only this](https://site.test/)")]);
}

#[test]
fn the_text_of_an_odd_page_grows_no_faster_than_the_page() {
    let fonts: String = (0..2000).map(|size| format!("<p><font size={size}>x")).collect();
    let pages = [
        format!("<table><tr><th>A<th>B<tr><td>{}<td>1{}", "long ".repeat(200), "<tr><td>a<td>b".repeat(100)),
        format!("<table><tr>{}{}", "<th>h".repeat(10_000), "<tr><td>a<td>b".repeat(2000)),
        format!("<base href='https://site.test/{}/'>{}", "a".repeat(50_000), "<a href=b>c</a>".repeat(1000)),
        format!("{}x", "<div></x>".repeat(20_000)),
        fonts,
    ];
    // The converter recurses, and the parsing process gives it a large stack.
    let convert = move || pages.map(|html| (page(&(html.clone() + "<p>End"), false).markdown, html.len()));
    for (markdown, bytes) in
        std::thread::Builder::new().stack_size(32 << 20).spawn(convert).unwrap().join().unwrap()
    {
        assert!(markdown.contains("End") && markdown.len() < 2 * bytes, "{} of {bytes}", markdown.len());
    }
    let spans = format!("<table><tr>{}{}", "<th rowspan=0>h".repeat(2000), "<tr><td>a".repeat(2000));
    assert!(page(&spans, false).markdown.ends_with("rows are left out: the table is too large.)"));
}
