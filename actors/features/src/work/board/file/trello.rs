//! Trello's JSON export, turned into a board file.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use silica_core::Result;

use super::fields::Fields;

/// This column takes archived cards, and the cards of lists that are archived or missing.
const ARCHIVE: &str = "Archived";

/// A card that is marked as complete gets this label.
const DONE: &str = "Done";

/// The labels, members, checklists, comments and custom fields that cards refer to, by id.
#[derive(Default)]
struct Parts {
    labels: HashMap<String, String>,
    /// The colour of each label, by its name.
    colors: Map<String, Value>,
    members: HashMap<String, String>,
    checklists: HashMap<String, Vec<String>>,
    comments: HashMap<String, Vec<Value>>,
    /// Each custom field's position and name.
    fields: HashMap<String, (usize, String)>,
    /// The choices of all dropdown fields.
    options: HashMap<String, String>,
}

pub(super) fn convert(mut board: Fields) -> Result<Value> {
    let mut parts = Parts::take(&mut board)?;
    let (mut columns, mut index_of) = (Vec::new(), HashMap::new());
    for mut list in in_order(board.objects("lists")?).into_iter().filter(|list| list.peek("closed") != true) {
        index_of.insert(list.required("id")?, columns.len());
        columns.push((list.required("name")?, Vec::new()));
    }
    let mut archived = Vec::new();
    for mut card in in_order(board.objects("cards")?) {
        let list = card.required("idList")?;
        match index_of.get(&list).filter(|_| card.peek("closed") != true) {
            Some(&index) => columns[index].1.push(parts.card(card)?),
            None => archived.push(parts.card(card)?),
        }
    }
    columns.extend((!archived.is_empty()).then(|| (ARCHIVE.to_owned(), archived)));
    let columns: Value =
        columns.into_iter().map(|(name, cards)| json!({"name": name, "cards": cards})).collect();
    Ok(json!({
        "name": board.required("name")?, "description": board.text("desc")?.unwrap_or_default(),
        "updatedAt": board.time("dateLastActivity")?, "columns": columns, "labelColors": parts.colors,
    }))
}

impl Parts {
    fn take(board: &mut Fields) -> Result<Self> {
        let mut parts = Self::default();
        for mut label in board.objects("labels")? {
            let color = label.peek("color").as_str().map(nearest_color);
            let name = label_name(&mut label)?;
            parts.colors.extend(name.clone().zip(color.map(Value::from)));
            parts.labels.extend(label.text("id")?.zip(name));
        }
        for mut member in board.objects("members")? {
            parts.members.extend(member.text("id")?.zip(member.text("fullName")?));
        }
        for (position, mut field) in in_order(board.objects("customFields")?).into_iter().enumerate() {
            for mut option in field.objects("options")? {
                parts.options.extend(option.text("id")?.zip(field_value(option.peek("value"))));
            }
            parts.fields.extend(field.text("id")?.zip(field.text("name")?.map(|name| (position, name))));
        }
        for mut checklist in in_order(board.objects("checklists")?) {
            let mut lines =
                vec![format!("**{}**\n", checklist.text("name")?.as_deref().unwrap_or("Checklist"))];
            for mut item in in_order(checklist.objects("checkItems")?) {
                let mark = if item.peek("state") == "complete" { 'x' } else { ' ' };
                let member = item.text("idMember")?.and_then(|id| parts.members.get(&id).cloned());
                let details = member.into_iter().chain(item.text("due")?.map(|time| format!("due {time}")));
                let details: String = details.map(|detail| format!(" ({detail})")).collect();
                lines.push(format!("- [{mark}] {}{details}", item.required("name")?));
            }
            parts.checklists.entry(checklist.required("idCard")?).or_default().push(lines.join("\n"));
        }
        // The newest action comes first. Those with a text are comments, written there or copied with a card.
        for mut action in
            board.objects("actions")?.into_iter().rev().filter(|it| it.peek("data")["text"].is_string())
        {
            let (time, data) = (action.time("date")?, action.peek("data"));
            let card = data["card"]["id"].as_str().or(data["idCard"].as_str()).unwrap_or_default();
            let mut comment = json!({"text": data["text"].as_str().unwrap_or_default(), "createdAt": time});
            if let Some(name) = action.peek("memberCreator")["fullName"].as_str() {
                comment["authorName"] = name.into();
            }
            parts.comments.entry(card.to_owned()).or_default().push(comment);
        }
        parts
            .comments
            .values_mut()
            .for_each(|all| all.sort_by(|a, b| a["createdAt"].as_str().cmp(&b["createdAt"].as_str())));
        Ok(parts)
    }

