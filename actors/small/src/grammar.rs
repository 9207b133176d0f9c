//! What the model may write, in the notations of llguidance and of llama.cpp.

use serde_json::Value;

use crate::plan::MAX_STEPS;

/// Two rules, in the syntax that both notations share.
pub(crate) struct Grammar {
    root: String,
    choice: String,
}

impl Grammar {
    /// Calls of functions with these signatures, such as `copy_file(file, new_name)`, one a line. Every argument
    /// is a string, and one that ends in `...` may be repeated.
    pub fn calls<'a>(signatures: impl Iterator<Item = &'a str>) -> Self {
        let call = |signature: &str| {
            let (name, arguments) = signature.split_once('(').unwrap_or((signature, ""));
            let arguments = arguments.trim_end_matches(')').split(", ").filter(|name| !name.is_empty());
            let arguments = arguments
                .map(|name| if name.ends_with("...") { r#"text (", " text){0,11}"# } else { "text" });
            format!(
                r#"{} {} ")""#,
                literal(&format!("{name}(")),
                arguments.collect::<Vec<_>>().join(r#" ", " "#)
            )
        };
        Self {
            root: format!(r#"choice ("\n" choice){{0,{}}} "\n"?"#, MAX_STEPS - 1),
            choice: signatures.map(call).collect::<Vec<_>>().join(" | "),
        }
    }

    /// Exactly one of these texts.
    pub fn one_of(texts: &[String]) -> Self {
        Self {
            root: "choice".to_owned(),
            choice: texts.iter().map(|text| literal(text)).collect::<Vec<_>>().join(" | "),
        }
    }

    pub fn lark(&self) -> String {
        let text = r#"/"([^"\\\x00-\x1f]|\\["\\nt])*"/"#;
        format!("start: {}\nchoice: {}\ntext: {text}\n", self.root, self.choice)
    }

    pub fn gbnf(&self) -> String {
        let text = r#""\"" ([^"\\\x00-\x1f] | "\\" ["\\nt])* "\"""#;
        format!("root ::= {}\nchoice ::= {}\ntext ::= {text}\n", self.root, self.choice)
    }
}

/// A text in double quotes, with JSON's escapes.
pub(crate) fn literal(text: &str) -> String {
    Value::from(text).to_string()
}
