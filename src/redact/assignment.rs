//! Finds a secret that is assigned to a name such as `password`, in any language, shell, markup or
//! header.
//!
//! Source code is full of such names, so this rule runs most often and is written by hand. In its
//! functions, `rest` is the unread text and always runs to the end of the input, so its length
//! gives its offset.

use super::marker::{CREDENTIAL, Secret};
use super::name;
use super::text::{
    ends_with_ignore_case, has_mixed_case, head, is_identifier, is_one_of, tail, words,
};
use super::value::{self, Confidence};

pub const AWS_KIND: &str = "aws-secret";

pub const LONGEST_NAME: usize = 64;
/// Only this many bytes of a value are checked to decide whether it is a secret.
const CHECKED_BYTES: usize = 80;
const QUOTES: [char; 3] = ['"', '\'', '`'];
const BLANKS: [char; 2] = [' ', '\t'];

/// The syntax that joins a name to its value. It decides how an unquoted word is read.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// `--name value`, `<name>value`: an unquoted word is a literal string.
    Literal,
    /// `name=value`: a shell variable, or a keyword argument.
    Equals,
    /// `name: value`: YAML, a struct field, a type annotation or a sentence.
    Colon,
    /// `name = value`: source code, where an unquoted word is a variable.
    SpacedEquals,
    /// `name value`, `name is value`: most often a sentence.
    Prose,
}

struct Assignment<'a> {
    /// The text up to the name.
    before: &'a str,
    name: &'a str,
    syntax: Syntax,
}

/// Adds the secret, if any, that is assigned to the name around the keyword at offset `at`.
pub fn find(text: &str, at: usize, found: &mut Vec<Secret>) {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let end = at + text[at..].bytes().take(LONGEST_NAME).take_while(in_name).count();
    if !text[end..].starts_with([
        ' ', '\t', '=', ':', '"', '\'', '\\', '(', '>', '<', ']', '\n', '\r', '*', '`', '?',
    ]) {
        return;
    }
    let mut start = at - text[..at].bytes().rev().take(LONGEST_NAME).take_while(in_name).count();
    if start < at && text[..start].ends_with('\\') {
        start += 1;
    }
    let (before, name, rest) = (&text[..start], &text[start..end], &text[end..]);
    let Some(confidence) = name::confidence(name) else { return };
    if name == "PASS" && before.ends_with("--- ") {
        // A result of `go test`.
        return;
    }
    let mut add = |rest: &str, length: usize| {
        let start = text.len() - rest.len();
        let is_aws = ends_with_ignore_case(name, "secret_access_key")
            || ends_with_ignore_case(name, "SecretAccessKey");
        found.push(Secret {
            span: start..start + length,
            kind: if is_aws { AWS_KIND } else { CREDENTIAL },
        });
    };
    for (syntax, rest) in
        [read_separator(before, name, rest), paired_value(before, rest)].into_iter().flatten()
    {
        if ends_with_ignore_case(name, "cookie")
            && syntax != Syntax::Prose
            && cookies(rest, &mut add)
        {
            return;
        }
        if let Some((rest, length)) = (Assignment { before, name, syntax }).secret(rest, confidence)
        {
            return add(rest, length);
        }
    }
}

