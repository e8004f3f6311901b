//! Puts a session on the terminal, for `deja show` and the picker.

use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use deja_adapters::Role;

use crate::common::wording::counted;
use crate::history::{History, Outline, Passage, Sequence};
use crate::model::Session;
use crate::render::terminal;
use crate::render::terminal::notice;
use crate::render::terminal::pager::{Opening, Pager};
use crate::render::terminal::style::{WARNING, paint};
use crate::render::terminal::transcript::{POINTER_PATTERN, Transcript, first_pointer};
use crate::search::Highlighter;

const NO_MATCH: &str = "none of the messages shown has these words";

/// Which messages to print, and how.
#[derive(Default)]
pub(super) struct View {
    /// The number of the message to open at, unfolded.
    pub at: Option<u32>,
    pub highlighter: Option<Arc<Highlighter>>,
    pub full: bool,
    pub context: bool,
    pub conversation: bool,
    pub roles: Vec<Role>,
    pub offset: Option<usize>,
    pub limit: Option<NonZeroUsize>,
    pub tail: Option<NonZeroUsize>,
}

/// Opens a session with a query's words marked, at a message or else at the first of them. Returns
/// whether a pager showed it, so that the caller may take the screen back.
pub(super) fn open(
    history: &History,
    session: &Session,
    at: Option<u32>,
    highlighter: Option<Arc<Highlighter>>,
) -> Result<bool> {
    let pager = Pager::find(history.config()).map(Pager::staying_open);
    let is_paged = pager.is_some();
    View { at, highlighter, ..View::default() }.print(history, session, pager)?;
    Ok(is_paged)
}

impl View {
    /// The session's outline, and the part of it to print.
    pub fn select<'a>(
        &self,
        history: &'a History,
        session: &Session,
        sequence: Sequence,
    ) -> Result<(Outline<'a>, Range<usize>)> {
        let outline = history.outline(session, sequence)?.with_context(self.context);
        let outline = match self.conversation {
            true => outline.conversation(),
            false => outline.with_roles(&self.roles),
        };
        let outline = outline.showing(self.at);
        let tail = self.tail.map(|tail| outline.len().saturating_sub(tail.get()));
        let start = self.at.map(|at| outline.index_of(at)).or(self.offset).or(tail).unwrap_or(0);
        Ok((outline, start..start.saturating_add(self.limit.map_or(usize::MAX, NonZeroUsize::get))))
    }

    pub fn print(&self, history: &History, session: &Session, pager: Option<Pager>) -> Result<()> {
        let (outline, window) = self.select(history, session, Sequence::Reading)?;
        let first_match = self.first_match(&outline, window.clone())?;
        // The pager opens at the target, or else the text starts there.
        let target = first_match.filter(|_| self.at.is_none()).unwrap_or(window.start);
        let start = match pager.as_ref().is_some_and(Pager::can_open_at_line) {
            true if self.at.is_some() => 0,
            true => window.start,
            false => target,
        };
        if start > 0 && self.tail.is_none() {
            let skipped = counted(start.min(outline.len()), "message");
            notice::note(format_args!("starting after {skipped}"));
        }
        if outline.len() == 0 && !self.roles.is_empty() {
            notice::note("the session has no message of that role");
        }

        let mut transcript = Transcript::new(history.time_zone(), terminal::width())
            .highlighting(self.highlighter.as_deref())
            .with_pointers();
        let mut lead = Vec::new();
        let (children, copies) = (history.children(session)?, history.copies(session)?);
        transcript.header(&mut lead, session, &children, &copies)?;
        if self.highlighter.is_some() && first_match.is_none() && self.at.is_none() {
            match pager {
                // A pager would cover a note.
                Some(_) => writeln!(lead, "{}", paint(WARNING, NO_MATCH))?,
                None => notice::note(NO_MATCH),
            }
        }
        let mut write = |out: &mut dyn Write, part: Range<usize>| {
            outline.passages(part).try_for_each(|it| self.write(&mut transcript, out, it?))
        };

        // All up to the target's end is drawn first, to learn the line to open at.
        write(&mut lead, start..target)?;
        let (before_target, after_target) = (lead.len(), target.saturating_add(1));
        write(&mut lead, target..after_target)?;
        let lines_before = memchr::memchr_iter(b'\n', &lead[..before_target]).count();
        let opening = Opening {
            skipped_lines: match first_pointer(&lead[before_target..]) {
                Some(line) => lines_before + line,
                None if target > start => lines_before,
                None => 0,
            },
            pattern: first_match.map(|_| POINTER_PATTERN),
        };
        let mut write_all = |out: &mut dyn Write| {
            out.write_all(&lead)?;
            write(out, after_target..window.end)?;
            Ok(out.flush()?)
        };
        match pager {
            Some(pager) => pager.show_at(opening, write_all),
            None => write_all(&mut terminal::stdout()),
        }
    }

    /// The index of the first message of the part in which a word is marked.
    fn first_match(&self, outline: &Outline, part: Range<usize>) -> Result<Option<usize>> {
        let Some(highlighter) = &self.highlighter else { return Ok(None) };
        for message in outline.messages(part) {
            let message = message?;
            if highlighter.marks_any_of(&message) {
                return Ok(Some(outline.index_of(message.number)));
            }
        }
        Ok(None)
    }

    fn write(
        &self,
        transcript: &mut Transcript,
        out: &mut dyn Write,
        passage: Passage,
    ) -> Result<()> {
        Ok(match passage {
            Passage::Message(message) => {
                transcript.message(out, &message, self.full || self.at == Some(message.number))
            }
            Passage::ToolRun(run) => transcript.tool_run(out, &run),
        }?)
    }
}
