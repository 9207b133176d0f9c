//! The `log` tool: what happened, and what was said. A being sees its own; the curator sees all.

mod level;
mod query;

use std::{collections::BTreeMap, ops::RangeInclusive};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_core::{
    Core, Result,
    directory::Directory,
    tool::{Call, CrashKind, Output, Spec, Tool},
    when,
};
use silica_events::{
    BeingId, Envelope, Event, MessageAdded, MessageReceived, ModelResponded, Owner, Payload, Permission,
    PermissionType, PersonId, Timestamp, TurnAnswered,
};
use silica_features::{
    page::Page,
    search::{self, Collection, EntryView},
};

use self::{level::Level, query::Query};

/// How much of an event's body, or of something said, is shown.
const SHOWN_BYTES: usize = 500;
/// A larger body is not even turned into JSON.
const LONGEST_SHOWN_BODY_BYTES: u32 = 1 << 20;

pub(crate) struct LogTool;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    QueryLogs {
        #[serde(flatten)]
        scope: Scope,
        /// The lowest to show: debug, info, warning or error.
        #[schemars(extend("default" = Level::Info.name()))]
        level: Option<String>,
        #[serde(flatten)]
        page: Page,
    },
    QueryConversations {
        keyword: Option<String>,
        #[serde(flatten)]
        scope: Scope,
        #[serde(flatten)]
        page: Page,
    },
    GetStats {
        #[serde(flatten)]
        scope: Scope,
    },
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Scope {
    being_id: Option<String>,
    start_time: Option<String>,
    end_time: Option<String>,
}

/// A scope that the caller may read.
struct Readable {
    /// `None` is the whole log.
    being: Option<BeingId>,
    /// The person in whose conversation the call is made.
    person: Option<PersonId>,
    times: RangeInclusive<Timestamp>,
}

#[async_trait]
impl Tool for LogTool {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("log", "Look up past events and conversations, newest first.")
            .keywords("log history happened conversation error protokoll verlauf gespräch 日志 历史 对话")
    }

    fn crash_kind(&self, _arguments: &Arguments) -> CrashKind {
        CrashKind::Read
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let (Arguments::QueryLogs { scope, .. }
        | Arguments::QueryConversations { scope, .. }
        | Arguments::GetStats { scope }) = &arguments;
        let scope = scope.permit(call).await?;
        let query = Query::new(call, scope.being, scope.times.clone())?;
        let result = match arguments {
            Arguments::QueryLogs { level, page, .. } => {
                let lowest = level.map_or(Ok(Level::Info), |level| level.parse())?;
                query.page(page, move |core, envelope| show_event(core, envelope, lowest)).await
            }
            Arguments::QueryConversations { keyword: Some(keyword), page, .. }
                if !keyword.trim().is_empty() =>
            {
                search_conversations(call.core(), &scope, &keyword, page).await
            }
            Arguments::QueryConversations { page, .. } => query.page(page, show_if_spoken).await,
            Arguments::GetStats { .. } => stats(query).await,
        };
        result.map(Output::from)
    }
}

impl Scope {
    async fn permit(&self, call: &Call) -> Result<Readable> {
        let (core, own) = (call.core(), call.being().id);
        let times = when::range(core, self.start_time.as_deref(), self.end_time.as_deref())?;
        let named =
            self.being_id.as_deref().map(|name| core.find_being(name)).transpose()?.map(|being| being.id);
        let person = call.person()?;
        if person.is_some() {
            return Ok(Readable { being: Some(own), person, times });
        } else if call.by_user() || call.being().curator {
            return Ok(Readable { being: named, person, times });
        }
        if let Some(other) = named.filter(|&named| named != own) {
            let resource = format!("{other}.log");
            call.permit(Permission { permission_type: PermissionType::Data, resource, access: None }).await?;
        }
        Ok(Readable { being: named.or(Some(own)), person, times })
    }
}

fn show_event(core: &Core, envelope: &Envelope, lowest: Level) -> Result<Option<Value>> {
    let level = Level::of(core, envelope)?;
    if level < lowest {
        return Ok(None);
    }
    let mut item = json!({
        "seq": envelope.seq, "time": envelope.time, "level": level.name(), "kind": envelope.kind.name(),
        "stream": envelope.stream.to_string(), "cause": envelope.cause,
    });
    if let Owner::Being(being) = envelope.stream.owner() {
        item["being"] = core.being_entry(being)?.name.into();
    }
    if envelope.body_bytes > LONGEST_SHOWN_BODY_BYTES {
        item["data"] = format!("({} bytes)", envelope.body_bytes).into();
    } else if let Some(Ok(data)) = core.log.record(envelope.seq)?.event.as_ref().map(Event::to_json) {
        item["data"] = match data.to_string() {
            long if long.len() > SHOWN_BYTES => {
                format!("{}…", core.secrets.mask(&long).head(SHOWN_BYTES)).into()
            }
            _ => data,
        };
    }
    Ok(Some(item))
}

/// Whether an event is a message or a reply, which is what people mean by a conversation.
fn is_spoken(envelope: &Envelope) -> bool {
    [MessageReceived::KIND, MessageAdded::KIND, ModelResponded::KIND, TurnAnswered::KIND]
        .contains(&envelope.kind)
}

fn show_if_spoken(core: &Core, envelope: &Envelope) -> Result<Option<Value>> {
    if !is_spoken(envelope) {
        return Ok(None);
    }
    let record = core.log.record(envelope.seq)?;
    Ok(EntryView::of_event(core, &record, SHOWN_BYTES)?.map(|entry| json!(entry)))
}

async fn search_conversations(core: &Core, scope: &Readable, keyword: &str, page: Page) -> Result<Value> {
    let within: Vec<Collection> = match scope.being {
        Some(being) => vec![Collection::conversations_with(being, scope.person)],
        None => core
            .entity::<Directory>(())
            .read(|all| all.beings().map(|being| Collection::conversations(being.id)).collect())?,
    };
    let is_wanted = |envelope: &Envelope| is_spoken(envelope) && scope.times.contains(&envelope.time);
    let hits = search::search_where(core, &within, keyword, page.needs(), is_wanted).await?;
    Ok(json!(page.view(hits, |hit| EntryView::of_hit(core, hit, keyword))?))
}

async fn stats(query: Query) -> Result<Value> {
    query.run(|core, events| {
        let (mut kinds, mut levels) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        let (mut oldest, mut newest) = (None, None);
        for envelope in &mut *events {
            let envelope = envelope?;
            *kinds.entry(envelope.kind.name()).or_default() += 1;
            *levels.entry(Level::of(core, &envelope)?.name()).or_default() += 1;
            (oldest, newest) = (Some(envelope.time), newest.or(Some(envelope.time)));
        }
        let count = |kind| kinds.get(kind).copied().unwrap_or(0);
        Ok(json!({
            "total": kinds.values().sum::<u64>(), "turns": count("turn_finished"), "calls": count("tool_called"),
            "oldest": oldest, "newest": newest, "complete": events.unread().is_none(),
            "levels": levels, "kinds": kinds,
        }))
    })
    .await
}
