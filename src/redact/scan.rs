//! Searches a text for keywords, and runs the rule that belongs to each one found.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use memchr::{memchr_iter, memrchr};
use regex::bytes::{Regex, RegexBuilder};

use super::contexts::CONTEXTS;
use super::keywords::{Case, Keyword, Keywords};
use super::marker::{self, Secret};
use super::tokens::{self, TOKENS};
use super::{assignment, encoded, kubernetes, name, private_key, url};

/// A hand-written rule: given the text and a keyword's offset, it adds the secrets there.
type Finder = fn(&str, usize, &mut Vec<Secret>);

const FINDERS: [(&[&str], Case, Finder); 5] = [
    (name::KEYWORDS, Case::Any, assignment::find),
    (&["://"], Case::Exact, url::find),
    (private_key::BOUNDARIES, Case::Exact, private_key::find_at_boundary),
    (private_key::BASE64_PREFIXES, Case::Exact, private_key::find_without_boundary),
    (&["Private-Lines: "], Case::Exact, private_key::find_putty),
];

/// The numbers are indexes into [`TOKENS`], [`CONTEXTS`] and [`FINDERS`].
#[derive(Clone, Copy)]
enum Rule {
    Token(usize),
    Context(usize),
    Finder(usize),
    Kubernetes,
    Markdown,
}

static KEYWORDS: LazyLock<Keywords<Rule>> = LazyLock::new(|| {
    let mut keywords = Vec::new();
    let mut add = |word, case, payload| keywords.push(Keyword { word, case, payload });
    for (index, token) in TOKENS.iter().enumerate() {
        token.prefixes().for_each(|word| add(word, Case::Exact, Rule::Token(index)));
    }
    for (index, context) in CONTEXTS.iter().enumerate() {
        context.keywords.iter().for_each(|word| add(word, Case::Any, Rule::Context(index)));
    }
    for (index, &(words, case, _)) in FINDERS.iter().enumerate() {
        words.iter().for_each(|word| add(word, case, Rule::Finder(index)));
    }
    kubernetes::KEYWORDS.iter().for_each(|word| add(word, Case::Exact, Rule::Kubernetes));
    encoded::MARKDOWN_ESCAPES.iter().for_each(|word| add(word, Case::Exact, Rule::Markdown));
    Keywords::new(keywords)
});

static TOKEN_REGEXES: [OnceLock<Regex>; TOKENS.len()] = [const { OnceLock::new() }; _];
static CONTEXT_REGEXES: [OnceLock<Regex>; CONTEXTS.len()] = [const { OnceLock::new() }; _];

/// What the built-in rules find, in no order and perhaps overlapping.
pub fn secrets(text: &str) -> Vec<Secret> {
    let Scan { mut found, escaped_lines, .. } = Scan::run(text);
    for line in escaped_lines {
        encoded::find_in_markdown(text, line, &mut found);
    }
    encoded::find_in_base64(text, &mut found);
    // The colon in an existing marker can be mistaken for the one in `user:password`.
    found.retain(|secret| marker::around(text, secret.span.start).is_none());
    found
}

/// Like [`secrets`], but decodes nothing, so that decoded text is not decoded again.
pub fn secrets_as_written(text: &str) -> Vec<Secret> {
    Scan::run(text).found
}

/// Remembers how far each rule has read, so that a repeated keyword cannot make a rule read the
/// same text again.
struct Scan<'a> {
    text: &'a str,
    found: Vec<Secret>,
    token_read_to: [usize; TOKENS.len()],
    context_read_to: [usize; CONTEXTS.len()],
    finder_read_to: [usize; FINDERS.len()],
    kubernetes_read_to: usize,
    /// The lines that have Markdown's escapes.
    escaped_lines: Vec<Range<usize>>,
}

impl<'a> Scan<'a> {
    fn run(text: &'a str) -> Self {
        let mut scan = Scan {
            text,
            found: Vec::new(),
            token_read_to: [0; _],
            context_read_to: [0; _],
            finder_read_to: [0; _],
            kubernetes_read_to: 0,
            escaped_lines: Vec::new(),
        };
        KEYWORDS.find(text.as_bytes(), |at, rule| match rule {
            Rule::Token(index) if at >= scan.token_read_to[index] => scan.token(index, at),
            Rule::Context(index) if at >= scan.context_read_to[index] => scan.context(index, at),
            Rule::Finder(index) if at >= scan.finder_read_to[index] => scan.finder(index, at),
            Rule::Kubernetes if at >= scan.kubernetes_read_to => {
                scan.kubernetes_read_to =
                    kubernetes::find(text, scan.kubernetes_read_to, at, &mut scan.found);
            }
            Rule::Markdown if scan.escaped_lines.last().is_none_or(|line| at >= line.end) => {
                scan.escaped_lines.push(line_around(text, at));
            }
            _ => {}
        });
        scan
    }

    fn token(&mut self, index: usize, at: usize) {
        if !tokens::may_start(self.text, at) {
            return;
        }
        let token = &TOKENS[index];
        let regex = TOKEN_REGEXES[index].get_or_init(|| compile(&token.pattern()));
        let line = at..line_end(self.text, at);
        self.token_read_to[index] = line.end;
        self.found.extend(token.find(regex, self.text, line));
    }

    fn context(&mut self, index: usize, at: usize) {
        let context = &CONTEXTS[index];
        let line = line_around(self.text, at);
        self.context_read_to[index] = line.end;
        if self.text[line.clone()].contains(context.must_contain) {
            let regex = CONTEXT_REGEXES[index].get_or_init(|| compile(&context.pattern()));
            self.found.extend(context.find(regex, self.text, line));
        }
    }

    fn finder(&mut self, index: usize, at: usize) {
        let (_, _, find) = FINDERS[index];
        let known = self.found.len();
        find(self.text, at, &mut self.found);
        if self.found.len() > known && marker::around(self.text, at).is_some() {
            // A keyword inside a marker, as in `[redacted:github-token]`, is not a variable's name.
            self.found.truncate(known);
        }
        if let Some(secret) = self.found[known..].last() {
            // Go back by one name: after a misread quote, the secret may include the next one's
            // name.
            self.finder_read_to[index] = secret.span.end.saturating_sub(assignment::LONGEST_NAME);
        }
    }
}

fn line_around(text: &str, at: usize) -> Range<usize> {
    let start = memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |newline| newline + 1);
    start..line_end(text, at)
}

/// The end of the line at `at`, including lines continued with a backslash.
fn line_end(text: &str, at: usize) -> usize {
    let mut newlines = memchr_iter(b'\n', &text.as_bytes()[at..]).map(|offset| at + offset);
    let is_continued = |end: usize| text[..end].trim_end_matches('\r').ends_with('\\');
    newlines.find(|&end| !is_continued(end)).unwrap_or(text.len())
}

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the tests compile every rule")
}
