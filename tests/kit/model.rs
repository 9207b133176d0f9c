//! An endpoint on loopback that answers from a script, by chat completions, OpenAI's Responses API
//! or Anthropic Messages.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::{
    Say, Seen, http,
    providers::{Api, Request},
    site::Hit,
};

pub(crate) type Script = Arc<dyn Fn(&Seen) -> Say + Send + Sync>;

/// A running endpoint. It ends with the runtime.
#[derive(Clone)]
pub struct ScriptedModel {
    /// It ends in `/v1`.
    pub url: String,
    script: Arc<Mutex<Script>>,
    seen: Arc<watch::Sender<Vec<Seen>>>,
}

impl ScriptedModel {
    pub async fn start(script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let model = Self { url, script: Arc::new(Mutex::new(Arc::new(script))), seen: Arc::default() };
        let serving = model.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(connection));
            }
        });
        model
    }

    /// Answers from another script from now on.
    pub fn script(&self, script: impl Fn(&Seen) -> Say + Send + Sync + 'static) {
        *self.script.lock() = Arc::new(script);
    }

    /// Every request so far.
    pub fn seen(&self) -> Vec<Seen> {
        self.seen.borrow().clone()
    }

    /// The number of requests so far.
    pub fn count(&self) -> usize {
        self.seen.borrow().len()
    }

    /// The latest request.
    pub fn last(&self) -> Seen {
        self.seen.borrow().last().expect("the model was never asked").clone()
    }

    /// Waits until there have been this many requests.
    pub async fn asked(&self, times: usize) {
        self.seen.subscribe().wait_for(|seen| seen.len() >= times).await.unwrap();
    }

    async fn serve(self, connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut connection = BufReader::new(connection);
        loop {
            let hit = read_request(&mut connection).await?;
            let Some(request) = Request::read(&hit) else {
                write_answer(connection.get_mut(), http(404, "no such route")).await?;
                continue;
            };
            let seen = Seen {
                body: request.as_chat(),
                sent: if request.api == Api::Chat { Value::Null } else { request.body.clone() },
                refusal: request.refusal(),
                bytes: hit.body.len(),
                hash: silica_events::Hash::of(&hit.body),
                headers: hit.headers,
            };
            // Taken first, since a test may set the next script as soon as it sees this request.
            let script = Arc::clone(&self.script.lock());
            self.seen.send_modify(|all| all.push(seen.clone()));
            let answer = match &seen.refusal {
                Some(refusal) => http(400, refusal),
                None if !seen.is_paired() => http(400, "tool calls and results do not pair up"),
                None => request.answer(script(&seen)),
            };
            write_answer(connection.get_mut(), answer).await?;
        }
    }
}

pub(crate) async fn read_request(connection: &mut BufReader<TcpStream>) -> io::Result<Hit> {
    let mut lines = Vec::new();
    loop {
        let mut line = String::new();
        match connection.read_line(&mut line).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ if line.trim().is_empty() => break,
            _ => lines.push(line),
        }
    }
    let path = lines[0].split(' ').nth(1).unwrap_or_default().to_owned();
    let headers = lines.iter().skip(1).filter_map(|line| line.split_once(':'));
    let headers: Vec<_> =
        headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let length = headers
        .iter()
        .find(|(name, _)| name == "content-length")
        .map_or(0, |(_, value)| value.parse().unwrap());
    let mut body = vec![0; length];
    connection.read_exact(&mut body).await?;
    Ok(Hit { method: lines[0].split(' ').next().unwrap_or_default().to_owned(), path, headers, body })
}

async fn write_answer(connection: &mut TcpStream, mut answer: Say) -> io::Result<()> {
    // Every API but chat completions names its events, and ends without `[DONE]`.
    let event = |chunk: &Value| match chunk["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {chunk}\n\n"),
        None => format!("data: {chunk}\n\n"),
    };
    let events = |chunks: &[Value]| chunks.iter().map(event).collect::<String>();
    let (status, headers, body) = loop {
        match answer {
            Say::After(gate, inner) => {
                gate.acquire().await.unwrap().forget();
                answer = *inner;
            }
            Say::Stall(chunks) => {
                let start =
                    format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{}", events(&chunks));
                connection.write_all(start.as_bytes()).await?;
                return std::future::pending().await;
            }
            Say::Chunks(chunks) => {
                let is_named = chunks.first().is_some_and(|chunk| chunk["type"].is_string());
                let body = events(&chunks) + if is_named { "" } else { "data: [DONE]\n\n" };
                break (200, "content-type: text/event-stream\r\n".to_owned(), body);
            }
            Say::Http { status, headers, body } => {
                let headers: String =
                    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                break (status, headers + "content-type: application/json\r\n", body);
            }
        }
    };
    connection
        .write_all(
            format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
                .as_bytes(),
        )
        .await
}