    fn card(&mut self, mut card: Fields) -> Result<Value> {
        let id = card.text("id")?.unwrap_or_default();
        let mut paragraphs: Vec<String> = card.text("desc")?.into_iter().collect();
        paragraphs.extend(self.checklists.remove(&id).unwrap_or_default());
        let is_done = card.peek("dueComplete") == true || card.peek("badges")["dueComplete"] == true;
        paragraphs.extend(card.text("start")?.map(|time| format!("Start: {time}")));
        paragraphs.extend(is_done.then(|| DONE.to_owned()));
        let place =
            [card.text("locationName")?, card.text("address")?].into_iter().flatten().collect::<Vec<_>>();
        paragraphs.extend((!place.is_empty()).then(|| format!("Place: {}", place.join(", "))));
        paragraphs.extend(self.custom_fields(&mut card)?);
        let members = card.texts("idMembers")?;
        let members: Vec<&str> =
            members.iter().filter_map(|id| self.members.get(id)).map(String::as_str).collect();
        paragraphs.extend((!members.is_empty()).then(|| format!("Members: {}", members.join(", "))));
        let mut labels = Vec::new();
        for mut label in card.objects("labels")? {
            labels.extend(label_name(&mut label)?);
        }
        if labels.is_empty() {
            labels.extend(card.texts("idLabels")?.iter().filter_map(|id| self.labels.get(id)).cloned());
        }
        if is_done && !labels.iter().any(|label| label.eq_ignore_ascii_case(DONE)) {
            labels.push(DONE.to_owned());
        }
        let mut links = Vec::new();
        for mut attachment in card.objects("attachments")? {
            let title = attachment.text("name")?.unwrap_or_default();
            links.extend(attachment.text("url")?.map(|url| json!({"url": url, "title": title})));
        }
        // An id begins with the time at which it was made.
        let created =
            id.get(..8).filter(|_| id.len() == 24).and_then(|hex| u32::from_str_radix(hex, 16).ok());
        let mut converted = json!({
            "heading": card.required("name")?, "content": paragraphs.join("\n\n"), "labels": labels, "links": links,
            "comments": self.comments.remove(&id), "createdAt": created, "updatedAt": card.time("dateLastActivity")?,
        });
        if let Some(due) = card.text("due")? {
            (converted["dueAt"], converted["dueComplete"]) = (due.into(), is_done.into());
        }
        Ok(converted)
    }

    /// A card's custom fields, each as `Name: value`, in the board's order.
    fn custom_fields(&self, card: &mut Fields) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for mut item in card.objects("customFieldItems")? {
            let chosen = item.text("idValue")?.and_then(|id| self.options.get(&id).cloned());
            let known = item.text("idCustomField")?.and_then(|id| self.fields.get(&id));
            let (position, name) =
                known.map_or((usize::MAX, "Custom field"), |(at, name)| (*at, name.as_str()));
            let value = chosen.or_else(|| field_value(item.peek("value")));
            fields.extend(value.map(|value| (position, format!("{name}: {value}"))));
        }
        fields.sort();
        Ok(fields.into_iter().map(|(_, field)| field).collect())
    }
}

/// The value of a custom field, which is an object with one of `text`, `number`, `date` and `checked`.
fn field_value(value: &Value) -> Option<String> {
    let (kind, value) = value.as_object()?.iter().find(|(_, value)| !value.is_null())?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Some(if kind == "checked" { if text == "true" { "yes" } else { "no" }.to_owned() } else { text })
}

/// A label without a name is known by its colour.
fn label_name(label: &mut Fields) -> Result<Option<String>> {
    Ok(label.text("name")?.or(label.text("color")?))
}

/// Trello has more colours than a board, and shades such as `green_dark`.
fn nearest_color(color: &str) -> String {
    match color.split('_').next().unwrap_or_default() {
        "sky" => "blue",
        "lime" => "green",
        "black" => "slate",
        other => other,
    }
    .to_owned()
}

fn in_order(mut items: Vec<Fields>) -> Vec<Fields> {
    let position =
        |item: &Fields| item.peek("pos").as_f64().or_else(|| item.peek("pos").as_str()?.parse().ok());
    items.sort_by(|a, b| position(a).unwrap_or(f64::MAX).total_cmp(&position(b).unwrap_or(f64::MAX)));
    items
}
