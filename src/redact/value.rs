//! Decides whether a value is a real secret, or only code or a placeholder.

use super::marker;
use super::text::{
    class_changes, ends_with_ignore_case, has_mixed_case, is_identifier, is_one_of, words,
};

/// How strongly the surroundings say that a value is a secret.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Confidence {
    /// Only a secret is expected, as after `password=`. Anything but a placeholder is masked.
    Certain,
    /// Ordinary words are common too, as in a sentence or a lexer's `token`. The value is masked
    /// unless it looks like words.
    Likely,
    /// Many kinds of value are common, as after `key=`. The value is masked only if it is long and
    /// random.
    Possible,
}

impl Confidence {
    /// Whether `value` is masked at this level of confidence.
    pub fn accepts(self, value: &str) -> bool {
        let fits = match self {
            Self::Certain => value.len() >= 3 && value.contains(char::is_alphanumeric),
            Self::Likely => {
                value.len() >= 6
                    && !value.contains(' ')
                    && !is_plain_text(value)
                    && !is_colour(value)
            }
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
    "options",
    "argument",
    "parameter",
    "requires",
    "expects",
    "instead",
    "missing",
    "dummy",
];

/// Words that mark a placeholder, as in `your-key-here`.
const FILLER: &[&str] =
    &["your", "placeholder", "redacted", "changeme", "here", "replace", "insert"];

/// Words that mark a made-up value if it goes on to call itself a key, as in `test-api-key`.
const MADE_UP: &[&str] = &["test", "fake", "mock", "dummy", "example", "sample", "development"];

/// Whether it is a variable reference, a template, asterisks or another placeholder.
pub fn is_placeholder(value: &str) -> bool {
    let is_wrapped = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_variable = |name: &str| {
        let name = name.split(['/', ':', '.', '[', '-']).next().unwrap_or(name);
        is_identifier(name)
            && (looks_like_words(name) || !has_mixed_case(name) && class_changes(name) <= 2)
    };
    value.starts_with(marker::OPENING)
        || ["${", "$(", "{{", "#{", "%(", "%{", "<%"].iter().any(|open| value.contains(open))
        || value.trim_start_matches('\\').strip_prefix('$').is_some_and(is_variable)
        || [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%')].iter().any(|&(a, b)| is_wrapped(a, b))
        || ["***", "...", "…", "•", "xxxx", "XXXX"].iter().any(|stars| value.contains(stars))
        || value.bytes().all(|byte| byte.eq_ignore_ascii_case(&b'x'))
        || is_one_of(value, NON_VALUES)
        || is_plain_text(value) && describes_a_value(value)
}

/// Whether plain words stand in for a secret: `your-key`, `<the key`, `test-key`, `not-needed`, or
/// a token's prefix alone.
fn describes_a_value(value: &str) -> bool {
    let last = words(value).next_back().unwrap_or_default();
    let is_made_up = is_one_of(last, &["key", "token", "secret"])
        && words(value).any(|word| is_one_of(word, MADE_UP))
        && !value.contains(char::is_numeric);
    let is_absent = words(value).count() == 2
        && words(value).next() == Some("not")
        && (last.ends_with("ed") || last == "set");
    words(value).any(|word| is_one_of(word, FILLER))
        || is_made_up
        || is_absent
        || value.starts_with('<')
        || value.len() <= 8 && !has_mixed_case(value) && is_prefix(value.trim_end_matches('x'))
}

/// Whether it ends where a token's random part would start, as `sk-ant-` does.
pub fn is_prefix(value: &str) -> bool {
    value.ends_with(['_', '-']) && class_changes(value) <= 2 && value.len() <= 20
}

/// A path or a URL. It says where a secret is kept, and is not the secret itself.
fn is_location(value: &str) -> bool {
    let is_path = ["/", "~/", "./", "../"].iter().any(|root| value.starts_with(root))
        && (value
            .split('/')
            .any(|part| part.len() > 2 && part.bytes().all(|b| b.is_ascii_lowercase()))
            && !value.contains(['+', '='])
            || class_changes(value) * 8 < value.len());
    is_path
        || is_windows_path(value)
        || value.contains("://")
        || ["arn:", "env:", "file:", "vault:"].iter().any(|scheme| value.starts_with(scheme))
        || [".pem", ".key", ".json", ".txt"].iter().any(|extension| value.ends_with(extension))
}

fn is_windows_path(value: &str) -> bool {
    let has_drive = value.starts_with(|c: char| c.is_ascii_alphabetic())
        && matches!(value.get(1..3), Some(":\\" | ":/"));
    let is_rooted = value.starts_with('\\') || value.starts_with("HK");
    has_drive
        || is_rooted
            && value.matches('\\').count() > 1
            && is_plain_text(value.trim_end_matches('$'))
}

/// Whether an unquoted value is code: a function call, an index, a field access or the like.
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
            || ["((", "(&", "<["].iter().any(|open| rest.starts_with(open))
                && path.len() >= 5
                && is_identifier_of_words(path)
            || path.contains("::")
            || path.contains(['.', '_'])
            || rest.contains([')', ']', '>'])
            || rest.contains(['<', '[']) && looks_like_words(path)
            || is_plain_text(&rest[1..]));
    let is_field = is_named
        && rest.len() <= 1
        && path.split(['.', ':', '-', '>', '?', '$']).all(is_identifier_of_words)
        && (path.contains("::")
            || path.contains("->")
            || path.contains('.') && !path.ends_with(char::is_numeric));
    let is_operand = (!sigils.is_empty() || rest.starts_with([',', ')', '=', '{', '|']))
        && is_plain_text(operand);
    let is_minified_boolean = ["!0,", "!1,", "!0}", "!1}"].iter().any(|it| value.starts_with(it));
    is_bracketed || is_call || is_field || is_operand || is_minified_boolean || is_constant(operand)
}

/// Words, with at most a number among them, as in `s3` or `oauth2Client`.
fn is_identifier_of_words(name: &str) -> bool {
    class_changes(name) * 4 <= name.len() + 2 && name.split(char::is_numeric).all(looks_like_words)
}

/// `SCREAMING_SNAKE_CASE`.
pub fn is_constant(value: &str) -> bool {
    value.contains('_')
        && is_identifier(value)
        && !value.contains(char::is_lowercase)
        && class_changes(value) <= 3
}

/// `u64`, `0x1f`, `sha256-hashed`, `Uint8Array`: terms that mix letters and digits but are not secrets.
pub fn is_technical_term(value: &str) -> bool {
    const TYPES: &[&str] =
        &["u8", "u16", "u32", "u64", "u128", "i8", "i16", "i32", "i64", "f32", "f64"];
    const TERMS: &[&str] = &[
        "sha1", "sha256", "sha512", "md5", "base64", "utf8", "argon2", "pbkdf2", "oauth2",
        "aes256", "sha384", "base32", "base58", "utf16", "int8", "int16", "int32", "int64",
        "float32", "float64", "bytes32", "ed25519", "x25519", "x509", "pkcs1", "pkcs8", "pkcs12",
    ];
    // Each piece is letters and the number after them, such as `Uint8`.
    let mut pieces = value.as_bytes().chunk_by(|a, b| !a.is_ascii_digit() || b.is_ascii_digit());
    let is_term = |piece: &str| {
        let letters = piece.trim_end_matches(|c: char| c.is_ascii_digit());
        (letters == piece || TERMS.iter().any(|term| ends_with_ignore_case(piece, term)))
            && letters.split('-').all(looks_like_words)
    };
    value.starts_with("0x") && value.len() <= 10
        || TYPES.contains(&value.trim_start_matches(|c: char| c.is_numeric() || c == '_'))
        || pieces.all(|piece| str::from_utf8(piece).is_ok_and(is_term)) && !is_plain_text(value)
}

fn is_colour(value: &str) -> bool {
    value
        .strip_prefix('#')
        .is_some_and(|hex| hex.len() == 6 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// A UUID, or a label followed by a hash, as in a cache key.
fn is_id(value: &str) -> bool {
    let is_labelled_hash = |(label, hash): (&str, &str)| {
        label.contains('-')
            && label.len() < hash.len()
            && hash.bytes().all(|b| b.is_ascii_hexdigit())
    };
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        || value.rsplit_once('-').is_some_and(is_labelled_hash)
}

/// Whether it is only ordinary words or a number, joined by spaces or common punctuation.
pub fn is_plain_text(value: &str) -> bool {
    if !value.contains(|c: char| c.is_ascii_alphabetic()) {
        return !(value.contains(char::is_alphabetic) && value.contains(char::is_numeric));
    }
    let is_separator = |c: char| {
        matches!(c, ' ' | '’' | '‘' | '“' | '”' | '–' | '—')
            || c.is_ascii_punctuation()
                && !matches!(c, '!' | '#'..='&' | '*' | '+' | '?' | '@' | '^' | '~')
    };
    let is_small_number = |part: &str| part.len() <= 4 && part.bytes().all(|b| b.is_ascii_digit());
    value.split(is_separator).all(|part| is_small_number(part) || looks_like_words(part))
}

/// Letters that could be words, in any of the cases that programmers use.
pub fn looks_like_words(value: &str) -> bool {
    if !value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
        return false;
    }
    // Random letters give short "words" of mixed case, such as `ABcd`, which real names do not.
    let is_cased_as_word = |word: &str| word.len() > 5 || !has_mixed_case(&word[1..]);
    (value.len() < 8 || value.bytes().filter(is_vowel).count() * 6 >= value.len())
        && words(value).count() * 3 <= value.len() + 2
        && words(value).all(|word| word.len() <= 24 && is_cased_as_word(word))
}

fn is_vowel(byte: &u8) -> bool {
    matches!(byte.to_ascii_lowercase(), b'a' | b'e' | b'i' | b'o' | b'u' | b'y')
}

/// Whether it is a long name such as `getOrderByIDV2`: mostly words that can be pronounced, with
/// abbreviations and digits between them.
pub fn is_camel_case_name(value: &str) -> bool {
    let same_word = |a: &u8, b: &u8| a.is_ascii_alphabetic() && b.is_ascii_lowercase();
    let is_word = |word: &&[u8]| {
        (3..=14).contains(&word.len())
            && word.iter().filter(|byte| is_vowel(byte)).count() * 5 >= word.len()
            && word.split(is_vowel).all(|consonants| consonants.len() <= 3)
    };
    let in_words: usize =
        value.as_bytes().chunk_by(same_word).filter(is_word).map(<[u8]>::len).sum();
    value.len() >= 20
        && is_identifier(value)
        && has_mixed_case(value)
        && in_words * 4 >= value.len() * 3
}

/// Whether it is long and mixes cases and digits as generated keys do.
pub fn is_random(value: &str) -> bool {
    value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~%".contains(&byte))
        && class_changes(value) * 7 >= value.len()
        && !is_camel_case_name(value)
        && !is_plain_text(value)
}
