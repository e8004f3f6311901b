//! The flags that choose sessions, the same for every command.

use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::Result;

use crate::archive::Filter;
use crate::history::{History, Lookup};
use crate::model::Session;
use crate::search;
use crate::search::when;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Filters (repeat one for any of several values)")]
pub(super) struct Filters {
    /// Only this agent: hermes, claude, codex...
    #[arg(long, visible_alias = "harness", value_delimiter = ',')]
    agent: Vec<String>,
    /// Only this project: its name, part of its name, or its folder
    #[arg(long)]
    project: Vec<String>,
    /// Only the repository or folder that you are in
    #[arg(long)]
    here: bool,
    /// Only this git branch
    #[arg(long)]
    branch: Vec<String>,
    /// Only this profile of the agent
    #[arg(long)]
    profile: Vec<String>,
    /// Only this channel: cli, telegram, cron...
    #[arg(long)]
    channel: Vec<String>,
    /// Only this kind: chat, automation, subagent or note
    #[arg(long)]
    kind: Vec<String>,
    /// Only models whose name contains this
    #[arg(long)]
    model: Vec<String>,
    /// Only sessions with this tag
    #[arg(long)]
    tag: Vec<String>,
    /// Only sessions of the machine with this name
    #[arg(long, value_name = "NAME")]
    machine: Vec<String>,
    /// Only sessions used since then: 12h, 30d, 2026-03-02, today, monday, "last week"
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only sessions begun by then
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only sessions that their agent has deleted
    #[arg(long)]
    deleted: bool,
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only messages of this role: user, assistant, reasoning, summary, command, edit, call, tool, context
    #[arg(long, value_delimiter = ',')]
    role: Vec<String>,
    /// Show at most this many sessions
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Skip this many sessions
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    offset: usize,
    /// Show everything: no limit, and subagents, empty sessions and repeated runs too
    #[arg(long)]
    pub all: bool,
}

impl Filters {
    /// Checks the values, so that a slip is reported before any work is done.
    pub fn parse(&self, history: &History) -> Result<Filter> {
        let environment = history.environment();
        let period = |text: &Option<String>| {
            text.as_deref().map(|it| when::period(it, environment)).transpose()
        };

        Ok(Filter {
            agents: self
                .agent
                .iter()
                .map(|name| search::known_agent(name))
                .collect::<Result<_, _>>()?,
            projects: self.project.iter().map(|name| search::project(name, environment)).collect(),
            here: self.here.then(|| history.current_project()),
            branches: self.branch.clone(),
            profiles: self.profile.clone(),
            channels: self.channel.clone(),
            kinds: self
                .kind
                .iter()
                .map(|name| search::known_kind(name))
                .collect::<Result<_, _>>()?,
            models: self.model.clone(),
            tags: self.tag.clone(),
            machines: self.machine.clone(),
            since: period(&self.since)?.map(|period| period.start),
            until: period(&self.until)?.map(|period| period.end),
            only_deleted: self.deleted,
            roles: self
                .role
                .iter()
                .map(|name| search::known_role(name))
                .collect::<Result<_, _>>()?,
            ..Filter::default()
        })
    }

    pub fn names_session(&self) -> bool {
        self.session.is_some()
    }

    /// Adds `--session`, which can be looked up only after a refresh.
    pub fn find_session(&self, history: &History, filter: &mut Filter) -> Result<()> {
        if let Some(id) = &self.session {
            let agent = filter.only_agent();
            filter.session = Some(history.find(id, agent, Lookup::ToRead)?.number);
        }
        Ok(())
    }

    /// Whether the user has said how many to show.
    pub fn has_limit(&self) -> bool {
        self.all || self.limit.is_some()
    }

    pub fn page(&self, usual_limit: usize) -> Range<usize> {
        let limit =
            self.limit.map_or(if self.all { usize::MAX } else { usual_limit }, NonZeroUsize::get);
        self.offset..self.offset.saturating_add(limit)
    }
}

/// One session, as a command's argument.
#[derive(clap::Args)]
pub(super) struct Chosen {
    /// The session's id, the start of it, `agent:id`, or its title
    id: String,
    /// The agent, if two have a session with this id
    #[arg(long, visible_alias = "harness")]
    agent: Option<String>,
}

impl Chosen {
    pub fn find(&self, history: &History) -> Result<Session> {
        let agent = self.agent.as_deref().map(search::known_agent).transpose()?;
        super::catch_up(history)?;
        history.find(&self.id, agent, Lookup::PrefixOrTitle)
    }
}
