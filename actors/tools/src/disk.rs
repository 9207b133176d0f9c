//! The `disk` tool: reading, editing and finding files.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_core::{
    Core, Error, Result, gate,
    tool::{Call, CrashKind, Output, Scenarios, Spec, Tool},
    when,
};
use silica_events::{ProjectId, TurnContext};
use silica_executors::{
    files::{self, Findings, Kind, Listed, Position, Scope, Transferred},
    formats::pictures,
};
use silica_features::page::Page;

const ITEMS_A_PAGE: usize = 200;

/// Without the example, small models put a folder of their own invention before a file's name.
const DESCRIPTION: &str =
    r#"Read, write and find files. Paths start in your folder: {"action":"read","path":"notes.txt"}"#;

pub(crate) struct Disk;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    /// Show what a file says.
    Read {
        path: String,
        #[schemars(range(min = 1), extend("default" = 1))]
        start_line: Option<u64>,
        #[schemars(range(min = 1))]
        line_count: Option<u64>,
        /// See a PDF page.
        #[schemars(range(min = 1))]
        page: Option<usize>,
    },
    /// Save text; Markdown for .docx.
    Write {
        path: String,
        #[schemars(extend("minLength" = 0))]
        content: Option<String>,
        /// For .xlsx.
        rows: Option<Vec<Value>>,
    },
    /// Change words.
    ReplaceText {
        path: String,
        old_text: String,
        new_text: String,
        #[schemars(extend("default" = false))]
        all: Option<bool>,
    },
    Append {
        path: String,
        content: String,
    },
    Move {
        path: String,
        to: String,
    },
    Copy {
        path: String,
        to: String,
    },
    /// List files here or in `path`.
    List {
        path: Option<String>,
        #[schemars(extend("default" = false))]
        recursive: Option<bool>,
        #[schemars(extend("default" = false))]
        all: Option<bool>,
        offset: Option<usize>,
    },
    Delete {
        path: String,
        #[schemars(extend("default" = false))]
        recursive: Option<bool>,
    },
    CreateDirectory {
        path: String,
    },
    /// Find files by name.
    SearchFiles {
        path: Option<String>,
        pattern: String,
        #[schemars(extend("default" = false))]
        all: Option<bool>,
        offset: Option<usize>,
    },
    /// Find files with a word.
    SearchContent {
        path: Option<String>,
        keyword: String,
        #[schemars(extend("default" = false))]
        regex: Option<bool>,
        pattern: Option<String>,
        #[schemars(extend("default" = false))]
        all: Option<bool>,
        offset: Option<usize>,
    },
    CountLines {
        path: String,
    },
    ReadLines {
        path: String,
        #[schemars(range(min = 1), extend("default" = 1))]
        start_line: Option<u64>,
        #[schemars(range(min = 1))]
        line_count: Option<u64>,
        #[schemars(range(min = 1), extend("default" = 1))]
        column: Option<u64>,
    },
}

