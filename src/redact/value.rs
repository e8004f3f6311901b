//! Decides whether a value is a secret, or code or a placeholder that stands for one.

use super::marker;
use super::name::words;

/// How strongly the surroundings say that a value is a secret.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Evidence {
    /// Only a password goes here: anything but a placeholder is masked.
    Certain,
    /// Words go here too, as in a sentence or a lexer's `token`: the value must not read as any.
    Likely,
    /// All sorts go here, as in `key`: the value must be long and random.
    Possible,
}

impl Evidence {
    pub fn accepts(self, value: &str) -> bool {
        let fits = match self {
            Self::Certain => value.len() >= 3 && value.contains(char::is_alphanumeric),
            Self::Likely => value.len() >= 6 && !value.contains(' ') && !is_plain(value),
            Self::Possible => is_random(value) && !is_id(value),
        };
        fits && !is_placeholder(value) && !is_location(value)
    }
}

/// Values that say there is no password, or name a type or a setting.
const NON_VALUES: &[&str] = &[
    "none",
    "null",
    "nil",
    "undefined",
    "true",
    "false",
    "yes",
    "off",
    "empty",
    "unset",
    "required",
    "optional",
    "hidden",
    "masked",
    "string",
    "str",
    "bytes",
    "bool",
    "boolean",
    "int",
    "integer",
    "number",
    "text",
    "any",
    "unknown",
    "object",
    "value",
    "password",
    "passwd",
    "pass",
    "pwd",
    "token",
    "key",
    "todo",
    "tbd",
    "n/a",
    "auto",
    "default",
    "inherit",
    "include",
    "omit",
    "read",
    "write",
    "enabled",
    "disabled",
    "prompt",
    "stdin",
    "x-oauth-basic",
    "option",
    "argument",
    "parameter",
];

/// Words that mark a value as one to fill in.
const FILLER: &[&str] =
    &["your", "placeholder", "redacted", "changeme", "here", "replace", "insert"];

/// Variable references, templates, stars and other stand-ins.
pub fn is_placeholder(value: &str) -> bool {
    let is_wrapped = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_variable = |name: &str| {
        let name = name.split(['/', ':', '.', '[', '-']).next().unwrap_or(name);
        is_identifier(name) && (is_wordy(name) || !has_mixed_case(name) && class_changes(name) <= 2)
    };
    value.starts_with(marker::OPENING)
        || ["${", "$(", "{{", "#{", "%(", "%{", "<%"].iter().any(|open| value.contains(open))
        || value.trim_start_matches('\\').strip_prefix('$').is_some_and(is_variable)
        || [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%')].iter().any(|&(a, b)| is_wrapped(a, b))
        || ["***", "...", "…", "•", "xxxx", "XXXX"].iter().any(|stars| value.contains(stars))
        || value.bytes().all(|byte| byte.eq_ignore_ascii_case(&b'x'))
        || is_one_of(value, NON_VALUES)
        || is_plain(value) && words(value).any(|word| is_one_of(word, FILLER))
}

/// A path or an address, which says where a secret is.
fn is_location(value: &str) -> bool {
    let is_path = ["/", "~/", "./", "../"].iter().any(|root| value.starts_with(root))
        && (value
            .split('/')
            .any(|part| part.len() > 2 && part.bytes().all(|b| b.is_ascii_lowercase()))
            && !value.contains(['+', '='])
            || class_changes(value) * 8 < value.len());
    is_path
        || value.get(1..3) == Some(":\\")
        || value.contains("://")
        || ["arn:", "env:", "file:", "vault:"].iter().any(|scheme| value.starts_with(scheme))
        || [".pem", ".key", ".json", ".txt"].iter().any(|extension| value.ends_with(extension))
}

/// Whether an unquoted value is a call, an index, a field or the like.
pub fn is_expression(value: &str) -> bool {
    let operand =
        value.trim_start_matches(['&', '*', '!', '@', ':', '(', '[', '{', '-', '.', '?', '<']);
    let sigils = &value[..value.len() - operand.len()];
    let in_path =
        |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | ':' | '-' | '>' | '?' | '$');
    let (path, rest) = operand.split_at(operand.find(|c| !in_path(c)).unwrap_or(operand.len()));
    let is_named = path.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$')
        && class_changes(path) * 4 <= path.len() + 4;

    let is_bracketed = sigils.contains(['(', '[', '{']) && (is_named || path.len() <= 4);
    let is_call = is_named
        && rest.trim_start_matches('!').starts_with(['(', '[', '<'])
        && (rest.len() <= 2
            || path.contains(['.', '_'])
            || rest.contains([')', ']', '>'])
            || rest.contains(['<', '[']) && is_wordy(path)
            || is_plain(&rest[1..]));
    let is_field = is_named
        && rest.len() <= 1
        && path.split(['.', ':', '-', '>', '?', '$']).all(is_identifier_of_words)
        && (path.contains("::")
            || path.contains("->")
            || path.contains('.') && !path.ends_with(char::is_numeric));
    let is_operand =
        (!sigils.is_empty() || rest.starts_with([',', ')', '=', '{', '|'])) && is_plain(operand);
    is_bracketed || is_call || is_field || is_operand || is_constant(operand)
}

