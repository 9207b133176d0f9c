//! A raw client of a home's socket.

use std::path::Path;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

/// A connection to a home's socket.
pub struct Socket(pub BufReader<UnixStream>);

impl Socket {
    pub async fn connect(home: &Path) -> Self {
        Self::try_connect(home).await.unwrap()
    }

    pub async fn try_connect(home: &Path) -> std::io::Result<Self> {
        Ok(Self(BufReader::new(UnixStream::connect(home.join("silica.sock")).await?)))
    }

    /// Sends bytes, and a line feed.
    pub async fn send_raw(&mut self, line: &[u8]) {
        self.0.write_all(&[line, b"\n"].concat()).await.unwrap();
    }

    pub async fn send(&mut self, id: impl Into<Value>, method: &str, params: Value) {
        self.send_raw(request(id, method, params).to_string().as_bytes()).await;
    }

    /// The next message; `None` once the engine has closed the connection.
    pub async fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).await.ok()?;
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }

    /// Sends a request, and returns the very next message.
    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        self.try_request(method, params).await.unwrap()
    }

    pub async fn try_request(&mut self, method: &str, params: Value) -> Option<Value> {
        self.0.write_all(format!("{}\n", request(1, method, params)).as_bytes()).await.ok()?;
        self.receive().await
    }
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}
