//! The templates, which escape all that they are given, and the filters that they can use.

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, syntax::SyntaxConfig, value::Serde};
use silica_core::{Error, Result};

use super::markdown;
use crate::plain;

macro_rules! templates {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("templates/", $name, ".html"))),)*] };
}

const TEMPLATES: &[(&str, &str)] = templates! {
    "frame" "parts" "icons" "locked" "error"
    "overview" "inbox" "welcome" "settings" "model_form"
    "chat" "conversation" "group" "talk"
    "beings" "being" "being_profile" "being_timers" "being_memories" "tools" "tasks" "notes"
    "projects" "project" "project_team" "knowledge"
    "audit" "event" "prompt" "undo" "permissions"
    "boards" "board" "card"
};

/// Each template is compiled on its first use, so an engine that nobody looks at pays for none.
static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

pub fn page(template: &str, values: &impl serde::Serialize) -> Result<String> {
    let found = ENVIRONMENT.get_template(template);
    let rendered = found.and_then(|template| template.render(Serde(values)));
    rendered.map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::failed(format!("the template failed: {}", causes.last().unwrap_or(&error)))
    })
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_loader(|name| {
        let found = TEMPLATES.iter().find(|(known, _)| *known == name);
        Ok(found.map(|(_, source)| (*source).to_owned()))
    });
    environment.set_syntax(
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().unwrap_or_default(),
    );
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_formatter(|out, state, value| {
        if value.is_none() { Ok(()) } else { minijinja::escape_formatter(out, state, value) }
    });
    environment.remove_filter("safe");
    environment.add_filter("markdown", |text: Option<&str>| {
        Value::from_safe_string(markdown::to_html(text.unwrap_or_default()))
    });
    environment.add_filter("outward", |url: &str| markdown::outward(url));
    environment.add_filter("json", |value: &Value| serde_json::to_string(value).unwrap_or_default());
    environment.add_filter("pretty", |value: &Value| serde_json::to_string_pretty(value).unwrap_or_default());
    environment
        .add_filter("exact", |text: &str| text.split('\n').map(plain::exact).collect::<Vec<_>>().join("\n"));
    environment.add_filter("line", |text: &str, columns: usize| plain::line(text, columns));
    environment.add_filter("figure", figure);
    environment
}

/// A count in a few characters, such as `950`, `12.3k` or `30M`.
fn figure(count: u64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(size, _)| count as f64 >= *size) {
        Some((size, unit)) => format!("{}{unit}", (count as f64 / size * 10.0).floor() / 10.0),
        None => count.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_compiles() {
        for (name, _) in TEMPLATES {
            ENVIRONMENT.get_template(name).unwrap();
        }
    }

    #[test]
    fn figures_are_short_and_never_rounded_up() {
        assert_eq!(
            [0, 999, 1000, 12_345, 999_999, 30_000_000].map(figure),
            ["0", "999", "1k", "12.3k", "999.9k", "30M"]
        );
    }
}
