//! `deja show`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Serialize;

use super::read::View;
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::history::{History, Lookup, Passage, Sequence, ToolRun};
use crate::model::{Message, Session};
use crate::render::json;
use crate::render::terminal::pager::Pager;
use crate::render::terminal::progress::Bar;
use crate::search;

/// Read a session, even after its agent has deleted it
///
/// Words after the id are highlighted, and the session opens at the first match. In less, `n` goes to
/// the next.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja show
  deja show 3f2a9c1e connection timeout
  deja show \"pool exhaustion\" --conversation
  deja show --role user --tail 5
  deja show 3f2a9c1e --at 42
  deja show 3f2a9c1e --json --offset 100 --limit 50")]
pub(super) struct Arguments {
    #[command(flatten)]
    session: Named,
    /// Words to mark, written as for a search
    words: Vec<String>,
    /// Open at this message, numbered from 1
    #[arg(long, value_name = "N", conflicts_with = "offset")]
    at: Option<NonZeroU32>,
    /// Only prompts and replies, with one line for each run of tool calls
    #[arg(long, conflicts_with = "role")]
    conversation: bool,
    /// Only messages of this role: user, assistant, reasoning, summary, command, edit, call, tool, context
    #[arg(long, value_delimiter = ',')]
    role: Vec<String>,
    /// Only the last N messages
    #[arg(long, value_name = "N", conflicts_with_all = ["at", "offset", "limit"])]
    tail: Option<NonZeroUsize>,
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

/// A session that is only to be read, so that a loose name will do.
#[derive(clap::Args)]
pub(super) struct Named {
    /// The session's id, the start of it, `agent:id`, or part of its title. Without it, or as `.`, the
    /// latest session in this project
    id: Option<String>,
    /// The agent, if two have a session with this id
    #[arg(long, visible_alias = "harness")]
    agent: Option<String>,
}

impl Named {
    pub fn find(&self, history: &History) -> Result<Session> {
        let agent = self.agent.as_deref().map(search::known_agent).transpose()?;
        super::catch_up(history)?;
        match self.id.as_deref() {
            None | Some(".") => history.latest(agent, None),
            Some(id) => history.find(id, agent, Lookup::ToRead),
        }
    }
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Document<'a> {
    window: Window,
    session: WithMessages<'a>,
    /// With words, the numbers of the returned messages that have one.
    matches: Option<Vec<u32>>,
    tool_runs: Option<Vec<ToolRun>>,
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
    let roles = arguments.role.iter().map(|it| search::known_role(it)).collect::<Result<_, _>>()?;
    let session = arguments.session.find(history)?;
    let Arguments { at, full, context, conversation, offset, limit, tail, .. } = arguments;
    let at = at.map(NonZeroU32::get);
    if let Some(at) = at.filter(|&at| at > session.length.max(1)) {
        bail!(Advice::new(format!(
            "there is no message {at}: the session has {}",
            counted(session.length, "message")
        )));
    }
    let highlighter = history.highlighter(&arguments.words.join(" "), &Bar::new())?.map(Arc::new);
    let view = View { at, highlighter, full, context, conversation, roles, offset, limit, tail };
    if arguments.json {
        return print_json(history, &session, &view);
    }
    view.print(history, &session, Pager::find(history.config()).filter(|_| !arguments.no_pager))
}

fn print_json(history: &History, session: &Session, view: &View) -> Result<()> {
    let (outline, window) = view.select(history, session, Sequence::Stored)?;
    let (offset, total) = (window.start, outline.len());
    let (mut messages, mut tool_runs) = (Vec::new(), Vec::new());
    for passage in outline.passages(window) {
        match passage? {
            Passage::Message(message) => messages.push(message),
            Passage::ToolRun(run) => tool_runs.push(run),
        }
    }
    let limit = view.limit.or(view.tail).map_or(total, NonZeroUsize::get);
    json::print(&Document {
        window: Window { offset, limit, total, returned: messages.len() },
        matches: view.highlighter.as_ref().map(|highlighter| {
            messages.iter().filter(|it| highlighter.marks_any_of(it)).map(|it| it.number).collect()
        }),
        tool_runs: view.conversation.then_some(tool_runs),
        session: WithMessages { session, messages },
    })
}
