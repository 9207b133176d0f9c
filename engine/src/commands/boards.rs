//! Showing, creating, importing and exporting boards. Editing one is a [call](super::CallTool) of a board tool.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use silica_core::{Core, Error, Result};
use silica_events::{ConversationId, ProjectId, ProjectStatus, Seq};
use silica_features::{
    roster::Roster,
    work::board::{
        self, LoadedBoard,
        file::{LONGEST_FILE_BYTES, Reader},
    },
};

use super::{Ask, Command, Context, Items, blocking};

pub use silica_features::work::board::{CardFilter, Step as BoardStep, file::Format as BoardFormat};

const DEFAULT_COLUMNS: [&str; 3] = ["To Do", "In Progress", "Done"];
const MAX_FILE_STEM_BYTES: usize = 100;

/// Lists the boards, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListBoards {
    /// How many boards to skip.
    #[serde(default)]
    pub offset: usize,
    /// At most this many; all by default.
    pub limit: Option<usize>,
}

/// A board in a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ListedBoard {
    /// Its project's id.
    pub id: ProjectId,
    /// Its project's name.
    pub name: String,
    /// Its own title.
    pub title: String,
    /// Its project's status.
    pub status: ProjectStatus,
    /// How many columns it has.
    pub columns: usize,
    /// How many cards it has.
    pub cards: usize,
    /// Whether it is kept on relays.
    pub published: bool,
}

impl Command for ListBoards {
    const METHOD: &'static str = "board.list";
    type Output = Items<ListedBoard>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Self::Output> {
        let newest_first = |roster: &Roster| {
            let wanted = roster.projects().rev().skip(self.offset).take(self.limit.unwrap_or(usize::MAX));
            wanted.map(|listing| listing.id).collect()
        };
        let all = core.entity::<Roster>(()).read(newest_first)?;
        blocking(core, move |core| listed(core, all)).await
    }
}

pub(super) fn listed(core: &Core, projects: Vec<ProjectId>) -> Result<Items<ListedBoard>> {
    let one = |id| {
        let loaded = LoadedBoard::of(core, id, None)?;
        Ok(ListedBoard {
            id,
            title: loaded.title().to_owned(),
            status: loaded.project.status,
            columns: loaded.board.columns.len(),
            cards: loaded.board.count(),
            published: loaded.publisher.is_some(),
            name: loaded.project.name,
        })
    };
    Ok(Items { items: projects.into_iter().map(one).collect::<Result<_>>()? })
}

/// Returns a whole board.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShowBoard {
    /// Its project's id or name, or its own title.
    pub project: String,
    /// The event just after which it is wanted; by default, now.
    pub at: Option<Seq>,
    /// Or the step of its history just after which it is wanted, from 1.
    pub step: Option<u64>,
    /// What the cards in `matches` must have.
    #[serde(default)]
    pub filter: CardFilter,
}

impl ShowBoard {
    /// The board as it is now.
    pub fn new(project: impl Into<String>) -> Self {
        Self { project: project.into(), at: None, step: None, filter: CardFilter::default() }
    }
}

/// A whole board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownBoard {
    /// Its project.
    pub project: ProjectId,
    /// The project's status now. An archived project's board can't be edited.
    pub status: ProjectStatus,
    /// The last event that changed it.
    pub version: Seq,
    /// That event, as a step of its history.
    pub change: BoardStep,
    /// Which step that is, from 1.
    pub step: u64,
    /// How many steps there are by now.
    pub steps: u64,
    /// The `board` of the board file, with a `task` on each card that shows one and a `lane` on each
    /// column that has a part for tasks.
    pub board: board::BoardView,
    /// The labels that are on its cards, with their colours.
    pub labels: Vec<board::LabelView>,
    /// The ids of the cards that pass the filter, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<BTreeSet<String>>,
    /// Its own conversation, once that has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
}

impl Command for ShowBoard {
    const METHOD: &'static str = "board.show";
    type Output = ShownBoard;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ShownBoard> {
        blocking(core, move |core| {
            let project = board::find_project(core, &self.project)?;
            let loaded = match (self.at, self.step) {
                (None, None) => LoadedBoard::live(core, project)?,
                (at, None) => LoadedBoard::of(core, project, at)?,
                (None, Some(step)) => LoadedBoard::at_step(core, project, step)?,
                (Some(_), Some(_)) => return Err(Error::invalid("give `at` or `step`, not both")),
            };
            let (LoadedBoard { step, steps, .. }, version) = (&loaded, loaded.board.version);
            let (status, change) = (loaded.project.status, BoardStep::of(&core.log.envelope(version)?));
            let matches = || loaded.matching(&self.filter).map(|(_, card)| card.id.clone()).collect();
            Ok(ShownBoard {
                labels: loaded.board.labels(),
                matches: (self.filter != CardFilter::default()).then(matches),
                conversation: board::conversation::of(core, project)?.map(|listing| listing.id()),
                project,
                status,
                version,
                change,
                step: *step,
                steps: *steps,
                board: loaded.view(),
            })
        })
        .await
    }
}

/// Lists the events that changed a board, oldest first. Each can be the `at` of [`ShowBoard`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BoardHistory {
    /// Its project's id or name, or its own title.
    pub project: String,
}

impl BoardHistory {
    /// The whole history of this board.
    pub fn new(project: impl Into<String>) -> Self {
        Self { project: project.into() }
    }
}

impl Command for BoardHistory {
    const METHOD: &'static str = "board.history";
    type Output = Items<BoardStep>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Self::Output> {
        let steps =
            blocking(core, move |core| board::history(core, board::find_project(core, &self.project)?));
        Ok(Items { items: steps.await? })
    }
}

