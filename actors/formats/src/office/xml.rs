//! Finding things in XML by their local names. The strict and the usual dialect of Office differ only in their
//! namespaces.

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, Result};

pub(super) fn parse(text: &str) -> Result<Document<'_>> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text.trim_start(), options).map_err(Error::damaged)
}

/// A node that lives as long as its text.
pub(super) type Element<'a> = Node<'a, 'a>;

pub(super) trait Lookup<'a>: Copy {
    fn name(self) -> &'a str;
    fn get(self, attribute: &str) -> Option<&'a str>;
    /// The child elements of this name.
    fn all(self, name: &str) -> impl Iterator<Item = Element<'a>>;
    /// The elements of this name at any depth.
    fn below(self, name: &str) -> impl Iterator<Item = Element<'a>>;
    /// The first element at a path such as `pPr/numPr`.
    fn at(self, path: &str) -> Option<Element<'a>>;
    /// The attribute that names one of the part's relations, where there may be a plain `id` too.
    fn relation(self) -> Option<&'a str>;
    /// All text below the element.
    fn words(self) -> String;

    /// The attribute `val` of the element at a path.
    fn value(self, path: &str) -> Option<&'a str> {
        self.at(path)?.get("val")
    }

    fn number(self, attribute: &str) -> Option<usize> {
        self.get(attribute)?.trim().parse().ok()
    }
}

impl<'a> Lookup<'a> for Element<'a> {
    fn name(self) -> &'a str {
        self.tag_name().name()
    }

    fn get(self, attribute: &str) -> Option<&'a str> {
        self.attributes().find(|it| it.name() == attribute).map(|it| it.value())
    }

    fn all(self, name: &str) -> impl Iterator<Item = Element<'a>> {
        self.children().filter(move |child| child.name() == name)
    }

    fn below(self, name: &str) -> impl Iterator<Item = Element<'a>> {
        self.descendants().filter(move |node| node.name() == name)
    }

    fn at(self, path: &str) -> Option<Element<'a>> {
        path.split('/').try_fold(self, |node, name| node.all(name).next())
    }

    fn relation(self) -> Option<&'a str> {
        self.attributes().find(|it| it.name() == "id" && it.namespace().is_some()).map(|it| it.value())
    }

    fn words(self) -> String {
        self.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
    }
}

/// Whether an attribute's value switches something on.
pub(super) fn is_on(value: &str) -> bool {
    !matches!(value, "0" | "false" | "off" | "none" | "noStrike")
}
