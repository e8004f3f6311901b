//! Colours for the comments, strings, numbers and keywords of a code block.
//!
//! One small lexer serves all [`languages`]. It needs no set-up and never goes back over the text, so the
//! first page is as fast as any other. It knows no grammar, so it may colour a word wrongly.

mod languages;

use std::ops::Range;

use languages::Language;

use super::marked;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Class {
    Comment,
    String,
    Number,
    Keyword,
    Added,
    Removed,
}

type Token = (Range<usize>, Class);

/// The code as HTML. `marks` are as for [`marked`]. Each stays one element, without colours inside.
pub(super) fn highlighted(code: &str, language: &str, marks: &[Range<usize>]) -> String {
    let tokens = match language.to_ascii_lowercase().as_str() {
        "diff" | "patch" => diff_tokens(code),
        name => Language::named(name).map(|it| tokens(code, it)).unwrap_or_default(),
    };
    let (mut html, mut cursor) = (String::new(), 0);
    for mark in marks {
        write_coloured(&mut html, code, cursor..mark.start, &tokens);
        html += &format!("<mark>{}</mark>", marked(&code[mark.clone()], &[]));
        cursor = mark.end;
    }
    write_coloured(&mut html, code, cursor..code.len(), &tokens);
    html
}

/// Writes one part of the code. A token may reach past either end of it.
fn write_coloured(html: &mut String, code: &str, part: Range<usize>, tokens: &[Token]) {
    let escaped = |range: Range<usize>| marked(&code[range], &[]);
    let first = tokens.partition_point(|(token, _)| token.end <= part.start);
    let mut cursor = part.start;
    for (token, class) in tokens[first..].iter().take_while(|(token, _)| token.start < part.end) {
        let (start, end) = (token.start.max(cursor), token.end.min(part.end));
        *html += &escaped(cursor..start);
        *html += &format!(r#"<span class="code-{class}">{}</span>"#, escaped(start..end));
        cursor = end;
    }
    *html += &escaped(cursor..part.end);
}

fn diff_tokens(code: &str) -> Vec<Token> {
    let mut end = 0;
    let token = |line: &str| {
        end += line.len();
        let class = match line.as_bytes() {
            [b'@', b'@', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => {
                Class::Comment
            }
            [b'+', ..] => Class::Added,
            [b'-', ..] => Class::Removed,
            _ => return None,
        };
        Some((end - line.len()..end, class))
    };
    code.split_inclusive('\n').filter_map(token).collect()
}

fn tokens(code: &str, language: &Language) -> Vec<Token> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while start < code.len() {
        let (length, class) = next_token(&code[..start], &code[start..], language);
        tokens.extend(class.map(|class| (start..start + length, class)));
        start += length;
    }
    tokens
}

/// The length of the token that `rest` starts with, and its class unless it is plain.
fn next_token(before: &str, rest: &str, language: &Language) -> (usize, Option<Class>) {
    if let length @ 1.. = rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()) {
        let class = match () {
            () if rest.as_bytes()[0].is_ascii_digit() => Some(Class::Number),
            () if is_part_of_name(before, &rest[length..]) => None,
            () => language.has_keyword(&rest[..length]).then_some(Class::Keyword),
        };
        (length, class)
    } else if let Some(length) = comment_length(before, rest, language) {
        (length, Some(Class::Comment))
    } else if let Some(length) = string_length(before, rest, language) {
        (length, Some(Class::String))
    } else {
        (rest.ceil_char_boundary(1), None)
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// A keyword is none in `node.type`, `--if-present` or `src/in/main`.
fn is_part_of_name(before: &str, after: &str) -> bool {
    before.ends_with(['.', '-', '/', '$']) || after.starts_with(['-', '/'])
}

fn comment_length(before: &str, rest: &str, language: &Language) -> Option<usize> {
    if let Some((open, close)) = language.block_comment
        && let Some(inside) = rest.strip_prefix(open)
    {
        return Some(inside.find(close).map_or(rest.len(), |at| open.len() + at + close.len()));
    }
    // Neither `$#` nor `https://` starts a comment.
    let stands_apart = before.chars().next_back().is_none_or(|it| it.is_whitespace() || it == ';');
    (stands_apart && language.line_comments.iter().any(|open| rest.starts_with(open)))
        .then(|| rest.find('\n').unwrap_or(rest.len()))
}

/// A string that is not closed ends with its line, so that a stray quote does not colour all that follows.
fn string_length(before: &str, rest: &str, language: &Language) -> Option<usize> {
    let quote = language.quotes.iter().find(|quote| rest.starts_with(**quote));
    let Some(&quote) = quote.filter(|quote| **quote != "'" || !is_apostrophe(before)) else {
        return character_length(rest);
    };
    let spans_lines = quote.len() > 1 || quote == "`";
    let mut letters = rest.char_indices().skip(quote.len());
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' if language.has_escapes && quote != "`" => _ = letters.next(),
            '\n' if !spans_lines => return Some(at),
            _ if rest[at..].starts_with(quote) => return Some(at + quote.len()),
            _ => {}
        }
    }
    Some(rest.len())
}

