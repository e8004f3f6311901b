//! The rows of Hermes's sessions and messages, whichever database they come from.

use std::collections::HashMap;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::usage::{Sum, UsageRow};
use crate::formats::high_water::Pass;
use crate::formats::sqlite::Cell;
use crate::{Environment, ReadError, Reading};

/// SQLite or PostgreSQL.
pub(super) trait Backend {
    /// Whether [`RowStats`] also change when an edit keeps a row's length.
    const STATS_DETECT_EVERY_EDIT: bool;

    /// See [`Pass::begin`].
    fn begin_pass(&mut self, reading: &mut Reading) -> Result<Pass, ReadError>;

    /// Every session; `None` stands for a row without an id.
    fn sessions(&mut self) -> Result<Vec<Option<SessionRow>>, ReadError>;

    /// The statistics of every session that has messages, by id.
    fn row_stats(&mut self) -> Result<HashMap<String, RowStats>, ReadError>;

    fn row_stats_of(&mut self, session: &str) -> Result<RowStats, ReadError>;

    /// A session's messages, in the order in which they were written.
    fn messages(
        &mut self,
        session: &str,
        stats: Option<RowStats>,
    ) -> Result<Vec<MessageRow>, ReadError>;

    fn system_prompt(&mut self, session: &str) -> Result<Option<String>, ReadError>;
}

/// Statistics of a session's message rows, which can be collected without loading their text.
#[derive(Clone, Copy)]
pub(super) struct RowStats {
    /// Changes when a row is added or removed, changes its length, or becomes active or inactive.
    pub fingerprint: u64,
    pub bytes: u64,
    pub last_id: i64,
    pub first_id: i64,
    pub rows: usize,
}

impl RowStats {
    pub const EMPTY: Self =
        Self { fingerprint: 0, bytes: 0, last_id: i64::MIN, first_id: i64::MAX, rows: 0 };

    pub fn of_row(id: i64, lengths: [Cell; 4]) -> Self {
        let [a, b, c, d] = lengths.map(|length| length.integer().unwrap_or(0));
        let fingerprint = xxh3_64([id, a, b, c, d].map(i64::to_le_bytes).as_flattened());
        let bytes = (a + b + c + d).unsigned_abs();
        Self { fingerprint, bytes, last_id: id, first_id: id, rows: 1 }
    }

    pub fn add(&mut self, other: Self) {
        self.fingerprint = self.fingerprint.wrapping_add(other.fingerprint);
        self.bytes += other.bytes;
        self.last_id = self.last_id.max(other.last_id);
        self.first_id = self.first_id.min(other.first_id);
        self.rows += other.rows;
    }
}

#[derive(Hash)]
pub(super) struct SessionRow {
    pub id: String,
    pub source: Option<String>,
    /// The chat that a gateway session belongs to.
    pub session_key: Option<String>,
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
    /// Hermes's own counts of messages and of `/undo`s, which show a change to old rows.
    pub counters: [Option<i64>; 2],
    pub sum: Sum,
    pub usage_rows: Vec<UsageRow>,
    /// The prompt is large and seldom needed, so only its presence is hashed to detect a change.
    pub has_system_prompt: bool,
}

/// It has no id, because Hermes may delete a session's rows and insert them again.
#[derive(Hash)]
pub(super) struct MessageRow {
    pub role: String,
    /// Plain text, or a marker and JSON.
    pub content: String,
    /// What the model was sent, if Hermes added to the content.
    pub api_content: Option<String>,
    pub reasoning: Option<String>,
    /// JSON.
    pub tool_calls: Option<String>,
    pub tool_call_id: Option<String>,
    pub time: Option<Timestamp>,
    pub state: State,
    pub is_summary: bool,
    pub display_kind: Option<String>,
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

pub(super) const SESSION_COLUMNS: &str =
    "id, source, chat_type, title, title_source, parent_session_id,
    started_at, ended_at, end_reason, model, model_config, cwd, git_repo_root, git_branch,
    archived, session_key, message_count, rewind_count, input_tokens, output_tokens,
    cache_read_tokens, cache_write_tokens, estimated_cost_usd, actual_cost_usd";

impl SessionRow {
    /// From [`SESSION_COLUMNS`] and the length of the system prompt; `None` without an id.
    pub fn new(cells: [Cell; 25], environment: &Environment) -> Option<Self> {
        let [id, source, chat_type, title, title_source, parent_id, rest @ ..] = cells;
        let [started, ended, end_reason, model, model_config, cwd, root, branch, rest @ ..] = rest;
        let [archived, session_key, messages, rewinds, sum @ .., prompt_length] = rest;
        Some(Self {
            id: id.string()?,
            source: source.string(),
            session_key: session_key.string(),
            chat_type: chat_type.string(),
            title: title.string(),
            title_source: title_source.string(),
            parent_id: parent_id.string(),
            started: started.time(environment),
            ended: ended.time(environment),
            end_reason: end_reason.string(),
            model: model.string(),
            model_config: model_config.string(),
            cwd: cwd.string(),
            git_repo_root: root.string(),
            git_branch: branch.string(),
            archived: archived.flag().unwrap_or(false),
            counters: [messages, rewinds].map(Cell::integer),
            sum: Sum::new(sum),
            usage_rows: Vec::new(),
            has_system_prompt: prompt_length.integer().is_some(),
        })
    }
}

/// Gives each session its rows of the usage table.
pub(super) fn attach_usage(sessions: &mut [Option<SessionRow>], rows: Vec<(String, UsageRow)>) {
    let mut by_id: HashMap<_, _> =
        sessions.iter_mut().flatten().map(|it| (it.id.as_str(), &mut it.usage_rows)).collect();
    for (session, row) in rows {
        if let Some(rows) = by_id.get_mut(session.as_str()) {
            rows.push(row);
        }
    }
    by_id.into_values().for_each(|rows| rows.sort_by_key(UsageRow::order));
}

pub(super) const MESSAGE_COLUMNS: &str = "role, content, reasoning, reasoning_content, tool_calls,
    tool_call_id, timestamp, active, compacted, _compressed_summary, display_kind, message_uid,
    api_content";

impl MessageRow {
    /// From [`MESSAGE_COLUMNS`].
    pub fn new(cells: [Cell; 13], environment: &Environment) -> Self {
        let [role, content, reasoning, reasoning_content, tool_calls, rest @ ..] = cells;
        let [tool_call_id, time, active, compacted, is_summary, display_kind, uid, api_content] =
            rest;
        Self {
            role: role.string().unwrap_or_default(),
            content: content.string().unwrap_or_default(),
            api_content: api_content.string(),
            reasoning: reasoning.string().or_else(|| reasoning_content.string()),
            tool_calls: tool_calls.string(),
            tool_call_id: tool_call_id.string(),
            time: time.time(environment),
            state: State::new(active.flag(), compacted.flag()),
            is_summary: is_summary.flag().unwrap_or(false),
            display_kind: display_kind.string(),
            uid: uid.string(),
        }
    }
}
