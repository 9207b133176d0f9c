//! Telling when two calls are the same, and when a success makes an earlier failure good.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use silica_events::{Hash, ToolCalled};

/// Arguments that say how a thing is done, which a retry may change.
const MEANS: [&str; 12] = [
    "timeout",
    "readpaths",
    "writepaths",
    "hosts",
    "background",
    "wait",
    "oldtext",
    "offset",
    "limit",
    "headers",
    "overwrite",
    "recursive",
];
/// Arguments that name what a call acts on.
const TARGETS: [&str; 3] = ["path", "url", "command"];

/// What a call is compared by. It holds hashes, so that no text of the call outlives its event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The tool and all arguments. It ignores spacing, argument order, blank values, the spelling of names, and
    /// whether a script or a model made the call.
    pub fingerprint: Hash,
    /// What the call sets out to do. For `a && b`, the further entries stand for `a` and `b`.
    aims: Vec<Hash>,
    /// The action's first word, such as `list` for `list_beings`.
    verb: Option<Hash>,
    target: Option<Hash>,
}

impl Identity {
    /// The identity of a call whose arguments were erased.
    pub(super) fn unknown(fingerprint: Hash) -> Self {
        Self { fingerprint, aims: vec![fingerprint], verb: None, target: None }
    }

    pub(super) fn of(called: &ToolCalled) -> Self {
        let normalise = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        let hash = |value: &Value| Hash::of(format!("{} {value}", called.tool).as_bytes());
        let mut arguments = called.arguments.to_value();
        let verb = arguments["action"].as_str().and_then(|action| action.split(['_', '-']).next());
        let verb = verb.map(|verb| hash(&verb.to_lowercase().into()));
        if let Value::Object(fields) = &mut arguments {
            let given =
                std::mem::take(fields).into_iter().filter(|(_, value)| !value.is_null() && value != "");
            fields.extend(given.map(|(name, value)| match (normalise(&name), value) {
                (name, Value::String(action)) if name == "action" => (name, normalise(&action).into()),
                field => field,
            }));
        }
        arguments.sort_all_objects();
        let aim = aim(&arguments);
        let mut aims = vec![hash(&aim.clone().into())];
        // The success of such a line proves that of each step, unless a step changes what the next one means.
        let line = aim.get("command").and_then(Value::as_str).filter(|line| !line.contains([';', '|', '\n']));
        for step in line.into_iter().flat_map(|line| line.split(" && ")) {
            let mut alone = aim.clone();
            alone.insert("command".to_owned(), step.into());
            aims.push(hash(&alone.into()));
            if step.starts_with("cd ") || step.contains(['\'', '"', '#']) {
                break;
            }
        }
        let target = TARGETS.iter().find_map(|name| aim.get(*name)).map(hash);
        Self { fingerprint: hash(&arguments), aims, verb, target }
    }

    pub(super) fn has_aim_of(&self, other: &Self) -> bool {
        self.aims.first() == other.aims.first()
    }

    /// Whether this call's success makes good a failed call of the same tool. For one whose arguments were
    /// invalid, it is enough that this call doesn't name another action or target.
    pub(super) fn makes_good(&self, failed: &Self, was_miswritten: bool) -> bool {
        let agree = |ours: Option<Hash>, theirs: Option<Hash>| ours.zip(theirs).is_none_or(|(a, b)| a == b);
        failed.aims.first().is_some_and(|aim| self.aims.contains(aim))
            || was_miswritten && agree(self.verb, failed.verb) && agree(self.target, failed.target)
    }
}

/// The arguments without the means, and with their usual variations evened out.
fn aim(arguments: &Value) -> Map<String, Value> {
    let evened = |(name, value): (&String, &Value)| {
        let value = match (name.as_str(), value.as_str()) {
            ("action", Some("run")) | ("cwd", Some("." | "./")) => return None,
            ("path" | "cwd", Some(path)) => path.trim_start_matches("./").trim_end_matches('/').into(),
            ("command", Some(line)) => line.trim().replace(" 2>&1", "").into(),
            ("newtext", Some(text)) => text.split_whitespace().collect::<String>().into(),
            (name, _) if MEANS.contains(&name) => return None,
            _ => value.clone(),
        };
        Some((name.clone(), value))
    };
    arguments.as_object().into_iter().flatten().filter_map(evened).collect()
}