/// Words, with at most a number among them, as in `s3` or `oauth2Client`.
fn is_identifier_of_words(name: &str) -> bool {
    class_changes(name) * 4 <= name.len() + 2 && name.split(char::is_numeric).all(is_wordy)
}

/// `SCREAMING_SNAKE_CASE`.
pub fn is_constant(value: &str) -> bool {
    value.contains('_')
        && is_identifier(value)
        && !value.contains(char::is_lowercase)
        && class_changes(value) <= 3
}

/// `u64`, `0x1f`, `sha256-hashed`: digits among letters, yet no secret.
pub fn is_jargon(value: &str) -> bool {
    const TYPES: &[&str] =
        &["u8", "u16", "u32", "u64", "u128", "i8", "i16", "i32", "i64", "f32", "f64"];
    const TERMS: &[&str] = &[
        "sha1", "sha256", "sha512", "md5", "base64", "utf8", "argon2", "argon2id", "pbkdf2",
        "oauth2", "aes256",
    ];
    value.starts_with("0x") && value.len() <= 10
        || TYPES.contains(&value.trim_start_matches(|c: char| c.is_numeric() || c == '_'))
        || value.split('-').all(|part| is_one_of(part, TERMS) || is_wordy(part)) && !is_plain(value)
}

/// A UUID, or a hash behind a label as in a cache key.
fn is_id(value: &str) -> bool {
    let is_labelled_hash = |(label, hash): (&str, &str)| {
        label.contains('-')
            && label.len() < hash.len()
            && hash.bytes().all(|b| b.is_ascii_hexdigit())
    };
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        || value.rsplit_once('-').is_some_and(is_labelled_hash)
}

/// Words or a number, with the punctuation that joins them: nothing that a person would call a key.
pub fn is_plain(value: &str) -> bool {
    if !value.contains(|c: char| c.is_ascii_alphabetic()) {
        return !(value.contains(char::is_alphabetic) && value.contains(char::is_numeric));
    }
    let is_joint = |c: char| {
        c == ' '
            || c.is_ascii_punctuation()
                && !matches!(c, '!' | '#'..='&' | '*' | '+' | '?' | '@' | '^' | '~')
    };
    let is_small_number = |part: &str| part.len() <= 4 && part.bytes().all(|b| b.is_ascii_digit());
    value.split(is_joint).all(|part| is_small_number(part) || is_wordy(part))
}

/// Letters that could be words, in any of the cases that programmers use.
pub fn is_wordy(value: &str) -> bool {
    if !value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
        return false;
    }
    let is_vowel =
        |byte: &u8| matches!(byte.to_ascii_lowercase(), b'a' | b'e' | b'i' | b'o' | b'u' | b'y');
    // Random letters have runs of capitals after small letters, and small letters after those.
    let is_cased_as_word = |word: &str| word.len() > 5 || !has_mixed_case(&word[1..]);
    (value.len() < 8 || value.bytes().filter(is_vowel).count() * 6 >= value.len())
        && words(value).count() * 3 <= value.len() + 2
        && words(value).all(|word| word.len() <= 24 && is_cased_as_word(word))
}

/// Long, and mixed in the way of generated keys.
pub fn is_random(value: &str) -> bool {
    value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~%".contains(&byte))
        && class_changes(value) * 7 >= value.len()
        && !is_plain(value)
}

/// How often a letter meets a digit, or a capital follows a small letter.
pub fn class_changes(value: &str) -> usize {
    let changes = |&&[a, b]: &&[u8; 2]| {
        a.is_ascii_lowercase() && b.is_ascii_uppercase()
            || a.is_ascii_alphabetic() && b.is_ascii_digit()
            || a.is_ascii_digit() && b.is_ascii_alphabetic()
    };
    value.as_bytes().array_windows().filter(changes).count()
}

pub fn is_identifier(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn has_mixed_case(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_lowercase())
        && value.contains(|c: char| c.is_ascii_uppercase())
}

pub fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// The first `limit` bytes at most.
pub fn head(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// The last `limit` bytes at most.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}
