//! Calling models: which one, what goes to it, and what becomes of its failures and mistakes.

mod choice;
mod failures;
pub mod hosted;
mod keys;
mod refusals;
mod replies;
mod sdks;

use silica_tests::*;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpSocket},
};

/// Sets up a profile.
async fn profile(rig: &Rig, name: &str, url: &str, settings: Value) {
    let config =
        json!({"action": "set_ai_config", "profile": name, "url": url, "model": name, "settings": settings});
    rig.call("config", config).await;
}

/// A URL that refuses connections for as long as the socket keeps its port.
fn nobody_there() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

/// Starts a server for an API that the test kit doesn't implement. `answer` gets a path and a body; `None` is
/// a 404.
async fn serve(answer: impl Fn(&str, Value) -> Option<String> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            let (mut connection, mut head) = (BufReader::new(connection), String::new());
            while connection.read_line(&mut head).await.unwrap_or(0) > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            let _ = connection.read_exact(&mut body).await;
            let path = head.split(' ').nth(1).unwrap_or_default();
            let answered = answer(path, serde_json::from_slice(&body).unwrap_or_default());
            let (status, body) = answered.map_or((404, String::new()), |body| (200, body));
            let kind = if body.starts_with("event:") { "text/event-stream" } else { "application/json" };
            let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: {kind}\r\n");
            let _ = connection
                .write_all(format!("{head}content-length: {}\r\n\r\n{body}", body.len()).as_bytes())
                .await;
        }
    });
    url
}
