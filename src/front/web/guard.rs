//! Keeps the page to the one browser that was given its address: from other users of the machine by
//! a token, and from other sites in that browser by the `Host` and `Origin` headers.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use axum::extract::{Query, Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::pages::Failure;
use crate::common::advice::Advice;

/// Any port will do, so that the page works through `ssh -L`.
const HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // What is forgotten must not live on in the browser's cache.
    ("cache-control", "no-store"),
    // Under `no-referrer`, a browser would also withhold the origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub(super) struct Guard {
    pub token: String,
    pub single_use_token: String,
    is_used: AtomicBool,
    /// It holds the port, since a browser keeps one set of cookies for all ports of a host.
    cookie_name: String,
}

#[derive(Deserialize)]
struct Offer {
    token: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self {
            token: random_token()?,
            single_use_token: random_token()?,
            is_used: AtomicBool::new(false),
            cookie_name: format!("deja-{port}"),
        })
    }

    fn accepts(&self, offered: &str) -> bool {
        is_same(offered, &self.token)
            || (is_same(offered, &self.single_use_token)
                && !self.is_used.swap(true, Ordering::Relaxed))
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let cookies = text(headers, header::COOKIE);
        (cookies.split(';'))
            .filter_map(|cookie| cookie.trim().split_once('='))
            .any(|(name, value)| name == self.cookie_name && is_same(value, &self.token))
    }
}

/// For every request: refuses a site that has pointed its own name at this machine, and tells the
/// browser how little the answer may do.
pub(super) async fn confine(request: Request, next: Next) -> Response {
    let host = text(request.headers(), header::HOST).parse::<Authority>();
    let is_ours =
        host.is_ok_and(|it| HOSTS.iter().any(|ours| it.host().eq_ignore_ascii_case(ours)));
    let mut response = match is_ours {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "deja answers only to 127.0.0.1 and localhost\n")
            .into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Exchanges the token for a cookie, and lets through only what carries that cookie.
pub(super) async fn admit(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if let Ok(Query(Offer { token })) = Query::try_from_uri(request.uri())
        && guard.accepts(&token)
    {
        let cookie =
            format!("{}={}; HttpOnly; SameSite=Strict; Path=/", guard.cookie_name, guard.token);
        return Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&without_token(request.uri())))
            .into_response());
    }
    let headers = request.headers();
    if !guard.has_cookie(headers) {
        let advice = Advice::new("this page is private")
            .hint("open the address that `deja serve` printed; it is new each time deja starts");
        return Err(Failure::new(StatusCode::UNAUTHORIZED, advice.into()));
    }
    let own_origin = format!("http://{}", text(headers, header::HOST));
    if !request.method().is_safe() && text(headers, header::ORIGIN) != own_origin {
        let advice = Advice::new("only deja's own page may change the archive");
        return Err(Failure::new(StatusCode::FORBIDDEN, advice.into()));
    }
    Ok(next.run(request).await)
}

/// It starts with one slash, since a browser takes `//host` for another site.
fn without_token(address: &Uri) -> String {
    let path = address.path().trim_start_matches(['/', '\\']);
    let pairs =
        address.query().unwrap_or_default().split('&').filter(|it| !it.starts_with("token="));
    let query = Vec::from_iter(pairs).join("&");
    format!("/{path}{}{query}", if query.is_empty() { "" } else { "?" })
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn is_same(offered: &str, secret: &str) -> bool {
    offered.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Cow<'_, str> {
    String::from_utf8_lossy(headers.get(name).map_or(&[], HeaderValue::as_bytes))
}
