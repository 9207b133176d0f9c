//! Writes `docs/tools.md` from the tools' schemas.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use silica_core::tool::{Action, Registered};
use silica_tests::{Setup, Value};

const INTRODUCTION: &str = r#"# Tool reference

Beings work by calling these tools, and you can call them too:

```sh
silica call disk '{"action": "read", "path": "notes.txt"}'
silica tools --as Ada --json    # the schemas that the being Ada gets
```

- `?` marks an optional argument, and `=` gives its default. `null` counts as left out.
- An argument is text unless a type is given. A unique name works in place of an id.
- `limit` and `offset` are integers. A list comes as `items`, and `next` is the `offset` of its next page.
- An argument is explained only under the first action that takes it.
- In the names of tools, actions and arguments, letter case, `-` and `_` make no difference.
- Only a project's members can reach what belongs to it.

[Concepts](concepts.md) explains results, error codes and scenarios. This page is generated from the tools' schemas by
`SILICA_REWRITE_DOCS=1 ./test --test e2e reference`.
"#;

/// The page's sections, each with its tools and the pages that explain them.
const SECTIONS: &[(&str, &[(&str, &str)])] = &[
    (
        "The collective",
        &[
            ("silicon_manager", "command-line"),
            ("chat", "conversations"),
            ("task", "projects"),
            ("timer", "timers"),
            ("project project_task project_work", "projects"),
        ],
    ),
    (
        "What beings know",
        &[
            ("memory log help", "memory"),
            ("skill", "scripts"),
            ("work_note project_work_note knowledge", "memory"),
            ("database", "database"),
        ],
    ),
    (
        "The world",
        &[
            ("disk", "files"),
            ("undo", "undo"),
            ("network webview_browser", "web"),
            ("system", ""),
            ("calendar", "calendars"),
        ],
    ),
    ("Code", &[("execute_code compile", "scripts"), ("shell", "shell")]),
    (
        "Administration",
        &[
            ("permission", "permissions"),
            ("config", "settings"),
            ("token_audit load_tools read_result", "models"),
        ],
    ),
];

/// The section of the board tools, which have no actions and share one list.
const BOARDS: &str = "Boards";

#[test]
fn the_page_is_what_the_schemas_give() {
    Setup::default().run(async |rig| {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
        let (page, path) = (page(rig.core().tools().all(), &docs), docs.join("tools.md"));
        if std::env::var_os("SILICA_REWRITE_DOCS").is_some_and(|value| value == "1") {
            fs::write(&path, &page).unwrap();
        }
        let present = fs::read_to_string(path).unwrap();
        let difference = present.lines().zip(page.lines()).find(|(present, right)| present != right);
        assert!(
            present == page,
            "docs/tools.md is stale; run this with SILICA_REWRITE_DOCS=1\n{difference:#?}"
        );
    });
}

fn page(mut tools: Vec<Arc<Registered>>, docs: &Path) -> String {
    let (mut contents, mut body) = ("\n".to_owned(), String::new());
    for (section, groups) in SECTIONS {
        body += &format!("\n## {section}\n");
        let mut links = Vec::new();
        for (name, topic) in
            groups.iter().flat_map(|(names, topic)| names.split(' ').map(move |name| (name, topic)))
        {
            let tool = tools.remove(tools.iter().position(|tool| tool.spec.name == name).expect(name));
            links.push(format!("[`{name}`](#{name})"));
            body += &entry(&tool, &link(docs, topic));
        }
        contents += &format!("- **{section}:** {}\n", links.join(", "));
    }
    // A tool that no section names still gets its entry. Only the board tools have no actions.
    for tool in tools.extract_if(.., |tool| !tool.shape().actions().is_empty()) {
        body += &format!("\n## More\n{}", entry(&tool, &link(docs, "concepts")));
    }
    contents += &format!("- **{BOARDS}:** [the board tools](#{})\n", BOARDS.to_lowercase());
    [INTRODUCTION, &contents, &body, &boards(&tools, &link(docs, "boards"))].concat()
}

fn link(docs: &Path, topic: &str) -> String {
    if topic.is_empty() {
        return String::new();
    }
    assert!(docs.join(format!("{topic}.md")).exists(), "there is no page {topic}");
    format!(" See [{topic}]({topic}.md).")
}

