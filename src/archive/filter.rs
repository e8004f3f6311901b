//! Choosing sessions by what is known about them.

use anyhow::Result;
use deja_adapters::{Kind, Role};
use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;

use super::{Archive, SessionId};

/// A session passes if it meets every condition that is set. Letter case never matters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Any of these.
    pub agents: Vec<&'static str>,
    /// All of these.
    pub projects: Vec<Project>,
    pub branch: Option<String>,
    pub profile: Option<String>,
    pub channel: Option<String>,
    pub kind: Option<Kind>,
    pub tag: Option<String>,
    pub machine: Option<String>,
    /// Part of the model's name.
    pub model: Option<String>,
    /// Last used at or after this time.
    pub since: Option<Timestamp>,
    /// Started before this time.
    pub until: Option<Timestamp>,
    /// Last used before this time.
    pub idle_since: Option<Timestamp>,
    pub only_deleted: bool,
    /// Has no message.
    pub only_empty: bool,
    pub session: Option<SessionId>,
    /// Has a message of any of these roles.
    pub roles: Vec<Role>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Project {
    /// The project of this name or, if there is none, those whose name holds it.
    Named(String),
    /// This folder, what lies beneath it, and the worktrees of a repository there.
    Within(String),
    /// The same, and every clone of `remote`.
    Repository { root: String, remote: String },
}

impl Filter {
    /// The agent, if just one is chosen. It tells apart sessions that have the same id.
    pub fn only_agent(&self) -> Option<&'static str> {
        if let [agent] = self.agents[..] { Some(agent) } else { None }
    }

    pub(super) fn to_sql(&self, archive: &Archive) -> Result<(String, Vec<Value>)> {
        let (mut sql, mut values) = (String::from("1"), Vec::new());
        let folded = |text: &str| Value::from(text.to_lowercase());
        let time = |time: Timestamp| Value::from(time.as_millisecond());

        for project in &self.projects {
            const WITHIN: &str = "instr(cwd || '/', ?) = 1 OR instr(repository || '/', ?) = 1";
            let folder = |path: &str| Value::from(format!("{}/", path.trim_end_matches('/')));
            let (condition, value) = match project {
                Project::Named(name) if archive.has_project(name)? => {
                    ("folded(project) = ?", folded(name))
                }
                Project::Named(name) if name.contains('/') => {
                    ("instr(folded(cwd), ?)", folded(name))
                }
                Project::Named(name) => ("instr(folded(project), ?)", folded(name)),
                Project::Within(path) | Project::Repository { root: path, .. } => {
                    (WITHIN, folder(path))
                }
            };
            let mut remotes = archive.remotes_where(condition, &value)?;
            if let Project::Repository { remote, .. } = project {
                remotes.push(remote.clone());
            }
            values.extend([value, list(remotes.into_iter()).unwrap_or(Value::Null)]);
            let condition = condition.replace('?', &format!("?{}", values.len() - 1));
            sql += &format!(
                " AND ({condition} OR remote IN (SELECT value FROM json_each(?{})))",
                values.len()
            );
        }
        let mut require = |condition: &str, value: Option<Value>| {
            if let Some(value) = value {
                values.push(value);
                sql += &format!(" AND ({})", condition.replace('?', &format!("?{}", values.len())));
            }
        };
        require("agent IN (SELECT value FROM json_each(?))", list(self.agents.iter().copied()));
        require("folded(branch) = ?", self.branch.as_deref().map(folded));
        require("folded(ifnull(profile, 'default')) = ?", self.profile.as_deref().map(folded));
        require("folded(channel) = ?", self.channel.as_deref().map(folded));
        require(
            "instr(' ' || tags || ' ', ' ' || ? || ' ')",
            self.tag.as_deref().map(|tag| folded(tag.trim_start_matches('#'))),
        );
        require(
            "machine IN (SELECT number FROM machines WHERE folded(name) = ?)",
            self.machine.as_deref().map(folded),
        );
        require("kind = ?", self.kind.map(|kind| kind.to_string().into()));
        require("instr(folded(model), ?)", self.model.as_deref().map(folded));
        require("updated >= ?", self.since.map(time));
        require("started < ?", self.until.map(time));
        require("updated < ?", self.idle_since.map(time));
        require("deleted = ?", self.only_deleted.then_some(true.into()));
        require("message_count = ?", self.only_empty.then_some(0.into()));
        require("id = ?", self.session.map(Value::from));
        require(
            "EXISTS (SELECT 1 FROM messages WHERE session = sessions.id
                     AND role IN (SELECT value FROM json_each(?)))",
            list(self.roles.iter().map(|&role| role as u8)),
        );
        Ok((sql, values))
    }
}

impl Archive {
    /// One repository may lie under another path or name elsewhere, but has the same origin.
    fn remotes_where(&self, condition: &str, value: &Value) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT DISTINCT remote FROM sessions INDEXED BY sessions_by_remote
             WHERE remote IS NOT NULL AND ({})",
            condition.replace('?', "?1")
        );
        self.all(&sql, [value], |row| row.get(0))
    }

    pub fn has_project(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE project = ? COLLATE NOCASE ";
        Ok(self.value::<u8>(sql, [name])?.is_some())
    }
}

/// A JSON array, or nothing if there are no items.
fn list(items: impl ExactSizeIterator<Item: Into<serde_json::Value>>) -> Option<Value> {
    (items.len() > 0).then(|| serde_json::Value::from_iter(items).to_string().into())
}

/// Adds `folded`, because SQLite's `lower` knows only ASCII, and `undated`, the agent's own id in a key.
pub(super) fn register_functions(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_scalar_function("undated", 1, FunctionFlags::default(), |call| {
        Ok(call.get_raw(0).as_str().ok().map(|key| deja_adapters::own_id(key).to_owned()))
    })?;
    connection.create_scalar_function("folded", 1, FunctionFlags::default(), |call| {
        Ok(call.get_raw(0).as_str().ok().map(str::to_lowercase))
    })
}
