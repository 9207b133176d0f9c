//! Feeds.

use silica_formats::feed::{self, Selection};

fn markdown(feed: &str, wanted: Selection) -> Option<String> {
    feed::read(feed, &"https://site.test/feed".parse().unwrap(), wanted).map(|page| page.markdown)
}

fn rss(items: &str) -> String {
    format!("<rss version='2.0' xmlns:media='http://search.yahoo.com/mrss/'><channel>{items}</channel></rss>")
}

#[test]
fn rss_and_atom_read_alike_and_other_xml_is_no_feed() {
    let rss = "<?xml version='1.0' encoding='latin1'?><rss version='2.0'><channel><title>Käse</title>\
        <item><title>Q &amp; A&nbsp;1</title><link>/a?x=1&amp;y=2</link><author>Ada</author>\
        <pubDate>Mon, 02 Mar 2026 10:00:00 +0100</pubDate><enclosure url='/a.mp3' type='audio/mpeg' length='9'/>\
        <description><![CDATA[<p>Very <b>new</b></p>]]></description></item><item/></channel></rss>";
    let atom = "<feed xmlns='http://www.w3.org/2005/Atom'><title>Käse</title><entry><title>Q &amp; A 1</title>\
        <link rel='self' href='/self'/><link href='/a?x=1&amp;y=2'/><updated>2026-03-02T09:00:00Z</updated>\
        <author><name>Ada</name></author><link rel='enclosure' href='/a.mp3' type='audio/mpeg' length='9'/>\
        <content type='html'>&lt;p>Very &lt;b>new&lt;/b></content></entry><entry/></feed>";
    let expected = "# Käse\n\n## [Q & A 1](https://site.test/a?x=1&y=2)\n\n2026-03-02 09:00 UTC, Ada\n\n\
        Very **new**\n\nEnclosure: [audio/mpeg, 9 bytes](https://site.test/a.mp3)\n\n## Untitled";
    assert_eq!(markdown(rss, Selection::default()).as_deref(), Some(expected));
    assert_eq!(markdown(atom, Selection::default()).as_deref(), Some(expected));
    assert_eq!(markdown("<note><feed/></note>", Selection::default()), None);
}

#[test]
fn a_permalink_and_a_media_description_stand_in_for_the_link_and_the_text() {
    let item = "<item><title>A</title><comments>https://site.test/talk</comments><guid>https://site.test/a</guid>\
        <enclosure url='/a.ogg'/><media:description>On Vec&lt;T></media:description></item>";
    assert_eq!(
        markdown(&rss(item), Selection::default()).unwrap(),
        "## [A](https://site.test/a)\n\nOn Vec\\<T>\n\nEnclosure: [file](https://site.test/a.ogg)"
    );
}

#[test]
fn limit_keeps_the_newest_entries_and_since_the_later_ones() {
    let item =
        |day| format!("<item><title>{day}</title><pubDate>0{day} Jan 2000 00:00:00 GMT</pubDate></item>");
    let feed = rss(&[1, 3, 2].map(item).concat());
    assert_eq!(
        markdown(&feed, Selection { limit: Some(1), since: Some(946_771_200) }).unwrap(),
        "## 3\n\n2000-01-03 00:00 UTC\n\n(1 more entries are left out by `limit`.)\n\n(1 entries are older than `since`.)"
    );
}
