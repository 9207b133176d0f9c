//! Telegram's Bot API.
//!
//! An offset confirms every update before it, and after a quiet week the ids start anew at random. So no offset is
//! kept: a poll has none, and one is passed only to confirm what that poll brought.

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use silica_core::{Error, Result};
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
    name: "telegram",
    title: "Telegram",
    url: Some("https://api.telegram.org"),
    is_token: |token| token.split_once(':').is_some_and(|(id, _)| id.parse::<u64>().is_ok()),
    pairing_link: |bot, code| Some(format!("https://t.me/{}?start={code}", bot.strip_prefix('@')?)),
    open: |api| Box::new(Telegram(api)),
};

/// A message has at most 4,096 UTF-16 units.
const MOST_UNITS: usize = 3850;
const MOST_PHOTO_BYTES: usize = 10_000_000;
const UPDATE_KINDS: [&str; 2] = ["message", "callback_query"];
/// Each answer, the start of its button's data, and the button's label.
const BUTTONS: [(Choice, &str, &str); 3] =
    [(Choice::Allow, "y:", "Allow"), (Choice::Deny, "n:", "Deny"), (Choice::Always, "a:", "Always allow")];
/// The fields of a message that hold a file, each with a name for a file that has none.
const FILES: [(&str, &str); 7] = [
    ("photo", "photo.jpg"),
    ("document", "file"),
    ("voice", "voice.ogg"),
    ("audio", "audio.mp3"),
    ("video", "video.mp4"),
    ("video_note", "video.mp4"),
    ("animation", "animation.mp4"),
];
/// The fields of a message that the being is shown as JSON.
const SHARED: [&str; 5] = ["venue", "location", "contact", "poll", "checklist"];

struct Telegram(Api);

impl Telegram {
    fn request(&self, method: &str) -> RequestBuilder {
        self.0.request(Method::POST, &[&format!("bot{}", self.0.token), method], &[])
    }

    async fn call(&self, method: &str, to: Option<&Address>, body: Value) -> Result<Value, Failure> {
        result(self.0.json(self.0.sending(method, to), with_json(self.request(method), &body)).await?)
    }

    /// Sends a text as HTML, or as it was written if that is refused. A preview would have the service fetch a
    /// link, and so leak what its URL holds.
    async fn call_with_text(
        &self,
        method: &str,
        to: &Address,
        text: &Text,
        mut body: Value,
    ) -> Result<Value, Failure> {
        body["link_preview_options"] = json!({"is_disabled": true});
        let mut formatted = body.clone();
        (formatted["text"], formatted["parse_mode"]) = (json!(text.html), json!("HTML"));
        match self.call(method, Some(to), formatted).await {
            Err(failure) if failure.reason.contains("message is not modified") => Ok(Value::Null),
            Err(failure) if failure.status == Some(StatusCode::BAD_REQUEST) => {
                body["text"] = json!(text.markdown);
                self.call(method, Some(to), body).await
            }
            sent => sent,
        }
    }

    async fn upload(&self, method: &str, field: &str, to: &Address, file: &File) -> Result<(), Failure> {
        let boundary = uuid::Uuid::new_v4().simple().to_string();
        let start = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let mut head = String::new();
        for (name, value) in chat_fields(&to.chat).as_object().into_iter().flatten() {
            head += &format!("{}\r\n\r\n{}\r\n", start(name), text_of(value).unwrap_or_default());
        }
        let name = file.name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_");
        head += &format!(
            "{}; filename=\"{name}\"\r\nContent-Type: {}\r\n\r\n",
            start(field),
            type_of_file(&name)
        );
        let body =
            [head.as_bytes(), file.bytes.as_slice(), format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let request = self.request(method).timeout(FILE_TIMEOUT).body(body);
        let request = request.header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"));
        let sending = self.0.sending(method, Some(to)).file(&file.path, &file.bytes);
        result(self.0.json(sending, request).await?).map(drop)
    }
}

#[async_trait]
impl Service for Telegram {
    async fn identify(&self) -> Result<Account, Failure> {
        let me = self.call("getMe", None, json!({})).await?;
        account(&me).ok_or_else(|| Failure::refusal("the service didn't say whose token it is"))
    }

