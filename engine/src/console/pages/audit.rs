//! The audit: the timeline, one event with its causes, a prompt, and what an undo or a forgetting would do.

use askama::Template;
use axum::extract::Path;
use serde::Deserialize;
use serde_json::Value;
use silica_core::{Error, Result};
use silica_events::{Kind, ModelFailed, ModelRequested, ModelResponded, Payload, Seq, TurnFinished};
use silica_tools::silicon_manager::BeingView;

use crate::{
    commands::{
        EventFilter, EventView, Explained, Fate, Forget, Forgot, ListEvents, Reversal, ShowPrompt,
        ShownPrompt, Timeline, TimelinePage, Undo, Undone, Verify, Why,
    },
    console::{
        context::{Frame, PageContext, PageResult},
        html,
        parts::Pager,
        query::{Query, number},
        send, words,
    },
};

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    page: PageContext,
    /// The error is that of a mistyped filter, which is shown beside its form.
    timeline: Result<TimelinePage>,
    kinds: Vec<&'static str>,
    beings: Vec<BeingView>,
}

impl AuditPage {
    fn with_heads(&self, listed: &TimelinePage) -> Query {
        let heads: Vec<_> = listed.heads.iter().flatten().map(Seq::to_string).collect();
        self.page.query.with("heads", heads.join("-"))
    }
}

/// The report, unless the address asks for events.
pub async fn page(mut page: PageContext) -> PageResult {
    if !["events", "being", "kind", "since", "before"].iter().any(|name| page.query.has(name)) {
        return super::report::page(page).await;
    }
    page.query = page.query.with("events", "all");
    timeline(page).await
}

async fn timeline(page: PageContext) -> PageResult {
    let PageContext { engine, query, .. } = &page;
    let heads =
        query.get("heads").map(|all| all.split('-').map(|head| number("heads", head).map(Seq)).collect());
    let [being, kind, since] = ["being", "kind", "since"].map(|name| query.get(name));
    let filter = EventFilter { being, kind, since, after: None };
    let timeline = engine
        .run(Timeline {
            filter,
            zone: query.get("zone"),
            before: query.seq("before")?,
            heads: heads.transpose()?,
        })
        .await;
    let (mut kinds, beings) = (Vec::from_iter(Kind::all().map(Kind::name)), page.beings().await?);
    kinds.sort_unstable();
    page.frame("audit", "Audit").show(AuditPage { page, timeline, kinds, beings }).await
}

#[derive(Template)]
#[template(path = "event.html")]
struct EventPage {
    page: PageContext,
    event: EventView,
    why: Explained,
}

impl EventPage {
    fn is<P: Payload>(&self) -> bool {
        self.event.kind == P::KIND.name()
    }

    fn model_request(&self) -> Option<Seq> {
        let answered = self.event.cause.filter(|_| self.is::<ModelResponded>() || self.is::<ModelFailed>());
        self.is::<ModelRequested>().then_some(self.event.seq).or(answered)
    }

    fn finished_turn(&self) -> Option<Seq> {
        Some(self.is::<TurnFinished>().then(|| TurnFinished::deserialize(&self.event.data))?.ok()?.turn)
    }
}

pub async fn event(page: PageContext, Path(seq): Path<String>) -> PageResult {
    let seq = Seq(number("an event", &seq)?);
    let filter = EventFilter { after: Some(Seq(seq.0.saturating_sub(1))), ..EventFilter::default() };
    let event = page.engine.run(ListEvents { filter, limit: Some(1) }).await?.items.pop();
    let event = event.filter(|event| event.seq == seq);
    let event = event.ok_or_else(|| Error::not_found(format!("there is no event {seq}")))?;
    let why = page.engine.run(Why { seq }).await?;
    Frame { still: true, ..page.frame("audit", format!("Event {seq}")) }
        .show(EventPage { page, event, why })
        .await
}

#[derive(Template)]
#[template(path = "prompt.html")]
struct PromptPage {
    seq: Seq,
    prompt: ShownPrompt,
    body: Option<RequestBody>,
}

