//! One client's connection. Its requests run concurrently, and go on if the client disconnects.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{self, BoxFuture, Either},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use silica_core::{Error, supervisor::catch_panic, text};
use tokio::{
    io::BufReader,
    net::{UnixStream, unix::OwnedReadHalf},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
};

use super::{
    lines::{Line, Lines, MAX_LINE_BYTES},
    message::{self, EngineInfo, Hello, Request, RpcError},
    outbox::Outbox,
    server::{KeepAlive, ServerState},
};
use crate::commands::{Ask, CallTool, Command, Context, Follow, METHODS, Subscribe, Watch};

/// Past this many requests under way, no more are read until one ends.
const MAX_REQUESTS: usize = 256;
/// A large request counts as one more for each of these.
const BYTES_PER_REQUEST: usize = 256 << 10;
const MAX_SUBSCRIPTIONS: usize = 32;
/// While this many bytes wait for the client, no update or event is produced for it.
const UNSENT_BYTES_FOR_ITEMS: usize = 64 << 10;
/// While this many do, none of its requests is started.
const UNSENT_BYTES_FOR_REQUESTS: usize = 1 << 20;
/// The size of an answer is not known beforehand, so only this many requests are started before one has its
/// answer, or has turned out to be slow.
const MAX_NEW_REQUESTS: usize = 4;
/// The answers to one batch are one line, which has at most this many bytes and one more answer.
const MAX_BATCH_BYTES: usize = 64 << 20;
const MAX_CHANNEL_BYTES: usize = 64;
/// How long an engine that is done with its own job stays for a new client's first request.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a client that has stopped sending is checked for having gone altogether.
const PROBE_EVERY: Duration = Duration::from_secs(1);

/// The future of a request's response, which is `None` for a notification.
type Reply = BoxFuture<'static, Option<Value>>;
type Running = BoxFuture<'static, Result<Value, RpcError>>;

struct Connection {
    server: Arc<ServerState>,
    out: Outbox,
    new_requests: Arc<Semaphore>,
    channel: Arc<str>,
    /// Keeps the engine running until the first command, which then keeps it running itself.
    until_first_command: Option<KeepAlive>,
    /// Each subscription's request id, and the sender that ends it when dropped.
    subscriptions: Vec<(Value, oneshot::Sender<()>)>,
}

pub async fn serve(stream: UnixStream, server: Arc<ServerState>, until_first_command: Option<KeepAlive>) {
    let (reader, writer) = stream.into_split();
    let (out, writing) = Outbox::new(writer, Arc::clone(&server));
    let (channel, new_requests) = ("socket".into(), Arc::new(Semaphore::new(MAX_NEW_REQUESTS)));
    let connection =
        Connection { server, out, new_requests, channel, until_first_command, subscriptions: Vec::new() };
    // What a client sent before it left is still read and run. One that doesn't read is disconnected.
    let writing = writing.map(|written| match written {
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(()),
        _ => Ok(()),
    });
    if tokio::try_join!(connection.read(reader).map(Ok), writing).is_err() {
        tracing::info!("a client that reads no answers was disconnected");
    }
}

/// How long a request counts as new. A turn or a subscription is slow and has a small answer.
fn new_for(request: &Value) -> Duration {
    Duration::from_millis(match request["method"].as_str().unwrap_or_default() {
        Ask::METHOD | Follow::METHOD | Subscribe::METHOD | Watch::METHOD => 0,
        CallTool::METHOD => 20,
        _ => 1000,
    })
}

/// Waits for a response and writes it as JSON. `earlier_bytes` counts those of its batch.
async fn answer(
    mut reply: Reply,
    (slot, new_for): (OwnedSemaphorePermit, Duration),
    earlier_bytes: Arc<AtomicUsize>,
) -> Option<Vec<u8>> {
    let response = match tokio::time::timeout(new_for, &mut reply).await {
        Ok(response) => response,
        Err(_) => {
            drop(slot);
            reply.await
        }
    }?;
    let line = message::line(&response);
    if earlier_bytes.fetch_add(line.len(), Relaxed) <= MAX_BATCH_BYTES {
        return Some(line);
    }
    let why = format!("it was run, but its batch's answers have more than {} MiB", MAX_BATCH_BYTES >> 20);
    Some(message::line(&message::response(response["id"].clone(), Err(Error::limit(why).into()))))
}

/// The line with a batch's answers, if it has any.
fn join_batch(lines: Vec<Vec<u8>>) -> Option<Vec<u8>> {
    let answers: Vec<&[u8]> = lines.iter().map(|line| line.trim_ascii_end()).collect();
    (!answers.is_empty()).then(|| [&b"["[..], &answers.join(&b','), b"]\n"].concat())
}

