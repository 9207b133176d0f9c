//! An HTTP server on loopback that answers by route, and remembers what it was asked.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

pub const HELLO: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Hello\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    /// Each ends in CRLF.
    pub headers: String,
    pub body: String,
    pub then: Then,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    End,
    Silence,
    KeepAlives,
    HangUp,
}

pub fn answer(status: u16, body: impl ToString) -> Answer {
    Answer { status, headers: String::new(), body: body.to_string(), then: Then::End }
}

pub fn ok(body: impl ToString) -> Answer {
    answer(200, body)
}

#[derive(Clone)]
pub struct Asked {
    pub connection: usize,
    pub path: String,
    /// In lower case.
    pub head: String,
    pub body: Value,
}

type Script = dyn Fn(&Asked) -> Answer + Send + Sync;

pub struct Server {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Server {
    /// Answers 404 to any other path.
    pub async fn with<const N: usize>(routes: [(&'static str, Answer); N]) -> Self {
        Self::scripted(move |asked| {
            routes.iter().find(|(path, _)| *path == asked.path).map_or(answer(404, ""), |(_, it)| it.clone())
        })
        .await
    }

    pub async fn scripted(script: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let (script, asked) = (Arc::new(script), server.asked.clone());
        tokio::spawn(async move {
            for connection in 0.. {
                let (stream, _) = listener.accept().await.unwrap();
                tokio::spawn(serve(BufReader::new(stream), connection, script.clone(), asked.clone()));
            }
        });
        server
    }

    pub fn v1(&self) -> String {
        format!("{}/v1", self.url)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

async fn serve(
    mut stream: BufReader<TcpStream>,
    connection: usize,
    script: Arc<Script>,
    all: Arc<Mutex<Vec<Asked>>>,
) -> Option<()> {
    stream.get_ref().set_nodelay(true).ok()?;
    loop {
        let asked = read_request(&mut stream, connection).await?;
        let Answer { status, headers, body, then } = script(&asked);
        all.lock().unwrap().push(asked);
        let chunk = if body.is_empty() { String::new() } else { format!("{:x}\r\n{body}\r\n", body.len()) };
        let start = format!("HTTP/1.1 {status} X\r\ntransfer-encoding: chunked\r\n{headers}\r\n{chunk}");
        stream.write_all(start.as_bytes()).await.ok()?;
        match then {
            Then::End => stream.write_all(b"0\r\n\r\n").await.ok()?,
            Then::Silence => {}
            Then::HangUp => return None,
            Then::KeepAlives => loop {
                stream.write_all(b"3\r\n:\n\n\r\n").await.ok()?;
                tokio::task::yield_now().await;
            },
        }
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>, connection: usize) -> Option<Asked> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&bytes| bytes > 0)?;
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await.ok()?;
    let path = head.split([' ', '?']).nth(1)?.to_owned();
    Some(Asked { connection, path, head, body: serde_json::from_slice(&body).unwrap_or_default() })
}
