//! A strict stand-in for Telegram's Bot API on loopback, made from its specification. It refuses unknown fields,
//! HTML that doesn't parse, and texts and button data that are too long.

use std::{io, sync::Arc, time::Duration};

use serde_json::{Value, json};
use silica::commands::{AddChannel, ChannelView};
use silica_events::ChannelSent;
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::{Rig, model::read_request, site::Hit};

pub const TOKEN: &str = "7000:stand-in_token";
/// The account that [`Telegram::paired`] pairs. A private chat has its user's id.
pub const USER: i64 = 100;
pub const GROUP: i64 = -500;

/// Each method, its required fields, and those of its optional fields that the stand-in knows.
const METHODS: [(&str, &str, &str); 9] = [
    ("getMe", "", ""),
    ("getUpdates", "", "offset limit timeout allowed_updates"),
    ("getFile", "file_id", ""),
    ("sendMessage", "chat_id text", "message_thread_id parse_mode link_preview_options reply_markup"),
    ("editMessageText", "chat_id message_id text", "parse_mode link_preview_options reply_markup"),
    ("sendPhoto", "chat_id photo", "message_thread_id"),
    ("sendDocument", "chat_id document", "message_thread_id"),
    ("sendChatAction", "chat_id action", "message_thread_id"),
    ("answerCallbackQuery", "callback_query_id", "text"),
];

/// A message of the bot's, as its chat shows it now.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Shown {
    pub id: usize,
    pub chat: i64,
    /// Its text without markup, or a file's field and name, as in `photo a.png`.
    pub text: String,
    /// Its text as it was sent.
    pub html: String,
    /// Each button's label and data.
    pub buttons: Vec<(String, String)>,
    pub bytes: Vec<u8>,
}

/// An error's status and description.
type Refusal = (u16, String);

#[derive(Default)]
struct State {
    updates: Vec<Value>,
    next_update: i64,
    polls: u64,
    shown: Vec<Shown>,
    files: Vec<Vec<u8>>,
    /// The start of the names of the methods that fail, and their error.
    fault: Option<(String, Value)>,
    /// The method of each request.
    requests: Vec<String>,
    /// Why requests were malformed.
    violations: Vec<String>,
}

/// A running stand-in with one bot. It ends with the runtime.
#[derive(Clone)]
pub struct Telegram {
    pub url: String,
    state: Arc<watch::Sender<State>>,
}

