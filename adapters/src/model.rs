//! What every agent's history is read into.

use std::ops::Add;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, FromRepr, VariantArray};

/// Who or what a message comes from. The numbers are stored in archives.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    FromRepr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[repr(u8)]
pub enum Role {
    /// What a person typed.
    User = 0,
    Assistant = 1,
    Reasoning = 2,
    /// What a compaction left in place of earlier turns.
    Summary = 3,
    /// A shell command.
    Command = 4,
    /// A change to a file, as a diff.
    #[strum(to_string = "edit", serialize = "files")]
    Edit = 5,
    /// A call of any other tool.
    Call = 6,
    /// The output of a command, edit or call.
    #[strum(to_string = "tool", serialize = "tool-output")]
    Tool = 7,
}

/// One message of a session, as an adapter read it.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The agent's id for this message, if it is stable and unique within the session. A message
    /// whose id and text were seen before is a copy, and is kept once.
    pub id: Option<String>,
    pub role: Role,
    pub text: String,
    pub time: Option<Timestamp>,
    /// False once the turn was compacted away or rewound.
    pub active: bool,
    pub exit_code: Option<i32>,
    /// The file that an edit changed.
    pub path: Option<String>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { id: None, role, text, time: None, active: true, exit_code: None, path: None }
    }

    pub fn command(line: impl Into<String>, exit_code: Option<i32>) -> Self {
        Self { exit_code, ..Self::new(Role::Command, line) }
    }

    pub fn edit(path: impl Into<String>, diff: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..Self::new(Role::Edit, diff) }
    }

    pub fn at(self, time: Option<Timestamp>) -> Self {
        Self { time, ..self }
    }

    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

/// What is known about a session besides its messages. A reader fills in what it has seen, and what
/// it leaves unset keeps its earlier value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    pub title: Option<Title>,
    /// Where the session was launched. A continued reading does not move it.
    pub cwd: Option<String>,
    pub repository: Option<String>,
    /// The repository's origin, as `host/path`.
    pub remote: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    /// How the user reached the agent: `cli`, `telegram`, `cron`...
    pub channel: Option<String>,
    pub profile: Option<String>,
    pub kind: Option<Kind>,
    pub parent: Option<Parent>,
    /// Hidden from the agent's own lists, but not deleted.
    pub archived: Option<bool>,
    /// Totals for the whole session.
    pub tokens: Option<Tokens>,
    /// Needed only where the messages' times do not tell.
    pub started: Option<Timestamp>,
    pub updated: Option<Timestamp>,
}

impl Details {
    /// Takes the folder unless it is blank or an earlier one is known.
    pub fn offer_cwd(&mut self, folder: &str) {
        if self.cwd.is_none() && !folder.is_empty() {
            self.cwd = Some(folder.to_owned());
        }
    }

    /// Takes the title unless it is blank or a better one is known.
    pub fn offer_title(&mut self, rank: TitleRank, text: &str) {
        if !text.trim().is_empty() && self.title.as_ref().is_none_or(|title| title.rank <= rank) {
            self.title = Some(Title { rank, text: text.trim().to_owned() });
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Title {
    pub rank: TitleRank,
    pub text: String,
}

/// A later title of the same rank or higher replaces it. The numbers are stored in archives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
#[repr(u8)]
pub enum TitleRank {
    /// Written by a model.
    Generated = 1,
    /// Written by the user, or by someone unknown.
    Given = 2,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Kind {
    #[default]
    Chat,
    /// Started by a schedule or a webhook.
    Automation,
    Subagent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    /// The agent's own id for the parent session.
    pub id: String,
    pub relation: Relation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Relation {
    Subagent,
    /// May begin with copies of the parent's turns.
    Fork,
    /// Carries on after the parent was compacted.
    Continuation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Without those read from a cache.
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cached: self.cached.saturating_add(other.cached),
        }
    }
}
