//! The overview: what waits for the user, what is being spent, and the state of the engine.

use askama::Template;
use silica_core::settings::{Budgets, LOCAL_PROFILE, OLLAMA_PROFILE};
use silica_events::{Seq, Topic};

use super::settings;
use crate::commands::{
    Approval, Child, ListNotices, ListTurns, MarkAllRead, MarkRead, Notice, OpenTurn, ShowUsage,
    SupervisorTree, Supervisors, TimeRange, UsageReport,
};
use crate::console::{
    context::{PageContext, PageResult},
    html,
    parts::{Budget, Chart, Pager, Question},
    send,
};

const SHOWN_NOTICES: usize = 10;
const PAGE_NOTICES: usize = 30;
const SHOWN_ENTITIES: usize = 12;

/// The first-run page while no model was chosen and none has ever answered, and else the overview.
pub async fn start(context: PageContext) -> PageResult {
    let (model, used) = (&context.status.model, context.trend(TimeRange::Year, None).await?.total);
    let is_fallback = [OLLAMA_PROFILE, LOCAL_PROFILE].contains(&model.profile.as_str());
    if is_fallback && model.picked_because.is_some() && used.figures.total_tokens == 0 {
        return settings::welcome(context).await;
    }
    page(context).await
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    questions: Vec<Approval>,
    notices: Vec<Notice>,
    turns: Vec<OpenTurn>,
    /// Its entities are those that get a line of their own: crashed ones, and then beings.
    tree: SupervisorTree,
    other_entities: Vec<String>,
    hours: UsageReport,
    days: UsageReport,
    months: UsageReport,
    spenders: UsageReport,
    budgets: Budgets,
    page: PageContext,
}

pub async fn page(page: PageContext) -> PageResult {
    let (engine, notices) = (&page.engine, ListNotices { latest: Some(SHOWN_NOTICES), ..Default::default() });
    let mut tree = engine.run(Supervisors {}).await?;
    let rank = |entity: &Child| (entity.crashes == 0, entity.crashes == 0 && entity.being.is_none());
    tree.entities.sort_by_key(rank);
    let shown = tree.entities.partition_point(|entity| !rank(entity).1).min(SHOWN_ENTITIES);
    let overview = Overview {
        questions: page.waits.0.to_vec(),
        notices: engine.run(notices).await?.items.into_iter().rev().collect(),
        turns: engine.run(ListTurns {}).await?.items,
        other_entities: tree
            .entities
            .drain(shown..)
            .map(|entity| entity.being.unwrap_or(entity.name))
            .collect(),
        tree,
        hours: page.trend(TimeRange::Today, None).await?,
        days: page.trend(TimeRange::Month, None).await?,
        months: page.trend(TimeRange::Year, None).await?,
        spenders: engine.run(ShowUsage::default()).await?,
        budgets: page.settings("budgets").await?,
        page: page.clone(),
    };
    page.frame("overview", "Overview").show(overview).await
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox {
    page: PageContext,
    notices: Vec<Notice>,
    next: Option<Seq>,
}

/// All messages to the user, read or not.
pub async fn inbox(page: PageContext) -> PageResult {
    let wanted = ListNotices { all: true, latest: Some(PAGE_NOTICES + 1), before: page.query.seq("before")? };
    let mut notices: Vec<_> = page.engine.run(wanted).await?.items.into_iter().rev().collect();
    let next = (notices.len() > PAGE_NOTICES).then(|| notices[PAGE_NOTICES - 1].id);
    notices.truncate(PAGE_NOTICES);
    page.frame("overview", "Messages").show(Inbox { page, notices, next }).await
}
