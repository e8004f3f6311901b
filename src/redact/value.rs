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
            Self::Possible => is_random(value),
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
];

/// Words that mark a value as one to fill in.
const FILLER: &[&str] =
    &["your", "placeholder", "redacted", "changeme", "here", "replace", "insert"];

/// Variable references, templates, stars and other stand-ins.
pub fn is_placeholder(value: &str) -> bool {
    let is_wrapped = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_variable = |name: &str| {
        let name = name.split(['/', ':', '.', '[', '-']).next().unwrap_or(name);
        is_identifier(name) && (name.len() <= 3 || !has_mixed_case(name) || is_wordy(name))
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
    let operand = value.trim_start_matches(['&', '*', '!', '@', ':', '(', '[', '{', '-', '.', '?']);
    let is_path_part = |c: char| c.is_ascii_alphanumeric() || "_.:->?$".contains(c);
    let (path, rest) =
        operand.split_at(operand.find(|c| !is_path_part(c)).unwrap_or(operand.len()));
    if path.is_empty() {
        return operand.is_empty() || value.starts_with(['(', '[', '{']);
    }
    let is_named = !path.starts_with(|c: char| c.is_ascii_digit())
        && class_changes(path) * 4 <= path.len() + 4;
    let is_qualified = [".", "::", "->"].iter().any(|joint| path.contains(joint));
    let is_applied = rest.starts_with(['(', '[', '<']) || rest.starts_with("!(");
    let is_closed =
        rest.len() <= 2 || rest.contains([')', ']', '>', ',', '.', '_']) || is_plain(operand);
    is_named && is_applied && is_closed
        || is_named
            && is_qualified
            && !path.ends_with(|c: char| c.is_ascii_digit())
            && rest.len() <= 1
        || operand.len() < value.len() && is_plain(operand)
        || rest.starts_with([',', ')', '=', '{', '|']) && is_plain(operand)
}

/// Words or a number, with the punctuation that joins them: nothing that a person would call a key.
pub fn is_plain(value: &str) -> bool {
    let has_letters = value.contains(|c: char| c.is_ascii_alphabetic());
    let is_part_plain =
        |part: &str| part.bytes().all(|b| b.is_ascii_digit()) && part.len() <= 4 || is_wordy(part);
    if !has_letters {
        return !value.contains(|c: char| c.is_alphabetic())
            || !value.contains(|c: char| c.is_ascii_digit());
    }
    value.split(|c| " _-.,:;/|\\()[]{}<>'\"`=".contains(c)).all(is_part_plain)
}

/// Letters that could be words, in any of the cases that programmers use.
pub fn is_wordy(value: &str) -> bool {
    let vowels = value.bytes().filter(|byte| b"aeiouyAEIOUY".contains(byte)).count();
    value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        && (value.len() < 8 || vowels * 6 >= value.len())
        && words(value).count() * 3 <= value.len() + 2
        && words(value).all(|word| word.len() <= 24)
}

/// Long, and mixed in the way of generated keys.
pub fn is_random(value: &str) -> bool {
    value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~%:".contains(&byte))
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
