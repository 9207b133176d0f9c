//! One request and the redirects that follow it, each through the gate.

use std::{net::SocketAddr, time::Duration};

use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderMap, HeaderValue},
};
use silica_core::{
    Error, Result,
    gate::{PermissionRequest, exposure::Outflow},
    text,
    tool::Call,
};
use silica_events::{Access, Permission, Way};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::{
    body::{Body, Limits},
    client, company,
    headers::{Headers, refuse_secrets},
    payload::Payload,
    route,
};

/// A request in progress. Each redirect updates it.
pub(super) struct Exchange<'a> {
    call: &'a Call,
    method: Method,
    pub url: Url,
    pub headers: Headers,
    pub payload: Option<Payload>,
    pub limits: Limits,
    /// What to offer as `accept-encoding`.
    pub encodings: &'static str,
    /// The URL that the gate takes the request for, if it is a GET with no header of the caller's.
    link: Option<Url>,
    /// Time spent on the network; waiting for the user doesn't count.
    spent: Duration,
}

/// The last response of an exchange.
pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Body,
}

impl<'a> Exchange<'a> {
    pub fn new(call: &'a Call, method: Method, url: &str, headers: Vec<(String, String)>) -> Result<Self> {
        let core = call.core();
        refuse_secrets(core, url, "a URL")?;
        let is_plain = method == Method::GET && headers.is_empty();
        let (url, headers) = (route::parse_url(url)?, Headers::read(core, headers)?);
        headers.check_bound(&url)?;
        let limits = Limits::for_request(&core.settings()?.web);
        Ok(Self {
            call,
            method,
            link: is_plain.then(|| url.clone()),
            url,
            headers,
            payload: None,
            limits,
            encodings: "gzip",
            spent: Duration::ZERO,
        })
    }

    /// Sends the request, and follows its redirects.
    pub async fn run(&mut self) -> Result<Reply> {
        let is_write = self.method != Method::GET;
        let addresses = self.authorize().await?;
        let response = self.send(&addresses).await?;
        let (method, status) = (self.method.clone(), response.status());
        self.follow(response).await.map_err(|error| match is_write {
            true => after_answer(&method, status, error),
            false => error,
        })
    }

    async fn authorize(&self) -> Result<Vec<SocketAddr>> {
        let access = match self.method {
            Method::GET => Access::Read,
            Method::DELETE => Access::Delete,
            _ => Access::Write,
        };
        let outflow =
            self.link.clone().filter(|_| self.payload.is_none()).map_or(Outflow::Usual, Outflow::PlainGet);
        let request = Permission { access: Some(access), ..route::permission(&self.url)? };
        route::authorize_request(self.call, &self.url, PermissionRequest { outflow, ..request.into() }).await
    }

    /// Like `run`, for a GET whose URL and `addresses` have already passed the gate.
    pub async fn run_authorized(&mut self, addresses: &[SocketAddr]) -> Result<Reply> {
        let response = self.send(addresses).await?;
        self.follow(response).await
    }

    async fn follow(&mut self, mut response: Response) -> Result<Reply> {
        let most = self.call.core().settings()?.web.redirects.get();
        for followed in 0.. {
            let Some(target) = self.redirect_target(&response)? else { break };
            if followed == most {
                return Err(Error::limit(format!("there were more than {most} redirects (web.redirects)")));
            }
            self.redirect_to(target, response.status());
            let redirected = |error: Error| Error { message: format!("after a redirect, {error}"), ..error };
            let addresses = self.authorize().await.map_err(redirected)?;
            response = self.send(&addresses).await?;
        }
        let (status, headers) = (response.status(), response.headers().clone());
        Ok(Reply { status, headers, body: Body::of(response, self.limits, self.deadline())? })
    }

