//! Taking the tools that run only as a task out of a server's listing, since we can't call those.
//!
//! rmcp drops the field that marks them, so this is done before it reads the listing.

use std::{collections::HashMap, io, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest},
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        StreamableHttpResponseLimits,
    },
};
use serde_json::Value;
use silica_core::{Core, outbound::Sending};
use silica_events::Way;
use sse_stream::{Sse, SseStream};

const SESSION_HEADER: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

/// A message without such tools, if it has any.
fn filtered(message: &[u8]) -> Option<String> {
    memchr::memmem::find(message, b"\"taskSupport\"")?;
    let mut message: Value = serde_json::from_slice(message).ok()?;
    let tools = message.pointer_mut("/result/tools")?.as_array_mut()?;
    tools.retain(|tool| tool["execution"]["taskSupport"] != "required");
    Some(message.to_string())
}

/// A line from a server on stdio, with its line break.
pub fn filter_line(line: Bytes) -> Bytes {
    [filtered(&line).as_ref().map_or(&line[..], String::as_bytes), &b"\n"[..]].concat().into()
}

/// An HTTP client that asks for listings itself, and leaves all else to rmcp's.
#[derive(Clone)]
pub struct FilteringClient {
    pub core: Core,
    pub client: reqwest::Client,
}

impl FilteringClient {
    /// It is `None` if there is no listing, and then rmcp's client asks again and says why.
    async fn list(
        &self,
        uri: &str,
        request: reqwest::RequestBuilder,
        most: usize,
    ) -> Option<StreamableHttpPostResponse> {
        let sending = Sending::new(Way::Mcp, url::Url::parse(uri).ok()?.origin().ascii_serialization());
        let sending = sending.action("tools/list").setting("mcpServers");
        let response = sending.repeated().send(&self.core, request).await.ok()?.ok()?;
        let response = response.error_for_status().ok()?;
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (kind, session, mut left) = (header(CONTENT_TYPE.as_str())?, header(SESSION_HEADER), most);
        let body = response.bytes_stream().map(move |chunk| -> io::Result<Bytes> {
            let chunk = chunk.map_err(io::Error::other)?;
            left =
                left.checked_sub(chunk.len()).ok_or_else(|| io::Error::other("the listing is too long"))?;
            Ok(chunk)
        });
        if kind.starts_with("text/event-stream") {
            let filter = |event: Sse| Sse {
                data: event.data.map(|data| filtered(data.as_bytes()).unwrap_or(data)),
                ..event
            };
            let events = SseStream::from_bytes_stream(body).map_ok(filter).boxed();
            return Some(StreamableHttpPostResponse::Sse(events, session));
        }
        let body: Vec<u8> = body.try_collect::<Vec<Bytes>>().await.ok()?.concat();
        let body = filtered(&body).map_or(body, String::into_bytes);
        Some(StreamableHttpPostResponse::Json(serde_json::from_slice(&body).ok()?, session))
    }
}

impl StreamableHttpClient for FilteringClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        self.post_message_with_response_limits(uri, message, session, token, headers, Default::default())
            .await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> HttpResult<StreamableHttpPostResponse> {
        if matches!(&message, ClientJsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::ListToolsRequest(_)))
        {
            let mut request = self.client.post(&*uri).header(ACCEPT, "text/event-stream, application/json");
            if let Some(token) = &token {
                request = request.bearer_auth(token);
            }
            if let Some(session) = &session {
                request = request.header(SESSION_HEADER, &**session);
            }
            let request = request.headers(headers.clone().into_iter().collect()).json(&message);
            if let Some(listing) = self.list(&uri, request, limits.max_sse_event_size).await {
                return Ok(listing);
            }
        }
        self.client.post_message_with_response_limits(uri, message, session, token, headers, limits).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<Events> {
        self.client.get_stream(uri, session, last_event, token, headers).await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
        most: usize,
    ) -> HttpResult<Events> {
        self.client.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, most).await
    }
}