#[async_trait]
impl Tool for Disk {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("disk", DESCRIPTION).also_reads_in(Scenarios::PROJECT).keywords(
            "file folder director path disk read writ sav edit replac append move renam copy tidy search find grep txt .md .log csv json pdf docx xlsx pptx excel spreadsheet document line \
             datei ordner schreib lies speicher 文件 目录 保存",
        )
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        use Arguments::*;
        match arguments {
            Write { .. } | ReplaceText { .. } | CreateDirectory { .. } | Delete { .. } => {
                CrashKind::ExternalWrite
            }
            Append { .. } | Move { .. } | Copy { .. } => CrashKind::ExternalWrite,
            Read { .. } | ReadLines { .. } | CountLines { .. } => CrashKind::Read,
            List { .. } | SearchFiles { .. } | SearchContent { .. } => CrashKind::Read,
        }
    }

    fn project(&self, core: &Core, arguments: &Value, surroundings: &TurnContext) -> Option<ProjectId> {
        ["path", "to"]
            .iter()
            .find_map(|name| gate::path_owner(core, arguments.get(name)?.as_str()?, surroundings))
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let result = match arguments {
            Arguments::Read { path, start_line, line_count, page } => {
                return read(call, &path, start_line, line_count, None, page).await;
            }
            Arguments::ReadLines { path, start_line, line_count, column } => {
                return read(call, &path, start_line, line_count, column, None).await;
            }
            Arguments::CountLines { path } => json!({"lines": files::count_lines(call, &path).await?}),
            Arguments::Write { path, content, rows } => {
                // Models fill the fields that they don't need with empty values.
                let written = match (content, rows.filter(|rows| !rows.is_empty())) {
                    (Some(content), None) => files::write(call, &path, content).await?,
                    (content, Some(rows)) if content.as_deref().is_none_or(str::is_empty) => {
                        files::write_rows(call, &path, rows).await?
                    }
                    _ => return Err(Error::invalid("write needs `content`, or for an .xlsx `rows` instead")),
                };
                json!({"path": written.path, "bytes": written.bytes, "created": written.created})
            }
            Arguments::ReplaceText { path, old_text, new_text, all } => {
                let written = files::replace_text(call, &path, old_text, new_text, all == Some(true)).await?;
                json!({"path": written.path, "replacements": written.replacements})
            }
            Arguments::CreateDirectory { path } => {
                let (path, created) = files::create_directory(call, &path).await?;
                json!({"path": path, "created": created})
            }
            Arguments::Append { path, content } => {
                let written = files::append(call, &path, content).await?;
                json!({"path": written.path, "bytes": written.bytes, "created": written.created})
            }
            Arguments::Move { path, to } => transferred(files::rename(call, &path, &to).await?),
            Arguments::Copy { path, to } => transferred(files::copy(call, &path, &to).await?),
            Arguments::Delete { path, recursive } => {
                let deleted = files::delete(call, &path, recursive == Some(true)).await?;
                let mut result = json!({"path": deleted.path, "deleted": deleted.entries});
                deleted.loss.into_iter().for_each(|loss| result["warning"] = loss.into());
                result
            }
            Arguments::List { path, recursive, all, offset } => {
                let (page, scope) = scope(path.as_deref(), all, offset);
                show(page, files::list(call, scope, recursive == Some(true)).await?, lister(call)?)?
            }
            Arguments::SearchFiles { path, pattern, all, offset } => {
                let (page, scope) = scope(path.as_deref(), all, offset);
                show(page, files::search_files(call, scope, &pattern).await?, lister(call)?)?
            }
            Arguments::SearchContent { path, keyword, regex, pattern, all, offset } => {
                let (page, scope) = scope(path.as_deref(), all, offset);
                let hits =
                    files::search_content(call, scope, &keyword, regex == Some(true), pattern.as_deref())
                        .await?;
                show(page, hits, |hit| json!({"path": hit.path, "line": hit.line, "text": hit.text}))?
            }
        };
        Ok(result.into())
    }
}

/// A zero is what models put in a field that they don't need, so it counts as absent.
async fn read(
    call: &Call,
    path: &str,
    start_line: Option<u64>,
    line_count: Option<u64>,
    column: Option<u64>,
    page: Option<usize>,
) -> Result<Output> {
    let line_count = line_count.filter(|&count| count > 0);
    let from = Position { line: start_line.unwrap_or(1).max(1), column: column.unwrap_or(1).max(1) };
    let excerpt = files::read(call, path, from, line_count, page.filter(|&page| page > 0)).await?;
    let mut result = Value::from_iter([("content", excerpt.content)]);
    if let Some(encoding) = excerpt.encoding {
        result["encoding"] = encoding.into();
    }
    if let Some(header) = excerpt.table_header {
        result["table_header"] = header.into();
    }
    if excerpt.truncated {
        result["truncated"] = true.into();
    }
    if let Some(next) = excerpt.next {
        result["next"] = json!({"action": "read_lines", "path": path, "start_line": next.line});
        if next.column > 1 {
            result["next"]["column"] = next.column.into();
        }
    }
    pictures::output(call, result, excerpt.shown).await
}

fn transferred(Transferred { path, to, entries }: Transferred) -> Value {
    json!({"path": path, "to": to, "entries": entries})
}

fn scope(path: Option<&str>, all: Option<bool>, offset: Option<usize>) -> (Page, Scope<'_>) {
    let page = Page { limit: Some(ITEMS_A_PAGE), offset };
    (page, Scope { path: path.unwrap_or_default(), with_ignored: all == Some(true), wanted: page.needs() })
}

fn show<T>(page: Page, findings: Findings<T>, item: impl Fn(T) -> Value) -> Result<Value> {
    let is_empty = findings.items.is_empty();
    let mut result = json!(page.view(findings.items, |found| Ok(item(found)))?);
    if !findings.gaps.is_empty() {
        result["incomplete"] = findings.gaps.join("; ").into();
    }
    if is_empty && findings.skipped_ignored {
        result["hint"] = "what Git ignores was skipped; set all to true to search that too".into();
    }
    Ok(result)
}

/// Shows entries with their dates in the user's time zone.
fn lister(call: &Call) -> Result<impl Fn(Listed) -> Value> {
    let zone = when::zone(call.core())?;
    Ok(move |Listed { path, kind, bytes, modified }| {
        let mut item = match kind {
            Kind::File => json!({"path": path, "type": "file", "bytes": bytes}),
            Kind::Folder => json!({"path": path, "type": "directory"}),
            Kind::Link => json!({"path": path, "type": "link"}),
            Kind::Special => json!({"path": path, "type": "special"}),
        };
        item["modified"] = zone.local(modified.to_utc()).format("%Y-%m-%dT%H:%M:%S%:z").to_string().into();
        item
    })
}
