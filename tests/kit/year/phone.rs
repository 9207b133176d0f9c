//! The user's phone, behind as much of Telegram's Bot API as one chat needs.

use std::{io, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::model::read_request;

#[derive(Clone)]
pub struct Phone {
    pub url: String,
    chat: Arc<watch::Sender<Chat>>,
}

#[derive(Default)]
struct Chat {
    /// The user's messages. An update's id is its index.
    written: Vec<String>,
    confirmed: usize,
    received: Vec<String>,
}

impl Phone {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let phone = Self { url: format!("http://{}", listener.local_addr().unwrap()), chat: Arc::default() };
        let serving = phone.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(connection));
            }
        });
        phone
    }

    pub fn write(&self, text: String) {
        self.chat.send_modify(|chat| chat.written.push(text));
    }

    /// Whether the engine has confirmed all that the user wrote.
    pub fn is_confirmed(&self) -> bool {
        let chat = self.chat.borrow();
        chat.confirmed == chat.written.len()
    }

    /// The texts that have arrived.
    pub fn received(&self) -> Vec<String> {
        self.chat.borrow().received.clone()
    }

    async fn serve(self, connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut connection = BufReader::new(connection);
        loop {
            let hit = read_request(&mut connection).await?;
            let body: Value = serde_json::from_slice(&hit.body)?;
            let result = match hit.path.rsplit('/').next() {
                Some("getMe") => json!({"id": 1, "is_bot": true, "username": "year_bot"}),
                Some("getUpdates") => self.updates(&body).await,
                Some("sendMessage") => {
                    self.chat
                        .send_modify(|chat| chat.received.push(body["text"].as_str().unwrap().to_owned()));
                    json!({"message_id": 1})
                }
                _ => json!(true),
            };
            let answer = json!({"ok": true, "result": result}).to_string();
            let head = format!(
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}",
                answer.len()
            );
            connection.write_all(format!("{head}\r\n\r\n{answer}").as_bytes()).await?;
        }
    }

    async fn updates(&self, request: &Value) -> Value {
        if let Some(offset) = request["offset"].as_u64() {
            self.chat.send_modify(|chat| chat.confirmed = chat.confirmed.max(offset as usize));
        }
        if request["timeout"] != 0 {
            let mut changes = self.chat.subscribe();
            let written = changes.wait_for(|chat| chat.written.len() > chat.confirmed);
            let _ = tokio::time::timeout(Duration::from_secs(20), written).await;
        }
        let update = |(id, text): (usize, &String)| {
            let (from, chat) = (json!({"id": 7, "first_name": "User"}), json!({"id": 7, "type": "private"}));
            json!({"update_id": id, "message": {"message_id": id, "date": u32::MAX, "from": from, "chat": chat, "text": text}})
        };
        let chat = self.chat.borrow();
        chat.written.iter().enumerate().skip(chat.confirmed).map(update).collect()
    }
}