fn entry(tool: &Registered, link: &str) -> String {
    let (name, description) = (&tool.spec.name, prose(&tool.spec.description));
    let mut entry = format!("\n### `{name}`\n\n{description}\n\n{}{link}\n\n", reach(tool));
    let mut said = BTreeSet::new();
    if let [only] = tool.shape().forms()
        && only.name.is_empty()
    {
        return entry + &item(name, None, only, &mut said);
    }
    for action in tool.shape().actions() {
        entry += &item(&action.name, action.description.as_deref(), action, &mut said);
    }
    entry
}

fn boards(tools: &[Arc<Registered>], link: &str) -> String {
    let mut section = format!("\n## {BOARDS}\n\n{}{link}\n\n", reach(&tools[0]));
    let mut said = BTreeSet::new();
    for tool in tools {
        let name = &tool.spec.name;
        assert!(
            tool.shape().actions().is_empty() && reach(tool) == reach(&tools[0]),
            "give {name} a section"
        );
        section += &item(name, Some(&tool.spec.description), &tool.shape().forms()[0], &mut said);
    }
    section
}

/// An action with its arguments, and on a second line what it does and the remarks that are not in `said` yet.
fn item(name: &str, description: Option<&str>, action: &Action, said: &mut BTreeSet<String>) -> String {
    let remarks = described(action).filter(|remark| said.insert(remark.clone()));
    let notes: Vec<String> = description.map(prose).into_iter().chain(remarks).collect();
    let head = format!("- **`{name}`** {}", arguments(action));
    match notes.is_empty() {
        true => format!("{}\n", head.trim_end()),
        false => format!("{}\\\n  {}\n", head.trim_end(), notes.join(" ")),
    }
}

fn reach(tool: &Registered) -> String {
    let who = if tool.spec.curator_only { "the curator" } else { "every being" };
    let scenarios: Vec<&str> = tool.spec.scenarios.iter().map(|scenario| scenario.name()).collect();
    format!("For {who}. Scenarios: {}.", scenarios.join(", "))
}

fn arguments(action: &Action) -> String {
    let one = |(name, schema): (&String, &Value)| {
        field(name, schema, action.required.contains(name), action.defaults.get(name))
    };
    action.properties.iter().map(one).collect::<Vec<_>>().join(", ")
}

fn field(name: &str, schema: &Value, is_required: bool, default: Option<&Value>) -> String {
    let default = default.filter(|it| !it.is_null()).map(|default| format!("={default}")).unwrap_or_default();
    // The introduction gives the type of these two.
    let usual = if matches!(name, "limit" | "offset") { "integer" } else { "text" };
    let name = format!("`{name}{}{default}`", if is_required { "" } else { "?" });
    match type_of(schema) {
        given if given == usual => name,
        other => format!("{name} ({other})"),
    }
}

fn type_of(schema: &Value) -> String {
    let either = |options: Vec<String>| match options.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => options.concat(),
    };
    if let Some(members) = schema["enum"].as_array() {
        return either(members.iter().map(|member| format!("`{}`", member.as_str().unwrap())).collect());
    } else if let Some(options) = schema["anyOf"].as_array() {
        // With the list last, "text or list of text" has one reading.
        let mut options: Vec<String> = options.iter().map(type_of).collect();
        options.sort_by_key(|option| option.starts_with("list of"));
        return either(options);
    } else if let Some(fields) = schema["properties"].as_object() {
        let is_required =
            |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let fields: Vec<String> =
            fields.iter().map(|(name, schema)| field(name, schema, is_required(name), None)).collect();
        return format!("{{{}}}", fields.join(", "));
    }
    match schema["type"].as_str() {
        Some("string") => "text".to_owned(),
        Some("array") => format!("list of {}", type_of(&schema["items"])),
        Some(plain) => plain.to_owned(),
        None => "any JSON".to_owned(),
    }
}

fn described(action: &Action) -> impl Iterator<Item = String> {
    let remark = |(name, schema): (&String, &Value)| {
        Some(format!("`{name}`: {}", prose(schema["description"].as_str()?)))
    };
    // The introduction explains `offset`.
    action.properties.iter().filter(|(name, _)| *name != "offset").filter_map(remark)
}

/// A description, which is written for a model, as Markdown.
fn prose(text: &str) -> String {
    text.replace('*', "\\*").replace('<', "&lt;")
}
