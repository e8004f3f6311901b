//! `deja show`.

use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::Range;

use anyhow::{Result, bail};
use serde::Serialize;

use super::filters::Chosen;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::history::{History, Outline, Sequence};
use crate::model::{Message, Session};
use crate::render::terminal::notice;
use crate::render::terminal::pager::Pager;
use crate::render::terminal::transcript::Transcript;
use crate::render::{json, terminal};

/// Read a session, also one that its agent has deleted
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja show 3f2a9c1e
  deja show \"connection pool exhaustion\" --full
  deja show 3f2a9c1e --at 42
  deja show 3f2a9c1e --json --offset 100 --limit 50")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Chosen,
    /// Open at this message, numbered from 1
    #[arg(long, value_name = "N", conflicts_with = "offset")]
    at: Option<NonZeroU32>,
    /// Unfold long output and diffs
    #[arg(long)]
    full: bool,
    /// Also show what the agent injected: reminders, notices, hooks' output
    #[arg(long)]
    context: bool,
    /// Skip this many messages
    #[arg(long, value_name = "N")]
    offset: Option<usize>,
    /// Show at most this many messages
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print straight to the terminal
    #[arg(long)]
    no_pager: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    window: Window,
    session: WithMessages<'a>,
}

#[derive(Serialize)]
struct Window {
    offset: usize,
    limit: usize,
    total: usize,
    returned: usize,
}

#[derive(Serialize)]
struct WithMessages<'a> {
    #[serde(flatten)]
    session: &'a Session,
    messages: Vec<Message>,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let session = arguments.session.find(history)?;
    let Arguments { at, full, context, offset, limit, .. } = arguments;
    if let Some(at) = at.filter(|at| at.get() > session.length.max(1)) {
        bail!(Advice::new(format!(
            "there is no message {at}: the session has {}",
            counted(session.length, "message")
        )));
    }
    let view = View { at: at.map(NonZeroU32::get), full, context, offset, limit };
    if !arguments.json {
        let pager = Pager::find(history.config()).filter(|_| !arguments.no_pager);
        return print(history, &session, view, pager);
    }
    let (outline, window) = view.select(history, &session, Sequence::Stored)?;
    let (offset, total) = (window.start, outline.len());
    let messages = outline.messages(window).collect::<Result<Vec<_>>>()?;
    let window = Window {
        offset,
        limit: limit.map_or(total, NonZeroUsize::get),
        total,
        returned: messages.len(),
    };
    json::print(&Document { window, session: WithMessages { session: &session, messages } })
}

/// Which messages to print, and how.
#[derive(Default)]
pub(super) struct View {
    /// The number of the message to open at, unfolded.
    at: Option<u32>,
    full: bool,
    context: bool,
    offset: Option<usize>,
    limit: Option<NonZeroUsize>,
}

impl View {
    pub fn at(at: Option<u32>) -> Self {
        Self { at, ..Self::default() }
    }

    /// The session's outline, and the part of it to print.
    fn select<'a>(
        &self,
        history: &'a History,
        session: &Session,
        sequence: Sequence,
    ) -> Result<(Outline<'a>, Range<usize>)> {
        let outline =
            history.outline(session, sequence)?.with_context(self.context).showing(self.at);
        let start = self.at.map(|at| outline.index_of(at)).or(self.offset).unwrap_or(0);
        Ok((outline, start..start.saturating_add(self.limit.map_or(usize::MAX, NonZeroUsize::get))))
    }
}

pub(super) fn print(
    history: &History,
    session: &Session,
    view: View,
    pager: Option<Pager>,
) -> Result<()> {
    let (outline, window) = view.select(history, session, Sequence::Reading)?;
    let mut transcript = Transcript::new(history.time_zone(), terminal::width());
    let mut start = Vec::new();
    transcript.header(
        &mut start,
        session,
        &history.children(session)?,
        &history.copies(session)?,
    )?;
    let mut write = |out: &mut dyn Write, part: Range<usize>| {
        for message in outline.messages(part) {
            let message = message?;
            transcript.message(out, &message, view.full || view.at == Some(message.number))?;
        }
        anyhow::Ok(())
    };

    let (offset, mut skipped_lines) = (window.start, 0);
    if view.at.is_some() && offset > 0 && pager.as_ref().is_some_and(Pager::can_open_at_line) {
        write(&mut start, 0..offset)?;
        skipped_lines = memchr::memchr_iter(b'\n', &start).count();
    } else if offset > 0 {
        notice::note(format_args!(
            "starting after {}",
            counted(offset.min(outline.len()), "message")
        ));
    }
    let mut write_all = |out: &mut dyn Write| {
        out.write_all(&start)?;
        write(out, window.clone())?;
        Ok(out.flush()?)
    };
    match pager {
        Some(pager) => pager.show(skipped_lines, write_all),
        None => write_all(&mut terminal::stdout()),
    }
}
