//! What the model may write, in the notations of llguidance and of llama.cpp.

use serde_json::Value;

use crate::plan::MAX_STEPS;

/// A character of a string that needs no escape.
const ANY: &str = r#"[^"\\\x00-\x1f]"#;

/// Two rules, in the syntax that both notations share.
pub(crate) struct Grammar {
    root: String,
    choice: String,
    /// If set, the only words in Latin letters that an `own` argument may have.
    latin_words: Option<Vec<String>>,
}

impl Grammar {
    /// Calls of functions with these signatures, such as `copy_file(file, new_name)`, one a line. Every argument
    /// is a string, and one that ends in `...` may be repeated.
    pub fn calls<'a>(signatures: impl Iterator<Item = &'a str>) -> Self {
        let call = |signature: &str| {
            let (name, arguments) = signature.split_once('(').unwrap_or((signature, ""));
            let arguments = arguments.trim_end_matches(')').split(", ").filter(|name| !name.is_empty());
            let arguments = arguments.map(|name| match name {
                "zone" | "calendar" => "text",
                _ if name.ends_with("...") => r#"own (", " own){0,11}"#,
                _ => "own",
            });
            format!(
                r#"{} {} ")""#,
                literal(&format!("{name}(")),
                arguments.collect::<Vec<_>>().join(r#" ", " "#)
            )
        };
        Self {
            root: format!(r#"choice ("\n" choice){{0,{}}} "\n"?"#, MAX_STEPS - 1),
            choice: signatures.map(call).collect::<Vec<_>>().join(" | "),
            latin_words: None,
        }
    }

    /// Exactly one of these texts.
    pub fn one_of(texts: &[String]) -> Self {
        Self {
            root: "choice".to_owned(),
            choice: texts.iter().map(|text| literal(text)).collect::<Vec<_>>().join(" | "),
            latin_words: None,
        }
    }

    /// Allows no words in Latin letters but those of the question. A small model would translate Chinese names and
    /// texts into English.
    pub fn without_translation(self, question: &str) -> Self {
        let words =
            question.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).chain(["txt"]);
        Self { latin_words: Some(words.map(str::to_owned).collect()), ..self }
    }

    /// The class of an `own` argument's characters, and the words that it may have besides.
    fn own(&self, quote: &str) -> (&'static str, String) {
        let words = self.latin_words.iter().flatten().map(|word| format!("|{quote}{word}{quote}"));
        (if self.latin_words.is_some() { r#"[^"\\\x00-\x1fA-Za-z]"# } else { ANY }, words.collect())
    }

    pub fn lark(&self) -> String {
        let string = |(class, words): (&str, String)| format!(r#"/"({class}|\\["\\nt]{words})*"/"#);
        let (text, own) = (string((ANY, String::new())), string(self.own("")));
        format!("start: {}\nchoice: {}\ntext: {text}\nown: {own}\n", self.root, self.choice)
    }

    pub fn gbnf(&self) -> String {
        let string =
            |(class, words): (&str, String)| format!(r#""\"" ({class} | "\\" ["\\nt] {words})* "\"""#);
        let (text, own) = (string((ANY, String::new())), string(self.own("\"")));
        format!("root ::= {}\nchoice ::= {}\ntext ::= {text}\nown ::= {own}\n", self.root, self.choice)
    }
}

/// A text in double quotes, with JSON's escapes.
fn literal(text: &str) -> String {
    Value::from(text).to_string()
}