impl Connection {
    async fn read(mut self, reader: OwnedReadHalf) {
        let mut lines = Lines::new(BufReader::new(reader), MAX_LINE_BYTES);
        let (permits, server) = (Arc::new(Semaphore::new(MAX_REQUESTS)), Arc::clone(&self.server));
        let mut first_request_timeout = std::pin::pin!(tokio::time::sleep(FIRST_REQUEST_TIMEOUT));
        loop {
            tokio::select! {
                biased;
                line = lines.next() => match line {
                    Ok(Line::Whole(line)) => self.take(line, &permits).await,
                    Ok(Line::TooLong) => {
                        let error = Error::limit(format!("a message has at most {} MiB", MAX_LINE_BYTES >> 20));
                        self.refuse(RpcError::new(message::INVALID_REQUEST, error)).await;
                    }
                    Ok(Line::End) | Err(_) => break,
                },
                () = server.closed() => return,
                () = &mut first_request_timeout, if self.until_first_command.is_some() => self.until_first_command = None,
            }
        }
        self.until_first_command = None;
        // The probes also find out whether anyone still waits for a reply.
        while (self.is_subscribed() || permits.available_permits() < MAX_REQUESTS)
            && self.out.send(Vec::new())
        {
            tokio::select! {
                () = tokio::time::sleep(PROBE_EVERY) => {}
                _ = permits.acquire_many(MAX_REQUESTS as u32) => {}
                () = server.closed() => return,
            }
        }
    }

    fn is_subscribed(&mut self) -> bool {
        self.subscriptions.retain(|(_, end)| !end.is_closed());
        !self.subscriptions.is_empty()
    }

    async fn refuse(&self, rpc_error: RpcError) {
        self.out.room(UNSENT_BYTES_FOR_REQUESTS).await;
        self.out.send(message::line(&message::response(Value::Null, Err(rpc_error))));
    }

    async fn take(&mut self, line: Vec<u8>, permits: &Arc<Semaphore>) {
        let (requests, is_batch) = match message::parse(&line, MAX_REQUESTS) {
            Ok(Some(Value::Array(batch))) => (batch, true),
            Ok(Some(request)) => (vec![request], false),
            Ok(None) => return,
            Err(rpc_error) => return self.refuse(rpc_error).await,
        };
        let weight = (requests.len() + line.len() / BYTES_PER_REQUEST).min(MAX_REQUESTS);
        drop(line);
        let Ok(permits) = Arc::clone(permits).acquire_many_owned(weight as u32).await else { return };
        let (mut answers, bytes) = (Vec::new(), Arc::<AtomicUsize>::default());
        for request in requests {
            let Ok(slot) = Arc::clone(&self.new_requests).acquire_owned().await else { return };
            self.out.room(UNSENT_BYTES_FOR_REQUESTS).await;
            let slot = (slot, new_for(&request));
            let answer = answer(self.reply(request, is_batch), slot, Arc::clone(&bytes));
            answers.push(if is_batch {
                tokio::spawn(answer).map(|it| it.ok()?).boxed()
            } else {
                answer.boxed()
            });
        }
        let out = self.out.clone();
        tokio::spawn(async move {
            let mut lines: Vec<_> = future::join_all(answers).await.into_iter().flatten().collect();
            if let Some(line) = if is_batch { join_batch(lines) } else { lines.pop() } {
                out.send(line);
            }
            drop(permits);
        });
    }

    fn reply(&mut self, request: Value, in_batch: bool) -> Reply {
        let request = match Request::parse(request) {
            Ok(request) => request,
            Err(refusal) => return async { Some(refusal) }.boxed(),
        };
        let (id, started) = (request.id.clone(), self.start(request, in_batch));
        let mut reply = async move {
            let outcome = catch_panic(async { started?.await }).await;
            let outcome = outcome.unwrap_or_else(|panic| {
                let error = Error::failed(format!("the command crashed: {panic}"));
                Err(RpcError::new(message::INTERNAL_ERROR, error))
            });
            id.map(|id| message::response(id, outcome))
        }
        .boxed();
        // The first poll happens here, so that messages reach a being in the order that they were sent.
        match (&mut reply).now_or_never() {
            Some(response) => async { response }.boxed(),
            None => reply,
        }
    }

