//! What each element of a page becomes.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
};

use htmd::{
    Element,
    element_handler::{Context, ContextKind, Handlers},
    node::Node,
};
use url::Url;

use super::{
    absolute, clutter, math,
    node::{self, attribute, contains},
    table,
};
use crate::markdown::one_line;

const BLOCKS: [&str; 11] = ["p", "div", "table", "ul", "ol", "pre", "h1", "h2", "h3", "h4", "blockquote"];
const STRUCK_CLASSES: [&str; 5] =
    ["line-through", "text-decoration-line-through", "strikethrough", "strike", "a-text-strike"];
/// A shorter `noscript` only asks for scripts to be switched on. A longer one is the page's content.
const MIN_NOSCRIPT_BYTES: usize = 400;

#[derive(Default)]
pub(super) struct Rules {
    pub base: Option<Url>,
    pub full: bool,
    pub struck_selectors: BTreeSet<String>,
    pub is_trimmed: AtomicBool,
}

impl Rules {
    pub fn convert(&self, handlers: &dyn Handlers, element: &Element<'_>) -> Option<String> {
        let Element { node, tag, context, .. } = *element;
        let usual = || handlers.fallback(element).map(|result| result.content);
        if matches!(tag, "html" | "body") {
            return usual();
        }
        if is_invisible(node) {
            return None;
        }
        if !self.full && clutter::is_clutter(node) {
            self.is_trimmed.store(true, Ordering::Relaxed);
            return Some("\n\n".to_owned());
        }
        let inner = || handlers.walk_children_content(node, context);
        let markdown = match tag {
            _ if context.literal => return usual(),
            "table" => table::convert(handlers, node),
            "math" => math::convert(node),
            "pre" if !contains(node, &["code"]) => code_block(&node::text(node)),
            "td" | "th" => handlers.walk_children_content(node, Context::BLOCK),
            "a" => self.link(handlers, element),
            "img" => self.image(node)?,
            "input" => input(node)?,
            "sup" | "sub" => raised_or_lowered(node, &inner()),
            "rt" => format!("({})", inner()),
            "q" => format!("“{}”", inner()),
            "button" | "label" => format!("{} ", inner()),
            // The converter would join the blocks inside these, or put one pair of marks around them all.
            "span" if !attribute(node, "class").contains("math") => inner(),
            "b" | "strong" | "i" | "em" if contains(node, &BLOCKS) => inner(),
            _ => usual()?,
        };
        Some(if self.is_struck(node) && tag != "table" { struck(&markdown) } else { markdown })
    }

    /// Whether the element's text is struck through. A row passes that on to its cells.
    fn is_struck(&self, node: &Node<'_>) -> bool {
        let tags = ["", node.tag_name().unwrap_or_default()];
        let is_selected =
            |class| tags.iter().any(|tag| self.struck_selectors.contains(&format!("{tag}.{class}")));
        node::is(node, &["s", "del", "strike"])
            || attribute(node, "style").contains("line-through")
            || attribute(node, "class")
                .split_whitespace()
                .any(|it| STRUCK_CLASSES.contains(&it) || is_selected(it))
            || (node::is(node, &["td", "th"]) && node.parent().is_some_and(|row| self.is_struck(&row)))
    }

    fn link(&self, handlers: &dyn Handlers, element: &Element<'_>) -> String {
        let href = element.node.attr("href").filter(|href| !href.starts_with('#'));
        let target = href.and_then(|href| absolute(self.base.as_ref(), &href));
        let Some(target) = target.filter(|_| !contains(element.node, &["table"])) else {
            return handlers.walk_children_content(element.node, element.context);
        };
        let inline = Context { kind: ContextKind::Inline, ..element.context };
        let content = handlers.walk_children_content(element.node, inline);
        within_spaces(&content, |words| format!("[{}]({target})", one_line(words)))
    }

