//! Reading a board file, a backup of several, or Trello's export.

use std::collections::HashSet;

use serde_json::Value;
use silica_core::{Core, Error, Result, text};
use silica_events::{
    BoardInfo, BoardOpened, Card, CardContent, CardLink, ColumnInfo, Comment, Seq, Timestamp,
};

use super::{LONGEST_FILE_BYTES, fields::Fields, trello};
use crate::work::board_state::{fresh_id, lane_named};

const MOST_BOARDS: usize = 200;
const LONGEST_ID_BYTES: usize = 200;

/// Reads boards from a file, and fills in missing ids and times.
pub struct Reader<'a> {
    core: &'a Core,
    now: Timestamp,
    /// The salt differs between imports, so the ids that they generate differ too.
    salt: String,
    made: u64,
    /// The ids that the current board has used.
    ids: HashSet<(&'static str, String)>,
}

impl<'a> Reader<'a> {
    /// Creates a reader for one import.
    pub fn new(core: &'a Core) -> Self {
        let salt = format!("{} {}", core.log.home(), core.log.head());
        Self { core, now: core.clock().now(), salt, made: 0, ids: HashSet::new() }
    }

    /// Reads the boards in a file's text.
    pub fn text(self, text: &str) -> Result<Vec<BoardOpened>> {
        if text.len() > LONGEST_FILE_BYTES {
            return Err(Error::limit(format!("a file to import has at most {LONGEST_FILE_BYTES} bytes")));
        }
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Err(Error::invalid("the file is empty"));
        }
        let value = serde_json::from_str(text).map_err(|error| {
            let what = if error.is_eof() { "ends too early; was it cut off?" } else { "is not valid JSON" };
            Error::invalid(format!("the file {what} ({error})"))
        })?;
        self.value(value)
    }

    /// Reads the boards in a file's JSON, and masks known secrets in them.
    pub fn value(mut self, mut value: Value) -> Result<Vec<BoardOpened>> {
        self.core.secrets.mask_json(&mut value);
        let boards = Self::split(String::new(), value)?;
        match boards.len() {
            0 => Err(Error::invalid("the file has no boards")),
            1..=MOST_BOARDS => boards.into_iter().map(|board| self.board(board)).collect(),
            _ => Err(Error::limit(format!("a file has at most {MOST_BOARDS} boards"))),
        }
    }

    /// Unwraps the objects that are boards.
    fn split(path: String, mut value: Value) -> Result<Vec<Fields>> {
        let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        if let Value::Array(items) = value {
            let split = |(index, item)| Self::split(format!("{path}[{index}]"), item);
            let boards: Result<Vec<_>> = items.into_iter().enumerate().map(split).collect();
            return Ok(boards?.into_iter().flatten().collect());
        }
        if value.get("columns").is_some() {
            return Ok(vec![Fields::of(path, value)?]);
        }
        if value.get("lists").is_some() && value.get("cards").is_some() {
            return Ok(vec![Fields::of(path.clone(), trello::convert(Fields::of(path, value)?)?)?]);
        }
        let Some(key) = ["board", "boards"].into_iter().find(|key| value.get(key).is_some()) else {
            let what = if path.is_empty() { "the file".to_owned() } else { format!("`{path}`") };
            return Err(Error::invalid(format!(
                "{what} is no board: it has no `columns`, `board` or `boards`, nor Trello's `lists` and `cards`"
            )));
        };
        if let Some(version) =
            value["version"].as_str().filter(|version| version.split('.').next() != Some("1"))
        {
            return Err(Error::invalid(format!(
                "the file has version {}, and only 1.x is known",
                text::brief(version)
            )));
        }
        Self::split(below(key), value[key].take())
    }

    fn board(&mut self, mut fields: Fields) -> Result<BoardOpened> {
        self.ids.clear();
        if fields.peek("columns").is_null() {
            return Err(fields.missing("columns"));
        }
        let about = BoardInfo {
            name: Some(fields.required("name")?),
            description: fields.text("description")?.unwrap_or_default(),
            tags: fields.texts("tags")?,
        };
        let (id, (created, updated)) = (self.id("board", &mut fields)?, self.times(&mut fields)?);
        let mut columns: Vec<(ColumnInfo, Vec<Card>)> = Vec::new();
        for mut column in fields.objects("columns")? {
            let name = column.required("name")?;
            let (id, color) = (self.id("column", &mut column)?, column.text("color")?);
            let cards =
                column.objects("cards")?.into_iter().map(|card| self.card(card)).collect::<Result<_>>()?;
            let lane = lane_named(&name, columns.iter().map(|(head, _)| head));
            columns.push((ColumnInfo { id, name, color, lane, rest: column.rest() }, cards));
        }
        let archived = fields.objects("archivedCards")?.into_iter().map(|card| self.card(card));
        let archived = archived.collect::<Result<Vec<_>>>()?;
        columns.extend((!archived.is_empty()).then(|| (ColumnInfo::default(), archived)));
        Ok(BoardOpened { id, about, created, updated, columns, rest: fields.rest() })
    }

    fn card(&mut self, mut fields: Fields) -> Result<Card> {
        let link = |mut link: Fields| {
            Ok(CardLink {
                url: link.required("url")?,
                title: link.text("title")?.unwrap_or_default(),
                rest: link.rest(),
            })
        };
        let face = CardContent {
            heading: fields.required("heading")?,
            content: fields.text("content")?.unwrap_or_default(),
            color: fields.text("color")?,
            image: fields.text("image")?,
            labels: fields.texts("labels")?,
            links: fields.objects("links")?.into_iter().map(link).collect::<Result<_>>()?,
        };
        let (id, (created, updated)) = (self.id("card", &mut fields)?, self.times(&mut fields)?);
        let mut comments = Vec::new();
        for mut comment in fields.objects("comments")? {
            comments.push(Comment {
                text: comment.required("text")?,
                id: self.id("comment", &mut comment)?,
                by: None,
                created: comment.time("createdAt")?.unwrap_or_else(|| created.clone()),
                rest: comment.rest(),
            });
        }
        Ok(Card { id, face, comments, created, updated, rest: fields.rest(), ..Card::default() })
    }

    /// Returns an object's id. It gets a new one if it has none, or the same as an earlier object.
    fn id(&mut self, kind: &'static str, fields: &mut Fields) -> Result<String> {
        match fields.text("id")? {
            Some(id) if id.len() > LONGEST_ID_BYTES || id.contains(char::is_control) => Err(Error::invalid(
                format!("the id of `{}` must be one line of at most {LONGEST_ID_BYTES} bytes", fields.path),
            )),
            Some(id) if self.ids.insert((kind, id.clone())) => Ok(id),
            _ => {
                self.made += 1;
                Ok(fresh_id(kind, &self.salt, Seq(self.made), self.now))
            }
        }
    }

    fn times(&self, fields: &mut Fields) -> Result<(String, String)> {
        let (created, updated) = (fields.time("createdAt")?, fields.time("updatedAt")?);
        let created = created.or_else(|| updated.clone()).unwrap_or_else(|| self.now.to_string());
        Ok((created.clone(), updated.unwrap_or(created)))
    }
}
