//! Matrix's client-server API, without encryption. Reactions are the buttons.

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value, json};
use silica_core::Result;
use silica_events::Timestamp;

use super::{
    api::{Api, FILE_TIMEOUT, Failure, items, text_of, with_json},
    service::{
        Account, Address, Choice, Content, File, Kind, Message, Poll, Press, Question, Received, RemoteFile,
        Service, Text, Update,
    },
};
use crate::{
    markdown::{self, Renderer},
    network::type_of_file,
};

pub(super) const KIND: Kind = Kind {
    name: "matrix",
    title: "Matrix",
    url: None,
    is_token: |_| true,
    pairing_link: |_, _| None,
    open: |api| Box::new(Matrix(api)),
};

/// An event has at most 64 KiB, and an edit holds its text twice.
const MOST_BYTES: usize = 28_000;
const SYNC_EVENTS: usize = 20;
/// A gap is read for at most this many pages of 100 events.
const MOST_PAGES: usize = 100;
/// The field of a question's content that holds its tag.
const TAG: &str = "silica.question";
/// Each answer, its meaning, and the reactions that give it. The first of those is offered.
const REACTIONS: [(Choice, &str, &[char]); 3] = [
    (Choice::Allow, "allow", &['👍', '✅', '✔']),
    (Choice::Deny, "deny", &['👎', '❌']),
    (Choice::Always, "always allow", &['♾']),
];

struct Matrix(Api);

impl Matrix {
    fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> RequestBuilder {
        let path = [["_matrix"].as_slice(), path].concat();
        self.0.request(method, &path, query).bearer_auth(&self.0.token)
    }

    async fn get(&self, action: &str, path: &[&str], query: &[(&str, &str)]) -> Result<Value, Failure> {
        let path = [["client", "v3"].as_slice(), path].concat();
        self.0.json(self.0.sending(action, None), self.request(Method::GET, &path, query)).await
    }

    /// Sends an event, and returns its id. The same `step` of the same message gives the same event.
    async fn put(&self, to: &Address, step: &str, kind: &str, content: Value) -> Result<String, Failure> {
        let transaction = format!("{}-{step}", to.key);
        let path = ["client", "v3", "rooms", to.chat.as_str(), "send", kind, transaction.as_str()];
        let request = with_json(self.request(Method::PUT, &path, &[]), &content);
        Ok(text_of(&self.0.json(self.0.sending(kind, Some(to)), request).await?["event_id"])
            .unwrap_or_default())
    }

    /// Syncs, and joins the rooms that the user has invited the bot to. Until there is a user, anyone may invite it.
    async fn sync(&self, poll: Poll<'_>) -> Result<Value, Failure> {
        // The timeline is not filtered: a server may leave out a room whose latest events are all filtered away.
        let none = json!({"types": []});
        let room = json!({
            "ephemeral": none, "account_data": none,
            "state": {"types": ["m.room.encryption"]}, "timeline": {"limit": SYNC_EVENTS},
        });
        let filter = json!({"presence": none, "account_data": none, "room": room}).to_string();
        let timeout = (poll.wait_seconds * 1000).to_string();
        let mut query = vec![("filter", filter.as_str()), ("timeout", timeout.as_str())];
        query.extend(poll.cursor.map(|cursor| ("since", cursor)));
        let synced = self.get("sync", &["sync"], &query).await?;
        for (room, invite) in rooms(&synced, "invite") {
            let invitation =
                items(&invite["invite_state"]["events"]).iter().find(|it| self.is_own(it, "invite"));
            if poll.user.is_some_and(|user| invitation.is_none_or(|invitation| invitation["sender"] != user))
            {
                continue;
            }
            self.join(room.as_str()).await?;
        }
        Ok(synced)
    }

