//! A session, laid out for reading.

use std::io::{self, Write};

use deja_adapters::{Relation, Role, Status};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::body::{Body, Fold};
use super::line::{Line, MARKED};
use super::style::{
    AGENT, BAD, FAINT, GOOD, PLAIN, PROJECT, STRONG, USER, WARNING, diff_style, paint,
};
use crate::common::files::file_name;
use crate::common::wording::{counted, speaker};
use crate::history::ToolRun;
use crate::model::{Message, Session};
use crate::render::text::{clean, cut, ending};
use crate::search::Highlighter;

const OUTPUT_FOLD: Fold = Fold { head: 6, tail: 4 };
const DIFF_FOLD: Fold = Fold { head: 40, tail: 10 };
const NARROWEST_ROW: usize = 20;
const INDENT: &str = "  ";
const OUTPUT_BAR: &str = "│ ";

/// Takes the place of the indent in a row with a marked word.
const POINTER: &str = "> ";
/// Finds those rows in a pager. Searching for the words themselves would also stop at `spool` for `pool`,
/// and miss a phrase that is wrapped.
pub const POINTER_PATTERN: &str = "^>";

pub struct Transcript<'a> {
    zone: TimeZone,
    /// Lines are wrapped to it, if it is known.
    width: Option<usize>,
    highlighter: Option<&'a Highlighter>,
    has_pointers: bool,
    /// The day of the last time that was written, so that the next need not repeat it.
    day: Option<Date>,
    /// The number of the call that was just written, whose output needs no heading.
    call: Option<u32>,
}

impl<'a> Transcript<'a> {
    pub fn new(zone: TimeZone, width: Option<usize>) -> Self {
        Self { zone, width, highlighter: None, has_pointers: false, day: None, call: None }
    }

    pub fn highlighting(self, highlighter: Option<&'a Highlighter>) -> Self {
        Self { highlighter, ..self }
    }

    /// Also points at each row with a highlight from the margin.
    pub fn with_pointers(self) -> Self {
        Self { has_pointers: true, ..self }
    }

    /// The escape sequence that starts a highlight.
    pub fn match_style() -> String {
        MARKED.to_string()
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
        if let Some(warning) = session.warning() {
            let line = format!("{}: {}", warning.state, warning.attributed_reason());
            writeln!(out, "{}", paint(BAD, clean(&line)))?;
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
        let answers = |call| message.call.is_none_or(|it| it == call);
        if message.role != Role::Tool || !self.call.is_some_and(answers) {
            self.call = message.role.is_call().then_some(message.number);
            let heading = self.heading(message);
            writeln!(out, "\n{}{heading}", self.pointer(&heading).unwrap_or_default())?;
        }

        let text = message.text.trim_end().trim_start_matches(['\n', '\r']);
        let text = if message.role == Role::Command { &format!("$ {text}") } else { text };
        let bar = if message.role == Role::Tool { OUTPUT_BAR } else { "" };
        let body = Body::new(text, self.highlighter, self.room(bar.chars().count()));
        let fold = |fold| (!unfolded).then_some(fold);
        let rows = match message.role {
            Role::Assistant | Role::Summary if let Some(rows) = body.as_markdown() => rows,
            Role::User | Role::Assistant | Role::Summary => body.verbatim(None, |_| PLAIN),
            Role::Command => body.verbatim(fold(DIFF_FOLD), |_| STRONG),
            Role::Edit => body.verbatim(fold(DIFF_FOLD), diff_style),
            Role::Call => body.verbatim(fold(OUTPUT_FOLD), |_| PLAIN),
            Role::Tool | Role::Context => body.verbatim(fold(OUTPUT_FOLD), |_| FAINT),
            Role::Reasoning => body.verbatim(fold(OUTPUT_FOLD), |_| FAINT.italic()),
        };
        let bar = Line::new(bar, FAINT);
        rows.iter()
            .try_for_each(|row| writeln!(out, "{}{bar}{row}", self.pointer(row).unwrap_or(INDENT)))
    }

    /// One line, such as `⋯ #4-9  2 commands, 1 edit: pool.py`.
    pub fn tool_run(&self, out: &mut dyn Write, run: &ToolRun) -> io::Result<()> {
        let last = if run.last > run.first { format!("-{}", run.last) } else { String::new() };
        let names = run.files.iter().map(|path| file_name(path));
        let files = Vec::from_iter(names).join(", ");
        let colon = if files.is_empty() { "" } else { ": " };
        let line = format!("⋯ #{}{last}  {run}{colon}{files}", run.first);
        writeln!(out, "{INDENT}{}", paint(FAINT, cut(&line, self.room(0).unwrap_or(usize::MAX))))
    }

    fn heading(&mut self, message: &Message) -> Line {
        let style = match message.role {
            Role::User => USER,
            Role::Assistant => AGENT.bold(),
            _ => STRONG.dimmed(),
        };
        let mut heading = Line::new(speaker(message.role), style);
        if let Some(path) = message.path.as_deref().map(clean) {
            let marks = self.highlighter.map(|it| it.spans(&path)).unwrap_or_default();
            heading.pad(1);
            heading.append(&Line::marked(&path, PROJECT, marks));
        }
        if let Some(ending) = ending(message) {
            let style = match message.status {
                Some(Status::Ok) => GOOD,
                Some(Status::Running) => WARNING,
                _ => BAD.bold(),
            };
            heading.pad(1);
            heading.push(&ending, style);
        }
        heading.push(&format!("  #{}{}", message.number, self.time(message)), FAINT);
        if !message.active {
            heading.push("  (inactive: compacted or rewound)", WARNING);
        }
        heading
    }

    fn pointer(&self, row: &Line) -> Option<&'static str> {
        (self.has_pointers && row.has_mark()).then_some(POINTER)
    }

    /// The columns that are left after the indent and a margin.
    fn room(&self, margin: usize) -> Option<usize> {
        self.width.map(|width| width.saturating_sub(INDENT.len() + margin).max(NARROWEST_ROW))
    }

    fn facts(&self, session: &Session) -> Vec<String> {
        let local = |time| self.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string();
        let injected = session.length.saturating_sub(session.message_count);
        let facts = [
            Some(session.id().to_owned()),
            session.started.map(local),
            Some(counted(session.message_count, "message")),
            // They have numbers too, which would otherwise seem to be skipped.
            (injected > 0).then(|| format!("{injected} injected")),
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
}

/// The number of the first line with a pointer, from 0.
pub fn first_pointer(written: &[u8]) -> Option<usize> {
    written.split(|&byte| byte == b'\n').position(|line| line.starts_with(POINTER.as_bytes()))
}
