//! Reading the calls that the model wrote. Without a grammar, it may name arguments or use other quotes.

pub(crate) const MAX_STEPS: usize = 6;

/// One call of a short function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Step {
    pub function: String,
    pub arguments: Vec<String>,
}

impl Step {
    /// An argument, which is empty if the model left it out.
    pub fn argument(&self, index: usize) -> &str {
        self.arguments.get(index).map_or("", |argument| argument.trim())
    }
}

/// The lines that are calls, each once.
pub(crate) fn read(text: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for step in text.lines().filter_map(step) {
        if !steps.contains(&step) && steps.len() < MAX_STEPS {
            steps.push(step);
        }
    }
    steps
}

/// Whether the text ends in the middle of a call's argument.
pub(crate) fn is_cut(text: &str) -> bool {
    let last = text.lines().last().unwrap_or_default();
    step(last).is_none() && last.split_once("(\"").is_some_and(|(name, _)| is_name(name))
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

fn step(line: &str) -> Option<Step> {
    let (function, rest) = line.trim().trim_matches('`').split_once('(').filter(|(name, _)| is_name(name))?;
    let mut rest = rest.strip_suffix(')')?.trim();
    let mut arguments = Vec::new();
    while !rest.is_empty() {
        rest = rest
            .split_once('=')
            .filter(|(name, _)| is_name(name.trim()))
            .map_or(rest, |(_, value)| value.trim_start());
        let (argument, after) = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            (strings.next()?.ok()?, rest.get(strings.byte_offset()..)?)
        } else {
            let ended = rest.strip_prefix('\'').and_then(|quoted| quoted.split_once('\''));
            let (argument, after) = ended.or(rest.split_once(',')).unwrap_or((rest, ""));
            (argument.to_owned(), after)
        };
        arguments.push(argument);
        rest = after.trim_start_matches([',', ' ']);
    }
    Some(Step { function: function.to_owned(), arguments })
}