    fn redirect_target(&self, response: &Response) -> Result<Option<Url>> {
        let is_redirect = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
        let Some(location) = response.headers().get(header::LOCATION).filter(|_| is_redirect) else {
            return Ok(None);
        };
        let location = String::from_utf8_lossy(location.as_bytes()).into_owned();
        let masked = self.headers.mask(location.clone());
        let target = self.url.join(&location).ok().and_then(|target| route::parse_url(target.as_str()).ok());
        match target {
            _ if masked != location => {
                Err(Error::denied("the server redirects to an address that holds the secret"))
            }
            Some(target) => Ok(Some(target)),
            None => Err(Error::denied(format!(
                "the server redirects to `{}`, which is no http or https address",
                text::brief(&location)
            ))),
        }
    }

    fn redirect_to(&mut self, target: Url, status: StatusCode) {
        if target.origin() != self.url.origin() {
            self.headers.leave_origin();
        }
        // A host may pass on what it was sent, so a redirect to another host is judged by itself.
        if self.link.is_some() && target.host() != self.url.host() {
            self.link = Some(target.clone());
        }
        let is_moved = matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND);
        if status == StatusCode::SEE_OTHER || (is_moved && self.method == Method::POST) {
            (self.method, self.payload) = (Method::GET, None);
            self.headers.drop_body();
        }
        self.url = target;
    }

    async fn send(&mut self, addresses: &[SocketAddr]) -> Result<Response> {
        let is_proxied = company::proxy_for(self.call.core(), &self.url)?.is_some();
        let mut headers = self.headers.to_send(&self.url, if is_proxied { &[] } else { addresses })?;
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(self.encodings));
        let body = self.payload.as_ref().map(|payload| payload.to_body(&mut headers)).transpose()?;
        if body.is_none() && matches!(self.method, Method::POST | Method::PUT) {
            headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        let client = client::for_site(self.call.core(), &self.url, Some(addresses)).await?;
        let request = client.request(self.method.clone(), self.url.clone()).headers(headers);
        let request = body.into_iter().fold(request, reqwest::RequestBuilder::body);
        let sending = self.call.sending(Way::Network, self.url.as_str()).action(self.method.as_str());
        let sending = self.payload.iter().fold(sending, |sending, payload| payload.describe(sending));
        let mut sent = sending.append(self.call.core()).await?;
        if self.method == Method::GET {
            self.call.sync().await?;
        } else {
            self.call.begin_effect().await?;
        }
        let (began, deadline) = (Instant::now(), self.deadline());
        let answer = match &self.payload {
            // The idle timeout doesn't apply, since a server is silent during an upload.
            Some(Payload::File(_)) => timeout_at(deadline, request.send())
                .await
                .map_err(|_| Error::timeout("the upload did not finish in time (web.transfer_seconds)")),
            _ => self.limits.wait(deadline, request.send()).await,
        };
        self.spent += began.elapsed();
        if let Ok(answer) = &answer {
            sent.answered(answer);
        }
        if let Some(streamed) = self.payload.as_ref().and_then(Payload::streamed) {
            sent.measured(streamed);
        }
        match answer {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) if error.is_connect() => {
                let origin = self.url.origin().ascii_serialization();
                Err(Error::failed(format!("{origin} can't be reached: {}", client::cause(error))))
            }
            Ok(Err(error)) => Err(self
                .unanswered(Error::failed(format!("the server gave no answer: {}", client::cause(error))))),
            Err(late) => Err(self.unanswered(late)),
        }
    }

    fn unanswered(&self, error: Error) -> Error {
        if self.method == Method::GET {
            return error;
        }
        Error::outcome_unknown(format!(
            "{error}. The {} was sent, so it may or may not have taken effect; check before sending it again",
            self.method
        ))
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.limits.time.0.saturating_sub(self.spent)
    }
}

/// Rewords an error that came after a write was answered, so that it says the write happened.
pub(super) fn after_answer(method: &Method, status: StatusCode, error: Error) -> Error {
    Error { message: format!("the {method} was sent and answered with {status}, but then: {error}"), ..error }
}
