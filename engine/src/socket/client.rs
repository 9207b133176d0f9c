//! The socket's client: it sends one command to an engine in another process.

use std::{io, path::Path, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use silica_core::{Error, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::mpsc,
};

use super::{
    address,
    lines::MAX_LINE_BYTES,
    message::{self, EngineInfo, Hello, RpcError},
};
use crate::commands::Command;

const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection to an engine that has just said that it takes requests.
pub struct Client {
    stream: BufReader<UnixStream>,
    pub holder: EngineInfo,
}

/// The engine stopped without having started the command, so it can be sent to the next one.
pub struct NotStarted;

/// A response or a notification.
#[derive(Deserialize)]
struct Incoming {
    #[serde(default)]
    result: Value,
    error: Option<RpcError>,
    params: Option<Value>,
}

impl Client {
    /// `None` if no engine listens at `socket`, or the one that does is stopping.
    pub async fn connect(socket: &Path, hello: &Hello) -> Result<Option<Self>> {
        let mut stream = match address::connect(socket).await {
            Ok(stream) => BufReader::new(stream),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(Error::denied(format!("can't connect to {}: {error}", socket.display())));
            }
            Err(_) => return Ok(None),
        };
        let greeting = async {
            stream.write_all(&request(message::HELLO, json!(hello))).await.ok()?;
            serde_json::from_value(receive(&mut stream).await.ok()?.result).ok()
        };
        let holder = tokio::time::timeout(GREETING_TIMEOUT, greeting).await.map_err(|_| {
            Error::timeout(format!(
                "the engine on {} doesn't answer; is its process suspended?",
                socket.display()
            ))
        })?;
        Ok(holder.map(|holder| Self { stream, holder }))
    }

    /// Runs a command, and sends its items to `items`. Dropping the future cancels only a subscription.
    pub async fn run<C: Command>(
        mut self,
        command: &C,
        items: Option<&mpsc::Sender<C::Item>>,
    ) -> Result<Result<C::Output>, NotStarted> {
        let line = match encode(command, items.is_some()) {
            Ok(line) => line,
            Err(error) => return Ok(Err(error)),
        };
        self.stream.write_all(&line).await.map_err(|_| NotStarted)?;
        loop {
            match receive(&mut self.stream).await {
                Ok(Incoming { params: Some(mut params), .. }) => {
                    // An item of a kind that only a later version knows is left out.
                    if let Some((items, item)) = items.zip(decode(params["item"].take()).ok()) {
                        let _ = items.send(item).await;
                    }
                }
                Ok(Incoming { error: Some(rpc_error), .. }) if rpc_error.code == message::STOPPING => {
                    return Err(NotStarted);
                }
                Ok(Incoming { error: Some(rpc_error), .. }) => return Ok(Err(rpc_error.into())),
                Ok(Incoming { result, .. }) => return Ok(decode(result)),
                Err(error) => return Ok(Err(error)),
            }
        }
    }
}

fn request(method: &str, params: Value) -> Vec<u8> {
    message::line(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

fn encode<C: Command>(command: &C, wants_updates: bool) -> Result<Vec<u8>> {
    let mut params = serde_json::to_value(command).map_err(|error| Error::invalid(error.to_string()))?;
    params[message::UPDATES] = wants_updates.into();
    match request(C::METHOD, params) {
        line if line.len() > MAX_LINE_BYTES => {
            Err(Error::limit(format!("a command has at most {} MiB", MAX_LINE_BYTES >> 20)))
        }
        line => Ok(line),
    }
}

async fn receive(stream: &mut BufReader<UnixStream>) -> Result<Incoming> {
    let mut line = Vec::new();
    if stream.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
        return Err(Error::outcome_unknown(
            "the engine stopped before it answered, or this command had stopped reading; whatever it had accepted goes on at the next `silica serve` or `silica chat`",
        ));
    }
    serde_json::from_slice(&line).map_err(unreadable)
}

fn decode<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::failed(format!("can't read the engine's answer ({error}); if it is another version, restart it"))
}