impl Telegram {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let telegram =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        telegram.renumber(5000);
        let serving = telegram.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(connection));
            }
        });
        telegram
    }

    /// Gives an engine a channel to this bot.
    pub async fn add_to(&self, rig: &Rig) -> ChannelView {
        let mut add = AddChannel::new("telegram", TOKEN);
        add.url = Some(self.url.clone());
        rig.engine().run(add).await.unwrap()
    }

    /// Starts a stand-in whose bot is the curator's, and paired with [`USER`]. Its first message says so.
    pub async fn paired(rig: &mut Rig) -> Self {
        let telegram = Self::start().await;
        telegram.write(USER, USER, &format!("/pair {}", telegram.add_to(rig).await.code.unwrap()));
        rig.until(|core| core.log.scan(silica::Seq::START).flatten().find(|it| it.is::<ChannelSent>())).await;
        telegram
    }

    /// Queues a message with these fields.
    pub fn post(&self, from: i64, chat: i64, mut message: Value) {
        let kind = if chat > 0 { "private" } else { "supergroup" };
        message["from"] =
            json!({"id": from, "is_bot": message["from"]["is_bot"] == true, "first_name": "Ada"});
        message["chat"] = json!({"id": chat, "type": kind});
        message["date"] = json!(message["date"].as_i64().unwrap_or(chrono::Utc::now().timestamp()));
        message["message_id"] = json!(self.state.borrow().next_update);
        self.queue(json!({"message": message}));
    }

    pub fn write(&self, from: i64, chat: i64, text: &str) {
        self.post(from, chat, json!({"text": text}));
    }

    /// Stores a file, and returns its `file_id`.
    pub fn store(&self, bytes: impl Into<Vec<u8>>) -> String {
        self.state.send_modify(|state| state.files.push(bytes.into()));
        (self.state.borrow().files.len() - 1).to_string()
    }

    /// Presses a button of a message as it was when it was looked at.
    pub fn press(&self, from: i64, message: &Shown, label: &str) {
        let (_, data) =
            message.buttons.iter().find(|(its, _)| its == label).expect("the message has that button");
        let id = self.state.borrow().next_update.to_string();
        self.queue(json!({"callback_query": {
            "id": id, "chat_instance": "1", "data": data, "from": {"id": from, "is_bot": false, "first_name": "Ada"},
            "message": {"message_id": message.id, "date": 1, "chat": {"id": message.chat, "type": "private"}},
        }}));
    }

    fn queue(&self, mut update: Value) {
        self.state.send_modify(|state| {
            update["update_id"] = json!(state.next_update);
            state.next_update += 1;
            state.updates.push(update);
        });
    }

    /// Starts the user's chat with this many messages of the bot's, as if another stand-in had been sent them.
    pub fn continue_after(&self, messages: usize) {
        let earlier = (0..messages).map(|id| Shown { id, chat: USER, ..Shown::default() });
        self.state.send_modify(|state| state.shown = earlier.collect());
    }

    /// Gives the next update this id, as happens after a week without any.
    pub fn renumber(&self, id: i64) {
        self.state.send_modify(|state| state.next_update = id);
    }

    /// Makes the methods whose names start like this fail with an error, which has an `error_code`.
    pub fn fail(&self, methods: &str, error: Value) {
        self.state.send_modify(|state| state.fault = Some((methods.to_owned(), error)));
    }

    pub fn recover(&self) {
        self.state.send_modify(|state| state.fault = None);
    }

    /// The bot's messages. No request may have been malformed.
    pub fn shown(&self) -> Vec<Shown> {
        let state = self.state.borrow();
        assert!(state.violations.is_empty(), "{:?}", state.violations);
        state.shown.clone()
    }

    pub fn texts(&self) -> Vec<String> {
        self.shown().into_iter().map(|message| message.text).collect()
    }

    /// Waits for a message with this text, and returns the last. A crashed engine is restarted.
    pub async fn sees(&self, rig: &mut Rig, text: &str) -> Shown {
        rig.until(|_| self.shown().into_iter().rfind(|message| message.text.contains(text))).await
    }

    /// The number of requests so far for methods whose names start like this.
    pub fn requests(&self, methods: &str) -> usize {
        self.state.borrow().requests.iter().filter(|method| method.starts_with(methods)).count()
    }

    /// Waits until there have been this many such requests.
    pub async fn requested(&self, methods: &str, count: usize) {
        let enough =
            |state: &State| state.requests.iter().filter(|it| it.starts_with(methods)).count() >= count;
        self.state.subscribe().wait_for(enough).await.map(drop).unwrap();
    }

    /// The number of updates that the bot has not confirmed.
    pub fn unconfirmed(&self) -> usize {
        self.state.borrow().updates.len()
    }

    /// Waits until the bot has confirmed every update.
    pub async fn confirmed(&self) {
        self.state.subscribe().wait_for(|state| state.updates.is_empty()).await.map(drop).unwrap();
    }

    async fn serve(self, connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut connection = BufReader::new(connection);
        loop {
            let hit = read_request(&mut connection).await?;
            let (status, body) = match hit.path.strip_prefix(&format!("/file/bot{TOKEN}/files/")) {
                Some(id) => (200, self.state.borrow().files[id.parse::<usize>().unwrap()].clone()),
                None => {
                    let answer = self.answer(&hit).await;
                    (answer["error_code"].as_u64().unwrap_or(200), answer.to_string().into_bytes())
                }
            };
            let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n", body.len());
            connection.write_all(&[head.into_bytes(), body].concat()).await?;
        }
    }

    async fn answer(&self, hit: &Hit) -> Value {
        let error = |(code, description): Refusal| json!({"ok": false, "error_code": code, "description": description});
        let Some(method) = hit.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
            return error((401, "Unauthorized".to_owned()));
        };
        let (fields, bytes) = fields_of(hit);
        let (mut result, mut fault) = (Ok(Value::Null), None);
        self.state.send_modify(|state| {
            state.requests.push(method.to_owned());
            fault = state.fault_of(method);
            if fault.is_none() {
                result = check_fields(method, &fields).and_then(|()| state.act(method, &fields, bytes));
                let is_malformed = |why: &&String| !why.contains("not modified");
                state
                    .violations
                    .extend(result.as_ref().err().map(|(_, why)| why).filter(is_malformed).cloned());
            }
        });
        if let (Ok(Value::Number(poll)), "getUpdates") = (result.clone(), method) {
            result = self.poll(poll.as_u64().unwrap(), &fields).await;
            fault = self.state.borrow().fault_of(method);
        }
        fault.unwrap_or_else(|| result.map_or_else(error, |result| json!({"ok": true, "result": result})))
    }

    async fn poll(&self, poll: u64, fields: &Value) -> Result<Value, Refusal> {
        let is_over = |state: &State| {
            !state.updates.is_empty() || state.polls != poll || state.fault_of("getUpdates").is_some()
        };
        let (mut changes, wait) =
            (self.state.subscribe(), Duration::from_secs(fields["timeout"].as_u64().unwrap_or(0)));
        let _ = tokio::time::timeout(wait, changes.wait_for(is_over)).await.is_ok();
        let state = self.state.borrow();
        if state.polls != poll {
            return Err((409, "Conflict: terminated by other getUpdates request".to_owned()));
        }
        Ok(state.updates.iter().take(fields["limit"].as_u64().unwrap_or(100) as usize).cloned().collect())
    }
}

