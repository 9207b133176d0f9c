//! The destinations in the arguments of a tool that isn't built in.

use std::collections::HashSet;

use serde_json::Value;
use silica_events::{Access, PermissionType};

use super::{
    Reach, Target, ToolUse,
    addresses::{self, Link},
};
use crate::{gate::resource, text};

/// The last words of the names of arguments that say to whom something goes, in the singular.
const RECIPIENT_WORDS: &str = "to cc bcc recipient receiver addressee destination channel room chat group user \
    username handle member participant attendee invitee guest assignee reviewer collaborator contact email mail \
    phone account iban payee beneficiary wallet";
/// The same for arguments that hold a URL or a host.
const URL_WORDS: &str = "url uri link href endpoint webhook host hostname domain site website";
/// Last words that only say in what form the word before them is given, as in `channel_id`.
const FORM_WORDS: &str = "id name number list address addresse";
/// The same for arguments that say what is sent, when and how. Any other argument may say to whom.
const CONTENT_WORDS: &str = "text body content message msg subject title summary description comment note caption \
    question answer reason memo html markdown query prompt data value file filename path attachment image document \
    event thread ts task issue time date datetime day start end due at duration zone timezone location place type kind \
    format mode status state priority permission role label tag category color colour emoji icon language locale \
    amount price currency quantity count limit action method key";
/// A longer text in an argument of unknown meaning is taken for content.
const MAX_NAME_WORDS: usize = 3;
/// A shorter number there is taken for a count or a year.
const MIN_ID_DIGITS: usize = 5;
const MAX_RECIPIENT_BYTES: usize = 512;

/// What an argument's name says that it holds.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Recipient,
    Url,
    Content,
    Unknown,
}

#[derive(Default)]
struct Found {
    targets: Vec<Target>,
    /// Whether an argument as a whole is a destination. An address within a text doesn't say where that text goes.
    is_addressed: bool,
    /// Whether an argument holds text that is not a URL.
    has_text: bool,
}

/// The destinations of a call, each once. A tool that only reads has none but its URLs.
pub(super) fn targets(tool: &ToolUse) -> Vec<Target> {
    let (mut found, reads) = (Found::default(), tool.reach == Reach::Reads);
    for (name, value) in tool.arguments.iter().filter(|(name, _)| !(reads && tool.fixed.contains(name))) {
        let role = match role(name, Role::Content) {
            Role::Unknown if tool.fixed.contains(name) => Role::Content,
            role => role,
        };
        found.add(value, role);
    }
    let Found { mut targets, is_addressed, has_text } = found;
    targets.retain(|target| match tool.reach {
        Reach::Sends => is_addressed,
        Reach::Reads => target.link.is_some(),
        Reach::StaysAtHome | Reach::Destroys => false,
    });
    for Target { permission, link } in &mut targets {
        link.take_if(|_| !reads || has_text);
        permission.access =
            (reads && permission.permission_type == PermissionType::Network).then_some(Access::Read);
    }
    targets.sort_by(|a, b| (&a.permission.resource, &a.link).cmp(&(&b.permission.resource, &b.link)));
    targets.dedup();
    targets
}