/// Reads the separator after a name. Returns its syntax and the text from the value on.
fn read_separator<'a>(before: &str, name: &str, rest: &'a str) -> Option<(Syntax, &'a str)> {
    let closed = rest.trim_start_matches('\\').strip_prefix(QUOTES);
    let is_quoted = closed.is_some() && before.ends_with(QUOTES);
    let rest = if is_quoted { closed? } else { rest.trim_start_matches('*') };
    let rest = rest.strip_prefix(']').unwrap_or(rest);
    let next = rest.trim_start_matches(BLANKS);
    let is_spaced = next.len() < rest.len();
    let is_flag = name.starts_with('-') && name.len() > 3;

    if ["==", "::", "=~", "://"].iter().any(|operator| next.starts_with(operator)) {
        None
    } else if let Some(value) = [":=", "=>", "?="].iter().find_map(|sign| next.strip_prefix(sign)) {
        Some((Syntax::SpacedEquals, value.trim_start_matches(BLANKS)))
    } else if let Some(value) = next.strip_prefix('=') {
        match (is_spaced, value.starts_with(BLANKS)) {
            (false, false) => Some((if is_flag { Syntax::Literal } else { Syntax::Equals }, value)),
            (false, true) => Some((Syntax::Prose, value.trim_start_matches(BLANKS))),
            (true, _) => {
                Some((Syntax::SpacedEquals, on_next_line(value).trim_start_matches(BLANKS)))
            }
        }
    } else if let Some(value) = next.strip_prefix(':') {
        let value = value.strip_prefix("** ").unwrap_or(value).trim_start_matches(BLANKS);
        let is_ternary = is_spaced && tail(before, 3).contains('?');
        let is_shell_default = before.ends_with("${");
        let is_path = before.ends_with('/') || before.ends_with(':') && !rest.starts_with(": ");
        // `--name: …` is a CSS property or a line of help.
        let syntax =
            if name.starts_with("--") && !is_quoted { Syntax::Prose } else { Syntax::Colon };
        let parsed = after_type(value)
            .map_or((syntax, block_scalar(value)), |value| (Syntax::SpacedEquals, value));
        (!is_ternary && !is_shell_default && !is_path).then_some(parsed)
    } else if let Some(value) = rest.strip_prefix('>') {
        // `<your-password>` is a placeholder, and what follows it is not its content.
        let is_placeholder =
            value.starts_with(['"', '\'', '`', ' ', ']']) && !head(value, 160).contains("</");
        (is_quoted || before.ends_with(['<', ':']) && !is_placeholder)
            .then(|| (Syntax::Literal, value.trim_start()))
    } else if let Some(value) = rest.strip_prefix('(') {
        let is_setter = name.starts_with("set") || name.starts_with("with") || name == "password";
        (is_setter && value.starts_with(QUOTES)).then_some((Syntax::Literal, value))
    } else if let Some(value) = rest.strip_prefix(',').filter(|_| is_quoted) {
        let value = value.trim_start_matches(BLANKS);
        let is_argument = before[..before.len() - 1].ends_with('(');
        let syntax = if is_flag && !is_argument || value::is_constant(name) {
            Syntax::Literal
        } else {
            Syntax::Prose
        };
        ((is_flag || is_argument) && value.starts_with(QUOTES)).then_some((syntax, value))
    } else if !is_spaced {
        None
    } else if is_flag && is_mentioned(before, is_quoted, next) {
        Some((Syntax::Prose, next))
    } else if is_flag || is_set_by_command(before, name) {
        Some((Syntax::Literal, next))
    } else if before.ends_with(['<', ':'])
        && let Some(content) = after_attributes(next)
    {
        Some((Syntax::Literal, content))
    } else if name.contains("assword") && after_verb(next).starts_with(['"', '\'']) {
        Some((Syntax::Literal, after_verb(next)))
    } else {
        Some(after_type(next).map_or_else(
            || (Syntax::Prose, after_verb(next)),
            |value| (Syntax::SpacedEquals, value),
        ))
    }
}

/// Whether a sentence talks about a flag: the flag is in backticks of its own, or it starts a
/// message of several words.
fn is_mentioned(before: &str, is_quoted: bool, next: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_quoted {
        before.ends_with('`')
    } else {
        before.ends_with(QUOTES) && head(next, CHECKED_BYTES).split(' ').take(2).all(is_word)
    }
}

/// `set -x NAME`, `setenv NAME`, `ENV NAME`, `aws configure set name`, or a line of `.netrc`.
fn is_set_by_command(before: &str, name: &str) -> bool {
    let words = tail(before, 96).split_ascii_whitespace().rev();
    let mut words = words.filter(|word| !word.starts_with(['-', '/']));
    match (words.next(), name) {
        (Some("setenv" | "setx" | "ENV" | "SetEnv"), _) => true,
        (Some("set"), _) => name.contains('_') || name.starts_with(char::is_uppercase),
        (_, "password") => {
            words.next() == Some("login")
                && words.take(2).any(|word| matches!(word, "machine" | "default"))
        }
        (_, "requirepass" | "masterauth" | "rootpw" | "bindpw") => {
            before.is_empty() || before.ends_with(['\n', '\t', '+', '→'])
        }
        _ => false,
    }
}

