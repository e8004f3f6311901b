//! Removes terminal escape sequences, which could otherwise split a secret or hide its name.
//!
//! In a terminal's parser, an unfinished sequence would swallow the rest of the text. Here only the
//! first bytes of such a sequence are removed.

const ESCAPE: char = '\x1b';
const BELL: char = '\x07';

pub fn strip(text: &str) -> String {
    let mut pieces = text.split(ESCAPE).peekable();
    let mut plain = String::with_capacity(text.len());
    plain.extend(pieces.next());
    while let Some(piece) = pieces.next() {
        let terminator_follows = pieces.peek().is_some_and(|next| next.starts_with('\\'));
        plain.push_str(after_sequence(piece, terminator_follows));
    }
    plain
}

/// Removes the escape sequence at the start of `piece`, the text between two escape characters.
fn after_sequence(piece: &str, terminator_follows: bool) -> &str {
    if let Some(control) = piece.strip_prefix('[') {
        let rest = control.trim_start_matches(|c| matches!(c, '!'..='?'));
        return rest.strip_prefix(|c| matches!(c, '@'..='~')).unwrap_or(rest);
    }
    if let Some(string) = piece.strip_prefix([']', 'P', '_', '^']) {
        return match string.find([BELL, '\n']) {
            Some(end) => string[end..].strip_prefix(BELL).unwrap_or(string),
            None if terminator_follows => "",
            None => string,
        };
    }
    let rest = piece.trim_start_matches(|c| matches!(c, '!'..='/'));
    rest.strip_prefix(|c| matches!(c, '0'..='~')).unwrap_or(rest)
}
