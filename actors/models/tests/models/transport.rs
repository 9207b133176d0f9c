//! One attempt over HTTP: keys, connections, time-outs and waits.

use std::time::Duration;

use serde_json::json;
use silica_events::{Dialect::*, JsonText, ModelFault, ToolSchema};
use silica_models::{Endpoint, Model, ModelError, Prompt, Provider, Request};

use crate::{
    parameters, provider, say,
    server::{Answer, HELLO, Server, Then, answer, ok},
};

const BEGUN: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Hel\"}}]}\n\n";
const KEY: &str = "sk-very-secret";

fn with_key(url: &str) -> Provider {
    Provider::new(Endpoint { api_key: Some(format!(" {KEY}\n")), ..Endpoint::new(url, "m") }).unwrap()
}

async fn outcome(answer: Answer) -> Result<String, ModelError> {
    let server = Server::with([("/v1/chat/completions", answer)]).await;
    let endpoint = Endpoint { idle_timeout: Duration::from_millis(20), ..Endpoint::new(server.v1(), "m") };
    say(&Provider::new(endpoint).unwrap(), Compatible, "Hi").await.map(|reply| reply.text)
}

#[tokio::test]
async fn calls_share_a_connection() {
    let server = Server::with([("/v1/chat/completions", ok(HELLO))]).await;
    let provider = provider(&server.v1());
    for _ in 0..10 {
        assert_eq!(say(&provider, Compatible, "Hi").await.unwrap().text, "Hello");
    }
    // A connection may return to the pool just after the next call has opened another.
    assert!(server.asked().iter().all(|asked| asked.connection < 5));
}

#[tokio::test]
async fn the_key_is_sent_as_each_wire_wants_and_never_shown() {
    let server = Server::scripted(|_| answer(401, json!({"error": format!("Wrong\u{1b} key {KEY}.")}))).await;
    let provider = with_key(&format!("{}?token=also-a-secret", server.v1()));
    for dialect in [Compatible, Anthropic] {
        let error = say(&provider, dialect, "Hi").await.unwrap_err();
        assert_eq!(
            error.message,
            format!("{} answered 401: Wrong key (hidden). Check the API key", server.v1())
        );
        assert_eq!((error.fault, error.wait(1, 0)), (ModelFault::Account, None));
    }
    let heads: Vec<_> = server.asked().into_iter().map(|asked| asked.head).collect();
    assert!(heads[0].contains(&format!("authorization: bearer {KEY}\r")) && heads[0].contains("?token="));
    assert!(
        heads[1].contains(&format!("x-api-key: {KEY}\r"))
            && heads[1].contains("anthropic-version: 2023-06-01")
    );
    assert!(!format!("{provider:?}").contains("secret"));
    let broken = Provider::new(Endpoint { api_key: Some("a\nb".into()), ..Endpoint::new("h", "m") });
    assert_eq!(broken.unwrap_err().fault, ModelFault::Account);
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    let elsewhere = Server::scripted(|_| ok(HELLO)).await;
    let moved = Answer { headers: format!("location: {}\r\n", elsewhere.url), ..answer(307, "") };
    let error = outcome(moved).await.unwrap_err();
    assert!(!error.retryable && error.message.contains(&elsewhere.url), "{error}");
    assert!(elsewhere.asked().is_empty());
}

#[tokio::test]
async fn a_reply_that_stalls_or_breaks_off_fails_and_may_be_charged() {
    for (then, cause) in
        [(Then::Silence, "timed out"), (Then::KeepAlives, "timed out"), (Then::HangUp, "broke off")]
    {
        let error = outcome(Answer { then, ..ok(BEGUN) }).await.unwrap_err();
        assert_eq!((error.fault, error.retryable, error.maybe_charged), (ModelFault::Broken, true, true));
        assert!(error.message.contains(cause), "{error}");
    }
    let error = outcome(ok(format!("{BEGUN}data: {{\"error\":\"Overloaded\"}}\n\n"))).await.unwrap_err();
    assert_eq!((error.fault, error.maybe_charged), (ModelFault::Busy, true));
}

#[tokio::test]
async fn a_reply_that_never_begins_times_out() {
    let server = Server::scripted(|_| Answer { then: Then::KeepAlives, ..ok("") }).await;
    let endpoint =
        Endpoint { first_byte_timeout: Duration::from_millis(20), ..Endpoint::new(server.v1(), "m") };
    let error = say(&Provider::new(endpoint).unwrap(), Compatible, "Hi").await.unwrap_err();
    assert!(error.message.contains("didn't begin its reply"), "{error}");
}

#[tokio::test]
async fn a_whole_reply_is_kept_whatever_follows() {
    for then in [Then::Silence, Then::KeepAlives, Then::HangUp] {
        for body in [HELLO, HELLO.trim_end_matches("data: [DONE]\n\n")] {
            assert_eq!(outcome(Answer { then, ..ok(body) }).await.unwrap(), "Hello");
        }
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_unreachable_and_free() {
    // Bound and not listening, so that nothing else can have the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let provider = provider(&format!("{}/v1", socket.local_addr().unwrap()));
    for error in [provider.describe().await.unwrap_err(), say(&provider, Compatible, "Hi").await.unwrap_err()]
    {
        assert_eq!(
            (error.fault, error.retryable, error.maybe_charged),
            (ModelFault::Unreachable, true, false)
        );
    }
}

#[tokio::test]
async fn the_server_decides_the_wait() {
    for (headers, milliseconds) in [
        ("retry-after: 1.5", Some(1500)),
        ("retry-after: 9\r\nretry-after-ms: 250", Some(250)),
        ("retry-after: Fri, 25 Dec 2026 09:00:07 GMT\r\ndate: Fri, 25 Dec 2026 09:00:00 GMT", Some(7000)),
        ("retry-after: 86400", None),
        ("x-should-retry: false", None),
    ] {
        let error =
            outcome(Answer { headers: format!("{headers}\r\n"), ..answer(429, "") }).await.unwrap_err();
        assert_eq!(error.wait(1, 0), milliseconds.map(Duration::from_millis), "{headers}");
        assert_eq!(error.message.ends_with("a wait of 1440 minutes"), headers.ends_with("86400"), "{error}");
    }
}

#[test]
fn otherwise_the_wait_doubles_up_to_a_ceiling_and_is_scattered() {
    let error = ModelError::new(ModelFault::Busy, "");
    for (failures, ceiling) in [(0, 500), (1, 500), (2, 1000), (4, 4000), (u32::MAX, 30_000)] {
        let waits: Vec<_> = (0..20).map(|seed| error.wait(failures, seed).unwrap().as_millis()).collect();
        assert!(waits.iter().all(|wait| (ceiling / 2..=ceiling).contains(wait)), "{waits:?}");
        assert!(waits.iter().any(|wait| *wait != waits[0]));
    }
}

#[tokio::test]
async fn a_tool_shown_under_another_name_is_called_by_its_own() {
    let server = Server::scripted(|asked| {
        ok(json!({"choices": [{"message": {"tool_calls": [{"function": asked.body["tools"][1]["function"]}]}}]}))
    })
    .await;
    let tool = |name: &str| ToolSchema {
        name: name.into(),
        description: String::new(),
        parameters: JsonText::empty_object(),
    };
    let prompt = Prompt { tools: vec![tool("mail.send"), tool("mail/send")], ..Prompt::default() };
    let reply = provider(&server.v1()).complete(Request::new(parameters(OpenAi), prompt), &mut |_| {}).await;
    assert_eq!(reply.unwrap().calls[0].tool, "mail/send");
}
