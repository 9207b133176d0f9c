//! Authenticates requests, and sets the security headers of responses.

use std::net::IpAddr;

use askama::Template;
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use url::{Host, Url};

use super::{ConsoleState, token::Token};

pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];
const COOKIE_SECONDS: u32 = 90 * 86_400;

pub async fn guard(State(state): State<ConsoleState>, request: Request, next: Next) -> Response {
    let mut response = match authenticate(&state, &request) {
        Ok(cookie) => {
            let mut response = next.run(request).await;
            response.headers_mut().extend(cookie.map(|cookie| (header::SET_COOKIE, cookie)));
            response
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

enum Refusal {
    Host,
    Token {
        was_wrong: bool,
    },
    /// The engine has no token, so no link works.
    NoToken,
    Origin,
}

#[derive(Template)]
#[template(path = "locked.html")]
struct LockedPage {
    nonce: String,
    was_wrong: bool,
    has_token: bool,
}

/// Accepts or refuses a request. It returns the cookie to set if the token was in the query.
fn authenticate(state: &ConsoleState, request: &Request) -> Result<Option<HeaderValue>, Refusal> {
    let (core, headers) = (state.engine.core(), request.headers());
    let public = core.settings().ok().and_then(|settings| Url::parse(settings.public_url.as_ref()?).ok());
    // A request line that names a host takes precedence over the header.
    let host = request.uri().authority().map(|named| named.as_str()).or_else(|| only(headers, &header::HOST));
    let here =
        host.and_then(|host| own_url(host, state.address.ip(), public.as_ref())).ok_or(Refusal::Host)?;

    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let linked = query.filter(|(name, _)| name == "token").map(|(_, token)| token).next();
    let refusal = || Refusal::Token { was_wrong: linked.is_some() };
    let token = Token::current(core).ok_or(Refusal::NoToken)?;
    let cookie_name = format!("silica-{}", state.address.port());
    let bearer = only(headers, &header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let has_bearer =
        bearer.is_some_and(|(kind, given)| kind.eq_ignore_ascii_case("bearer") && token.is(given));
    let is_own_cookie =
        |value: &str| blake3::Hash::from_hex(value).is_ok_and(|value| value == token.cookie());
    let may_read = match &linked {
        Some(given) => token.is(given),
        None => cookies(headers).any(|(name, value)| name == cookie_name && is_own_cookie(value)),
    };
    if !has_bearer && !may_read {
        return Err(refusal());
    }

    let own = [Some(&here), public.as_ref()].map(|url| url.map(|url| url.origin().ascii_serialization()));
    let is_own = |origin: &HeaderValue| own.iter().flatten().any(|own| own.as_bytes() == origin.as_bytes());
    if !headers.get_all(header::ORIGIN).iter().all(is_own) {
        return Err(Refusal::Origin);
    }
    if !has_bearer && !request.method().is_safe() {
        return Err(refusal());
    }

    let secure = if here.scheme() == "https" { "; Secure" } else { "" };
    let cookie = format!(
        "{cookie_name}={}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Strict{secure}",
        token.cookie()
    );
    Ok(HeaderValue::try_from(cookie).ok().filter(|_| linked.is_some() && may_read))
}

/// The console's URL as a `Host` header gives it, unless that is foreign.
///
/// Another site can point its own name at this machine, but can't make a browser send an address or
/// `localhost`. The port may be any, as it is through a tunnel.
fn own_url(host: &str, listening: IpAddr, public: Option<&Url>) -> Option<Url> {
    let parse = |scheme: &str| {
        let is_bare = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
        Url::parse(&format!("{scheme}://{host}")).ok().filter(|_| is_bare)
    };
    if let Some(public) = public
        && parse(public.scheme()).is_some_and(|url| url.host() == public.host())
    {
        return parse(public.scheme());
    }
    let url = parse("http")?;
    let is_own =
        |address: IpAddr| address.is_loopback() || address == listening || listening.is_unspecified();
    let is_own = match url.host()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => is_own(address.into()),
        Host::Ipv6(address) => is_own(address.into()),
    };
    is_own.then_some(url)
}

/// A header's value, if it is given exactly once.
fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// Other programs on this host set cookies too, and those needn't be ASCII.
fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let pairs =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Host => {
                let why = "This is not a name of the console. Behind a reverse proxy, set public_url.\n";
                (StatusCode::MISDIRECTED_REQUEST, why).into_response()
            }
            Self::Origin => (StatusCode::FORBIDDEN, "Another site can't use the console.\n").into_response(),
            Self::Token { .. } | Self::NoToken => {
                let was_wrong = matches!(self, Self::Token { was_wrong: true });
                // The style sheet needs the token too, so this page has its style inline.
                let nonce = uuid::Uuid::new_v4().simple().to_string();
                let policy = POLICY.replace("style-src 'self'", &format!("style-src 'nonce-{nonce}'"));
                let page =
                    LockedPage { nonce, was_wrong, has_token: !matches!(self, Self::NoToken) }.render();
                let headers =
                    [(header::CONTENT_SECURITY_POLICY, policy), (header::WWW_AUTHENTICATE, "Bearer".into())];
                (StatusCode::UNAUTHORIZED, headers, Html(page.unwrap_or_default())).into_response()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_consoles_own_names_are_taken() {
        let public = Url::parse("https://silica.example.org").unwrap();
        for (host, listening, origin) in [
            ("127.0.0.1:7450", "127.0.0.1", Some("http://127.0.0.1:7450")),
            ("LOCALHOST:9000", "127.0.0.1", Some("http://localhost:9000")),
            ("[::1]:7450", "::1", Some("http://[::1]:7450")),
            ("silica.example.org", "127.0.0.1", Some("https://silica.example.org")),
            ("192.0.2.5:7450", "192.0.2.5", Some("http://192.0.2.5:7450")),
            ("192.0.2.5:7450", "0.0.0.0", Some("http://192.0.2.5:7450")),
            ("192.0.2.5:7450", "127.0.0.1", None),
            ("other.test:7450", "0.0.0.0", None),
            ("localhost.other.test", "127.0.0.1", None),
            ("127.0.0.1.other.test", "127.0.0.1", None),
            ("other.test@localhost", "127.0.0.1", None),
            ("localhost/other.test", "127.0.0.1", None),
            ("", "127.0.0.1", None),
        ] {
            let url = own_url(host, listening.parse().unwrap(), Some(&public));
            assert_eq!(url.map(|url| url.origin().ascii_serialization()).as_deref(), origin, "{host}");
        }
    }
}
