//! A pass over a page's tokens that keeps the tree small.
//!
//! The parser's time grows with the square of the depth, and it reopens every unclosed formatting element in
//! each later paragraph. This pass bounds both, and leaves out scripts and styles. It also reads `<title/>` as
//! XHTML does, which books need.

use std::{cell::RefCell, collections::BTreeSet};

use html5ever::{
    LocalName, TokenizerResult,
    tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, states::RawKind},
};

use crate::markdown::{escape, one_line};

/// Beyond this depth, plain containers are left out; beyond twice as much, all elements are. Text stays.
const MAX_DEPTH: usize = 200;
const MAX_OPEN_FORMATTING: usize = 12;
const VOID: &str = "area base br col embed frame hr img input link meta param source track wbr";
const FORMATTING: &str = "b big code em font i nobr s small strike strong tt u";
/// A start tag of these ends an open element of the same name, unless a list or a table lies between them.
const SELF_ENDING: &str = "a dd dt li option p td th tr";

#[derive(Default)]
pub(super) struct Tidied {
    pub html: String,
    pub title: Option<String>,
    pub base: Option<String>,
    /// The selectors, such as `.old` and `span.old`, that the page's own style sheets strike through.
    pub struck_selectors: BTreeSet<String>,
    open: Vec<LocalName>,
    /// The text so far of an element that holds no markup, such as a script.
    raw: Option<String>,
}

pub(super) fn tidy(html: &str) -> Tidied {
    let (tokenizer, input) = (Tokenizer::new(Sink::default(), Default::default()), BufferQueue::default());
    input.push_back(html.into());
    while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
    tokenizer.end();
    tokenizer.sink.0.take()
}

#[derive(Default)]
struct Sink(RefCell<Tidied>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let page = &mut *self.0.borrow_mut();
        match (token, &mut page.raw) {
            (Token::CharacterTokens(text), Some(raw)) => raw.push_str(&text),
            (Token::CharacterTokens(text), None) => page.html.push_str(&escape(&text)),
            (Token::TagToken(tag), _) if tag.kind == TagKind::EndTag => page.end(&tag.name),
            (Token::TagToken(tag), _) => match raw_kind(&tag.name) {
                Some(_) if tag.self_closing => {}
                Some(kind) => {
                    page.raw = Some(String::new());
                    return TokenSinkResult::RawData(kind);
                }
                None => page.start(&tag),
            },
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

fn raw_kind(name: &str) -> Option<RawKind> {
    match name {
        "script" => Some(RawKind::ScriptData),
        "style" | "iframe" | "noembed" | "noframes" | "xmp" => Some(RawKind::Rawtext),
        "title" | "textarea" => Some(RawKind::Rcdata),
        _ => None,
    }
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

impl Tidied {
    fn start(&mut self, tag: &Tag) {
        // Books write MathML with a prefix.
        let name = tag.name.strip_prefix("m:").or(tag.name.strip_prefix("mml:")).unwrap_or(&tag.name);
        let href = tag.attrs.iter().find(|attribute| &*attribute.name.local == "href");
        if name == "base" && self.base.is_none() {
            self.base = href.map(|href| href.value.to_string());
        }
        if is_among(name, SELF_ENDING) {
            let ends_search = |open: &LocalName| *open == tag.name || is_among(open, "table ul ol dl");
            if let Some(at) = self.open.iter().rposition(ends_search).filter(|&at| self.open[at] == tag.name)
            {
                self.close_from(at);
            }
        }
        let is_void = is_among(name, VOID);
        if !is_void && !self.has_room_for(name) {
            return self.html.push_str(if is_among(name, FORMATTING) { "" } else { " " });
        }
        self.html.extend(["<", name]);
        for attribute in &tag.attrs {
            self.html.extend([" ", &attribute.name.local, "=\"", &escape(&attribute.value), "\""]);
        }
        self.html.push('>');
        if !is_void {
            self.open.push(tag.name.clone());
            if tag.self_closing && href.is_none() {
                self.end(&tag.name);
            }
        }
    }

    fn has_room_for(&self, name: &str) -> bool {
        if is_among(name, FORMATTING) && !is_among(name, "s strike code") {
            return self.open.iter().filter(|open| is_among(open, FORMATTING)).count() < MAX_OPEN_FORMATTING;
        }
        self.open.len() < if is_among(name, "div span center section") { MAX_DEPTH } else { 2 * MAX_DEPTH }
    }

    fn end(&mut self, name: &LocalName) {
        match (self.raw.take(), &**name) {
            (Some(text), "title") if self.title.is_none() && !self.open.iter().any(|open| open == "svg") => {
                self.title = Some(one_line(&text)).filter(|title| !title.is_empty());
            }
            (Some(text), "textarea" | "xmp") => self.html.extend(["<pre>", &escape(&text), "</pre>"]),
            (Some(text), "style") => self.struck_selectors.extend(struck_selectors(&text)),
            (Some(_), _) => {}
            (None, written) => {
                if let Some(at) = self.open.iter().rposition(|open| open == name) {
                    self.close_from(at + 1);
                    self.open.pop();
                }
                self.html.extend(["</", written.trim_start_matches("mml:").trim_start_matches("m:"), ">"]);
            }
        }
    }

    /// Forgets the elements from this depth on, and closes those that the parser would reopen.
    fn close_from(&mut self, depth: usize) {
        for name in self.open.drain(depth..).rev().filter(|name| is_among(name, FORMATTING)) {
            self.html.extend(["</", &name, ">"]);
        }
    }
}

/// The selectors that strike text through, if they are only a class with an optional tag.
fn struck_selectors(css: &str) -> impl Iterator<Item = String> {
    let rules = css.split('}').filter_map(|rule| rule.rsplit_once('{'));
    let selectors =
        rules.filter(|(_, body)| body.contains("line-through")).flat_map(|(head, _)| head.split(','));
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
    selectors
        .filter_map(|selector| selector.trim().split_once('.'))
        .filter(move |(tag, class)| is_name(tag) && is_name(class))
        .map(|(tag, class)| format!("{tag}.{class}").to_ascii_lowercase())
}
