//! The password in `scheme://user:password@host`, or a token in place of the user.

use super::marker::Secret;
use super::text::head;
use super::value::{self, Confidence};

pub const KIND: &str = "url-credentials";

/// Cloud databases take signed tokens of this size as passwords.
const LONGEST_AUTHORITY: usize = 2048;

/// `at` is the offset of `://`.
pub fn find(text: &str, at: usize, found: &mut Vec<Secret>) {
    let start = at + "://".len();
    let rest = head(&text[start..], LONGEST_AUTHORITY);
    let is_end = |at: usize, c: char| {
        c.is_whitespace() || "\"'`".contains(c) || rest[at..].starts_with("://")
    };
    let url =
        rest.char_indices().find(|&(at, c)| is_end(at, c)).map_or(rest, |(at, _)| &rest[..at]);
    let Some(userinfo) = userinfo(url) else { return };
    let mut add = |offset: usize, secret: &str| {
        let span = start + offset..start + offset + secret.len();
        found.push(Secret { span, kind: KIND });
    };
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    if user.len() >= 20 && value::is_random(user) && password.len() < 16 {
        add(0, user);
    }
    if Confidence::Certain.accepts(password) {
        add(user.len() + 1, password);
    }
}

/// The `user:password` part of a URL. People leave `@`, `/`, `#` and `?` unescaped in passwords, so
/// this accepts more than the standard does.
fn userinfo(url: &str) -> Option<&str> {
    let first_at = url.find('@')?;
    if let Some(path) = url[..first_at].find(['/', '?']) {
        let (host, port) = url[..path].split_once(':')?;
        let is_port = !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
        if is_port || host.starts_with('[') || port.starts_with(['$', '{', '%', '<', '.']) {
            return None;
        }
    }
    let host_end = url[first_at..].find(['/', '?', ',']).map_or(url.len(), |end| first_at + end);
    url[..host_end].rsplit_once('@').map(|(userinfo, _)| userinfo)
}
