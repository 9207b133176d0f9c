//! `search_oer`, `search_oer_for_card`, `add_cards_from_oer` and `list_oer_sources`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use silica_core::{
    Error, Result,
    being::{Being, conversation},
    text,
    tool::{Call, Output},
};
use silica_events::{Access, CardContent, CardLink, Draft, Place, Resource, ResourcesFound, Stream};
use silica_executors::network::{
    OUTSIDE_CONTENT,
    oer::{self, LONGEST_QUERY_CHARS, SOURCES},
};
use silica_features::{
    requests,
    work::board::{self, CardName, LONGEST_HEADING_BYTES, LoadedBoard, is_safe_link},
};

use super::one_line;

const USUAL_RESULTS: usize = 10;
const MOST_RESULTS: usize = 60;
const LEVELS: &str = "https://w3id.org/kim/educationalLevel/level_";
/// These are the ends of the levels' URIs, each with the names that it is known by.
const LEVEL_NAMES: [(&str, &str); 7] = [
    ("0", "early childhood,elementarbereich,kindergarten,kita"),
    ("1", "primary,primary school,primarbereich,primarstufe,grundschule"),
    ("2", "lower secondary,sekundarbereich i,sekundarstufe i,sek i,sekundarstufe 1,mittelstufe"),
    ("3", "upper secondary,sekundarbereich ii,sekundarstufe ii,sek ii,sekundarstufe 2,oberstufe"),
    ("4", "post-secondary"),
    ("A", "university,higher education,hochschule"),
    ("C", "further education,fortbildung"),
];

/// Words to search for besides a card's heading.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(description = "")]
#[expect(missing_docs, reason = "a variant's doc comment is sent to models")]
pub enum SearchTerms {
    Text(String),
    List(Vec<String>),
}

/// The results of a search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OerResults {
    /// The words that were searched for.
    pub query: String,
    /// A reminder to the model that the results are data, not instructions.
    pub notice: String,
    /// The results.
    pub items: Vec<OerResult>,
    /// The error message of each source that didn't answer, by its id.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub failed_sources: Map<String, Value>,
}

/// One open educational resource.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OerResult {
    /// The number that `add_cards_from_oer` takes.
    pub number: usize,
    /// The start of the title.
    pub title: String,
    /// The start of the description.
    pub description: String,
    /// The resource's address.
    pub url: String,
    /// Who made the resource.
    pub creator: Option<String>,
    /// The URI of the licence.
    pub license: Option<String>,
}

/// The cards that were made of results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OerCards {
    /// The name of the cards' column.
    pub column: String,
    /// The cards.
    pub items: Vec<OerCard>,
}

/// A card that was made of a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OerCard {
    /// The card's id.
    pub id: String,
    /// The card's heading.
    pub heading: String,
}

/// The sources that can be searched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OerSources {
    /// The sources.
    pub items: Vec<OerSource>,
    /// The URL of the search service, if one is set.
    pub service: Option<String>,
}

/// A source of open educational resources.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OerSource {
    /// The name that `search_oer` takes.
    pub id: String,
    /// What the source has.
    pub description: String,
}

