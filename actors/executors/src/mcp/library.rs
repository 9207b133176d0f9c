//! A server's resources and prompts, each offered as one more tool.

use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{GetPromptRequestParams, ReadResourceRequestParams, ServerCapabilities, Tool},
};
use serde_json::{Map, Value, json};

use super::content::Content;

/// The most pages of one listing that are read.
pub const MAX_PAGES: usize = 100;

/// What a server has besides tools.
#[derive(Clone, Copy)]
pub enum Kind {
    Resources,
    Prompts,
}

/// What a call for resources or prompts gives.
pub enum Answer {
    Listed(Vec<Value>),
    Read(Content),
}

/// The kinds of which a server has any. SDKs declare both, whether there are any or not.
pub async fn kinds(peer: &Peer<RoleClient>, abilities: &ServerCapabilities) -> Vec<Kind> {
    let mut kinds = Vec::new();
    if abilities.resources.is_some()
        && (peer.list_resources(None).await.is_ok_and(|page| !page.resources.is_empty())
            || peer.list_resource_templates(None).await.is_ok_and(|page| !page.resource_templates.is_empty()))
    {
        kinds.push(Kind::Resources);
    }
    if abilities.prompts.is_some() && peer.list_prompts(None).await.is_ok_and(|page| !page.prompts.is_empty())
    {
        kinds.push(Kind::Prompts);
    }
    kinds
}

impl Kind {
    pub fn tool(self, server: &str) -> Tool {
        let (name, description, properties) = match self {
            Self::Resources => (
                "resources",
                format!("Reads one of {server}'s resources, or without `uri` lists them."),
                json!({"uri": {"type": "string"}}),
            ),
            Self::Prompts => (
                "prompts",
                format!("Gets one of {server}'s prompts, or without `name` lists them."),
                json!({"name": {"type": "string"}, "arguments": {"type": "object"}}),
            ),
        };
        Tool::new(name, description, Map::from_iter([("properties".to_owned(), properties)]))
    }

    pub async fn call(
        self,
        peer: &Peer<RoleClient>,
        arguments: Map<String, Value>,
    ) -> Result<Answer, ServiceError> {
        let given = |name| arguments.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let mut content = Content::default();
        match (self, given("uri"), given("name")) {
            (Self::Resources, Some(uri), _) => {
                let read = peer.read_resource(ReadResourceRequestParams::new(uri)).await?;
                read.contents.into_iter().for_each(|resource| content.add_resource(resource));
            }
            (Self::Prompts, _, Some(name)) => {
                // A prompt's arguments are all text.
                let text =
                    |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned).into();
                let given = arguments.get("arguments").and_then(Value::as_object).into_iter().flatten();
                let given = given.map(|(name, value)| (name.clone(), text(value))).collect();
                let prompt = peer.get_prompt(GetPromptRequestParams::new(name).with_arguments(given)).await?;
                prompt.messages.into_iter().for_each(|message| content.add(message.content));
            }
            (Self::Resources, ..) => {
                let fixed = peer.list_all_resources_with_max_pages(MAX_PAGES).await?.items.into_iter();
                let fixed =
                    fixed.map(|it| json!({"uri": it.uri, "name": it.name, "description": it.description}));
                let templates = peer.list_all_resource_templates_with_max_pages(MAX_PAGES).await;
                let templates = templates.map(|listed| listed.items).unwrap_or_default().into_iter().map(|it| {
                    json!({"uri_template": it.uri_template, "name": it.name, "description": it.description})
                });
                return Ok(Answer::Listed(fixed.chain(templates).collect()));
            }
            (Self::Prompts, ..) => {
                let prompts = peer.list_all_prompts_with_max_pages(MAX_PAGES).await?.items.into_iter();
                let listed = prompts.map(
                    |it| json!({"name": it.name, "description": it.description, "arguments": it.arguments}),
                );
                return Ok(Answer::Listed(listed.collect()));
            }
        }
        Ok(Answer::Read(content))
    }
}