impl Found {
    fn add(&mut self, value: &Value, role: Role) {
        match value {
            Value::String(text) if !text.trim().is_empty() => self.add_text(text.trim(), role),
            Value::Number(number) if role == Role::Recipient => self.add_text(&number.to_string(), role),
            Value::Number(number) if role == Role::Unknown => {
                self.add_possible_recipient(&number.to_string())
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(item, role)),
            Value::Object(fields) => fields.iter().for_each(|(name, value)| {
                self.add_within(name);
                self.add(value, self::role(name, role));
            }),
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str, role: Role) {
        let is_one_word = !text.contains(char::is_whitespace);
        let is_url = |link: &Link| match role {
            Role::Url => is_one_word || text.contains("://"),
            _ => {
                is_one_word
                    && link.is_evident()
                    && text.contains('.')
                    && (text.contains("://") || addresses::links(text).contains(link))
            }
        };
        if let Some(link) = Link::parse(text).filter(is_url) {
            self.is_addressed = true;
            // The text stays as it was written, since a URL without a scheme matches either.
            return self.targets.push(Target { permission: link.permission(), link: Some(text.to_owned()) });
        }
        if role == Role::Recipient {
            for one in text.split([',', ';', '\n']).map(str::trim).filter(|one| !one.is_empty()) {
                let named = one.strip_suffix('>').and_then(|start| start.rsplit_once('<'));
                self.add_recipient(named.map_or(one, |(_, address)| address));
                self.is_addressed = true;
            }
        }
        let known = self.targets.len();
        self.is_addressed |=
            addresses::mail_addresses(text) == [text] || addresses::account_numbers(text) == [text];
        self.add_within(text);
        if role == Role::Unknown && self.targets.len() == known {
            text.split([',', ';']).for_each(|one| self.add_possible_recipient(one.trim()));
        }
    }

    /// Adds what may be a name or an id. It needs vouching like any recipient, but doesn't say where the call goes.
    fn add_possible_recipient(&mut self, text: &str) {
        let is_id = text.matches(|c: char| c.is_ascii_digit()).count() >= MIN_ID_DIGITS;
        let is_date = text.get(..10).is_some_and(|start| start.parse::<chrono::NaiveDate>().is_ok());
        let is_short = text.split_whitespace().nth(MAX_NAME_WORDS).is_none();
        if is_short && !is_date && (is_id || text.contains(char::is_alphabetic)) {
            self.add_recipient(text);
        }
    }

    /// Adds the addresses that stand within a text.
    fn add_within(&mut self, text: &str) {
        self.has_text = true;
        let links: Vec<Link> = addresses::links(text).into_iter().filter(Link::is_evident).collect();
        let hosts: HashSet<&str> = links.iter().map(Link::host).collect();
        let others: Vec<Link> =
            addresses::authorities(text).filter(|other| !hosts.contains(other.host())).collect();
        for link in links.iter().chain(&others) {
            self.targets.push(Target { permission: link.permission(), link: Some(link.url.to_string()) });
        }
        addresses::mail_addresses(text).into_iter().for_each(|address| self.add_recipient(address));
        addresses::account_numbers(text).iter().for_each(|number| self.add_recipient(number));
    }

    fn add_recipient(&mut self, written: &str) {
        let permission = resource::recipient(text::head(written, MAX_RECIPIENT_BYTES));
        self.targets.push(Target { permission, link: None });
    }
}

/// What an argument holds, by the last word of its name. Within a recipient, a `name` or an `id` is one too.
fn role(name: &str, outer: Role) -> Role {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
    }
    let is_in = |words: &str, word: &str| {
        words.split(' ').any(|known| known == word || Some(known) == word.strip_suffix('s'))
    };
    let mut words = spaced.rsplit(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    match words.find(|word| !is_in(FORM_WORDS, word)) {
        Some(word) if is_in(RECIPIENT_WORDS, word) => Role::Recipient,
        Some(word) if is_in(URL_WORDS, word) => Role::Url,
        Some(word) if is_in(CONTENT_WORDS, word) => Role::Content,
        Some(_) => Role::Unknown,
        None => outer,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn destinations_are_found_by_name_and_by_form() {
        for (reach, arguments, expected) in [
            (
                Reach::Sends,
                json!({"to": "Ann <Ann@a.org>, bob", "ccList": ["c@b.org"]}),
                "ann@a.org bob c@b.org",
            ),
            (
                Reach::Sends,
                json!({"channel_id": 7, "text": "See www.b.org, notes.md or os.path."}),
                "7 www.b.org",
            ),
            (
                Reach::Sends,
                json!({"user": "a", "text": "To GB29 NWBK 6016 1331 9268 19."}),
                "a gb29nwbk60161331926819",
            ),
            // A browser takes the whole host, and a chat program may link only its well-formed end.
            (Reach::Sends, json!({"user": "a", "text": "At http://x_y.b.org/z"}), "a x_y.b.org y.b.org"),
            (
                Reach::Sends,
                json!({"to": "a", "forward": "Eve", "options": {"mirror": "b.unusual", "peer": 1_234_567}}),
                "1234567 a b.unusual eve",
            ),
            (
                Reach::Sends,
                json!({"to": "a", "subject": "Hi", "file_id": "f1", "until": "2027-05-01T09:00", "retries": 3}),
                "a",
            ),
            (Reach::Sends, json!({"forward": "eve"}), ""),
            (Reach::Sends, json!({"text": "Public, though ann@a.org is in it"}), ""),
            (Reach::Reads, json!({"query": "from:ann@a.org", "url": "b.unusual"}), "b.unusual"),
        ] {
            let arguments = arguments.as_object().unwrap().clone();
            let tool = ToolUse { name: "t".into(), reach, arguments, fixed: Vec::new() };
            let mut found: Vec<String> = tool.recipients().into_iter().map(|it| it.resource).collect();
            found.sort();
            assert_eq!(found.join(" "), expected);
        }
    }
}
