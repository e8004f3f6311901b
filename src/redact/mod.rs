//! Replaces secrets with `[redacted:<kind>]` before any text is stored.
//!
//! One pass over the text looks for [`keywords`]. Each hit wakes the one rule that cares:
//!
//! - [`tokens`]: formats that give themselves away by a prefix;
//! - [`contexts`]: places where a command or a file format takes a password;
//! - [`assignment`]: a value given to a [`name`] such as `DB_PASSWORD`, in any syntax;
//! - [`url`], [`private_key`] and [`kubernetes`];
//! - [`encoded`]: all of these again, inside base64 or behind Markdown's backslashes.
//!
//! Where only the surroundings suggest a secret, [`value`] tells it from code and placeholders.
//! To stay linear, a rule reads a bounded stretch around its hit, or reads each line only once.

mod assignment;
mod contexts;
mod encoded;
mod escapes;
mod finding;
mod keywords;
mod kubernetes;
mod marker;
mod name;
mod private_key;
mod scan;
mod shorten;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod toll;
mod url;
mod value;

use std::ops::Deref;

pub use finding::{findings, is_guess};
use marker::Secret;
pub use marker::{OPENING as MARKER, marked_kinds};
use regex::Regex;
pub use shorten::LEFT_OUT;
pub use toll::Toll;
use xxhash_rust::xxh3::Xxh3;

/// Raise this with any change to what is masked, so that stored text is redacted again.
pub const RULES_VERSION: u32 = 2;

/// A marker changes what its neighbours look like, so masked text is scanned again until it
/// settles. The limit is for custom patterns that never do.
const MAX_PASSES: usize = 8;

const CUSTOM: &str = "custom";

/// Every kind that a marker can name, in alphabetical order.
pub fn kinds() -> Vec<&'static str> {
    let in_tables = tokens::TOKENS.iter().map(|token| token.kind);
    let in_tables = in_tables.chain(contexts::CONTEXTS.iter().map(|context| context.kind));
    let mut kinds = Vec::from_iter(in_tables.chain([
        assignment::AWS_KIND,
        private_key::KIND,
        url::KIND,
        CUSTOM,
    ]));
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

/// A custom pattern that is not a regular expression.
#[derive(Debug, thiserror::Error)]
#[error("the redaction pattern `{pattern}` is not a valid regular expression: {reason}")]
pub struct BadPattern {
    pattern: String,
    reason: String,
}

impl BadPattern {
    fn new(pattern: &str, error: &regex::Error) -> Self {
        // The lines above the reason draw the pattern again, with a caret under it.
        let report = error.to_string();
        let reason = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Self { pattern: pattern.to_owned(), reason: reason.to_owned() }
    }
}

/// The built-in rules, and the user's own.
#[derive(Clone, Debug)]
pub struct Redactor {
    custom: Vec<Regex>,
}

impl Redactor {
    /// Of each of the user's `patterns`, the first capture group or else the whole match becomes
    /// `[redacted:custom]`. Built-in rules are compiled later, each on its keyword's first hit.
    pub fn new(patterns: &[String]) -> Result<Self, BadPattern> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| BadPattern::new(pattern, &error))
        };
        Ok(Self { custom: patterns.iter().map(compile).collect::<Result<_, _>>()? })
    }

    /// Without any pattern of the user's.
    pub const BUILT_IN: Self = Self { custom: Vec::new() };

    /// Strips terminal escape sequences and masks every secret.
    pub fn redact(&self, text: &str) -> Redacted {
        let mut text = escapes::strip(text);
        for _ in 0..MAX_PASSES {
            match marker::mask(&text, self.secrets(&text)) {
                Some(masked) => text = masked,
                None => break,
            }
        }
        Redacted(text)
    }

    /// Redacts every text in a value.
    pub fn redact_all<T: HasText>(&self, mut value: T) -> Redacted<T> {
        value.redact_with(self);
        Redacted(value)
    }

    pub fn would_change(&self, text: &str) -> bool {
        *self.redact(text) != *text
    }

    /// The kinds of the secrets whose values are in the text. A marker that is already there is none.
    pub fn kinds_exposed(&self, text: &str) -> Vec<String> {
        let mut kinds: Vec<String> = marked_kinds(&self.redact(text)).map(str::to_owned).collect();
        for marked in marked_kinds(text) {
            if let Some(index) = kinds.iter().position(|kind| kind == marked) {
                kinds.swap_remove(index);
            }
        }
        kinds
    }

    /// Changes when the built-in rules or the patterns change. Compiles nothing.
    pub fn fingerprint(patterns: &[String]) -> u64 {
        let mut hasher = Xxh3::new();
        hasher.update(&RULES_VERSION.to_le_bytes());
        for pattern in patterns {
            hasher.update(&(pattern.len() as u64).to_le_bytes());
            hasher.update(pattern.as_bytes());
        }
        hasher.digest()
    }

    fn secrets(&self, text: &str) -> Vec<Secret> {
        let mut secrets = scan::secrets(text);
        secrets.extend(self.custom_secrets(text));
        secrets
    }

    fn custom_secrets(&self, text: &str) -> impl Iterator<Item = Secret> {
        let matches = self.custom.iter().flat_map(move |pattern| pattern.captures_iter(text));
        let spans = matches.filter_map(|groups| groups.get(1).or(groups.get(0)));
        spans.map(|span| Secret { span: span.range(), kind: CUSTOM })
    }
}

/// A value with several texts in it.
pub trait HasText {
    fn redact_with(&mut self, redactor: &Redactor);
}

/// A text, or a value with texts in it, that has been redacted. Only [`Redactor`] makes one, and the
/// archive takes nothing else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redacted<T = String>(T);

impl<T> Redacted<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T: HasText> Redacted<T> {
    pub fn get(&self) -> &T {
        &self.0
    }
}

impl Redacted {
    /// At most about `limit` bytes: the start and the end, around a line that counts the rest.
    pub fn shortened(self, limit: usize) -> Self {
        shorten::keep_ends(&self, limit).map_or(self, Self)
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
