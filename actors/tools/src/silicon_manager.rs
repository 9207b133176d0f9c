//! The `silicon_manager` tool: the curator makes and looks after beings.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_core::{
    Result,
    directory::{Directory, Entry},
    tool::{Call, CrashKind, Output, Scenarios, Spec, Tool, Toolbox},
};

use crate::listing::Page;

pub(crate) fn register(tools: &Toolbox) -> Result<()> {
    tools.add_built_in(SiliconManager)
}

struct SiliconManager;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Arguments {
    ListBeings {
        #[serde(flatten)]
        page: Page,
    },
    CreateBeing {
        name: String,
        /// Who it is and how it works, in Markdown.
        soul: String,
    },
}

#[async_trait]
impl Tool for SiliconManager {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("silicon_manager", "Create and manage beings, the agents of the collective.")
            .scenarios(Scenarios::USUAL | Scenarios::PROJECT)
            .curator_only()
            .keywords("being agent assistant soul team hire retire")
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        match arguments {
            Arguments::ListBeings { .. } => CrashKind::Read,
            Arguments::CreateBeing { .. } => CrashKind::Internal,
        }
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        match arguments {
            Arguments::ListBeings { page } => Ok(call
                .core()
                .entity::<Directory>(())
                .read(|directory| page.of(directory.beings().rev(), show))?
                .into()),
            Arguments::CreateBeing { name, soul } => {
                let settings = call.core().settings()?;
                call.commit::<Directory>((), move |directory, batch| {
                    let id = directory.create(batch, &settings.limits, &name, &soul)?;
                    Ok(json!({"id": id, "name": name.trim()}))
                })
                .await
            }
        }
    }
}

fn show(being: &Entry) -> Value {
    json!({"id": being.id, "name": being.name, "status": being.status, "curator": being.curator, "model": being.profile})
}
