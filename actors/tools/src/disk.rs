//! The `disk` tool: reading, editing and finding files.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_core::{
    Error, Result,
    tool::{Call, CrashKind, Output, Spec, Tool, Toolbox},
};
use silica_executors::files::{self, Position};

pub(crate) fn register(tools: &Toolbox) -> Result<()> {
    tools.add_built_in(Disk)
}

struct Disk;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Arguments {
    Read { path: String, start_line: Option<u64>, line_count: Option<u64> },
    Write { path: String, content: String },
    ReplaceText { path: String, old_text: String, new_text: String, all: Option<bool> },
    CreateDirectory { path: String },
    CountLines { path: String },
    ReadLines { path: String, start_line: Option<u64>, line_count: Option<u64>, column: Option<u64> },
}

#[async_trait]
impl Tool for Disk {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("disk", "Read, write and find files. Relative paths start in your folder.").keywords(
            "file folder director path disk read writ sav edit replac txt csv json pdf document line \
             datei ordner schreib lies speicher 文件 目录 保存",
        )
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        use Arguments::*;
        match arguments {
            Write { .. } | ReplaceText { .. } | CreateDirectory { .. } => CrashKind::ExternalWrite,
            Read { .. } | ReadLines { .. } | CountLines { .. } => CrashKind::Read,
        }
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let result = match arguments {
            Arguments::Read { path, start_line, line_count } => {
                read(call, &path, start_line, line_count, None).await?
            }
            Arguments::ReadLines { path, start_line, line_count, column } => {
                read(call, &path, start_line, line_count, column).await?
            }
            Arguments::CountLines { path } => json!({"lines": files::count_lines(call, &path).await?}),
            Arguments::Write { path, content } => {
                let written = files::write(call, &path, content).await?;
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
) -> Result<Value> {
    let line_count = line_count.filter(|&count| count > 0);
    if start_line == Some(0) && line_count.is_some() {
        return Err(Error::invalid("start_line counts from 1"));
    }
    let from = Position { line: start_line.unwrap_or(1).max(1), column: column.unwrap_or(1).max(1) };
    let excerpt = files::read(call, path, from, line_count).await?;
    let mut result = Value::from_iter([("content", excerpt.content)]);
    if let Some(encoding) = excerpt.encoding {
        result["encoding"] = encoding.into();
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
    Ok(result)
}
