//! The rows of Hermes's two tables, whichever database they come from.

use jiff::Timestamp;

#[derive(Hash)]
pub(super) struct SessionRow {
    pub id: String,
    pub source: Option<String>,
    pub chat_type: Option<String>,
    pub title: Option<String>,
    pub title_source: Option<String>,
    pub parent_id: Option<String>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub end_reason: Option<String>,
    pub model: Option<String>,
    /// JSON.
    pub model_config: Option<String>,
    pub cwd: Option<String>,
    pub git_repo_root: Option<String>,
    pub git_branch: Option<String>,
    pub archived: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// The prompt is large and seldom needed, but its arrival is a change.
    pub has_system_prompt: bool,
}

/// It has no id, because Hermes may delete a session's rows and insert them again.
#[derive(Hash)]
pub(super) struct MessageRow {
    pub role: String,
    /// Plain text, or a marker and JSON.
    pub content: String,
    pub reasoning: Option<String>,
    /// JSON.
    pub tool_calls: Option<String>,
    pub tool_call_id: Option<String>,
    pub time: Option<Timestamp>,
    pub state: State,
    pub is_summary: bool,
    pub hidden: bool,
    /// The same in a message and its copies. Older releases have none.
    pub uid: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum State {
    Active,
    Compacted,
    /// Taken back with `/undo`, or replaced by a copy.
    Withdrawn,
}

impl State {
    pub fn new(active: Option<bool>, compacted: Option<bool>) -> Self {
        match (active, compacted) {
            (Some(true) | None, _) => Self::Active,
            (Some(false), Some(true)) => Self::Compacted,
            (Some(false), _) => Self::Withdrawn,
        }
    }
}