/// Skips the type in `name: &str = "value"` or `name string = "value"`.
fn after_type(rest: &str) -> Option<&str> {
    let in_type = |byte: &u8| byte.is_ascii_alphanumeric() || b"&'[]<>|?._ ".contains(byte);
    let (kind, rest) = rest.split_at(rest.bytes().take(32).take_while(in_type).count());
    let is_type = kind.ends_with(' ')
        && kind.as_bytes().windows(3).any(|part| part.eq_ignore_ascii_case(b"str"));
    rest.strip_prefix("= ").filter(|_| is_type)
}

/// Skips to the content of `<name attribute="…">`.
fn after_attributes(rest: &str) -> Option<&str> {
    let (attributes, _) = head(rest, 160).split_once("\">")?;
    (!attributes.contains(['<', '>'])).then(|| &rest[attributes.len() + 2..])
}

/// Skips the middle of "the password for staging is …".
fn after_verb(rest: &str) -> &str {
    let clause = head(rest, 48);
    let subject = if ["for ", "of ", "to ", "on "].iter().any(|word| clause.starts_with(word)) {
        clause.find(" is ").map_or(0, |at| at + 1)
    } else {
        0
    };
    let verbs = ["is now ", "is set to ", "is: ", "is ", "was ", "set to ", "changed to ", "to "];
    verbs.iter().find_map(|verb| rest[subject..].strip_prefix(verb)).unwrap_or(rest)
}

/// A formatter moves a long string to the line after its `=`.
fn on_next_line(rest: &str) -> &str {
    let next = rest.strip_prefix(" (").unwrap_or(rest).strip_prefix('\n').map(str::trim_start);
    next.filter(|next| next.starts_with(QUOTES)).unwrap_or(rest)
}

/// Skips YAML's `|` or `>` to the line below.
fn block_scalar(rest: &str) -> &str {
    let below = rest
        .strip_prefix(['|', '>'])
        .and_then(|rest| rest.trim_start_matches(['-', '+']).strip_prefix('\n'));
    below.map_or(rest, |line| line.trim_start_matches(['+', '-']).trim_start_matches(BLANKS))
}

/// Finds the value when name and value are two separate fields, as in `name: DB_PASSWORD` followed
/// by `value: …`.
fn paired_value<'a>(before: &str, rest: &'a str) -> Option<(Syntax, &'a str)> {
    let label = tail(before, 24).trim_end_matches([' ', ':', '=', '"', '\'', '\\', '>']);
    if label.ends_with('\n')
        || !["name", "key", "variable"].iter().any(|word| ends_with_ignore_case(label, word))
    {
        return None;
    }
    let mut rest =
        ["</name>", "</key>"].iter().find_map(|tag| rest.strip_prefix(tag)).unwrap_or(rest);
    if label.ends_with("variable") {
        // Terraform lets other fields come first.
        let block = head(rest, 256).split('}').next()?;
        rest = &rest[block.find(" default ")?..];
    }
    loop {
        rest = &rest[head(rest, 64).find(|c: char| c.is_ascii_alphabetic() || c == '\\')?..];
        match rest.strip_prefix('\\') {
            Some(escaped) => rest = escaped.strip_prefix(['n', 'r', 't']).unwrap_or(escaped),
            None => break,
        }
    }
    let (field, rest) =
        rest.split_at(rest.bytes().take(16).take_while(u8::is_ascii_alphabetic).count());
    if !is_one_of(field, &["value", "default", "string", "ParameterValue"]) {
        return None;
    }
    let rest = rest.trim_start_matches(['\\', '"', '\'', ' ']).strip_prefix([':', '=', '>'])?;
    Some((Syntax::Literal, rest.trim_start_matches(BLANKS)))
}

/// Checks every cookie's value, since a session token can have any name. Returns whether one was
/// masked.
fn cookies(rest: &str, add: &mut impl FnMut(&str, usize)) -> bool {
    let length =
        |text: &str| text.find([';', ' ', '"', '\'', '\\', '\r', '\n']).unwrap_or(text.len());
    let mut rest = rest.trim_start_matches(['\\', '"', '\'']);
    let mut masked = false;
    while let Some((name, _)) = head(rest, LONGEST_NAME).split_once('=')
        && !name.contains([' ', '\n', '(', ':', '"', '\''])
    {
        rest = rest[name.len() + 1..].trim_start_matches('"');
        let mut value = &rest[..length(head(rest, CHECKED_BYTES))];
        let is_attribute = is_one_of(name, &["domain", "path", "expires", "max-age"]);
        if !is_attribute && Confidence::Likely.accepts(value) {
            value = &rest[..length(rest)];
            add(rest, value.len());
            masked = true;
        }
        match rest[value.len()..].trim_start_matches('"').strip_prefix(';') {
            // A name that ends in `cookie` matches a keyword itself, and that match handles the
            // cookies after it.
            Some(more) if !ends_with_ignore_case(name, "cookie") => {
                rest = more.trim_start_matches(' ')
            }
            _ => break,
        }
    }
    masked
}