    /// A room that can't be joined must not hold up the others, so a server's errors are retried only briefly.
    async fn join(&self, room: &str) -> Result<(), Failure> {
        for wait_ms in [0, 200, 2000, 8000, 20_000] {
            tokio::time::sleep(std::time::Duration::from_millis(wait_ms)).await;
            let request = self.request(Method::POST, &["client", "v3", "rooms", room, "join"], &[]);
            match self.0.json(self.0.sending("join", None), with_json(request, &json!({}))).await {
                Err(failure) if failure.status.is_none() || failure.is_rate_limit() => return Err(failure),
                Err(failure) if failure.status.is_some_and(|status| status.is_server_error()) => {}
                _ => return Ok(()),
            }
        }
        tracing::warn!(room, "the room can't be joined; invite the bot again");
        Ok(())
    }

    /// Whether an event changes the bot's own membership to this one.
    fn is_own(&self, event: &Value, membership: &str) -> bool {
        event["type"] == "m.room.member"
            && event["state_key"] == self.0.bot
            && event["content"]["membership"] == membership
            && event["unsigned"]["prev_content"]["membership"] != membership
    }

    /// A room's new events, oldest first. In a room that the bot has just joined, they begin at its invitation.
    async fn timeline(&self, room: &str, timeline: &Value, poll: Poll<'_>) -> Result<Vec<Value>, Failure> {
        let mut newest_first: Vec<Value> = items(&timeline["events"]).iter().rev().cloned().collect();
        let mut from = text_of(&timeline["prev_batch"]).filter(|_| timeline["limited"] == true);
        let mut filter = json!({"types": ["m.room.*", "m.reaction"]});
        if let Some(user) = poll.user {
            filter["senders"] = json!([user, self.0.bot]);
        }
        let filter = filter.to_string();
        let find =
            |events: &[Value], membership: &str| events.iter().position(|it| self.is_own(it, membership));
        for _ in 0..MOST_PAGES {
            let Some(start) = from.take().filter(|_| find(&newest_first, "invite").is_none()) else { break };
            let mut query =
                vec![("dir", "b"), ("limit", "100"), ("from", start.as_str()), ("filter", filter.as_str())];
            // What was sent between the invitation and the join may be older than the cursor.
            query.extend(
                poll.cursor.filter(|_| find(&newest_first, "join").is_none()).map(|cursor| ("to", cursor)),
            );
            let page = match self.get("messages", &["rooms", room, "messages"], &query).await {
                Err(failure) if failure.is_refusal => break,
                page => page?,
            };
            newest_first.extend_from_slice(items(&page["chunk"]));
            from = text_of(&page["end"]).filter(|end| *end != start);
        }
        let first = find(&newest_first, "invite").or(find(&newest_first, "join"));
        newest_first.truncate(first.unwrap_or(usize::MAX));
        newest_first.reverse();
        Ok(newest_first)
    }

    /// The answer that a reaction gives, if it is one to a question of the bot's.
    async fn press(&self, room: &str, event: &Value) -> Result<Option<Press>, Failure> {
        let relation = &event["content"]["m.relates_to"];
        let key = relation["key"].as_str().unwrap_or_default();
        let choice = REACTIONS.iter().find(|(.., signs)| key.starts_with(*signs)).map(|(choice, ..)| *choice);
        let Some((choice, message)) = choice.zip(text_of(&relation["event_id"])) else { return Ok(None) };
        let target = match self.get("event", &["rooms", room, "event", message.as_str()], &[]).await {
            Err(failure) if failure.is_refusal => return Ok(None),
            target => target?,
        };
        let tag = text_of(&target["content"][TAG]).filter(|_| target["sender"] == self.0.bot);
        Ok(tag.map(|tag| Press { id: String::new(), tag, message, choice }))
    }

