//! A bare HTTP client for servers on loopback, which sends exactly the headers that it is given.

use std::net::SocketAddr;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

/// An HTTP response.
#[derive(Debug)]
pub struct Fetched {
    pub status: u16,
    /// The headers, with lower-case names.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Fetched {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

/// Sends one request on a connection of its own.
pub async fn fetch(to: SocketAddr, request: &str, headers: &[(&str, &str)], body: &str) -> Fetched {
    Connection::open(to).await.fetch(request, headers, body).await
}

/// A connection that takes one request after another.
pub struct Connection(SocketAddr, BufReader<TcpStream>);

impl Connection {
    pub async fn open(to: SocketAddr) -> Self {
        let stream = TcpStream::connect(to).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(to, BufReader::new(stream))
    }

    /// Sends a request such as `GET /`, with the address as its `Host` unless one is given.
    pub async fn fetch(&mut self, request: &str, headers: &[(&str, &str)], body: &str) -> Fetched {
        let Self(to, connection) = self;
        let mut head = format!("{request} HTTP/1.1\r\ncontent-length: {}\r\n", body.len());
        if headers.iter().all(|(name, _)| *name != "host") {
            head += &format!("host: {to}\r\n");
        }
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        connection.write_all(format!("{head}\r\n{body}").as_bytes()).await.unwrap();

        let mut lines = (&mut *connection).lines();
        let status = lines.next_line().await.unwrap().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let mut fetched = Fetched { status, headers: Vec::new(), body: String::new() };
        while let Some((name, value)) = lines.next_line().await.unwrap().unwrap().split_once(':') {
            fetched.headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        let length = fetched.header("content-length").map_or(0, |length| length.parse().unwrap());
        connection.take(length).read_to_string(&mut fetched.body).await.unwrap();
        fetched
    }
}
