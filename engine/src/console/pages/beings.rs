//! The list of beings, and the page of one being.

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::Path;
use silica_core::{
    Error, Result,
    settings::{Budgets, PROFILES, Profile},
};
use silica_events::{BeingStatus, TimerId};
use silica_features::{
    memory::{DeleteMemory, ListMemories, ReadMemory, SearchMemories, WriteMemory},
    notes::OwnNotebook,
    page::{ListItem, Page, Paged},
    search::{EntryKind, EntryView},
    timer::{
        CreateTimer, DeleteTimer, ListTimerRuns, ListTimers, Need, PauseTimer, ResumeTimer, RunTimer,
        RunView, TimerStatus, TimerView, UpdateTimer,
    },
};
use silica_tools::silicon_manager::{
    BeingDetails, BeingView, CreateBeing, GetBeing, ListBeings, PauseBeing, ResetBeing, ResumeBeing,
    RetireBeing, UpdateBeing,
};

use super::tabs::{self, Owner};
use crate::{
    commands::{Grant, ListTurns, OpenTurn, Perform, TimeRange, UsageReport},
    console::{
        context::{PageContext, PageResult},
        html::{self, Part},
        parts::{Budget, Chart, Pager},
        send,
    },
};

const SHOWN_RUNS: usize = 20;

#[derive(Template)]
#[template(path = "beings.html")]
struct BeingList {
    page: PageContext,
    listed: Paged<BeingView>,
    working: Vec<String>,
}

pub async fn list(page: PageContext) -> PageResult {
    let listed = page.engine.perform(ListBeings { page: page.query.page()? }).await?;
    let working = page.engine.run(ListTurns {}).await?.items.into_iter().map(|turn| turn.being).collect();
    page.frame("beings", "Beings").show(BeingList { page, listed, working }).await
}

#[derive(Template)]
#[template(path = "being.html")]
struct BeingPage {
    being: BeingView,
    tab: String,
    content: Part,
}

pub async fn page(page: PageContext, Path(being_id): Path<String>) -> PageResult {
    let details = page.engine.perform(GetBeing { being_id }).await?;
    let (being, tab) = (details.being.clone(), page.query.get("tab").unwrap_or("profile".into()));
    let (frame, owner) = (page.frame("beings", &being.name), Owner::Being(being.clone()));
    let content = match tab.as_str() {
        "profile" => profile(page, details).await?,
        "tools" => tabs::tools(page, owner).await?,
        "tasks" => tabs::tasks(page, owner).await?,
        "timers" => timers(page, details.being).await?,
        "triggers" => super::triggers::tab(page, details.being).await?,
        "memories" => memories(page, details.being).await?,
        "tables" => tabs::tables(page, owner).await?,
        "notes" => tabs::notes(page, owner, OwnNotebook {}).await?,
        _ => return Err(Error::not_found("a being has no such tab").into()),
    };
    frame.show(BeingPage { being, tab, content }).await
}

#[derive(Template)]
#[template(path = "being_profile.html")]
struct ProfileTab {
    page: PageContext,
    details: BeingDetails,
    profiles: BTreeMap<String, Profile>,
    turns: Vec<OpenTurn>,
    days: UsageReport,
    budgets: Budgets,
}

async fn profile(page: PageContext, details: BeingDetails) -> Result<Part> {
    let (profiles, budgets) = (page.settings(PROFILES).await?, page.settings("budgets").await?);
    let mut turns = page.engine.run(ListTurns {}).await?.items;
    turns.retain(|turn| turn.being == details.being.name);
    let days = page.trend(TimeRange::Month, Some(details.being.id.to_string())).await?;
    Ok(html::part(ProfileTab { page, details, profiles, turns, days, budgets }))
}

#[derive(Template)]
#[template(path = "being_timers.html")]
struct TimersTab {
    page: PageContext,
    being: BeingView,
    listed: Paged<ListItem<TimerId, TimerView>>,
    /// The runs of the timer that the query names.
    runs: Vec<RunView>,
}

impl TimersTab {
    fn grant(&self, need: &Need) -> Grant {
        Grant::for_timer(self.being.id.to_string(), need)
    }
}

async fn timers(page: PageContext, being: BeingView) -> Result<Part> {
    let request = ListTimers { being_id: Some(being.id.to_string()), page: page.query.page()? };
    let (listed, mut runs) = (page.engine.perform(request).await?, Vec::new());
    if let Some(timer_id) = page.query.get("timer") {
        let request = ListTimerRuns { timer_id, page: Page::default().or_limit(SHOWN_RUNS) };
        runs = page.engine.perform(request).await?.items;
    }
    Ok(html::part(TimersTab { page, being, listed, runs }))
}

#[derive(Template)]
#[template(path = "being_memories.html")]
struct MemoriesTab {
    page: PageContext,
    being: BeingView,
    listed: Paged<EntryView>,
}

async fn memories(page: PageContext, being: BeingView) -> Result<Part> {
    let request = match page.query.get("q") {
        Some(query) => Perform::new(SearchMemories { query, time_range: None, page: page.query.page()? }),
        None => Perform::new(ListMemories { time_range: None, page: page.query.page()? }),
    };
    let mut listed = page.engine.run(request.for_being(being.id.to_string())).await?;
    let id = page.query.get("memory");
    if let Some(shown) = listed.items.iter_mut().find(|memory| Some(memory.id.to_string()) == id) {
        let request =
            Perform::new(ReadMemory { id, ..ReadMemory::default() }).for_being(being.id.to_string());
        if let Some(whole) = page.engine.run(request).await.ok().and_then(|mut read| read.items.pop()) {
            (shown.content, shown.cut) = (whole.content, false);
        }
    }
    Ok(html::part(MemoriesTab { page, being, listed }))
}
