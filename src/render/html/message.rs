//! The messages of a session, one after another.

use std::ops::Range;

use askama::Template;
use deja_adapters::Role;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{markdown, marked};
use crate::common::wording::{speaker, speaker_for_others};
use crate::model::Message;
use crate::render::text::{ending, start_within};
use crate::search::Highlighter;

/// A longer diff is folded.
const LONGEST_OPEN_DIFF: usize = 40;
const WIDEST_PREVIEW: usize = 160;

pub struct Transcript<'a> {
    zone: TimeZone,
    highlighter: Option<&'a Highlighter>,
    /// The number of the message to open at.
    at: Option<u32>,
    /// The day of the last time that was written, so that the next need not repeat it.
    day: Option<Date>,
    speaker: fn(Role) -> &'static str,
    replies: Replies,
}

/// How replies, reasoning and summaries are shown.
#[derive(Clone, Copy, PartialEq)]
enum Replies {
    Markdown,
    Raw,
    /// As Markdown, with the raw text folded below if it differs.
    Both,
}

#[derive(Template)]
#[template(path = "render/html/message.html")]
struct MessageHtml<'a> {
    message: &'a Message,
    speaker: &'static str,
    is_target: bool,
    link: Option<Link<'a>>,
    new_day: Option<String>,
    time: String,
    /// As HTML.
    path: Option<String>,
    /// As HTML.
    body: String,
    fold: Option<Fold<'a>>,
}

/// Where a message has an address of its own.
pub struct Link<'a> {
    pub address: &'a str,
    /// Whether it has more text there.
    pub is_cut: bool,
}

/// The line that stands for a folded body.
struct Fold<'a> {
    preview: &'a str,
    lines: usize,
    is_open: bool,
}

impl<'a> Transcript<'a> {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, highlighter: None, at: None, day: None, speaker, replies: Replies::Markdown }
    }

    /// Shows replies, reasoning and summaries as they were written, like prompts.
    pub fn raw(self, is_raw: bool) -> Self {
        Self { replies: if is_raw { Replies::Raw } else { Replies::Markdown }, ..self }
    }

    /// For a file, which has no server to ask for the [`raw`](Self::raw) view.
    pub fn with_folded_raw_text(self) -> Self {
        Self { replies: Replies::Both, ..self }
    }

    pub fn for_others(self) -> Self {
        Self { speaker: speaker_for_others, ..self }
    }

    pub fn opened_at(self, at: Option<u32>, highlighter: Option<&'a Highlighter>) -> Self {
        Self { at, highlighter, ..self }
    }

    /// The next message as HTML.
    pub fn message(&mut self, message: &Message, link: Option<Link>) -> askama::Result<String> {
        let text = message.text.trim_end().trim_start_matches(['\n', '\r']);
        let body = match message.role {
            // Markdown would take the marks out of `__init__.py`, `2*3*4` and a pasted traceback.
            Role::User => self.verbatim(text),
            Role::Assistant | Role::Reasoning | Role::Summary => self.reply(text),
            _ if text.is_empty() => String::new(),
            Role::Edit => format!(r#"<pre class="diff">{}</pre>"#, self.diff(text)),
            Role::Command | Role::Call | Role::Tool | Role::Context => {
                format!("<pre>{}</pre>", self.marked(text))
            }
        };
        let is_target = self.at == Some(message.number);
        let lines = text.lines().count();
        let is_folded = match message.role {
            Role::Tool | Role::Call | Role::Reasoning | Role::Context => lines > 0,
            Role::Edit | Role::Command => lines > LONGEST_OPEN_DIFF,
            Role::User | Role::Assistant | Role::Summary => false,
        };
        let fold = is_folded.then(|| Fold {
            preview: start_within(text.lines().next().unwrap_or_default(), WIDEST_PREVIEW),
            lines,
            is_open: is_target || body.contains("<mark>"),
        });
        let time = message.time.map(|time| self.zone.to_datetime(time));
        let new_day = time.filter(|time| self.day.replace(time.date()) != Some(time.date()));
        let html = MessageHtml {
            message,
            speaker: (self.speaker)(message.role),
            is_target,
            link,
            new_day: new_day.map(|day| day.strftime("%A, %B %-d, %Y").to_string()),
            time: time.map(|time| time.strftime("%H:%M").to_string()).unwrap_or_default(),
            path: message.path.as_ref().map(|path| self.marked(path)),
            body,
            fold,
        };
        html.render()
    }

    fn verbatim(&self, text: &str) -> String {
        format!(r#"<div class="prose"><p class="verbatim">{}</p></div>"#, self.marked(text))
    }

    fn reply(&self, text: &str) -> String {
        if self.replies == Replies::Raw {
            return self.verbatim(text);
        }
        let rendered = markdown::render(text, &|text| self.marks(text));
        let mut html = format!(r#"<div class="prose">{}</div>"#, rendered.html);
        if self.replies == Replies::Both && rendered.hides_markup {
            // Without marks, or each match would count twice.
            let raw = marked(text, &[]);
            html += &format!(
                r#"<details class="raw-text"><summary>Raw text</summary><pre>{raw}</pre></details>"#
            );
        }
        html
    }

    fn diff(&self, text: &str) -> String {
        let line = |line: &str| {
            let tag = match line.as_bytes() {
                [b'@', b'@', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => {
                    "i"
                }
                [b'+', ..] => "ins",
                [b'-', ..] => "del",
                _ => "span",
            };
            format!("<{tag}>{}\n</{tag}>", self.marked(line))
        };
        text.lines().map(line).collect()
    }

    fn marked(&self, text: &str) -> String {
        marked(text, &self.marks(text))
    }

    fn marks(&self, text: &str) -> Vec<Range<usize>> {
        self.highlighter.map(|it| it.spans(text)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_raw_view_shows_a_reply_like_a_prompt() {
        let reply = |is_raw| Transcript::new(TimeZone::UTC).raw(is_raw).reply("**a** <b>");
        assert_eq!(
            reply(true),
            r#"<div class="prose"><p class="verbatim">**a** &#60;b&#62;</p></div>"#
        );
        assert_eq!(
            reply(false),
            r#"<div class="prose"><p><strong>a</strong> &#60;b&#62;</p></div>"#
        );
    }
}
