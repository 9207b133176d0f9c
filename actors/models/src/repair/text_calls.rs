//! Recognises a reply that is nothing but tool calls written as text.
//!
//! Only the wrapping is read here. Arguments are passed on as written, so that they are repaired,
//! or refused as cut, by the same rules as any others.

use serde_json::{Map, Value};

use super::{FENCE, MAX_BYTES, strings, syntax::outside_strings};
use crate::WrittenCall;

/// The marks that chat templates put around a call. The closing one is often missing.
const TAGS: [(&str, &str); 6] = [
    ("<tool_call>", "</tool_call>"),
    ("<tool_calls>", "</tool_calls>"),
    ("<function_call>", "</function_call>"),
    ("<|tool_call|>", "<|/tool_call|>"),
    ("<|python_tag|>", "<|eom_id|>"),
    ("[TOOL_CALLS]", "</s>"),
];
const MAX_NESTING: usize = 6;

/// The calls that a reply's text consists of, if it is nothing but calls (of tools for which
/// `is_tool` holds, unless explicitly tagged as a call).
pub fn calls_in_text(text: &str, is_tool: &dyn Fn(&str) -> bool) -> Option<Vec<WrittenCall>> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut reader = Reader { rest: text, is_tool, calls: Vec::new() };
    reader.sequence(Within { tag: false, nesting: 0 })?;
    (reader.rest.is_empty() && !reader.calls.is_empty()).then_some(reader.calls)
}

struct Reader<'a> {
    rest: &'a str,
    is_tool: &'a dyn Fn(&str) -> bool,
    calls: Vec<WrittenCall>,
}

#[derive(Clone, Copy)]
struct Within {
    tag: bool,
    nesting: usize,
}

impl Within {
    fn deeper(self, tag: bool) -> Option<Self> {
        (self.nesting < MAX_NESTING).then_some(Self { tag: self.tag || tag, nesting: self.nesting + 1 })
    }
}

impl<'a> Reader<'a> {
    /// Reads calls for as long as there are any. `None` if something only looked like one.
    fn sequence(&mut self, within: Within) -> Option<()> {
        loop {
            let tag = if within.tag { None } else { TAGS.iter().find(|(opening, _)| self.take(opening)) };
            if let Some((_, closing)) = tag {
                self.sequence(within.deeper(true)?)?;
                self.take(closing);
            } else if self.take(FENCE) {
                // Whether a fence opens or closes makes no difference.
                self.rest = ["json", "tool_calls", "tool_call", "xml"]
                    .iter()
                    .find_map(|label| self.rest.strip_prefix(label))
                    .unwrap_or(self.rest);
            } else if self.take("<function=") {
                self.function_tag()?;
            } else if !self.rest.starts_with("[TOOL") && self.take("[") {
                self.sequence(within.deeper(false)?)?;
                self.take("]");
            } else if self.take("{") {
                self.object(within.deeper(false)?)?;
            } else if self.calls.is_empty() || !(self.take(",") || self.take(";")) {
                return Some(());
            }
        }
    }

    /// `{"name": …, "arguments": …}` under its several spellings, or an object that wraps such.
    fn object(&mut self, within: Within) -> Option<()> {
        let (mut tool, mut arguments, mut wraps) = (None, None, false);
        while !self.take("}") && self.rest.starts_with('"') {
            let name = self.string()?;
            self.take(":").then_some(())?;
            match name.as_str() {
                "function" | "function_call" | "tool_call" if self.take("{") => {
                    wraps = true;
                    self.object(within.deeper(false)?)?;
                }
                "tool_calls" if self.take("[") => {
                    wraps = true;
                    self.sequence(within.deeper(false)?)?;
                    self.take("]");
                }
                "name" | "tool" | "tool_name" | "function" => tool = Some(self.string()?),
                "arguments" | "parameters" | "args" | "input" => arguments = Some(self.value()),
                "type" | "id" => drop(self.string()?),
                // Such as `description`: this is data, or a tool's definition.
                _ => return None,
            }
            self.take(",");
        }
        match (tool, arguments) {
            (None, None) if wraps => Some(()),
            (Some(tool), arguments) if within.tag || (arguments.is_some() && (self.is_tool)(&tool)) => {
                self.push(tool, arguments.filter(|text| *text != "null").unwrap_or_default().to_owned());
                Some(())
            }
            _ => None,
        }
    }

    /// `<function=NAME>` with JSON, or with `<parameter=NAME>TEXT</parameter>` for each argument.
    fn function_tag(&mut self) -> Option<()> {
        let tool = self.until(">")?.trim().to_owned();
        if self.rest.trim_start().starts_with('{') {
            let arguments = self.value().to_owned();
            self.take("</function>");
            self.push(tool, arguments);
            return Some(());
        }
        let mut arguments = Map::new();
        while self.take("<parameter=") {
            let (name, text) = (self.until(">")?, self.until("</parameter>")?);
            let text = text.strip_prefix('\n').unwrap_or(text);
            arguments.insert(name.trim().to_owned(), text.strip_suffix('\n').unwrap_or(text).into());
        }
        // Without its end there is no telling whether more arguments were to come.
        self.take("</function>").then(|| self.push(tool, Value::Object(arguments).to_string()))
    }

    /// The text of a value, whether or not it is valid or complete.
    fn value(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let mut depth = 0_usize;
        let end = outside_strings(text).find(|(character, _)| {
            let ends = matches!(character, '<' | '`') || (depth == 0 && matches!(character, ',' | '}' | ']'));
            match character {
                '{' | '[' => depth += 1,
                '}' | ']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            ends
        });
        self.rest = end.map_or("", |(_, rest)| rest);
        text.split_at(text.len() - self.rest.len()).0.trim_end()
    }

    fn string(&mut self) -> Option<String> {
        let (inside, rest) = strings::split(self.rest.trim_start())?;
        self.rest = rest;
        serde_json::from_str(&format!("\"{inside}\"")).ok()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn take(&mut self, start: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn push(&mut self, tool: String, arguments: String) {
        self.calls.push(WrittenCall { tool, arguments, ..WrittenCall::default() });
    }
}