/// What the request bodies of the providers have in common.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RequestBody {
    #[serde(alias = "instructions")]
    system: Value,
    tools: Vec<Value>,
    #[serde(alias = "input")]
    messages: Vec<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: String,
    #[serde(alias = "output")]
    content: Value,
    tool_calls: Vec<ToolCall>,
    /// The Responses API has calls, results and reasoning as items of their own, with a type and no role.
    #[serde(rename = "type")]
    kind: String,
    #[serde(flatten)]
    call: Option<Function>,
}

#[derive(Deserialize)]
struct ToolCall {
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Value,
}

impl Message {
    fn label(&self) -> &str {
        if self.role.is_empty() { &self.kind } else { &self.role }
    }

    /// Its content, and then each call as a tool's name and its arguments.
    fn parts(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| html::pretty(value), str::to_owned);
        let calls = self.tool_calls.iter().map(|call| &call.function).chain(&self.call);
        let calls = calls.map(|function| format!("{} {}", function.name, text(&function.arguments)));
        let content = Some(&self.content).filter(|it| !it.is_null()).map(text).filter(|it| !it.is_empty());
        content.into_iter().chain(calls).collect()
    }
}

pub async fn prompt(page: PageContext, Path(seq): Path<String>) -> PageResult {
    let seq = Seq(number("an event", &seq)?);
    let prompt = page.engine.run(ShowPrompt { seq }).await?;
    let mut body = serde_json::from_str::<RequestBody>(&prompt.body).ok();
    if let Some(RequestBody { system, messages, .. }) = body.as_mut().filter(|body| !body.system.is_null()) {
        messages.insert(0, Message { role: "system".into(), content: system.take(), ..Message::default() });
    }
    let frame = Frame { still: true, ..page.frame("audit", format!("Prompt {seq}")) };
    frame.show(PromptPage { seq, prompt, body }).await
}

#[derive(Template)]
#[template(path = "undo.html")]
struct UndoPage {
    page: PageContext,
    undo: Undone,
}

impl UndoPage {
    fn is_event(change: &Reversal) -> bool {
        change.kind != "file" && change.id.parse::<u64>().is_ok()
    }

    fn changes(&self, fate: &Fate) -> Vec<&Reversal> {
        self.undo.items.iter().filter(|change| change.fate == *fate).collect()
    }
}

pub async fn undo(page: PageContext, Path(turn): Path<String>) -> PageResult {
    let undo = page.engine.run(Undo::new(Seq(number("a turn", &turn)?)).dry_run()).await?;
    let frame = Frame { still: true, ..page.frame("audit", format!("Undo turn {}", undo.turn)) };
    frame.show(UndoPage { page, undo }).await
}

#[derive(Template)]
#[template(path = "forget.html")]
struct ForgetPage {
    /// The command for what the address names, and what it would erase. A text is never put in an address.
    chosen: Option<(send::Attributes, Forgot)>,
}

pub async fn forget(page: PageContext) -> PageResult {
    let [conversation, memory, being] = ["conversation", "memory", "being"].map(|name| page.query.get(name));
    let request = Forget { turn: page.query.seq("turn")?, conversation, memory, being, ..Forget::default() };
    let mut chosen = None;
    if request.turn.is_some() || request.conversation.is_some() || request.memory.is_some() {
        chosen = Some((send::command(&request), page.engine.run(request.dry_run()).await?));
    }
    Frame { still: true, ..page.frame("audit", "Forget") }.show(ForgetPage { chosen }).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_to_the_responses_api_has_messages() {
        let body = r#"{"instructions":"Be brief.","input":[{"type":"message","role":"user","content":"Hi"},
            {"type":"function_call","name":"disk","arguments":"{}"},{"type":"function_call_output","output":"ok"}]}"#;
        let body: RequestBody = serde_json::from_str(body).unwrap();
        let shown: Vec<_> =
            body.messages.iter().map(|it| format!("{}: {}", it.label(), it.parts().concat())).collect();
        assert_eq!(body.system, "Be brief.");
        assert_eq!(shown, ["user: Hi", "function_call: disk {}", "function_call_output: ok"]);
    }
}
