//! A session, laid out for reading.

use std::io::{self, Write};
use std::ops::Range;

use anstyle::Style;
use deja_adapters::{Relation, Role, Status};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::style::{AGENT, BAD, FAINT, GOOD, MATCH, PLAIN, PROJECT, STRONG, USER, WARNING, paint};
use crate::common::wording::{counted, speaker};
use crate::model::{Message, Session};
use crate::render::text::{clean, clean_lines, cut, ending};
use crate::search::Highlighter;

/// How many lines of a long text show at its start and at its end.
#[derive(Clone, Copy)]
struct Fold {
    head: usize,
    tail: usize,
}

impl Fold {
    /// Hiding a line or two would save nothing.
    fn hidden(self, lines: usize) -> Range<usize> {
        if lines > self.head + self.tail + 2 { self.head..lines - self.tail } else { 0..0 }
    }
}

const OUTPUT_FOLD: Fold = Fold { head: 6, tail: 4 };
const DIFF_FOLD: Fold = Fold { head: 40, tail: 10 };
const WIDEST_FOLDED_LINE: usize = 400;

pub struct Transcript<'a> {
    zone: TimeZone,
    /// Lines are wrapped to it, if it is known.
    width: Option<usize>,
    highlighter: Option<&'a Highlighter>,
    /// The day of the last time that was written, so that the next need not repeat it.
    day: Option<Date>,
}

impl<'a> Transcript<'a> {
    pub fn new(zone: TimeZone, width: Option<usize>) -> Self {
        Self { zone, width, highlighter: None, day: None }
    }

    pub fn highlighting(self, highlighter: Option<&'a Highlighter>) -> Self {
        Self { highlighter, ..self }
    }

    /// The escape sequence that starts a highlight.
    pub fn match_style() -> String {
        MATCH.underline().to_string()
    }

    pub fn header(
        &self,
        out: &mut dyn Write,
        session: &Session,
        children: &[Session],
        copies: &[Session],
    ) -> io::Result<()> {
        writeln!(out, "{}", paint(STRONG, clean(session.headline())))?;
        let facts = paint(FAINT, format!("· {}", clean(&self.facts(session).join(" · "))));
        writeln!(out, "{} {facts}", paint(AGENT, clean(&session.agent)))?;
        if let Some(cwd) = &session.cwd {
            let branch =
                session.branch.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
            writeln!(out, "{}{}", paint(PROJECT, clean(cwd)), paint(FAINT, clean(&branch)))?;
        }
        if let (Some(relation), Some(parent)) = (session.relation, &session.parent) {
            writeln!(out, "{}", paint(FAINT, format!("{relation} of {}", clean(parent.id()))))?;
        }
        for child in children {
            let relation = child.relation.unwrap_or(Relation::Fork);
            let line = format!("{relation}: {}  {}", child.id(), child.headline());
            writeln!(out, "{}", paint(FAINT, cut(&line, 100)))?;
        }
        let is_listed =
            |copy: &&Session| session.parent.as_ref() == Some(&copy.key) || children.contains(copy);
        for copy in copies.iter().filter(|copy| !is_listed(copy)) {
            let line = format!("copy: {}  {}", copy.id(), counted(copy.message_count, "message"));
            writeln!(out, "{}", paint(FAINT, clean(&line)))?;
        }
        if session.deleted {
            writeln!(out, "{}", paint(BAD, "deleted in its agent; this is deja's copy"))?;
        }
        Ok(())
    }

