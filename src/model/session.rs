//! A session without its messages: one row of the archive.

use std::collections::BTreeMap;
use std::fmt;

use deja_adapters::{Details, Kind, Relation, SessionKey, Title, TitleRank, Tokens};
use jiff::{SignedDuration, Timestamp};
use unicode_normalization::char::is_combining_mark;

use super::project::{main_checkout, project_name};
use super::{Lifecycle, MachineNumber, SessionNumber, Toggle};
use crate::redact::{HasText, Redactor};

pub const LONGEST_TAG: usize = 64;
/// The tag that lifts a session to the top of lists.
pub const PINNED: &str = "pinned";
/// A time without a zone can be read as up to a day later than it was.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_hours(26);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Session {
    pub number: SessionNumber,
    pub agent: String,
    pub key: SessionKey,

    /// The agent's title or, if `title_rank` is `None`, one that deja made from the first prompt.
    pub agent_title: Option<String>,
    pub title_rank: Option<TitleRank>,
    pub project: Option<String>,
    pub cwd: Option<String>,
    pub repository: Option<String>,
    /// The repository's origin, as `host/path`.
    pub remote: Option<String>,
    pub branch: Option<String>,
    /// The source in which it was last seen. It is needed to find that file, so it is not redacted
    /// until it leaves the machine.
    pub path: Option<String>,
    pub profile: Option<String>,
    pub channel: Option<String>,
    pub model: Option<String>,
    pub kind: Kind,
    pub parent: Option<SessionKey>,
    pub relation: Option<Relation>,
    pub started: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    /// If it `has_requests`, the sum of those that it did not copy. Otherwise the agent's own total.
    pub tokens: Option<Tokens>,
    pub has_requests: bool,
    /// Its agent no longer has it.
    pub deleted: bool,
    /// Its agent hides it from its own lists.
    pub archived: bool,

    /// The title that the user gave it in deja.
    pub own_title: Option<String>,
    /// How often that title has changed, on any machine.
    pub renames: u32,
    /// Every tag that it has or once had. A removed one is kept so that a sync cannot bring it back.
    pub tag_states: BTreeMap<String, Toggle>,
    /// hcom's names for it.
    pub names: Vec<String>,
    /// It is read from a note, and neither stored nor sent with the session.
    pub lifecycle: Option<Lifecycle>,

    /// The machine that last read it from its agent.
    pub machine: Machine,
    /// Grows with each such reading, on any machine. It is 0 if it only came from an agent's export.
    pub version: u32,

    /// The user's settings hide it.
    pub excluded: bool,
    /// The same for all sessions that are copies of one conversation.
    pub family: Option<SessionNumber>,
    /// How many messages it has with context, and without.
    pub length: u32,
    pub message_count: u32,
    pub tool_calls: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub number: MachineNumber,
    /// Random, and the same in every archive that knows the machine.
    pub id: String,
    pub name: String,
    /// How often it has been given a name. The higher count has the newer name.
    pub renames: u32,
}

impl Session {
    /// The agent's own id.
    pub fn id(&self) -> &str {
        self.key.id()
    }

    pub fn title(&self) -> Option<&str> {
        self.own_title.as_deref().or(self.agent_title.as_deref())
    }

    pub fn headline(&self) -> &str {
        self.title().unwrap_or("(untitled)")
    }

    /// In alphabetical order.
    pub fn tags(&self) -> Vec<&str> {
        let set = self.tag_states.iter().filter(|(_, state)| state.is_on);
        set.map(|(tag, _)| tag.as_str()).collect()
    }

    pub fn is_pinned(&self) -> bool {
        self.tags().contains(&PINNED)
    }

    pub fn set_tag(&mut self, tag: &str, on: bool) {
        if on || self.tag_states.contains_key(tag) {
            let state = self.tag_states.entry(tag.to_owned()).or_default();
            *state = state.switched(on);
        }
    }

    /// The session that started this one as its subagent.
    pub fn spawner(&self) -> Option<&SessionKey> {
        self.parent.as_ref().filter(|_| self.relation == Some(Relation::Subagent))
    }

