//! What the name of a variable, field, header or flag says about its value.

use super::value::{Evidence, is_one_of, tail};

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

/// Words that make a key or a token an identifier.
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

/// Words before `pass` that make it a round of work or a test result.
const OTHER_PASSES: &[&str] =
    &["first", "second", "last", "next", "render", "per", "tests", "must", "should", "by"];

/// Last words that change nothing: `SECRET_KEY_BASE` is as secret as `SECRET_KEY`.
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

/// Last words of names that describe a secret without holding it.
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

/// `None` for a name that holds no secret.
pub fn evidence(name: &str) -> Option<Evidence> {
    let mut backwards = words(name).rev().skip_while(|word| is_one_of(word, NEUTRAL_ENDINGS));
    let last = backwards.next()?;
    let qualifier = backwards.next().unwrap_or("");
    let is = |list: &[&str]| is_one_of(last, list);
    let is_harmless = || is_one_of(qualifier, HARMLESS_QUALIFIERS);

    if is(&["nopasswd", "oldpwd"])
        || is(&["secret"]) && is_one_of(qualifier, &["existing", "pull", "tls"])
    {
        None
    } else if PASSWORD_ENDINGS.iter().any(|ending| ends_with(last, ending)) {
        Some(Evidence::Certain)
    } else if is(&["pass", "pw"]) {
        let is_qualified = !qualifier.is_empty() && !is_one_of(qualifier, OTHER_PASSES);
        Some(if is_qualified { Evidence::Certain } else { Evidence::Likely })
    } else if is(&["key", "keys"]) && is_one_of(qualifier, SECRET_KEYS) {
        Some(if is_one_of(qualifier, &["api", "secret"]) {
            Evidence::Certain
        } else {
            Evidence::Likely
        })
    } else if ends_with(last, "token") {
        (!is_harmless()).then_some(Evidence::Likely)
    } else if is(&["auth", "authorization", "credential", "credentials", "creds", "pin"]) {
        Some(Evidence::Likely)
    } else if is(&["key"]) {
        (!is_harmless()).then_some(Evidence::Possible)
    } else if is(&["cookie", "pat", "salt", "hmac", "secrets", "phpsessid", "jsessionid"]) {
        Some(Evidence::Possible)
    } else {
        let is_inside =
            || words(name).any(|word| is_one_of(word, &["password", "secret", "token", "apikey"]));
        let is_key = || {
            is_one_of(qualifier, &["key"]) && words(name).any(|word| is_one_of(word, SECRET_KEYS))
        };
        (!is(DESCRIPTIVE_ENDINGS) && (is_inside() || is_key())).then_some(Evidence::Possible)
    }
}

/// Whether an identifier is itself about secrets, as a variable that holds one would be.
pub fn mentions_secret(identifier: &str) -> bool {
    const NOUNS: &[&str] =
        &["password", "passwd", "pass", "pwd", "pw", "passphrase", "secret", "token", "key"];
    words(identifier).any(|word| is_one_of(word, NOUNS))
}

pub fn ends_with(name: &str, ending: &str) -> bool {
    tail(name, ending.len()).eq_ignore_ascii_case(ending)
}

/// The runs of letters in `snake_case`, `kebab-case` or `camelCase`.
pub fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let chunks = name.as_bytes().chunk_by(same_word);
    chunks.filter(|chunk| chunk[0].is_ascii_alphabetic()).flat_map(str::from_utf8)
}