    async fn receive(&self, poll: Poll<'_>) -> Result<Received, Failure> {
        let body = json!({"timeout": poll.wait_seconds, "allowed_updates": UPDATE_KINDS});
        let updates = self.call("getUpdates", None, body).await.map_err(|mut failure| {
            if failure.status == Some(StatusCode::CONFLICT) {
                failure.reason += "; another program polls this bot, or the bot has a webhook";
            }
            failure
        })?;
        let last = items(&updates).last().and_then(|update| update["update_id"].as_i64());
        let receipt = last.map(|last| last.saturating_add(1).to_string());
        Ok(Received { updates: items(&updates).iter().filter_map(update).collect(), cursor: None, receipt })
    }

    async fn confirm(&self, receipt: &str) -> Result<(), Failure> {
        let body =
            json!({"offset": number(receipt), "timeout": 0, "limit": 1, "allowed_updates": UPDATE_KINDS});
        self.call("getUpdates", None, body).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile, most_bytes: usize) -> Result<Vec<u8>, Failure> {
        let found = self.call("getFile", None, json!({"file_id": file.id})).await?;
        let path =
            found["file_path"].as_str().ok_or_else(|| Failure::refusal("the service doesn't give it out"))?;
        let bot = format!("bot{}", self.0.token);
        let path: Vec<&str> = ["file", bot.as_str()].into_iter().chain(path.split('/')).collect();
        self.0.download(self.0.request(Method::GET, &path, &[]), most_bytes).await
    }

    fn render(&self, text: &str) -> Vec<Text> {
        let (renderer, units) = (Renderer::new(text), |text: &str| text.encode_utf16().count());
        let pieces =
            markdown::split(text, MOST_UNITS, |piece| units(piece).max(units(&renderer.flat_html(piece))));
        pieces.into_iter().map(|markdown| Text { html: renderer.flat_html(&markdown), markdown }).collect()
    }

    async fn send(&self, to: &Address, text: &Text, question: Option<&Question>) -> Result<String, Failure> {
        let mut body = chat_fields(&to.chat);
        if let Some(Question { tag, choices }) = question {
            let offered = BUTTONS.iter().filter(|(choice, ..)| choices.contains(choice));
            let row: Vec<Value> = offered
                .map(|(_, data, label)| json!({"text": label, "callback_data": format!("{data}{tag}")}))
                .collect();
            body["reply_markup"] = json!({"inline_keyboard": [row]});
        }
        Ok(text_of(&self.call_with_text("sendMessage", to, text, body).await?["message_id"])
            .unwrap_or_default())
    }

    async fn send_file(&self, to: &Address, file: &File) -> Result<(), Failure> {
        if matches!(type_of_file(&file.name), "image/png" | "image/jpeg")
            && file.bytes.len() <= MOST_PHOTO_BYTES
        {
            match self.upload("sendPhoto", "photo", to, file).await {
                // A picture that is very long or very large is taken only as a document.
                Err(failure) if failure.is_refusal => {}
                sent => return sent,
            }
        }
        self.upload("sendDocument", "document", to, file).await
    }

    async fn replace(&self, to: &Address, message: &str, text: &Text) -> Result<(), Failure> {
        let body = json!({"chat_id": chat_fields(&to.chat)["chat_id"], "message_id": number(message)});
        self.call_with_text("editMessageText", to, text, body).await.map(drop)
    }

    async fn acknowledge(&self, press: &Press, words: &str) -> Result<(), Failure> {
        self.call("answerCallbackQuery", None, json!({"callback_query_id": press.id, "text": words}))
            .await
            .map(drop)
    }