/// As in `don't`, but not after the prefix of Python's `f'…'`.
fn is_apostrophe(before: &str) -> bool {
    let word = &before[before.trim_end_matches(is_in_word).len()..];
    !matches!(word, "" | "b" | "f" | "r" | "rb" | "rf" | "br" | "fr")
}

/// `'a'` or `'\n'`, in a language where a lone `'` opens no string, like Rust's `&'a str`.
fn character_length(rest: &str) -> Option<usize> {
    let inside = rest.strip_prefix('\'')?;
    let inside = inside.strip_prefix('\\').unwrap_or(inside);
    let after = inside.strip_prefix(|it| it != '\n')?.strip_prefix('\'')?;
    Some(rest.len() - after.len())
}

#[cfg(test)]
mod tests {
    use regex::regex;

    use super::*;

    /// Each token as `class‹text›`.
    fn shown(code: &str, language: &str, marks: &[Range<usize>]) -> String {
        let html = highlighted(code, language, marks).replace("&#34;", "\"").replace("&#39;", "'");
        regex!(r#"<span class="code-(\w+)">"#).replace_all(&html, "$1‹").replace("</span>", "›")
    }

    #[test]
    fn each_language_has_its_own_comments_strings_and_keywords() {
        let cases = [
            (
                "Go",
                r#"if a.type { f("\"", 0x1f) } // b"#,
                r#"keyword‹if› a.type { f(string‹"\""›, number‹0x1f›) } comment‹// b›"#,
            ),
            (
                "rs",
                "fn f(a: X['a], '\"') /* é",
                "keyword‹fn› f(a: X['a], string‹'\"'›) comment‹/* é›",
            ),
            ("py", "'''a\nb''' f'c' # d", "string‹'''a\nb'''› fstring‹'c'› comment‹# d›"),
            ("sh", "echo $# don't \"a\nfi", "echo $# don't string‹\"a›\nkeyword‹fi›"),
            ("sql", "SELECT a1 -- b", "keyword‹SELECT› a1 comment‹-- b›"),
            ("pwsh", r#""C:\" a"#, r#"string‹"C:\"› a"#),
            ("diff", "--- a\n-b\n+c\n d", "comment‹--- a\n›removed‹-b\n›added‹+c\n› d"),
            ("unknown", "if 1 // a", "if 1 // a"),
        ];
        for (language, code, expected) in cases {
            assert_eq!(shown(code, language, &[]), expected);
        }
    }

    #[test]
    fn a_mark_stays_whole_across_tokens() {
        assert_eq!(
            shown("return 12 // a b c", "js", &[3..8, 15..16]),
            "keyword‹ret›<mark>urn 1</mark>number‹2› comment‹// a ›<mark>b</mark>comment‹ c›"
        );
    }
}