impl State {
    fn fault_of(&self, method: &str) -> Option<Value> {
        let (_, mut error) =
            self.fault.clone().filter(|(methods, _)| method.starts_with(methods.as_str()))?;
        error["ok"] = json!(false);
        Some(error)
    }

    /// For `getUpdates`, it returns the number of that poll.
    fn act(&mut self, method: &str, fields: &Value, bytes: Vec<u8>) -> Result<Value, Refusal> {
        let (id, chat) = (self.shown.len(), fields["chat_id"].as_i64().unwrap_or_default());
        let message = match method {
            "getMe" => {
                return Ok(
                    json!({"id": 7000, "is_bot": true, "first_name": "Silica", "username": "silica_bot"}),
                );
            }
            "getUpdates" => {
                self.updates.retain(|update| update["update_id"].as_i64() >= fields["offset"].as_i64());
                self.polls += 1;
                return Ok(json!(self.polls));
            }
            "getFile" => {
                let id = fields["file_id"].as_str().unwrap();
                return Ok(json!({"file_id": id, "file_unique_id": id, "file_path": format!("files/{id}")}));
            }
            "sendMessage" => Shown { id, chat, ..text_message(fields)? },
            "sendPhoto" | "sendDocument" => {
                let field = if method == "sendPhoto" { "photo" } else { "document" };
                Shown {
                    id,
                    chat,
                    text: format!("{field} {}", fields[field].as_str().unwrap()),
                    bytes,
                    ..Shown::default()
                }
            }
            "editMessageText" => {
                let id = fields["message_id"].as_u64().unwrap() as usize;
                let (old, new) = (&mut self.shown[id], Shown { id, chat, ..text_message(fields)? });
                require(old.chat == chat, "message to edit not found")?;
                require(*old != new, "message is not modified")?;
                *old = new;
                return Ok(json!({"message_id": id}));
            }
            _ => return Ok(json!(true)),
        };
        self.shown.push(message);
        Ok(json!({"message_id": id, "date": 1, "chat": {"id": chat, "type": "private"}}))
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err((400, format!("Bad Request: {otherwise}"))) }
}

