//! The charts and diagrams in Word and PowerPoint files: a chart's figures as a table, and a diagram's texts as
//! a list.

use std::collections::BTreeMap;

use super::{
    blocks::{self, Blocks},
    package::{Package, Relations},
    sheets,
    xml::{self, Element, Lookup},
};
use crate::markdown::escape;

/// The HTML for a chart or a diagram below `node`, or an empty string if there is neither.
pub(super) fn graphic(package: &Package<'_>, relations: &Relations, node: Element<'_>) -> String {
    let id =
        node.below("chart").find_map(Lookup::relation).or(node.below("relIds").find_map(|it| it.get("dm")));
    let Some(part) = relations.target(id) else { return String::new() };
    let text = package.text(part).unwrap_or_default();
    match xml::parse(&text) {
        Ok(data) if data.root_element().name() == "dataModel" => diagram(data.root_element()),
        Ok(data) => chart(data.root_element()),
        Err(_) => "<p>[A chart or diagram that is damaged]</p>".to_owned(),
    }
}

fn diagram(model: Element<'_>) -> String {
    let mut list = Blocks::default();
    for point in model.below("pt").filter_map(|point| point.at("t")) {
        list.item(0, "", &escape(&point.all("p").map(text).collect::<Vec<_>>().join(" ")));
    }
    list.finish()
}

fn text(node: Element<'_>) -> String {
    node.descendants().filter(|it| matches!(it.name(), "t" | "v")).map(Lookup::words).collect()
}

/// A row for each category, and a column for each series. Series with other categories get their own table.
fn chart(chart: Element<'_>) -> String {
    let title = chart.at("chart/title").map(text).filter(|it| !it.is_empty()).map(|it| format!(": {it}"));
    let mut html = format!("<p>[Chart{}]</p>", escape(&title.unwrap_or_default()));
    let column = |series| {
        let (name, values) = (Lookup::at(series, "tx").map(text), points(series, ["val", "yVal"]));
        (points(series, ["cat", "xVal"]), name.unwrap_or("Value".to_owned()), values)
    };
    let columns: Vec<_> = chart.below("ser").map(column).collect();
    for columns in columns.chunk_by(|a, b| a.0 == b.0) {
        let cell = |text: Option<&String>| blocks::cell(None, None, &escape(text.map_or("", String::as_str)));
        let mut categories = columns[0].0.clone();
        for &index in columns.iter().flat_map(|(.., values)| values.keys()) {
            categories.entry(index).or_insert_with(|| index.saturating_add(1).to_string());
        }
        let header = cell(None) + &columns.iter().map(|(_, name, _)| cell(Some(name))).collect::<String>();
        let rows = categories.iter().map(|(index, category)| {
            cell(Some(category))
                + &columns.iter().map(|(.., values)| cell(values.get(index))).collect::<String>()
        });
        html += &blocks::table(std::iter::once(header).chain(rows));
    }
    html
}

/// The cached values in one of a series' parts, by their index.
fn points(series: Element<'_>, names: [&str; 2]) -> BTreeMap<usize, String> {
    let mut points = BTreeMap::<usize, String>::new();
    let Some(part) = names.iter().find_map(|name| series.at(name)) else { return points };
    let format = part.below("formatCode").next().map(Lookup::words).unwrap_or_default();
    let is_numeric = part.descendants().any(|it| matches!(it.name(), "numCache" | "numLit"));
    for point in part.below("pt") {
        let value = text(point);
        let number = value.parse().ok().filter(|_| is_numeric);
        let shown = points.entry(point.number("idx").unwrap_or(0)).or_default();
        *shown = format!("{} {shown}", number.map_or(value, |number| sheets::shown(number, &format)));
    }
    points
}
