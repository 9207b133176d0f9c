//! A Word document's styles and list definitions.

use std::collections::{HashMap, HashSet};

use super::{
    numbering::{Counter, Level},
    xml::{Element, Lookup},
};

/// Styles may be based on each other in a circle.
const MAX_ANCESTORS: usize = 16;

pub(super) struct Styles<'a> {
    styles: HashMap<&'a str, Element<'a>>,
    lists: HashMap<&'a str, Element<'a>>,
    definitions: HashMap<&'a str, Element<'a>>,
    /// Lists that share a definition share their numbers.
    counters: HashMap<&'a str, Counter>,
    /// The levels of lists that have had an item.
    begun: HashSet<(&'a str, usize)>,
}

impl<'a> Styles<'a> {
    pub fn new(styles: Element<'a>, numbering: Element<'a>) -> Self {
        let by_id =
            |root: Element<'a>, name, id| root.all(name).filter_map(|it| Some((it.get(id)?, it))).collect();
        Self {
            styles: by_id(styles, "style", "styleId"),
            lists: by_id(numbering, "num", "numId"),
            definitions: by_id(numbering, "abstractNum", "abstractNumId"),
            counters: HashMap::new(),
            begun: HashSet::new(),
        }
    }

    /// A paragraph or a run, then its style, and then those that this is based on.
    fn sources(&self, node: Element<'a>) -> impl Iterator<Item = Element<'a>> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let own = style(node.value("pPr/pStyle").or(node.value("rPr/rStyle")));
        let chain = std::iter::successors(own, move |it| style(it.value("basedOn")));
        std::iter::once(node).chain(chain.take(MAX_ANCESTORS))
    }

    /// A property such as `rPr/b`, which the node has itself or through its style.
    pub fn property(&self, node: Element<'a>, path: &str) -> Option<Element<'a>> {
        self.sources(node).find_map(|source| source.at(path))
    }

    /// The name of the node's style in lower case. Built-in styles have English names in every language.
    pub fn name(&self, node: Element<'a>) -> String {
        let name = self.sources(node).nth(1).and_then(|style| style.value("name"));
        name.or(node.value("pPr/pStyle")).unwrap_or_default().to_lowercase()
    }

    /// The level of a heading, from 1.
    pub fn heading(&self, paragraph: Element<'a>) -> Option<usize> {
        let by_name = |name: &str| match name.strip_prefix("heading") {
            Some(level) => level.trim().parse().ok(),
            None => (name == "title").then_some(1),
        };
        let outline = || self.property(paragraph, "pPr/outlineLvl")?.number("val").filter(|&it| it < 9);
        by_name(&self.name(paragraph)).or_else(|| Some(outline()? + 1))
    }

    /// Counts a paragraph that is an item of a list, and returns its level and its label.
    pub fn item(&mut self, paragraph: Element<'a>) -> Option<(usize, String)> {
        let id = self.property(paragraph, "pPr/numPr/numId")?.get("val")?;
        let level = self.property(paragraph, "pPr/numPr/ilvl").and_then(|it| it.number("val")).unwrap_or(0);
        let list = *self.lists.get(id)?;
        let mut definition = *self.definitions.get(list.value("abstractNumId")?)?;
        if let Some(link) = definition.value("numStyleLink") {
            definition = *self.definitions.values().find(|it| it.value("styleLink") == Some(link))?;
        }
        let find =
            |parent: Element<'a>, name, level| parent.all(name).find(|it| it.number("ilvl") == Some(level));
        let new_start = |level| find(list, "lvlOverride", level)?.at("startOverride")?.number("val");
        let counter = self.counters.entry(definition.get("abstractNumId")?).or_default();
        if self.begun.insert((id, level)) && new_start(level).is_some() {
            counter.restart(level);
        }
        let style = |level| {
            let own = find(list, "lvlOverride", level).and_then(|it| it.at("lvl"));
            let style = own.or(find(definition, "lvl", level)).map(level_style).unwrap_or_default();
            Level { start: new_start(level).unwrap_or(style.start), ..style }
        };
        // "List Bullet 2" is a list of its own that is only indented further.
        let label = counter.next(level, style);
        let name = self.name(paragraph);
        let indent = name.strip_prefix("list ").and_then(|it| it.rsplit(' ').next()?.parse::<usize>().ok());
        Some((level.max(indent.unwrap_or(1).saturating_sub(1)), label))
    }
}

fn level_style(level: Element<'_>) -> Level {
    let format = level.value("numFmt").unwrap_or_default();
    let numeral = match format {
        "lowerLetter" => "a",
        "upperLetter" => "A",
        "lowerRoman" => "i",
        "upperRoman" => "I",
        "decimalZero" => "01",
        _ => "1",
    };
    let pattern = level.value("lvlText").filter(|_| !matches!(format, "bullet" | "none")).unwrap_or_default();
    let start = level.at("start").and_then(|start| start.number("val")).unwrap_or(0);
    Level { numeral, pattern: pattern.to_owned(), start }
}
