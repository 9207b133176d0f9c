//! Questions about a node of a parsed page.

use htmd::node::Node;

pub(super) fn is(node: &Node<'_>, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

/// The child elements.
pub(super) fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling).filter(|child| child.tag_name().is_some())
}

/// The nearest element in the direction of `step`.
pub(super) fn neighbour<'a>(node: &Node<'a>, step: fn(&Node<'a>) -> Option<Node<'a>>) -> Option<Node<'a>> {
    std::iter::successors(step(node), step).find(|other| other.tag_name().is_some())
}

/// Whether the node or one below it has one of these tags.
pub(super) fn contains(node: &Node<'_>, tags: &[&str]) -> bool {
    node.find(|below| is(below, tags)).is_some()
}

/// Calls `on_node` with the node and all below it.
pub(super) fn visit(node: &Node<'_>, mut on_node: impl FnMut(&Node<'_>)) {
    let _ = node.find(|below| {
        on_node(below);
        false
    });
}

/// All text below the node, as it is written.
pub(super) fn text(node: &Node<'_>) -> String {
    let mut text = String::new();
    visit(node, |below| match below.text() {
        Some(words) => text.push_str(&words),
        None if is(below, &["br"]) => text.push('\n'),
        None => {}
    });
    text
}

/// An attribute in lower case, or an empty string.
pub(super) fn attribute(node: &Node<'_>, name: &str) -> String {
    node.attr(name).map(|value| value.to_ascii_lowercase()).unwrap_or_default()
}

/// Whether the page hides it. React streams a page's content in hidden elements with ids such as `S:1`.
pub(super) fn is_hidden(node: &Node<'_>) -> bool {
    let has_attribute = node.attr("hidden").is_some_and(|how| &*how != "until-found")
        && !attribute(node, "id").starts_with("s:");
    has_attribute || attribute(node, "style").replace(' ', "").contains("display:none")
}
