//! `deja show`.

use std::io::Write;
use std::num::NonZeroU32;
use std::ops::Range;

use anyhow::{Result, bail};
use serde::Serialize;

use super::filters::Chosen;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::history::History;
use crate::model::{Message, Session};
use crate::render::terminal::notice;
use crate::render::terminal::pager::Pager;
use crate::render::terminal::transcript::Transcript;
use crate::render::{json, terminal};

/// Messages are loaded this many at a time, so that a huge session starts to show at once.
const CHUNK: u32 = 500;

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
    /// Skip this many messages
    #[arg(long, value_name = "N")]
    offset: Option<u32>,
    /// Show at most this many messages
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<NonZeroU32>,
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
    offset: u32,
    limit: u32,
    total: u32,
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
    let total = session.message_count;
    if let Some(at) = arguments.at.filter(|at| at.get() > total.max(1)) {
        bail!(Advice::new(format!(
            "there is no message {at}: the session has {}",
            counted(total, "message")
        )));
    }
    let offset = arguments.at.map(|at| at.get() - 1).or(arguments.offset).unwrap_or(0);
    let limit = arguments.limit.map_or(total, NonZeroU32::get);
    let positions = offset..offset.saturating_add(limit).min(total);
    if arguments.json {
        let messages = history.messages(&session, positions)?;
        let window = Window { offset, limit, total, returned: messages.len() };
        return json::print(&Document {
            window,
            session: WithMessages { session: &session, messages },
        });
    }

    let pager = Pager::find(history.config()).filter(|_| !arguments.no_pager);
    print(
        history,
        &session,
        View { positions, at: arguments.at.map(NonZeroU32::get), full: arguments.full },
        pager,
    )
}

/// Which messages to print, and how.
pub(super) struct View {
    positions: Range<u32>,
    /// The number of the message to open at, unfolded.
    at: Option<u32>,
    full: bool,
}

impl View {
    pub fn at(session: &Session, at: Option<u32>) -> Self {
        Self { positions: at.map_or(0, |at| at - 1)..session.message_count, at, full: false }
    }
}

pub(super) fn print(
    history: &History,
    session: &Session,
    view: View,
    pager: Option<Pager>,
) -> Result<()> {
    let mut transcript = Transcript::new(history.time_zone(), terminal::width());
    let mut start = Vec::new();
    transcript.header(&mut start, session, &history.children(session)?)?;
    let mut write = |out: &mut dyn Write, positions: Range<u32>| {
        for first in positions.clone().step_by(CHUNK as usize) {
            for message in history.messages(session, first..positions.end.min(first + CHUNK))? {
                transcript.message(out, &message, view.full || view.at == Some(message.number))?;
            }
        }
        anyhow::Ok(())
    };

    let (offset, mut skipped_lines) = (view.positions.start, 0);
    if view.at.is_some() && offset > 0 && pager.as_ref().is_some_and(Pager::can_open_at_line) {
        write(&mut start, 0..offset)?;
        skipped_lines = memchr::memchr_iter(b'\n', &start).count();
    } else if offset > 0 {
        notice::note(format_args!(
            "starting after {}",
            counted(offset.min(session.message_count), "message")
        ));
    }
    let mut write_all = |out: &mut dyn Write| {
        out.write_all(&start)?;
        write(out, view.positions.clone())?;
        Ok(out.flush()?)
    };
    match pager {
        Some(pager) => pager.show(skipped_lines, write_all),
        None => write_all(&mut terminal::stdout()),
    }
}
