//! A being's webhooks and watched folders.

use askama::Template;
use silica_core::Result;
use silica_tools::silicon_manager::BeingView;

use crate::{
    commands::{AddTrigger, ListTriggers, RemoveTrigger, TriggerView},
    console::{
        context::PageContext,
        html::{self, Part},
        send,
    },
};

#[derive(Template)]
#[template(path = "being_triggers.html")]
struct TriggersTab {
    page: PageContext,
    being: BeingView,
    triggers: Vec<TriggerView>,
    add: AddTrigger,
}

pub async fn tab(page: PageContext, being: BeingView) -> Result<Part> {
    let id = Some(being.id.to_string());
    let triggers = page.engine.run(ListTriggers { being: id.clone() }).await?.items;
    Ok(html::part(TriggersTab {
        page,
        being,
        triggers,
        add: AddTrigger { being: id, ..AddTrigger::default() },
    }))
}