    pub fn message(
        &mut self,
        out: &mut dyn Write,
        message: &Message,
        unfolded: bool,
    ) -> io::Result<()> {
        let fold = |fold| (!unfolded).then_some(fold);
        let text = message.text.trim_end().trim_start_matches(['\n', '\r']);
        if message.role == Role::Tool {
            return self.body(out, text, "  │ ", fold(OUTPUT_FOLD), |_| FAINT);
        }

        let style = match message.role {
            Role::User => USER,
            Role::Assistant => AGENT.bold(),
            _ => STRONG.dimmed(),
        };
        write!(out, "\n{}", paint(style, speaker(message.role)))?;
        if let Some(path) = &message.path {
            write!(out, " {}", paint(PROJECT, clean(path)))?;
        }
        if let Some(ending) = ending(message) {
            let style = match message.status {
                Some(Status::Ok) => GOOD,
                Some(Status::Running) => WARNING,
                _ => BAD.bold(),
            };
            write!(out, " {}", paint(style, ending))?;
        }
        write!(out, "  {}", paint(FAINT, format!("#{}{}", message.number, self.time(message))))?;
        if !message.active {
            write!(out, "  {}", paint(WARNING, "(inactive: compacted or rewound)"))?;
        }
        writeln!(out)?;

        match message.role {
            Role::Command => {
                self.body(out, &format!("$ {text}"), "  ", fold(DIFF_FOLD), |_| STRONG)
            }
            Role::Edit => self.body(out, text, "  ", fold(DIFF_FOLD), diff_style),
            Role::Call => self.body(out, text, "  ", fold(OUTPUT_FOLD), |_| PLAIN),
            Role::Context => self.body(out, text, "  ", fold(OUTPUT_FOLD), |_| FAINT),
            Role::Reasoning => self.body(out, text, "  ", fold(OUTPUT_FOLD), |_| FAINT.italic()),
            _ => self.body(out, text, "  ", None, |_| PLAIN),
        }
    }

    fn facts(&self, session: &Session) -> Vec<String> {
        let local = |time| self.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string();
        let facts = [
            Some(session.id().to_owned()),
            session.started.map(local),
            Some(counted(session.message_count, "message")),
            session.model.clone(),
            session.profile.as_ref().map(|profile| format!("profile {profile}")),
            session.channel.clone(),
            (!session.names.is_empty()).then(|| format!("hcom {}", session.names.join(" "))),
            (!session.tags().is_empty()).then(|| format!("#{}", session.tags().join(" #"))),
        ];
        facts.into_iter().flatten().collect()
    }

    fn time(&mut self, message: &Message) -> String {
        let Some(time) = message.time.map(|time| self.zone.to_datetime(time)) else {
            return String::new();
        };
        let is_new_day = self.day.replace(time.date()) != Some(time.date());
        time.strftime(if is_new_day { "  %b %-d %H:%M" } else { "  %H:%M" }).to_string()
    }

    fn body(
        &self,
        out: &mut dyn Write,
        text: &str,
        margin: &str,
        fold: Option<Fold>,
        style: fn(&str) -> Style,
    ) -> io::Result<()> {
        let hidden = fold.map_or(0..0, |fold| fold.hidden(text.lines().count()));
        let room = self.width.map(|width| width.saturating_sub(margin.chars().count()).max(20));
        for (number, line) in clean_lines(text).enumerate() {
            if !hidden.contains(&number) {
                let is_cut = fold.is_some() && line.len() > 4 * WIDEST_FOLDED_LINE;
                let line = if is_cut { cut(&line, WIDEST_FOLDED_LINE).into() } else { line };
                let whole = || vec![line.clone()];
                for row in room.map_or_else(whole, |room| textwrap::wrap(&line, room)) {
                    writeln!(out, "{}{}", paint(FAINT, margin), self.painted(&row, style(&line)))?;
                }
            } else if number == hidden.start {
                let gap = format!("{margin}… {} more lines (--full shows them)", hidden.len());
                writeln!(out, "{}", paint(FAINT, gap))?;
            }
        }
        Ok(())
    }

    fn painted(&self, line: &str, style: Style) -> String {
        let (mut painted, mut cursor) = (String::new(), 0);
        for span in self.highlighter.map(|it| it.spans(line)).unwrap_or_default() {
            painted += &format!(
                "{}{}",
                paint(style, &line[cursor..span.start]),
                paint(MATCH.underline(), &line[span.clone()])
            );
            cursor = span.end;
        }
        format!("{painted}{}", paint(style, &line[cursor..]))
    }
}

fn diff_style(line: &str) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => GOOD,
        Some(b'-') => BAD,
        Some(b'@') => PROJECT,
        _ => PLAIN,
    }
}