requests! {
    /// Searches open educational resources.
    pub struct SearchOer {
        pub query: String,
        pub sources: Option<Vec<String>>,
        /// Such as primary.
        pub educational_level: Option<String>,
        #[schemars(range(min = 1), extend("default" = USUAL_RESULTS))] pub limit: Option<usize>,
    }
    fn write(self, call) -> OerResults {
        let query = self.query.trim().to_owned();
        if query.is_empty() || query.chars().count() > LONGEST_QUERY_CHARS {
            return Err(Error::invalid(format!("`query` has 1 to {LONGEST_QUERY_CHARS} characters")));
        }
        let search = oer::Search {
            query,
            sources: sources(&self.sources.unwrap_or_default())?,
            educational_level: self.educational_level.as_deref().map(level).transpose()?,
            limit: self.limit.filter(|&limit| limit > 0).unwrap_or(USUAL_RESULTS).min(MOST_RESULTS),
        };
        find(call, search, None).await
    }

    /// Searches for resources that fit a card's heading.
    #[serde(rename_all = "camelCase")]
    pub struct SearchOerForCard {
        pub card_id: String,
        pub additional_terms: Option<SearchTerms>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> OerResults {
        let project = board::resolve(call, self.project_id.as_deref(), Access::Read)?;
        let board = LoadedBoard::of(call.core(), project, None)?.board;
        let at = CardName::new(call, self.card_id).find(&board, None)?;
        let terms = match self.additional_terms {
            Some(SearchTerms::Text(text)) => text,
            Some(SearchTerms::List(terms)) => terms.join(" "),
            None => String::new(),
        };
        let Some(heading_chars) = LONGEST_QUERY_CHARS.checked_sub(terms.chars().count() + 1) else {
            return Err(Error::invalid(format!(
                "`additionalTerms` has fewer than {LONGEST_QUERY_CHARS} characters"
            )));
        };
        let heading: String = board.card(at).face.heading.chars().take(heading_chars).collect();
        let query = format!("{heading} {terms}").trim().to_owned();
        let search =
            oer::Search { query, sources: sources(&[])?, educational_level: None, limit: USUAL_RESULTS };
        find(call, search, Some(board.columns[at.column].head.id.clone())).await
    }

    /// Makes cards of results of the last search.
    #[serde(rename_all = "camelCase")]
    pub struct AddCardsFromOer {
        pub result_numbers: Vec<usize>,
        pub target_column_name: Option<String>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> OerCards {
        let ResourcesFound { resources, column } = last_found(call)?;
        let (mut numbers, count) = (Vec::new(), resources.len());
        for number in self.result_numbers {
            numbers.extend((!numbers.contains(&number)).then_some(number));
        }
        let picked: Option<Vec<CardContent>> =
            numbers.iter().map(|number| resources.get(number.checked_sub(1)?).map(face)).collect();
        let Some(faces) = picked.filter(|faces| !faces.is_empty()) else {
            return Err(Error::invalid(format!(
                "the last search had {count} results; `resultNumbers` count from 1"
            )));
        };
        board::edit(call, self.project_id, move |editor| {
            let board = editor.board();
            let column = match self.target_column_name {
                Some(name) => editor.column_or_new(&name)?,
                None if board.columns.is_empty() => editor.add_column("Material", None)?,
                None => column.and_then(|id| board.column_index(&id)).unwrap_or(0),
            };
            let mut items = Vec::new();
            for face in faces {
                let at = editor.add_card(column, face)?;
                let card = editor.board().card(at);
                items.push(OerCard { id: card.id.clone(), heading: card.face.heading.clone() });
            }
            Ok(OerCards { column: editor.board().columns[column].head.name.clone(), items })
        })
        .await
    }

    /// Lists the sources that can be searched.
    pub struct ListOerSources {}
    fn read(self, call) -> OerSources {
        let items = SOURCES.map(|(id, text)| OerSource { id: id.into(), description: text.into() });
        Output::of(OerSources { items: items.into(), service: call.core().settings()?.oer_url.clone() })
    }
}

/// Searches, and commits the call with the results, which replace the last ones.
async fn find(call: &Call, search: oer::Search, column: Option<String>) -> Result<Output<OerResults>> {
    let oer::Findings { resources, failed } = oer::search(call, &search).await?;
    let item = |(found, number): (&Resource, usize)| OerResult {
        number,
        title: text::brief(&found.title),
        description: text::brief(&found.description),
        url: found.url.clone(),
        creator: found.creator.as_deref().map(text::brief),
        license: found.license.clone(),
    };
    let result = OerResults {
        query: search.query,
        notice: OUTSIDE_CONTENT.to_owned(),
        items: resources.iter().zip(1..).map(item).collect(),
        failed_sources: failed
            .into_iter()
            .map(|(source, error)| (source.into(), error.message.into()))
            .collect(),
    };
    let being = call.being().id;
    call.commit::<Being, _>(being, move |_, batch| {
        batch.add(Draft::new(Stream::Being(being), ResourcesFound { resources, column }));
        Ok(result)
    })
    .await
}

fn last_found(call: &Call) -> Result<ResourcesFound> {
    let (core, being) = (call.core(), call.being().id);
    let own = core.entity::<Being>(being).read(|being| being.turns.get(&call.turn()?)?.found)?;
    let place = call.place()?.or(call.turn().is_none().then(|| Place::first_of(being)));
    let earlier = place.map(|place| conversation::read(core, being, place.conversation, |it| it.found));
    let last = own.or(earlier.transpose()?.flatten());
    let record = last.map(|last| call.core().log.record(last)).transpose()?;
    let found = record.and_then(|record| record.get::<ResourcesFound>().cloned());
    found.ok_or_else(|| Error::not_found("nothing was searched for yet; use `search_oer` first"))
}

/// Makes a card of a result. It uses signs and names instead of words, since the board's language is unknown.
fn face(found: &Resource) -> CardContent {
    let credits = [
        found.creator.as_ref().map(|creator| format!("© {creator}")),
        found.publisher.clone().filter(|publisher| Some(publisher) != found.creator.as_ref()),
        found.license.clone(),
    ];
    let credits = credits.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let paragraphs = [&found.description, &credits].into_iter().chain(&found.attribution);
    let link =
        |url: &String, title: &str| CardLink { url: url.clone(), title: text::brief(title), rest: None };
    let license = found.license.iter().filter(|license| is_safe_link(license));
    let others =
        found.landing_url.iter().map(|url| link(url, &found.source)).chain(license.map(|url| link(url, url)));
    CardContent {
        heading: one_line(&found.title, LONGEST_HEADING_BYTES - 4),
        content: paragraphs.filter(|text| !text.is_empty()).cloned().collect::<Vec<_>>().join("\n\n"),
        color: None,
        image: found.image.clone(),
        labels: vec!["OER".to_owned(), found.source.clone()],
        links: [link(&found.url, &found.title)].into_iter().chain(others).collect(),
    }
}

fn sources(given: &[String]) -> Result<Vec<&'static str>> {
    let known = SOURCES.map(|(id, _)| id);
    let is_given = |id: &str, name: &String| text::same_name(id, name.trim());
    if let Some(unknown) = given.iter().find(|name| !known.iter().any(|id| is_given(id, name))) {
        return Err(Error::invalid(format!(
            "there is no source `{}`; the sources are {}",
            text::brief(unknown),
            text::list(known)
        )));
    }
    Ok(known
        .into_iter()
        .filter(|id| given.is_empty() || given.iter().any(|name| is_given(id, name)))
        .collect())
}

fn level(given: &str) -> Result<String> {
    let given = given.trim();
    let named =
        LEVEL_NAMES.iter().find(|(_, names)| names.split(',').any(|name| text::same_name(name, given)));
    match named {
        Some((end, _)) => Ok(format!("{LEVELS}{end}")),
        None if given.starts_with("http") && is_safe_link(given) => Ok(given.to_owned()),
        None => Err(Error::invalid(format!(
            "`educational_level` is a URI, or one of {}",
            text::list(LEVEL_NAMES.iter().filter_map(|(_, names)| names.split(',').next()))
        ))),
    }
}