impl Assignment<'_> {
    /// If the value is a secret: the text from its first byte on, and its length.
    fn secret<'a>(&self, rest: &'a str, confidence: Confidence) -> Option<(&'a str, usize)> {
        let rest = after_fallback(rest).unwrap_or(rest);
        if let Some((quote, inside)) = opening_quote(rest).or_else(|| self.opening_brace(rest)) {
            let length = quoted_length(inside, quote);
            return self
                .accepts_quoted(head(&inside[..length], CHECKED_BYTES), confidence)
                .then_some((inside, length));
        }
        let checked = head(rest, CHECKED_BYTES);
        let value = &rest[..self.unquoted_length(checked)];
        if !self.accepts_unquoted(value, &rest[value.len()..], confidence) {
            return None;
        }
        Some((rest, self.unquoted_length(rest)))
    }

    /// A field called `pwd` is often about the working directory. A very short value is taken for a
    /// password only if a user is named beside it.
    fn is_about_directory(&self, value: &str) -> bool {
        self.name.eq_ignore_ascii_case("pwd")
            && self.syntax == Syntax::Colon
            && (value.len() < 6 || value.contains("$PWD"))
            && !words(tail(self.before, CHECKED_BYTES)).any(|word| {
                is_one_of(word, &["user", "username", "uid", "login", "account", "email"])
            })
    }

    /// ODBC quotes a value with braces: `;PWD={a;b}`. Elsewhere braces are a format placeholder.
    fn opening_brace<'a>(&self, rest: &'a str) -> Option<(&'a str, &'a str)> {
        let inside = rest.strip_prefix('{').filter(|_| self.syntax == Syntax::Equals)?;
        let (value, after) = head(inside, CHECKED_BYTES).split_once('}')?;
        let in_connection_string = self.before.ends_with(';') || after.starts_with(';');
        (in_connection_string
            && !value.starts_with('{')
            && !value::is_plain_text(value)
            && !value::is_expression(value))
        .then_some(("}", inside))
    }

    fn accepts_quoted(&self, value: &str, confidence: Confidence) -> bool {
        self.adjust_for_prose(value, confidence).accepts(value)
            && !is_between_strings(value)
            && !is_format_string(value)
            && !self.is_label(value)
            && !self.is_about_directory(value)
    }

    /// Whether a string is a message or a field's name, as in `PASSWORD_FIELD = "password"`.
    fn is_label(&self, value: &str) -> bool {
        let is_sentence = value.contains(' ')
            && self.name.contains(char::is_lowercase)
            && (value.starts_with(char::is_uppercase)
                && value.split(' ').skip(1).any(|word| word.starts_with(char::is_lowercase))
                || name::mentions_secret(value));
        let is_in_name = |word: &str| words(self.name).any(|own| own.eq_ignore_ascii_case(word));
        let repeats_name = words(value).all(|word| word.len() == 1 || is_in_name(word));
        value::is_plain_text(value)
            && value.contains(|c: char| c.is_ascii_alphabetic())
            && (is_sentence || repeats_name || value::is_constant(value))
    }

    fn accepts_unquoted(&self, value: &str, after: &str, confidence: Confidence) -> bool {
        let in_arguments = after.starts_with([',', ')']);
        let is_environment = self.syntax == Syntax::Equals
            && !self.name.contains(char::is_lowercase)
            && !in_arguments;
        let confidence = match confidence {
            Confidence::Likely if is_environment && value.len() >= 16 && !value.contains('_') => {
                Confidence::Certain
            }
            _ => self.adjust_for_prose(value, confidence),
        };
        if value.starts_with("--")
            || !confidence.accepts(value)
            || self.is_remark(value, after)
            || self.is_about_directory(value)
        {
            false
        } else if is_environment && !value.contains(['(', '[']) {
            true
        } else if value::is_expression(value) || self.is_type(value, after, confidence) {
            false
        } else if !value::is_plain_text(value) {
            let stem = value.strip_suffix(char::is_numeric).unwrap_or(value);
            let is_numbered_variable = value::looks_like_words(stem) && name::mentions_secret(stem);
            !is_numbered_variable
                && !self.is_marked_variable(value, after)
                && !value::is_technical_term(value)
        } else if !value.contains(char::is_alphabetic) {
            value.len() >= 4 && !in_arguments
        } else {
            self.accepts_word(value, after)
        }
    }

    /// Whether the word after the name is part of a sentence or a report.
    fn is_remark(&self, value: &str, after: &str) -> bool {
        let is_elided = after.starts_with("...")
            && (value::is_prefix(value) || value.len() <= 4 || value::is_plain_text(value));
        let is_aside = self.syntax == Syntax::Prose
            && (value.starts_with('(') && value.ends_with(')')
                || starts_field(value) && !value.ends_with('='));
        let is_test_result = self.name == "PASS"
            && self.syntax == Syntax::Colon
            && (value::is_camel_case_name(value)
                || value.contains("::")
                || after.starts_with(" ("));
        is_elided || is_aside || is_test_result
    }

    /// A variable with an operator on it: Elixir's `^token`, or TypeScript's `apiKey!`.
    fn is_marked_variable(&self, value: &str, after: &str) -> bool {
        let variable = value.strip_prefix('^').or_else(|| value.strip_suffix('!'));
        variable.is_some_and(|variable| {
            self.syntax != Syntax::Equals
                && variable.starts_with(char::is_lowercase)
                && value::looks_like_words(variable)
                && name::mentions_secret(variable)
                && (after.starts_with([',', ')', ']', '}', ';']) || after.starts_with(" }"))
        })
    }

    /// Whether the value is a type name. `token: Ed25519Token,` declares a field, although the
    /// digits make the type look like a secret.
    fn is_type(&self, value: &str, after: &str, confidence: Confidence) -> bool {
        self.syntax == Syntax::Colon
            && confidence != Confidence::Certain
            && (after.starts_with([',', ';', ')']) || after.starts_with(" = "))
            && value.starts_with(char::is_uppercase)
            && (value.split(char::is_numeric).all(value::looks_like_words)
                || is_identifier(value)
                    && words(value).any(|word| word == "Token" || word == "Key"))
    }

    /// Whether an unquoted word is a weak password, as in a configuration file, and not a variable
    /// in code.
    fn accepts_word(&self, word: &str, after: &str) -> bool {
        let is_compound = word.contains('_') || has_mixed_case(word);
        let is_variable =
            name::mentions_secret(word) && (is_compound || ends_with_ignore_case(self.name, word));
        let is_resource = ["-credentials", "-creds", "-auth", "-tls", "-cert"]
            .iter()
            .any(|kind| word.ends_with(kind));
        if is_variable || is_resource {
            return false;
        }
        if self.syntax != Syntax::Prose
            && word.ends_with(char::is_numeric)
            && !after.starts_with([',', ')'])
        {
            return true;
        }
        let ends_line =
            after.is_empty() || ["\n", "\r", "\\n", " #"].iter().any(|end| after.starts_with(end));
        match self.syntax {
            Syntax::Literal => word.len() >= 6 && word.contains(char::is_lowercase),
            Syntax::Equals => !after.starts_with([',', ')']) && !self.before.ends_with("self."),
            Syntax::Colon => {
                ends_line && !word.starts_with(char::is_uppercase) && !word.contains('_')
            }
            Syntax::SpacedEquals => {
                ends_line && (word.contains('-') || word.len() >= 16 && !is_compound)
            }
            Syntax::Prose => false,
        }
    }

    /// Lowers the confidence in a sentence, where any word may follow a name such as "password".
    fn adjust_for_prose(&self, value: &str, confidence: Confidence) -> Confidence {
        match (self.syntax, confidence) {
            (Syntax::Prose, Confidence::Certain)
                if !value::looks_like_words(value)
                    && !ends_with_ignore_case(self.name, "-pass") =>
            {
                Confidence::Likely
            }
            (Syntax::Prose, _) => Confidence::Possible,
            _ => confidence,
        }
    }

    /// The length of an unquoted value. Passwords can contain `&`, `;` and `,`, so these end the
    /// value only if another `name=` follows.
    fn unquoted_length(&self, rest: &str) -> usize {
        let ends_value = |&(at, c): &(usize, char)| match c {
            '&' | ';' | ',' => starts_field(&rest[at + 1..]),
            '\\' => rest[at + 1..].starts_with(['n', 'r', 't', '"', '\\']),
            '<' => rest[at + 1..].starts_with('/'),
            _ => c.is_whitespace() || QUOTES.contains(&c),
        };
        let value = &rest[..rest.char_indices().find(ends_value).map_or(rest.len(), |(at, _)| at)];
        let mut value = value.trim_end_matches([',', ';', '.', ':']);
        if matches!(self.syntax, Syntax::Prose | Syntax::Colon)
            && let Some(bold) = value.strip_suffix("**").filter(|bold| !bold.ends_with('*'))
        {
            value = bold.trim_end_matches([',', '.', ':']);
        }
        for (open, close) in [('(', ')'), ('{', '}'), ('[', ']'), ('(', ')')] {
            if !value.contains(open) {
                value = value.trim_end_matches(close);
            }
        }
        value.len()
    }
}

