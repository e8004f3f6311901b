//! What every agent's history is read into.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, FromRepr, VariantArray};
use xxhash_rust::xxh3::xxh3_64;

use crate::Tokens;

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
    /// Words from neither the person nor the model: injected text, notices, records of an unknown type.
    Context = 8,
}

impl Role {
    /// Whether a [`Role::Tool`] message can answer it.
    pub fn is_call(self) -> bool {
        matches!(self, Self::Command | Self::Edit | Self::Call)
    }
}

/// How a command, edit or call ended. The numbers are stored in archives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, FromRepr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[repr(u8)]
pub enum Status {
    Ok = 1,
    Failed = 2,
    /// The user, a hook or a permission rule did not let it run.
    Refused = 3,
    /// It went on in the background, and nothing has said yet how it ended.
    Running = 4,
}

impl Status {
    pub fn of_exit_code(code: i32) -> Self {
        if code == 0 { Self::Ok } else { Self::Failed }
    }
}

/// What a file held around an edit, where the edits alone do not tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileStates {
    pub before: Option<String>,
    pub after: Option<String>,
}

/// What is known of a call once it has ended. What is left unset keeps its earlier value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub status: Option<Status>,
    /// Only a command takes it.
    pub exit_code: Option<i32>,
    /// Only an edit takes them.
    pub files: FileStates,
}

impl Outcome {
    pub fn exited(code: Option<i32>) -> Self {
        Self { status: code.map(Status::of_exit_code), exit_code: code, ..Self::default() }
    }
}

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        Self { status: Some(status), ..Self::default() }
    }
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
    /// The file that an edit changed.
    pub path: Option<String>,
    /// On a call and on its results. A result answers the nearest call before it that has this id. A
    /// call that makes several messages, as a patch of several files does, gives each the same id.
    pub call_id: Option<String>,
    /// A result whose whole text was in a side file that is gone. It must not replace the whole.
    pub is_preview: bool,
    pub outcome: Outcome,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            id: None,
            role,
            text,
            time: None,
            active: true,
            path: None,
            call_id: None,
            is_preview: false,
            outcome: Outcome::default(),
        }
    }

    pub fn command(line: impl Into<String>, exit_code: Option<i32>) -> Self {
        Self { outcome: Outcome::exited(exit_code), ..Self::new(Role::Command, line) }
    }

    pub fn edit(path: impl Into<String>, diff: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..Self::new(Role::Edit, diff) }
    }

    /// Its id comes from its text, so text that an agent injects again and again is kept once.
    pub fn context(text: impl Into<String>) -> Self {
        let message = Self::new(Role::Context, text);
        let id = format!("{:x}", xxh3_64(message.text.as_bytes()));
        message.with_id(id)
    }

    /// An empty id links nothing.
    pub fn of_call(self, call_id: &str) -> Self {
        Self { call_id: Some(call_id.to_owned()).filter(|id| !id.is_empty()), ..self }
    }

    /// Takes over what applies to its role.
    pub fn end(&mut self, outcome: &Outcome) {
        self.outcome.status = outcome.status.or(self.outcome.status);
        match self.role {
            Role::Command => self.outcome.exit_code = outcome.exit_code.or(self.outcome.exit_code),
            Role::Edit if outcome.files != FileStates::default() => {
                self.outcome.files = outcome.files.clone()
            }
            _ => {}
        }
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
    /// Where the session was launched. A continued reading does not move it, unless `has_moved`.
    pub cwd: Option<String>,
    /// The agent has moved the session to `cwd`.
    pub has_moved: bool,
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
    /// Totals for the whole session. They count only if it has no [requests](crate::Request).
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
    /// Not a conversation, but something that deja or deja-vu was asked to remember.
    Note,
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
    /// Was promoted from the parent, which is another agent's and so is named as `agent:id`.
    Note,
}