    async fn show_typing(&self, chat: &str) -> Result<(), Failure> {
        let mut body = chat_fields(chat);
        body["action"] = json!("typing");
        self.call("sendChatAction", None, body).await.map(drop)
    }
}

fn result(mut answer: Value) -> Result<Value, Failure> {
    if answer["ok"] != true {
        return Err(Error::failed("the answer is not that of Telegram's Bot API; check the URL").into());
    }
    Ok(answer["result"].take())
}

fn number(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}

/// Each topic of a forum counts as a chat, whose id is `CHAT/TOPIC`.
fn chat_of(message: &Value) -> Option<String> {
    let topic = text_of(&message["message_thread_id"]).filter(|_| message["is_topic_message"] == true);
    Some(text_of(&message["chat"]["id"])? + &topic.map(|topic| format!("/{topic}")).unwrap_or_default())
}

fn chat_fields(chat: &str) -> Value {
    match chat.split_once('/') {
        Some((chat, topic)) => json!({"chat_id": number(chat), "message_thread_id": number(topic)}),
        None => json!({"chat_id": number(chat)}),
    }
}

fn account(user: &Value) -> Option<Account> {
    let (id, handle) = (text_of(&user["id"])?, user["username"].as_str().map(|name| format!("@{name}")));
    Some(Account { name: handle.or_else(|| text_of(&user["first_name"])).unwrap_or_else(|| id.clone()), id })
}

fn update(update: &Value) -> Option<Update> {
    let (from, sent, content) = match update.get("callback_query") {
        Some(query) => (&query["from"], &query["message"], Content::Press(press(query)?)),
        None => {
            (&update["message"]["from"], &update["message"], Content::Message(message(&update["message"])?))
        }
    };
    Some(Update {
        id: text_of(&update["update_id"])?,
        chat: chat_of(sent)?,
        sender: account(from).filter(|_| from["is_bot"] != true)?,
        time: Timestamp(sent["date"].as_i64().unwrap_or_default().saturating_mul(1000)),
        content,
    })
}

fn press(query: &Value) -> Option<Press> {
    let data = query["data"].as_str()?;
    let (choice, tag) =
        BUTTONS.iter().find_map(|(choice, start, _)| Some((*choice, data.strip_prefix(*start)?)))?;
    let (id, message) = (text_of(&query["id"])?, text_of(&query["message"]["message_id"])?);
    Some(Press { id, tag: tag.to_owned(), message, choice })
}

fn message(sent: &Value) -> Option<Message> {
    let file = FILES.iter().find_map(|(field, name)| {
        // A photo comes in several sizes, the largest last.
        let file = items(&sent[*field]).last().unwrap_or(&sent[*field]);
        let name = file["file_name"].as_str().unwrap_or(name).to_owned();
        Some(RemoteFile { id: text_of(&file["file_id"])?, name })
    });
    let (mut text, mut quoted) = (words(sent), None);
    if sent["forward_origin"].is_object() || sent["via_bot"].is_object() {
        quoted = text.take();
    } else if let Some(earlier) = text_of(&sent["quote"]["text"]).or_else(|| words(&sent["reply_to_message"]))
    {
        quoted = Some(format!("In reply to:\n{earlier}"));
    }
    let shared = SHARED.iter().find_map(|field| Some(format!("{field}: {}", sent.get(*field)?)));
    let quoted = shared.or(quoted);
    (text.is_some() || quoted.is_some() || file.is_some()).then(|| Message {
        text: text.unwrap_or_default(),
        quoted,
        file,
    })
}

/// A message's text, followed by the URLs that its links hide.
fn words(sent: &Value) -> Option<String> {
    let text = [&sent["text"], &sent["caption"], &sent["sticker"]["emoji"]].into_iter().find_map(text_of)?;
    let entities = items(&sent["entities"]).iter().chain(items(&sent["caption_entities"]));
    Some(
        entities.filter_map(|entity| entity["url"].as_str()).fold(text, |text, url| format!("{text}\n{url}")),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn another_services_token_is_told_apart() {
        assert_eq!(["7000:AAH-x_1", "syt_Ym90_abc", "a:b"].map(super::KIND.is_token), [true, false, false]);
    }
}