/// Whether the text starts with `name=`.
fn starts_field(text: &str) -> bool {
    head(text, 32).split_once('=').is_some_and(|(field, _)| {
        (field.len() > 1 || matches!(field, "v" | "q"))
            && field.split([' ', '-', '.', ';']).all(value::looks_like_words)
    })
}

/// Whether the quoted text is really code between two strings. In `"password=" + password + "&"`,
/// the quote after the name closes a string.
fn is_between_strings(value: &str) -> bool {
    let operand = value.trim_start().strip_prefix('+').and_then(|rest| rest.split_once([')', ',']));
    value.starts_with([' ', ',', ')', ';', '+'])
        && value.split(['+', '%', '$']).all(value::is_plain_text)
        || value.starts_with(" + ") && value.trim_end().ends_with(" +")
        || value.contains(' ') && operand.is_some_and(|(operand, _)| value::is_plain_text(operand))
}

fn is_format_string(value: &str) -> bool {
    let field = value.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    field.is_some_and(|(field, _)| value::is_plain_text(field))
        || value.split("%s").all(value::is_plain_text) && value.contains("%s")
}

/// Skips to the default in `process.env.NAME || "default"`.
fn after_fallback(rest: &str) -> Option<&str> {
    let variable = rest.strip_prefix("process.env.")?;
    let rest = &variable[head(variable, LONGEST_NAME).find(' ')?..];
    [" || ", " ?? "].iter().find_map(|operator| rest.strip_prefix(operator))
}

