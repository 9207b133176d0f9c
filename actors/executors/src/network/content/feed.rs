//! An RSS or Atom feed as Markdown. Feeds are often malformed, so what can be read of one is.

use std::collections::BTreeMap;

use quick_xml::{
    Reader, escape,
    events::{BytesStart, Event},
};
use url::Url;

use super::{Page, html};

const MOST_ENTRIES: usize = 200;
/// For each part of an entry, the elements that may hold it, the best first.
const DATE: [&str; 4] = ["published", "pubDate", "dc:date", "updated"];
const AUTHOR: [&str; 2] = ["dc:creator", "author"];
const TEXT: [&str; 4] = ["summary", "description", "content:encoded", "content"];

/// The text of the children of a feed or an entry, by name.
#[derive(Default)]
struct Fields(BTreeMap<String, String>);

#[derive(Default)]
struct Feed {
    own: Fields,
    entries: Vec<Fields>,
    depth: usize,
    /// The depth of the entry being read, if one is.
    entry_depth: Option<usize>,
    /// The field being read: its name, its depth and its text so far.
    field: Option<(String, usize, String)>,
}

/// `None` if `xml` is no feed.
pub(super) fn read(xml: &str, url: &Url) -> Option<Page> {
    let mut reader = Reader::from_str(xml);
    let config = reader.config_mut();
    (config.expand_empty_elements, config.check_end_names, config.allow_dangling_amp) = (true, false, true);
    let (mut feed, mut is_feed) = (Feed::default(), false);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag))
                if is_feed || ["rss", "feed", "RDF"].contains(&tag.local_name().as_ref()) =>
            {
                is_feed = true;
                feed.open(&tag);
            }
            Ok(Event::End(_)) => feed.close(),
            Ok(Event::Text(text)) => feed.add(&text),
            Ok(Event::CData(text)) => feed.add(&text),
            Ok(Event::GeneralRef(name)) => feed.add(&unescape(&format!("&{};", &*name))),
            Ok(Event::Start(_) | Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    is_feed.then(|| feed.into_page(url))
}

impl Feed {
    fn open(&mut self, tag: &BytesStart<'_>) {
        self.depth += 1;
        let name = tag.name();
        let attribute = |name| tag.try_get_attribute(name).ok().flatten().map(|found| unescape(&found.value));
        match name.as_ref() {
            _ if self.field.is_some() => self.add(" "),
            "rss" | "feed" | "rdf:RDF" | "channel" => {}
            "item" | "entry" => {
                self.entries.push(Fields::default());
                self.entry_depth = Some(self.depth);
            }
            "link" if attribute("rel").is_some_and(|relation| relation != "alternate") => {}
            "link" => {
                self.field = Some(("link".to_owned(), self.depth, attribute("href").unwrap_or_default()))
            }
            name => self.field = Some((name.to_owned(), self.depth, String::new())),
        }
    }

    fn add(&mut self, more: &str) {
        self.field.iter_mut().for_each(|(_, _, text)| text.push_str(more));
    }

    fn close(&mut self) {
        if let Some((name, _, text)) = self.field.take_if(|(_, depth, _)| *depth == self.depth) {
            let fields = self.entry_depth.and(self.entries.last_mut()).unwrap_or(&mut self.own);
            fields.0.entry(name).or_insert(text);
        }
        self.entry_depth.take_if(|depth| *depth == self.depth);
        self.depth = self.depth.saturating_sub(1);
    }

    fn into_page(self, url: &Url) -> Page {
        let title = self.own.line(&["title"], url);
        let mut parts: Vec<String> = title.iter().map(|title| format!("# {title}")).collect();
        parts.extend(self.own.line(&["description", "subtitle"], url));
        for entry in self.entries.iter().take(MOST_ENTRIES) {
            let title = entry.line(&["title"], url).unwrap_or_else(|| "Untitled".to_owned());
            parts.push(match entry.first(&["link"]).and_then(|link| html::absolute(url, link)) {
                Some(link) => format!("## [{title}]({link})"),
                None => format!("## {title}"),
            });
            let byline: Vec<_> = [entry.first(&DATE), entry.first(&AUTHOR)].into_iter().flatten().collect();
            parts.push(html::one_line(&byline.join(", ")));
            parts.extend(entry.first(&TEXT).map(|text| html::read(text, url).markdown));
        }
        if self.entries.len() > MOST_ENTRIES {
            parts.push(format!("({} more entries are left out.)", self.entries.len() - MOST_ENTRIES));
        }
        parts.retain(|part| !part.is_empty());
        Page { title, markdown: parts.join("\n\n") }
    }
}

impl Fields {
    fn first(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .filter_map(|name| self.0.get(*name))
            .map(|text| text.trim())
            .find(|text| !text.is_empty())
    }

    /// A title is plain text as a rule, but may hold HTML's entities.
    fn line(&self, names: &[&str], url: &Url) -> Option<String> {
        Some(html::one_line(&html::read(&self.first(names)?.replace('<', "&lt;"), url).markdown))
    }
}

/// What XML doesn't know, such as `&nbsp;`, is left for the reading as HTML.
fn unescape(text: &str) -> String {
    escape::unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(xml: &str) -> Option<String> {
        read(xml, &"https://site.test/feed".parse().unwrap()).map(|page| page.markdown)
    }

    #[test]
    fn rss_and_atom_read_alike_and_other_xml_is_no_feed() {
        let rss = "<?xml version='1.0'?><rss><channel><image><title>Logo</title></image><title>News</title>\
            <item><title>Q & A&nbsp;1</title><link>/a?x=1&amp;y=2</link><pubDate>Monday</pubDate>\
            <description><![CDATA[<p>Very <b>new</b></p>]]></description></item><item><title>Cut off";
        let atom = "<feed xmlns='http://www.w3.org/2005/Atom'><title>News</title><entry><title>Q &amp; A 1</title>\
            <link rel='self' href='/self'/><link href='/a?x=1&amp;y=2'/><updated>Monday</updated>\
            <content type='html'>&lt;p>Very &lt;b>new&lt;/b></content></entry><entry/></feed>";
        let expected =
            "# News\n\n## [Q & A 1](https://site.test/a?x=1&y=2)\n\nMonday\n\nVery **new**\n\n## Untitled";
        assert_eq!(markdown(rss).as_deref(), Some(expected));
        assert_eq!(markdown(atom).as_deref(), Some(expected));
        assert_eq!(markdown("<note><feed/></note>"), None);
    }
}