    /// A picture without a description tells a reader nothing.
    fn image(&self, node: &Node<'_>) -> Option<String> {
        let words = Some(one_line(&node.attr("alt")?).replace(['[', ']'], "")).filter(|it| !it.is_empty())?;
        Some(match node.attr("src").and_then(|source| absolute(self.base.as_ref(), &source)) {
            Some(source) => format!("![{words}]({source})"),
            None => words,
        })
    }
}

/// Wikipedia and KaTeX give a formula twice: as MathML, which may be hidden, and then as a drawing.
fn is_invisible(node: &Node<'_>) -> bool {
    let is_formula = |node: &Node<'_>| node::children(node).next().is_some_and(|it| node::is(&it, &["math"]));
    let is_drawn_formula = attribute(node, "aria-hidden") == "true"
        && node::neighbour(node, Node::prev_sibling).is_some_and(|before| is_formula(&before));
    node::is(node, &["head", "template", "svg", "object", "canvas", "select", "datalist", "rp"])
        || (node::is(node, &["noscript"]) && one_line(&node::text(node)).len() < MIN_NOSCRIPT_BYTES)
        || (node::is_hidden(node) && !is_formula(node))
        || is_drawn_formula
}

/// Rewrites the text between its leading and trailing white space, if there is any text.
fn within_spaces(text: &str, rewrite: impl FnOnce(&str) -> String) -> String {
    let (before, rest) = text.split_at(text.len() - text.trim_start().len());
    let (words, after) = rest.split_at(rest.trim_end().len());
    if words.is_empty() { text.to_owned() } else { format!("{before}{}{after}", rewrite(words)) }
}

/// Marks each line, after any mark of a heading, a list or a quotation.
fn struck(markdown: &str) -> String {
    let line = |line: &str| {
        let is_mark = |word: &&str| word.trim().chars().all(|c| matches!(c, '#' | '-' | '>'));
        let (marks, rest) = line.split_at(line.split_inclusive(' ').take_while(is_mark).map(str::len).sum());
        marks.to_owned() + &within_spaces(rest, |words| format!("~~{}~~", words.replace("~~", "")))
    };
    markdown.split_inclusive('\n').map(line).collect()
}

/// Writes `10^6`, `x^(n+1)` and `H₂O`. Marks that can't be mistaken for a part of their word stay as they are.
fn raised_or_lowered(node: &Node<'_>, content: &str) -> String {
    let is_raised = node::is(node, &["sup"]);
    let next = node.next_sibling().and_then(|next| node::text(&next).chars().next());
    let is_followed = next.is_some_and(char::is_alphanumeric) && !content.ends_with(' ');
    within_spaces(content, |words| {
        let lowered = |digit: char| char::from_u32('₀' as u32 + digit.to_digit(10)?);
        let is_mark =
            words.starts_with("\\[") || words.starts_with("[\\[") || !words.contains(char::is_alphanumeric);
        match words.chars().map(lowered).collect::<Option<String>>() {
            Some(digits) if !is_raised => digits,
            _ if is_raised
                && (["st", "nd", "rd", "th"].contains(&words) || is_mark)
                && !matches!(words, "+" | "-" | "−") =>
            {
                words.to_owned()
            }
            _ => {
                let (sign, group) = (if is_raised { '^' } else { '_' }, math::group(words));
                if is_followed && group == words {
                    format!("{sign}({words})")
                } else {
                    format!("{sign}{group}")
                }
            }
        }
    })
}

fn input(node: &Node<'_>) -> Option<String> {
    let is_checked = node.attr("checked").is_some();
    let is_in_text = node.parent().is_some_and(|parent| node::is(&parent, &["li", "td", "p", "label"]));
    (is_in_text && attribute(node, "type") == "checkbox")
        .then(|| if is_checked { "[x] " } else { "[ ] " }.into())
}

fn code_block(code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, code) = ("`".repeat(longest_run.max(2) + 1), code.trim_start_matches('\n').trim_end());
    if code.is_empty() { String::new() } else { format!("\n\n{fence}\n{code}\n{fence}\n\n") }
}
