//! Splitting a PDF into sections. Headings are recognised by their font size.

use std::collections::BTreeMap;

use silica_pdf::Line;

use crate::formats::Section;

/// A heading's letters are at least this much larger than the text's, in percent.
const LARGER_PERCENT: u32 = 112;
const MAX_HEADING_CHARS: usize = 150;

/// With fewer than two headings, a document of several pages has a section for each page.
pub(super) fn sections(pages: &[(u32, Vec<Line>)]) -> Vec<Section> {
    let lines = || pages.iter().flat_map(|(page, lines)| lines.iter().map(move |line| (*page, line)));
    let mut letters: BTreeMap<u32, usize> = BTreeMap::new();
    lines().for_each(|(_, line)| *letters.entry(line.size).or_default() += line.text.len());
    let usual = letters.iter().rev().max_by_key(|(_, count)| **count).map_or(0, |(size, _)| *size);
    let is_heading = |line: &Line| {
        line.size.saturating_mul(100) >= usual.max(1).saturating_mul(LARGER_PERCENT)
            && line.text.chars().count() <= MAX_HEADING_CHARS
            && line.text.contains(char::is_alphabetic)
    };
    let mut sections = vec![Section { page: pages.first().map(|(page, _)| *page), ..Section::default() }];
    for (page, line) in lines() {
        let Some(open) = sections.last_mut() else { break };
        let level = letters.range(line.size..).count();
        let goes_on = open.level == level && open.body.is_empty() && open.page == Some(page);
        match is_heading(line) {
            true if goes_on && open.heading.chars().count() <= MAX_HEADING_CHARS => {
                open.heading += &format!(" {}", line.text)
            }
            true => sections.push(Section {
                level,
                heading: line.text.clone(),
                body: String::new(),
                page: Some(page),
            }),
            false => open.body += &format!("{}{}", if open.body.is_empty() { "" } else { "\n" }, line.text),
        }
    }
    if sections.len() > 2 || (sections.len() == 2 && pages.len() == 1) {
        return sections;
    }
    let of_page = |(page, lines): &(u32, Vec<Line>)| Section {
        level: 1,
        heading: format!("Page {page}"),
        body: lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n"),
        page: Some(*page),
    };
    pages.iter().map(of_page).filter(|section| !section.body.is_empty()).collect()
}