    async fn update(&self, room: &str, event: &Value, poll: Poll<'_>) -> Result<Option<Update>, Failure> {
        let is_heard = |sender: &String| *sender != self.0.bot && poll.user.is_none_or(|user| user == sender);
        let Some(sender) = text_of(&event["sender"]).filter(is_heard) else { return Ok(None) };
        let content = match event["type"].as_str().unwrap_or_default() {
            "m.room.message" => message(&event["content"]).map(Content::Message),
            "m.reaction" if poll.user.is_some() => self.press(room, event).await?.map(Content::Press),
            "m.room.encrypted" | "m.room.encryption" => Some(Content::Encrypted),
            _ => None,
        };
        Ok(content.zip(text_of(&event["event_id"])).map(|(content, id)| Update {
            id,
            chat: room.to_owned(),
            sender: Account { name: sender.clone(), id: sender },
            time: Timestamp(event["origin_server_ts"].as_i64().unwrap_or_default()),
            content,
        }))
    }
}

#[async_trait]
impl Service for Matrix {
    async fn identify(&self) -> Result<Account, Failure> {
        let id = text_of(&self.get("whoami", &["account", "whoami"], &[]).await?["user_id"]);
        let id = id.ok_or_else(|| Failure::refusal("the server didn't say whose token it is"))?;
        Ok(Account { name: id.clone(), id })
    }

    async fn first_cursor(&self) -> Result<Option<String>, Failure> {
        Ok(text_of(&self.sync(Poll { cursor: None, user: None, wait_seconds: 0 }).await?["next_batch"]))
    }

    async fn receive(&self, poll: Poll<'_>) -> Result<Received, Failure> {
        let (synced, mut updates) = (self.sync(poll).await?, Vec::new());
        for (room, joined) in rooms(&synced, "join") {
            // A room is usually encrypted before the bot is invited.
            let known = [items(&joined["state"]["events"]), items(&joined["timeline"]["events"])].concat();
            let mut events =
                Vec::from_iter(known.into_iter().find(|event| event["type"] == "m.room.encryption"));
            events.extend(self.timeline(room, &joined["timeline"], poll).await?);
            for event in &events {
                updates.extend(self.update(room, event, poll).await?);
            }
        }
        // The pairing code divides what counts from what doesn't, in every room.
        if poll.user.is_none() {
            updates.sort_by_key(|update: &Update| update.time);
        }
        Ok(Received { updates, cursor: text_of(&synced["next_batch"]), receipt: None })
    }

    async fn download(&self, file: &RemoteFile, most_bytes: usize) -> Result<Vec<u8>, Failure> {
        let address = file.id.strip_prefix("mxc://").and_then(|rest| rest.split_once('/'));
        let (server, id) = address.ok_or_else(|| Failure::refusal("it has no mxc:// address"))?;
        let request = self.request(Method::GET, &["client", "v1", "media", "download", server, id], &[]);
        self.0.download(request, most_bytes).await
    }

    fn render(&self, text: &str) -> Vec<Text> {
        let renderer = Renderer::new(text);
        let size = |piece: &str| json!([piece, renderer.html(piece)]).to_string().len();
        let pieces = markdown::split(text, MOST_BYTES, size);
        pieces.into_iter().map(|markdown| Text { html: renderer.html(&markdown), markdown }).collect()
    }

    async fn send(&self, to: &Address, text: &Text, question: Option<&Question>) -> Result<String, Failure> {
        let Some(Question { tag, choices }) = question else {
            return self.put(to, "text", "m.room.message", content(text)).await;
        };
        let offered = REACTIONS.iter().filter(|(choice, ..)| choices.contains(choice));
        let offered: Vec<(char, &str)> = offered.map(|(_, meaning, signs)| (signs[0], *meaning)).collect();
        let legend =
            Vec::from_iter(offered.iter().map(|(sign, meaning)| format!("{sign} to {meaning}"))).join(", ");
        let mut asked = content(&Text {
            markdown: format!("{}\n\nReact with {legend}.", text.markdown),
            html: format!("{}<p>React with {legend}.</p>", text.html),
        });
        asked[TAG] = json!(tag);
        let id = self.put(to, "text", "m.room.message", asked).await?;
        for (index, (sign, _)) in offered.iter().enumerate() {
            let reaction = json!({"m.relates_to": {"rel_type": "m.annotation", "event_id": id, "key": sign}});
            match self.put(to, &index.to_string(), "m.reaction", reaction).await {
                // The user can react by themselves.
                Err(failure) if !failure.is_refusal => return Err(failure),
                _ => {}
            }
        }
        Ok(id)
    }