/// A request's fields. In a form, a file's field has its name, and its bytes are returned too.
fn fields_of(hit: &Hit) -> (Value, Vec<u8>) {
    let Some((_, boundary)) = hit.header("content-type").and_then(|it| it.split_once("boundary=")) else {
        return (serde_json::from_slice(&hit.body).unwrap(), Vec::new());
    };
    // One character stands for each byte.
    let body: String = hit.body.iter().map(|&byte| char::from(byte)).collect();
    let (mut fields, mut bytes) = (json!({}), Vec::new());
    let parts = body.strip_suffix(&format!("--{boundary}--\r\n")).unwrap();
    for part in parts.split(&format!("--{boundary}\r\n")).skip(1) {
        let (head, content) = part.strip_suffix("\r\n").unwrap().split_once("\r\n\r\n").unwrap();
        let quoted: Vec<&str> = head.split('"').collect();
        fields[quoted[1]] = match quoted.get(3) {
            Some(name) => {
                bytes = content.chars().map(|c| c as u8).collect();
                json!(name)
            }
            None => serde_json::from_str(content).unwrap(),
        };
    }
    (fields, bytes)
}

fn check_fields(method: &str, fields: &Value) -> Result<(), Refusal> {
    let (_, required, optional) =
        METHODS.into_iter().find(|(name, ..)| *name == method).ok_or((404_u16, "Not Found".to_owned()))?;
    for name in required.split_whitespace() {
        require(!fields[name].is_null(), &format!("{name} is missing"))?;
    }
    fields.as_object().unwrap().keys().try_for_each(|name| {
        require(
            required.split(' ').chain(optional.split(' ')).any(|known| known == name),
            &format!("{name} is unknown"),
        )
    })
}

fn text_message(fields: &Value) -> Result<Shown, Refusal> {
    let html = fields["text"].as_str().unwrap().to_owned();
    let text = if fields["parse_mode"] == "HTML" { parse_html(&html)? } else { html.clone() };
    require(!text.trim().is_empty(), "message text is empty")?;
    require(text.encode_utf16().count() <= 4096, "message is too long")?;
    require(fields["link_preview_options"]["is_disabled"] == true, "the server would fetch the links")?;
    let mut buttons = Vec::new();
    for button in fields["reply_markup"]["inline_keyboard"][0].as_array().into_iter().flatten() {
        let [label, data] = ["text", "callback_data"].map(|name| button[name].as_str().unwrap().to_owned());
        require((1..=64).contains(&data.len()), "BUTTON_DATA_INVALID")?;
        buttons.push((label, data));
    }
    Ok(Shown { text, html, buttons, ..Shown::default() })
}

/// Checks that a message in HTML parses, and is not too long.
pub(crate) fn check_html(html: &str) -> Result<(), Refusal> {
    require(parse_html(html)?.encode_utf16().count() <= 4096, "message is too long")
}

fn parse_html(html: &str) -> Result<String, Refusal> {
    let (mut parts, mut open) = (html.split('<'), Vec::new());
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (tag, rest) = part.split_once('>').unwrap_or_default();
        let name = tag.split(' ').next().unwrap_or_default();
        match name.strip_prefix('/') {
            Some(name) => require(open.pop() == Some(name), "can't parse entities: unmatched end tag")?,
            None => {
                let is_known = ["b", "i", "u", "s", "a", "code", "pre", "blockquote"].contains(&name);
                require(is_known && !open.contains(&"code"), "can't parse entities: unsupported start tag")?;
                open.push(name);
            }
        }
        text += rest;
    }
    let is_escaped = text
        .split('&')
        .skip(1)
        .all(|rest| ["lt;", "gt;", "amp;", "quot;"].iter().any(|it| rest.starts_with(it)));
    require(open.is_empty() && is_escaped && !text.contains('>'), "can't parse entities")?;
    Ok(text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&"))
}
