//! What can be told about a secret from the redacted text: its kind, and the name it was given to.

use super::marker::{self, CREDENTIAL};
use super::name;
use super::text::{is_one_of, tail};

/// How far before a marker its name is looked for.
const REACH: usize = 160;

/// One marker in a text.
pub struct Finding<'a> {
    pub kind: &'a str,
    /// The variable, field, header or flag, such as `DB_PASSWORD`.
    pub name: Option<&'a str>,
}

pub fn findings(text: &str) -> impl Iterator<Item = Finding<'_>> {
    marker::markers(text)
        .map(|(start, kind)| Finding { kind, name: name_at_end(tail(&text[..start], REACH)) })
}

/// Whether only a name or a command suggested that the value was a secret. The other kinds are
/// recognised by their format, by a place that holds nothing else, or by the user's own pattern.
pub fn is_guess(kind: &str) -> bool {
    kind == CREDENTIAL
}

fn name_at_end(before: &str) -> Option<&str> {
    let before = match before.rsplit_once("://") {
        // The password of a URL goes by the name of the URL.
        Some((start, user)) if !user.contains([' ', '\n', '/', '?', '"', '\'', ';']) => {
            start.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+')
        }
        _ => before,
    };
    let (rest, word, separator) = last_word(before)?;
    let is_assigned = separator.contains(['=', ':', '>']);
    if !is_assigned && is_one_of(word, &["bearer", "basic", "token"]) {
        let header = last_word(rest).filter(|(_, _, separator)| separator.contains([':', '=']));
        header.map(|(_, header, _)| header)
    } else if is_one_of(word, &["value", "default", "string"]) {
        // `name: DB_PASSWORD` and `value: …` are two fields.
        rest.rsplit(|c| !is_in_name(c)).take(16).find(|word| is_qualified_secret(word))
    } else if separator.contains('\n') && !separator.contains(['|', '=']) {
        None
    } else {
        // In "it fails with: …", the word before the colon is no name.
        let is_prose = separator.trim() == ":"
            && rest.strip_suffix(' ').is_some_and(|rest| rest.ends_with(char::is_alphabetic))
            && !word.contains(['_', '-']);
        let is_flag = word.starts_with('-') && word.len() <= 32;
        (is_assigned && !is_prose || is_flag || name::confidence(word).is_some()).then_some(word)
    }
}

fn is_qualified_secret(word: &str) -> bool {
    word != "key" && name::confidence(word).is_some()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// Splits the text into what precedes its last word, that word, and the punctuation after it.
fn last_word(text: &str) -> Option<(&str, &str, &str)> {
    let through_word = text.trim_end_matches(|c| " \t\n\"'`\\=:>|*(,]".contains(c));
    let rest = through_word.trim_end_matches(is_in_name);
    // The `n` of a written-out `\n` is not part of the word.
    let is_escape = rest.ends_with('\\') && through_word[rest.len()..].starts_with(['n', 't']);
    let word = &through_word[rest.len() + usize::from(is_escape)..];
    let is_word = word.contains(char::is_alphabetic) && !word.ends_with('.');
    (is_word && !rest.ends_with(marker::OPENING)).then(|| (rest, word, &text[through_word.len()..]))
}
