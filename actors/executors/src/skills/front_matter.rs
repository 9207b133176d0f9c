//! The name and description at the top of a `SKILL.md`.
//!
//! Many of these files are not valid YAML, most often because a description has an unquoted colon. So the two
//! fields are read by line, and all others are ignored.

/// The fields that Silica uses. White space in them is reduced to single spaces.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct FrontMatter {
    pub name: Option<String>,
    pub description: String,
    /// Whether only the user may bring the skill up, by its name.
    pub is_on_request: bool,
}

impl FrontMatter {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let mut lines = text.trim_start().split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let is_fence = |line: &str| line.trim_end() == "---";
        if !lines.next().is_some_and(is_fence) {
            return Err("it doesn't begin with a line of ---");
        }
        let count =
            lines.clone().position(is_fence).ok_or("its front matter doesn't end with a line of ---")?;
        let lines: Vec<&str> = lines.take(count).collect();
        let description = field(&lines, "description").ok_or("its front matter has no description")?;
        let without_comment = |value: String| value.split(" #").next().unwrap_or_default().to_owned();
        let is_on_request =
            field(&lines, "disable-model-invocation").map(without_comment).as_deref() == Some("true");
        Ok(Self { name: field(&lines, "name").map(without_comment), description, is_on_request })
    }
}

/// The value of a top-level key, with the indented lines that follow it.
fn field(lines: &[&str], key: &str) -> Option<String> {
    let (start, first) = lines.iter().enumerate().find_map(|(index, line)| {
        let (name, value) = line.split_once(':')?;
        name.trim_end().eq_ignore_ascii_case(key).then_some((index, value.trim()))
    })?;
    let is_block = first.starts_with(['|', '>']) && first.len() <= 3;
    let rest =
        lines.iter().skip(start + 1).take_while(|line| line.starts_with([' ', '\t'])).map(|line| line.trim());
    let joined = (!is_block).then_some(first).into_iter().chain(rest).collect::<Vec<_>>().join(" ");
    let unquoted = match joined.trim().chars().next() {
        Some('"') if !is_block => json5::from_str::<String>(&joined).ok(),
        Some('\'') if !is_block => joined
            .trim()
            .strip_prefix('\'')
            .and_then(|it| it.strip_suffix('\''))
            .map(|it| it.replace("''", "'")),
        _ => None,
    };
    let words = unquoted.as_ref().unwrap_or(&joined).split_whitespace().collect::<Vec<_>>().join(" ");
    (!words.is_empty()).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_read_in_each_way_that_people_write_it() {
        for written in [
            "description: Use when: it's #1",
            "Description :   Use when:\n  it's #1  ",
            "description:\n  Use when: it's\n  #1",
            "description: >-\n  Use when:\n\n  it's #1\nlicense: MIT",
            "description: |\n\tUse when: it's #1",
            "description: 'Use when: it''s #1'",
            "description: \"Use when:\\n it's \\u00231\" ",
            "metadata:\n  description: other\ndescription: Use when: it's #1",
        ] {
            for line_end in ["\n", "\r\n", "\r"] {
                let text = format!("\n---\nname: tea # a comment\n{written}\n--- \nname: body")
                    .replace('\n', line_end);
                let (name, description) = (Some("tea".to_owned()), "Use when: it's #1".to_owned());
                let expected = FrontMatter { name, description, is_on_request: false };
                assert_eq!(FrontMatter::parse(&text), Ok(expected), "{text:?}");
            }
        }
    }

    #[test]
    fn a_broken_file_names_its_fault() {
        for (text, fault) in [
            ("# Tea", "begin"),
            ("---\ndescription: Tea", "end"),
            ("---\nname: tea\ndescription:\n---\ndescription: body", "no description"),
        ] {
            assert!(FrontMatter::parse(text).unwrap_err().contains(fault), "{text}");
        }
    }
}
