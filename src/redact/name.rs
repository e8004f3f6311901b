//! What the name of a variable, field, header or flag says about its value.

use super::text::{ends_with_ignore_case, is_one_of, words};
use super::value::Confidence;

/// Every name that can hold a secret contains one of these.
pub const KEYWORDS: &[&str] = &[
    "pass",
    "pwd",
    "_pw",
    "tpw",
    "dpw",
    "psk",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "creds",
    "cookie",
    "sessid",
    "jsessionid",
    "_pat",
    "_pin",
    "_salt",
    "hmac",
    "mnemonic",
];

/// Endings that need no separator before them, as in `PGPASSWORD`.
const PASSWORD_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "apikey",
    "secretkey",
    "accesskey",
    "authkey",
    "sshpass",
    "dbpass",
    "storepass",
    "keypass",
    "requirepass",
    "masterauth",
    "rootpw",
    "bindpw",
    "psk",
    "pwd",
    "mnemonic",
];

/// After one of these words, `key` is a secret, as in `api_key`.
const SECRET_KEYS: &[&str] = &[
    "api",
    "secret",
    "access",
    "private",
    "master",
    "encryption",
    "signing",
    "account",
    "auth",
    "app",
    "application",
    "client",
    "license",
    "subscription",
    "shared",
    "preshared",
    "admin",
    "service",
    "deploy",
    "jwt",
    "hmac",
    "aes",
    "crypto",
    "consumer",
    "webhook",
    "unseal",
    "role",
];

/// After one of these words, `key` or `token` is an identifier and no secret, as in `cache_key`.
const HARMLESS_QUALIFIERS: &[&str] = &[
    "public",
    "pub",
    "publishable",
    "cache",
    "idempotency",
    "primary",
    "foreign",
    "partition",
    "sort",
    "row",
    "object",
    "routing",
    "page",
    "next",
    "continuation",
    "cursor",
    "sync",
    "host",
    "dedup",
    "lookup",
    "gpg",
    "cancellation",
    "hash",
    "site",
];

/// After one of these words, `pass` does not mean "password", as in `first_pass` or `tests_pass`.
const OTHER_PASSES: &[&str] =
    &["first", "second", "last", "next", "render", "per", "tests", "must", "should", "by"];

/// Ignored at the end of a name: `SECRET_KEY_BASE` is as secret as `SECRET_KEY`.
const NEUTRAL_ENDINGS: &[&str] = &[
    "value",
    "data",
    "base",
    "b",
    "hex",
    "raw",
    "plain",
    "string",
    "str",
    "prod",
    "production",
    "dev",
    "staging",
    "test",
    "live",
    "old",
    "new",
    "confirm",
    "confirmation",
    "phrase",
];

/// A name that ends in one of these describes a secret without holding it, as in `token_file`.
const DESCRIPTIVE_ENDINGS: &[&str] = &[
    "id",
    "ids",
    "uuid",
    "name",
    "ref",
    "arn",
    "hash",
    "digest",
    "sha",
    "checksum",
    "fingerprint",
    "file",
    "path",
    "dir",
    "url",
    "uri",
    "type",
    "version",
    "prefix",
    "env",
    "var",
    "chars",
];

/// How strongly a name suggests that its value is a secret; `None` if it does not at all.
pub fn confidence(name: &str) -> Option<Confidence> {
    let mut backwards = words(name).rev().skip_while(|word| is_one_of(word, NEUTRAL_ENDINGS));
    let last = backwards.next()?;
    let qualifier = backwards.next().unwrap_or("");
    let is = |list: &[&str]| is_one_of(last, list);
    let is_harmless = || is_one_of(qualifier, HARMLESS_QUALIFIERS);

    if is(&["nopasswd", "oldpwd"])
        || is(&["secret"]) && is_one_of(qualifier, &["existing", "pull", "tls"])
    {
        None
    } else if PASSWORD_ENDINGS.iter().any(|ending| ends_with_ignore_case(last, ending)) {
        Some(Confidence::Certain)
    } else if is(&["pass", "pw"]) {
        let is_qualified = !qualifier.is_empty() && !is_one_of(qualifier, OTHER_PASSES);
        Some(if is_qualified { Confidence::Certain } else { Confidence::Likely })
    } else if is(&["key", "keys"]) && is_one_of(qualifier, SECRET_KEYS) {
        Some(if is_one_of(qualifier, &["api", "secret"]) {
            Confidence::Certain
        } else {
            Confidence::Likely
        })
    } else if ends_with_ignore_case(last, "token") {
        (!is_harmless()).then_some(Confidence::Likely)
    } else if is(&["auth", "authorization", "credential", "credentials", "creds", "pin"]) {
        Some(Confidence::Likely)
    } else if is(&["key"]) {
        (!is_harmless()).then_some(Confidence::Possible)
    } else if is(&["cookie", "pat", "salt", "hmac", "secrets", "phpsessid", "jsessionid"]) {
        Some(Confidence::Possible)
    } else {
        let is_inside =
            || words(name).any(|word| is_one_of(word, &["password", "secret", "token", "apikey"]));
        let is_key = || {
            is_one_of(qualifier, &["key"]) && words(name).any(|word| is_one_of(word, SECRET_KEYS))
        };
        (!is(DESCRIPTIVE_ENDINGS) && (is_inside() || is_key())).then_some(Confidence::Possible)
    }
}

/// Whether an identifier contains a word such as `password`, as a variable holding a secret would.
pub fn mentions_secret(identifier: &str) -> bool {
    const NOUNS: &[&str] =
        &["password", "passwd", "pass", "pwd", "pw", "passphrase", "secret", "token", "key"];
    words(identifier).any(|word| is_one_of(word, NOUNS))
}