    async fn send_file(&self, to: &Address, file: &File) -> Result<(), Failure> {
        let (name, media_type) = (file.name.as_str(), type_of_file(&file.name));
        let request = self.request(Method::POST, &["media", "v3", "upload"], &[("filename", name)]);
        let request = request.header(CONTENT_TYPE, media_type).timeout(FILE_TIMEOUT).body(file.bytes.clone());
        let uploaded =
            self.0.json(self.0.sending("upload", Some(to)).file(&file.path, &file.bytes), request).await?;
        let is_picture = media_type.starts_with("image/") && media_type != "image/svg+xml";
        let content = json!({
            "msgtype": if is_picture { "m.image" } else { "m.file" }, "body": name, "filename": name,
            "url": uploaded["content_uri"], "info": {"mimetype": media_type, "size": file.bytes.len()}, "m.mentions": {},
        });
        self.put(to, "file", "m.room.message", content).await.map(drop)
    }

    async fn replace(&self, to: &Address, message: &str, text: &Text) -> Result<(), Failure> {
        let mut edit = content(text);
        edit["m.new_content"] = content(text);
        edit["m.relates_to"] = json!({"rel_type": "m.replace", "event_id": message});
        self.put(to, "edit", "m.room.message", edit).await.map(drop)
    }

    async fn show_typing(&self, chat: &str) -> Result<(), Failure> {
        let request =
            self.request(Method::PUT, &["client", "v3", "rooms", chat, "typing", self.0.bot.as_str()], &[]);
        let request = with_json(request, &json!({"typing": true, "timeout": 5000}));
        self.0.json(self.0.sending("typing", None), request).await.map(drop)
    }
}

/// The rooms of a sync in which the bot has this membership, by their ids.
fn rooms<'a>(synced: &'a Value, membership: &str) -> Vec<(&'a String, &'a Value)> {
    synced["rooms"][membership].as_object().into_iter().flatten().collect()
}

/// A text that mentions nobody, and asks clients not to fetch its links for previews. It is no `m.notice`, since a
/// phone doesn't ring for those.
fn content(text: &Text) -> Value {
    json!({
        "msgtype": "m.text", "body": text.markdown, "format": "org.matrix.custom.html", "formatted_body": text.html,
        "m.mentions": {}, "com.beeper.linkpreviews": [],
    })
}

/// Edits and the notices of bots are no messages.
fn message(content: &Value) -> Option<Message> {
    let (body, relation) = (content["body"].as_str()?, &content["m.relates_to"]);
    if content["msgtype"] == "m.notice" || relation["rel_type"] == "m.replace" {
        return None;
    }
    if let Some(id) = text_of(&content["url"]) {
        // The body is a caption if the file has another name.
        let name = content["filename"].as_str().unwrap_or(body);
        let text = if name == body { String::new() } else { body.to_owned() };
        return Some(Message { text, quoted: None, file: Some(RemoteFile { id, name: name.to_owned() }) });
    }
    // Some clients begin a reply with a quotation.
    let is_quoting = relation["m.in_reply_to"].is_object() && body.starts_with("> ");
    let parts = body.split_once("\n\n").filter(|_| is_quoting);
    let quoted = parts.map(|(earlier, _)| format!("In reply to:\n{earlier}"));
    Some(Message { text: parts.map_or(body, |(_, own)| own).to_owned(), quoted, file: None })
}