    fn start(&mut self, request: Request, in_batch: bool) -> Result<Running, RpcError> {
        let Request { id, method, mut params } = request;
        let stopping =
            || RpcError::new(message::STOPPING, Error::failed("the engine is stopping; nothing was done"));
        let keep_alive = self.server.keep_alive().ok_or_else(stopping)?;
        let Some(named) = params.as_object_mut() else {
            return Err(RpcError::invalid(message::INVALID_PARAMS, "params are given by name, in an object"));
        };
        let wants_updates =
            typed::<Option<bool>>(&method, named.remove(message::UPDATES).unwrap_or_default())?;
        let done = |result: Value| async { Ok(result) }.boxed();
        if method == message::HELLO {
            return self.hello(typed(&method, params)?).map(done);
        }
        self.until_first_command = None;
        if method == message::UNSUBSCRIBE {
            return self.unsubscribe(&params["request"]).map(done);
        }
        if [Subscribe::METHOD, Watch::METHOD].contains(&method.as_str()) {
            let why = "a subscription is a request by itself, with an id";
            let id =
                id.filter(|_| !in_batch).ok_or_else(|| RpcError::invalid(message::INVALID_REQUEST, why))?;
            return self.subscribe(&method, id, params);
        }
        let listener = id.filter(|_| wants_updates == Some(true)).map(|id| ("update", id));
        let mut running = self.command(&method, params, listener)?;
        if [Ask::METHOD, Follow::METHOD].contains(&method.as_str()) {
            // The turn goes on without its client, and the reply then goes to the inbox.
            let (reply, out) = (running, self.out.clone());
            running = Box::pin(async move {
                // `tokio::select!` may yield before its first poll, which would let a later message overtake.
                match future::select(reply, std::pin::pin!(out.closed())).await {
                    Either::Left((reply, _)) => reply,
                    Either::Right(_) => Err(Error::failed("the client has left").into()),
                }
            });
        }
        Ok(running.inspect(move |_| drop(keep_alive)).boxed())
    }

    /// Starts a command. With a listener, its items are sent as notifications of that method.
    fn command(
        &self,
        name: &str,
        params: Value,
        listener: Option<(&'static str, Value)>,
    ) -> Result<Running, RpcError> {
        let method = METHODS.iter().find(|method| method.name == name).ok_or_else(|| {
            let (name, known) = (text::brief(name), text::list(METHODS.iter().map(|method| method.name)));
            let error = Error::not_found(format!("there is no method `{name}`; the methods are {known}"));
            RpcError::new(message::METHOD_NOT_FOUND, error)
        })?;
        let (sender, items) = listener.is_some().then(|| mpsc::channel(1)).unzip();
        let context = Context::new(self.server.core.clone(), Arc::clone(&self.channel), sender);
        let running = (method.start)(context, params).map_err(|error| RpcError::of_params(name, &error))?;
        let out = self.out.clone();
        let forward = async move {
            let Some(((method, id), mut items)) = listener.zip(items) else { return };
            let forward = async {
                while let Some(item) = items.recv().await {
                    out.send(message::line(&message::notification(method, &id, item)));
                    out.room(UNSENT_BYTES_FOR_ITEMS).await;
                }
            };
            tokio::select! {
                () = forward => {}
                () = out.closed() => {}
            }
        };
        Ok(async move { Ok(tokio::join!(running, forward).0?) }.boxed())
    }

    fn hello(&mut self, Hello { channel, wants_home }: Hello) -> Result<Value, RpcError> {
        if let Some(channel) = channel {
            if channel.is_empty() || channel.len() > MAX_CHANNEL_BYTES {
                return Err(
                    Error::invalid(format!("a channel's name has 1 to {MAX_CHANNEL_BYTES} bytes")).into()
                );
            }
            self.channel = channel.into();
        }
        if wants_home {
            self.until_first_command = None;
            self.server.home_wanted.notify_waiters();
        }
        Ok(json!(EngineInfo { process: std::process::id(), resuming: self.server.core.is_resuming() }))
    }

    fn subscribe(&mut self, method: &str, id: Value, params: Value) -> Result<Running, RpcError> {
        if self.is_subscribed() && self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(
                Error::limit(format!("a connection has at most {MAX_SUBSCRIPTIONS} subscriptions")).into()
            );
        }
        let running = self.command(method, params, Some(("event", id.clone())))?;
        let (end, ended) = oneshot::channel();
        self.subscriptions.push((id, end));
        Ok(Box::pin(async move {
            tokio::select! {
                biased;
                outcome = running => outcome,
                _ = ended => Ok(json!({})),
            }
        }))
    }

    fn unsubscribe(&mut self, request: &Value) -> Result<Value, RpcError> {
        match self.subscriptions.extract_if(.., |(id, _)| id == request).count() {
            0 => Err(Error::not_found("`request` is not the id of a subscription on this connection").into()),
            _ => Ok(json!({})),
        }
    }
}

fn typed<T: DeserializeOwned>(method: &str, params: Value) -> Result<T, RpcError> {
    serde_json::from_value(params).map_err(|error| RpcError::of_params(method, &error))
}