    /// Where it ran, and its repository.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        [&self.cwd, &self.repository].into_iter().flatten().map(String::as_str)
    }

    pub fn has_masked_folder(&self) -> bool {
        self.folders().any(|folder| folder.contains(crate::redact::MARKER))
    }

    pub fn forked_from(&self) -> Option<&SessionKey> {
        self.parent.as_ref().filter(|_| self.relation == Some(Relation::Fork))
    }

    /// Whether deja last read it from an agent on this machine.
    pub fn is_local(&self) -> bool {
        self.machine.number == MachineNumber::THIS && self.version > 0
    }

    /// Takes over what an adapter has found. What the adapter left unset keeps its value.
    pub fn apply(&mut self, details: Details) {
        let Details {
            title,
            cwd,
            has_moved: _,
            repository,
            remote,
            branch,
            model,
            channel,
            profile,
            kind,
            parent,
            archived,
            tokens,
            started,
            updated,
        } = details;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        if let Some(title) = title {
            self.offer_title(title);
        }
        if let Some(cwd) = given(cwd) {
            (self.repository, self.remote) = (given(repository), given(remote));
            self.cwd = Some(cwd);
            self.name_project();
        }
        if let Some(parent) = parent {
            (self.parent, self.relation) = (Some(parent.id.into()), Some(parent.relation));
        }
        self.branch = given(branch).or(self.branch.take());
        self.model = given(model).or(self.model.take());
        self.channel = given(channel).or(self.channel.take());
        self.profile = given(profile).or(self.profile.take());
        self.kind = kind.unwrap_or(self.kind);
        self.archived = archived.unwrap_or(self.archived);
        self.tokens = tokens.or(self.tokens);
        self.extend_times(started.into_iter().chain(updated));
    }

    /// Takes the agent's title, unless the session has one of a higher rank.
    pub fn offer_title(&mut self, title: Title) {
        if self.title_rank <= Some(title.rank) {
            (self.agent_title, self.title_rank) = (Some(title.text), Some(title.rank));
        }
    }

    /// Derives the project from the folder, and the repository too if the folder is a worktree that is gone.
    pub fn name_project(&mut self) {
        let Some(cwd) = &self.cwd else { return };
        self.repository = self.repository.take().or_else(|| main_checkout(cwd).map(str::to_owned));
        self.project = project_name(self.repository.as_ref().unwrap_or(cwd));
    }

    /// Works out the times again if one lies in the future. `message_times` are in milliseconds.
    pub fn drop_future_times(&mut self, message_times: impl Iterator<Item = i64>) {
        let stated = [self.started.take(), self.updated.take()].into_iter().flatten();
        self.extend_times(stated.clone());
        if self.updated != stated.max() {
            self.extend_times(
                message_times.filter_map(|time| Timestamp::from_millisecond(time).ok()),
            );
        }
    }

    /// Widens `started` and `updated` to include these times. One in the future is from a wrong clock,
    /// and would keep the session at the top of every list.
    pub fn extend_times(&mut self, times: impl IntoIterator<Item = Timestamp>) {
        let latest = Timestamp::now() + CLOCK_TOLERANCE;
        for time in times.into_iter().filter(|time| *time <= latest) {
            self.started = Some(self.started.map_or(time, |started| started.min(time)));
            self.updated = self.updated.max(Some(time));
        }
    }
}

impl HasText for Session {
    fn redact_with(&mut self, redactor: &Redactor) {
        // Every field is named, so that a new one cannot be left out by accident.
        #[rustfmt::skip]
        let Self {
            agent_title, own_title, project, cwd, repository, remote, branch, profile, channel, model,
            tag_states, names, machine: Machine { name: machine_name, .. },
            number: _, agent: _, key: _, title_rank: _, path: _, kind: _, parent: _, relation: _,
            started: _, updated: _, tokens: _, deleted: _, archived: _, renames: _, version: _,
            has_requests: _, excluded: _, family: _, length: _, message_count: _, tool_calls: _,
            lifecycle: _,
        } = self;
        let optional = [
            agent_title,
            own_title,
            project,
            cwd,
            repository,
            remote,
            branch,
            profile,
            channel,
            model,
        ];
        for text in optional.into_iter().flatten().chain([machine_name]) {
            *text = redactor.redact(text).into_inner();
        }
        // With a marker in it, a tag or a name would no longer be a word that can be typed.
        tag_states.retain(|tag, _| !redactor.would_change(tag));
        names.retain(|name| !redactor.would_change(name));
    }
}

/// `agent:id`, which names one session.
impl fmt::Display for Session {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.agent, self.key)
    }
}

/// A typed tag as it is stored.
pub fn normal_tag(typed: &str) -> String {
    typed.trim().trim_start_matches('#').to_lowercase()
}

pub fn is_tag(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "-_./:+".contains(letter);
    // Hindi and Thai write vowels and tones as marks, and Persian has joiners within its words.
    let may_follow = |letter| {
        is_allowed(letter) || is_combining_mark(letter) || matches!(letter, '\u{200c}' | '\u{200d}')
    };
    text.starts_with(is_allowed)
        && text.chars().count() <= LONGEST_TAG
        && text.chars().all(may_follow)
}