/// Returns a board as a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportBoard {
    /// Its project's id or name, or its own title.
    pub project: String,
    /// `json` by default, `markdown` or `csv`.
    #[serde(default)]
    pub format: BoardFormat,
    /// The event just after which it is wanted; by default, now.
    pub at: Option<Seq>,
}

impl ExportBoard {
    /// The board as it is now.
    pub fn new(project: impl Into<String>, format: BoardFormat) -> Self {
        Self { project: project.into(), format, at: None }
    }
}

/// A board as a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExportedBoard {
    /// A name for it: the words of its title, joined by `-`, and an extension.
    pub file_name: String,
    /// Its media type.
    pub media_type: String,
    /// The file's content.
    pub text: String,
}

impl Command for ExportBoard {
    const METHOD: &'static str = "board.export";
    type Output = ExportedBoard;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ExportedBoard> {
        blocking(core, move |core| {
            let loaded = LoadedBoard::of(core, board::find_project(core, &self.project)?, self.at)?;
            let title = silica_core::text::head(loaded.title(), MAX_FILE_STEM_BYTES);
            let words = title.split(separates_words).filter(|word| !word.is_empty());
            let stem = Some(words.collect::<Vec<_>>().join("-")).filter(|stem| !stem.is_empty());
            let (ending, media_type) = self.format.file_type();
            Ok(ExportedBoard {
                file_name: format!("{}.{ending}", stem.as_deref().unwrap_or("board")),
                media_type: media_type.to_owned(),
                text: loaded.export(self.format, core.clock().now())?,
            })
        })
        .await
    }
}

/// Letters of every script stay in a file's name, with their accents. Marks that reorder text don't.
fn separates_words(c: char) -> bool {
    let reorders = matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_ascii_punctuation() || c.is_whitespace() || c.is_control() || reorders
}

/// Makes a project for an empty board, and selects it for the conversation with the curator.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CreateBoard {
    /// Its name, and its project's.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// Its columns; by default To Do, In Progress and Done.
    #[serde(default)]
    pub columns: Vec<String>,
}

impl CreateBoard {
    /// With the default columns.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), description: None, columns: Vec::new() }
    }
}

impl Command for CreateBoard {
    const METHOD: &'static str = "board.create";
    type Output = ListedBoard;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ListedBoard> {
        let mut names: Vec<&str> =
            self.columns.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
        if names.is_empty() {
            names.extend(DEFAULT_COLUMNS);
        }
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.to_lowercase()));
        let columns: Value = names.iter().map(|name| json!({"name": name})).collect();
        let file = json!({"name": self.name, "description": self.description.unwrap_or_default(), "columns": columns});
        let made = board::import(core, Reader::new(core).value(file)?, Some(self.name)).await?;
        listed(core, made)?.items.pop().ok_or_else(|| Error::failed("no board was made"))
    }
}

/// Makes a project of each board in a file, and selects the last for the conversation with the
/// curator. If anything is wrong with the file, none is made.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ImportBoard {
    /// The text of a board file, a backup of several, or Trello's JSON.
    #[serde(default)]
    pub text: String,
    /// The absolute path of such a file instead, which may be larger than a command.
    pub path: Option<PathBuf>,
    /// A name for the board and its project; by default the board's own.
    pub name: Option<String>,
}

impl ImportBoard {
    /// Under the board's own name.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), path: None, name: None }
    }
}

impl Command for ImportBoard {
    const METHOD: &'static str = "board.import";
    type Output = Items<ListedBoard>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Self::Output> {
        let read = move |core: &Core| {
            Reader::new(core).text(&self.path.map_or(Ok(self.text), |path| read_file(&path))?)
        };
        listed(core, board::import(core, blocking(core, read).await?, self.name).await?)
    }
}

fn read_file(path: &Path) -> Result<String> {
    let unreadable = |error| Error::failed(format!("can't read {}: {error}", path.display()));
    let found = std::fs::metadata(path).map_err(unreadable)?;
    if !path.is_absolute() || !found.is_file() {
        return Err(Error::invalid("`path` must be the absolute path of a file"));
    }
    if found.len() > LONGEST_FILE_BYTES as u64 {
        return Err(Error::limit(format!("a file to import has at most {LONGEST_FILE_BYTES} bytes")));
    }
    match silica_formats::encoding::decode(&std::fs::read(path).map_err(unreadable)?, None) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::invalid("the file is not text; save it as UTF-8")),
    }
}

/// Addresses a message that names a `board` to that board's own conversation.
pub(super) fn address(core: &Core, mut ask: Ask) -> Result<Ask> {
    let Some(name) = ask.board.take() else { return Ok(ask) };
    if ask.conversation.is_some() || ask.person.is_some() || !core.find_being(&ask.being)?.curator {
        return Err(Error::invalid("a board's conversation is yours with the curator, so name no other"));
    }
    let project = board::find_project(core, &name)?;
    ask.conversation = Some(board::conversation::open(core, project)?.to_string());
    Ok(Ask { project: Some(project.to_string()), ..ask })
}

/// The id of the card that a message is about.
pub(super) fn selected_card(core: &Core, project: Option<ProjectId>, card: &str) -> Result<String> {
    let project = project.ok_or_else(|| Error::invalid("a card needs a board; name its project too"))?;
    let board = LoadedBoard::of(core, project, None)?.board;
    Ok(board.card(board.find_card(card, None)?).id.clone())
}