/// The quote that opens a string, with any backslashes from being nested in JSON, and the text
/// after it.
fn opening_quote(rest: &str) -> Option<(&str, &str)> {
    let prefixed = rest
        .strip_prefix(['b', 'r', 'u', 'f', 'N', '@', '$'])
        .filter(|rest| rest.starts_with(QUOTES));
    let rest = prefixed.unwrap_or(rest);
    let inside = ["\"\"\"", "'''", "&quot;"].iter().find_map(|quote| rest.strip_prefix(quote));
    let inside = inside.or_else(|| rest.trim_start_matches('\\').strip_prefix(QUOTES))?;
    Some(rest.split_at(rest.len() - inside.len()))
}

/// The length of a string up to its closing quote, or the end of the line if it was cut off.
fn quoted_length(inside: &str, quote: &str) -> usize {
    // How a shell and SQL write a single quote between single quotes.
    const EMBEDDED: [&str; 3] = [r"'\''", r#"'"'"'"#, "''"];
    let bytes = inside.as_bytes();
    let mut at = 0;
    while let Some(rest @ [first, ..]) = bytes.get(at..) {
        let embedded =
            EMBEDDED.iter().find(|form| quote == "'" && rest.starts_with(form.as_bytes()));
        at += match embedded {
            Some(form) => form.len(),
            None if *first == b'\n' || rest.starts_with(quote.as_bytes()) => break,
            None if *first == b'\\' => 2,
            None => 1,
        };
    }
    inside.ceil_char_boundary(at)
}
