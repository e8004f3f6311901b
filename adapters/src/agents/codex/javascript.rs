//! Splits JavaScript into tokens, precisely enough to tell code from strings and comments.

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name, a keyword or a number.
    Word(&'a str),
    Text(Literal),
    Mark(char),
    Comment,
}

/// A string, with its escapes decoded.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Literal {
    pub text: String,
    /// False for a template with a `${…}`, which stays in the text.
    pub is_exact: bool,
}

pub(super) fn tokens(mut source: &str) -> Vec<Token<'_>> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
    let mut tokens = Vec::new();
    loop {
        source = source.trim_start();
        let Some(first) = source.chars().next() else { return tokens };
        let rest = &source[first.len_utf8()..];
        let after = |end: &str| rest[1..].split_once(end).map_or("", |(_, after)| after);
        let token;
        (token, source) = match first {
            // Settings for the tool, not words.
            '/' if rest.starts_with("/ @exec:") => (None, after("\n")),
            '/' if rest.starts_with('/') => (Some(Token::Comment), after("\n")),
            '/' if rest.starts_with('*') => (Some(Token::Comment), after("*/")),
            '/' if expects_value(tokens.last()) => (Some(Token::Word("")), after_regex(rest)),
            '"' | '\'' | '`' => string(rest, first, false),
            _ if let Some(rest) = source.strip_prefix("String.raw`") => string(rest, '`', true),
            _ if is_in_word(first) => {
                let end = source.find(|it| !is_in_word(it)).unwrap_or(source.len());
                (Some(Token::Word(&source[..end])), &source[end..])
            }
            _ => (Some(Token::Mark(first)), rest),
        };
        tokens.extend(token);
    }
}

/// A `/` starts a regular expression where a value is due, and divides anywhere else.
fn expects_value(last: Option<&Token>) -> bool {
    match last {
        Some(Token::Mark(mark)) => !")]".contains(*mark),
        Some(Token::Word(word)) => *word == "return",
        Some(Token::Text(_)) => false,
        Some(Token::Comment) | None => true,
    }
}

fn after_regex(body: &str) -> &str {
    let (mut letters, mut is_in_class) = (body.chars(), false);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '[' | ']' => is_in_class = letter == '[',
            '/' if !is_in_class => break,
            '\n' => break,
            _ => {}
        }
    }
    letters.as_str()
}

/// The string that starts at `body`, just after its quote, and the source after it.
fn string(mut body: &str, quote: char, is_raw: bool) -> (Option<Token<'_>>, &str) {
    let mut literal = Literal { text: String::new(), is_exact: true };
    while let Some(position) = body.find([quote, '\\', '$']) {
        literal.text += &body[..position];
        body = &body[position..];
        let verbatim = if let Some(rest) = body.strip_prefix(quote) {
            return (Some(Token::Text(literal)), rest);
        } else if quote == '`' && body.starts_with("${") {
            literal.is_exact = false;
            placeholder_length(body)
        } else if body.starts_with('$') {
            1
        } else if is_raw {
            body.chars().take(2).map(char::len_utf8).sum()
        } else {
            body = unescape(&body[1..], &mut literal.text);
            0
        };
        literal.text += &body[..verbatim];
        body = &body[verbatim..];
    }
    (None, "")
}

fn placeholder_length(text: &str) -> usize {
    let mut depth = 0;
    let closing = text.bytes().position(|byte| {
        depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        byte == b'}' && depth == 0
    });
    closing.map_or(text.len(), |position| position + 1)
}

/// Adds the character that an escape stands for. `escape` starts after the backslash.
fn unescape<'a>(escape: &'a str, text: &mut String) -> &'a str {
    let mut letters = escape.chars();
    let (letter, rest) = (letters.next(), letters.as_str());
    let (decoded, rest) = match letter {
        Some('n') => (Some('\n'), rest),
        Some('t') => (Some('\t'), rest),
        Some('r') => (Some('\r'), rest),
        Some('b') => (Some('\u{8}'), rest),
        Some('f') => (Some('\u{c}'), rest),
        Some('v') => (Some('\u{b}'), rest),
        Some('0') => (Some('\0'), rest),
        Some('\n') => (None, rest),
        Some('x') if let Some((code, rest)) = hex(rest, 2) => (char::from_u32(code), rest),
        Some('u') if let Some((code, rest)) = code_point(rest) => (char::from_u32(code), rest),
        other => (other, rest),
    };
    text.extend(decoded);
    rest
}

fn code_point(text: &str) -> Option<(u32, &str)> {
    if let Some(inside) = text.strip_prefix('{') {
        let (code, rest) = hex(inside, inside.bytes().take(7).position(|byte| byte == b'}')?)?;
        return Some((code, &rest[1..]));
    }
    let (code, rest) = hex(text, 4)?;
    Some(match (code, rest.strip_prefix("\\u").and_then(|next| hex(next, 4))) {
        (0xd800..0xdc00, Some((low @ 0xdc00..0xe000, rest))) => {
            (0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00), rest)
        }
        _ => (code, rest),
    })
}

fn hex(text: &str, digits: usize) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at_checked(digits)?;
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}
