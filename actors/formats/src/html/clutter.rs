//! Recognising what a site repeats around each page: navigation, cookie banners and footers.
//!
//! Losing content is worse than keeping clutter. So an element needs a telling tag, role or name, and is kept
//! anyway if it holds the main heading or much prose.

use htmd::node::Node;

use super::node::{self, attribute, children, contains};

const CONTAINERS: [&str; 11] =
    ["div", "nav", "header", "footer", "aside", "section", "ul", "ol", "form", "dialog", "table"];
const NAVIGATION_WORDS: [&str; 12] = [
    "nav",
    "navbar",
    "navigation",
    "navbox",
    "menu",
    "menubar",
    "breadcrumb",
    "breadcrumbs",
    "sidebar",
    "masthead",
    "topbar",
    "portlet",
];
const FOOTER_NAMES: [&str; 6] =
    ["footer", "sitefooter", "pagefooter", "globalfooter", "mainfooter", "colophon"];
const CONSENT_WORDS: [&str; 7] = ["cookie", "consent", "gdpr", "onetrust", "didomi", "usercentrics", "cmplz"];
const BANNER_WORDS: [&str; 12] = [
    "banner", "notice", "bar", "popup", "dialog", "modal", "overlay", "law", "warning", "message", "alert",
    "sdk",
];
/// With more text than this outside its links, an element is no navigation or footer.
const MAX_PROSE_BYTES: usize = 2000;

pub(super) fn is_clutter(node: &Node<'_>) -> bool {
    if !node::is(node, &CONTAINERS) {
        let is_jump = node::is(node, &["a"]) && attribute(node, "href").starts_with('#');
        return is_jump && node::text(node).trim().to_lowercase().starts_with("skip to ");
    }
    let (role, names) = (attribute(node, "role"), attribute(node, "id") + " " + &attribute(node, "class"));
    let is = |tag, its_role| node::is(node, &[tag]) || role == its_role;
    let is_named_navigation = names.split([' ', '-', '_']).any(|word| NAVIGATION_WORDS.contains(&word));
    let is_named_footer = names.split(' ').any(|name| FOOTER_NAMES.contains(&&*name.replace(['-', '_'], "")));
    let is_clutter = if is_cookie_banner(node, &format!("{names} {role} {}", attribute(node, "aria-label"))) {
        true
    } else if is("nav", "navigation") || role == "search" {
        !leads_to_next_page(node) && text_bytes(node).prose < MAX_PROSE_BYTES
    } else if is("footer", "contentinfo") || is_named_footer {
        !is_in_content(node) && !is_in_card(node) && text_bytes(node).prose < MAX_PROSE_BYTES
    } else if is("header", "banner") || is("aside", "complementary") || is_named_navigation {
        !is_in_content(node) && !is_in_card(node) && !leads_to_next_page(node) && is_mostly_links(node)
    } else {
        false
    };
    is_clutter && node.find(|below| is_main(below) || node::is(below, &["h1"])).is_none()
}

/// A name alone is not enough, since a recipe is about cookies too and a study has a consent form.
fn is_cookie_banner(node: &Node<'_>, names: &str) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| names.contains(word));
    if !has(&CONSENT_WORDS) || is_in_content(node) {
        return false;
    }
    let text = node::text(node).to_lowercase();
    let is_about_cookies = text.contains("cookie") || text.contains("privacy");
    is_about_cookies && (has(&BANNER_WORDS) || contains(node, &["button"]) || has(&["consent"]))
}

fn is_main(node: &Node<'_>) -> bool {
    node::is(node, &["main"]) || attribute(node, "role") == "main"
}

fn is_in_content(node: &Node<'_>) -> bool {
    std::iter::successors(node.parent(), Node::parent)
        .any(|above| is_main(&above) || node::is(&above, &["article", "blockquote", "figure", "li"]))
}

/// Whether its parent's neighbour has the same part, as the cards of a list of products do.
fn is_in_card(node: &Node<'_>) -> bool {
    let is_alike = |other: Node<'_>| {
        other.tag_name() == node.tag_name() && attribute(&other, "class") == attribute(node, "class")
    };
    let Some(parent) = node.parent() else { return false };
    let mut neighbours = [Node::prev_sibling, Node::next_sibling].into_iter();
    neighbours.any(|step| node::neighbour(&parent, step).is_some_and(|card| children(&card).any(is_alike)))
}

fn leads_to_next_page(node: &Node<'_>) -> bool {
    let leads = |below: &Node<'_>| {
        let names = attribute(below, "class") + &attribute(below, "aria-label");
        attribute(below, "rel") == "next" || names.contains("paginat") || names.contains("pager")
    };
    node.find(leads).is_some()
}

fn is_mostly_links(node: &Node<'_>) -> bool {
    let TextBytes { prose, linked } = text_bytes(node);
    linked > 2 * prose && prose < MAX_PROSE_BYTES
}

struct TextBytes {
    prose: usize,
    linked: usize,
}

fn text_bytes(node: &Node<'_>) -> TextBytes {
    let size = |node: &Node<'_>| node::text(node).split_whitespace().map(str::len).sum::<usize>();
    let mut linked = 0;
    node::visit(node, |below| {
        linked += if node::is(below, &["a", "button", "select"]) { size(below) } else { 0 }
    });
    TextBytes { prose: size(node).saturating_sub(linked), linked }
}
