//! Choosing sessions by what is known about them.

use anyhow::Result;
use deja_adapters::{Kind, NOTES_AGENT, Role, SessionKey};
use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;

use super::Archive;
use crate::common::paths::{comparable, has_other_spellings, is_windows_path};
use crate::model::project::project_name;
use crate::model::{DEJA_VU_GLOBAL, SessionNumber};

/// A session passes if it meets every condition that is set. A list is met by any of its values, and an
/// empty one is not set. Letter case never matters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub agents: Vec<&'static str>,
    pub projects: Vec<Project>,
    /// The project that the user is in. It narrows `projects`, and does not add to them.
    pub here: Option<Project>,
    /// A project includes neither the other clones of its repository, nor folders that only start like it.
    pub is_exact: bool,
    pub branches: Vec<String>,
    pub profiles: Vec<String>,
    pub channels: Vec<String>,
    pub kinds: Vec<Kind>,
    pub tags: Vec<String>,
    pub machines: Vec<String>,
    /// Parts of the names of models that it used. One in double quotes is a whole name.
    pub models: Vec<String>,
    /// Last used at or after this time.
    pub since: Option<Timestamp>,
    /// Started before this time.
    pub until: Option<Timestamp>,
    /// Last used before this time.
    pub idle_since: Option<Timestamp>,
    pub only_deleted: bool,
    /// Has no message.
    pub only_empty: bool,
    pub session: Option<SessionNumber>,
    /// Has a message of any of these roles.
    pub roles: Vec<Role>,
    pub notes: Notes,
}

/// Whether notes can pass a filter. They are stored as sessions, but no one would count them as such.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Notes {
    /// Only if the filter names their kind, their agent or one of them.
    #[default]
    IfNamed,
    Included,
    /// The notes for every project also pass as any project's.
    WithGlobal,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Project {
    /// The project of this name or, if there is none, those whose name holds it. A name in double quotes
    /// is that project alone, without the clones of its repository that have another name.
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

    /// Whether a request to this model counts.
    pub fn admits_model(&self, name: Option<&str>) -> bool {
        let line = || format!("\n{}\n", name.unwrap_or_default().to_lowercase());
        self.models.is_empty() || self.model_patterns().any(|pattern| line().contains(&pattern))
    }

    /// Whether a request that was made then counts.
    pub fn admits_time(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
    }

    /// What to look for among names that each stand on a line of their own.
    fn model_patterns(&self) -> impl ExactSizeIterator<Item = String> {
        let pattern = |model: &String| match unquoted(model) {
            Some(whole) => format!("\n{}\n", whole.to_lowercase()),
            None => model.to_lowercase(),
        };
        self.models.iter().map(pattern)
    }

    fn admits_notes(&self) -> bool {
        self.notes != Notes::IfNamed
            || self.kinds.contains(&Kind::Note)
            || self.agents.contains(&NOTES_AGENT)
            || self.session.is_some()
    }

    pub(super) fn to_sql(&self, archive: &Archive) -> Result<(String, Vec<Value>)> {
        let (mut sql, mut values) = (String::from("1"), Vec::new());
        let time = |time: Timestamp| Value::from(time.as_millisecond());

        for any_of in [&self.projects[..], self.here.as_slice()] {
            let mut conditions = Vec::new();
            for project in any_of {
                let (condition, value) = project.to_sql(archive, self.is_exact)?;
                let remotes = if self.is_exact { Vec::new() } else { project.remotes(archive)? };
                values.extend([value, list(remotes.into_iter()).unwrap_or(Value::Null)]);
                let (condition, remotes) =
                    (condition.replace('?', &format!("?{}", values.len() - 1)), values.len());
                conditions.push(format!(
                    "{condition} OR remote IN (SELECT value FROM json_each(?{remotes}))"
                ));
                if let Some(name) =
                    project.folder_name().filter(|_| self.notes == Notes::WithGlobal)
                {
                    // Such a note has a project's name in place of a folder.
                    values.push(name.to_lowercase().into());
                    conditions.push(format!(
                        r"kind = 'note' AND cwd NOT GLOB '[/\]*' AND cwd NOT GLOB '?:[/\]*'
                          AND folded(project) = ?{}",
                        values.len()
                    ));
                }
            }
            if !conditions.is_empty() {
                conditions.extend((self.notes == Notes::WithGlobal).then(|| {
                    format!(
                        "kind = 'note'
                         AND (cwd IS NULL OR cwd = '{DEJA_VU_GLOBAL}' AND native_id LIKE 'deja-%')"
                    )
                }));
                sql += &format!(" AND ({})", conditions.join(" OR "));
            }
        }
        if !self.admits_notes() {
            sql += " AND kind <> 'note'";
        }
        let mut require = |condition: &str, value: Option<Value>| {
            if let Some(value) = value {
                values.push(value);
                sql += &format!(" AND ({})", condition.replace('?', &format!("?{}", values.len())));
            }
        };
        require("agent IN (SELECT value FROM json_each(?))", list(self.agents.iter().copied()));
        require("folded(branch) IN (SELECT value FROM json_each(?))", folded_list(&self.branches));
        require(
            "folded(ifnull(profile, 'default')) IN (SELECT value FROM json_each(?))",
            folded_list(&self.profiles),
        );
        require("folded(channel) IN (SELECT value FROM json_each(?))", folded_list(&self.channels));
        require(
            "EXISTS (SELECT 1 FROM json_each(?)
                     WHERE instr(' ' || tags || ' ', ' ' || ltrim(value, '#') || ' '))",
            folded_list(&self.tags),
        );
        require(
            "machine IN (SELECT number FROM machines
                         WHERE folded(name) IN (SELECT value FROM json_each(?)))",
            folded_list(&self.machines),
        );
        require(
            "kind IN (SELECT value FROM json_each(?))",
            list(self.kinds.iter().map(Kind::to_string)),
        );
        require(
            "EXISTS (SELECT 1 FROM json_each(?)
                     WHERE instr(folded(char(10) || concat_ws(char(10), model, models) || char(10)), value))",
            list(self.model_patterns()),
        );
        require("updated >= ?", self.since.map(time));
        require("started < ?", self.until.map(time));
        require("updated < ?", self.idle_since.map(time));
        require("deleted = ?", self.only_deleted.then_some(true.into()));
        require("message_count = ?", self.only_empty.then_some(0.into()));
        require("id = ?", self.session.map(|number| number.0.into()));
        require(
            "EXISTS (SELECT 1 FROM messages WHERE session = sessions.id
                     AND role IN (SELECT value FROM json_each(?)))",
            list(self.roles.iter().map(|&role| role as u8)),
        );
        Ok((sql, values))
    }
}

impl Project {
    fn folder_name(&self) -> Option<String> {
        match self {
            Self::Named(_) => None,
            Self::Within(folder) | Self::Repository { root: folder, .. } => project_name(folder),
        }
    }

    fn to_sql(&self, archive: &Archive, is_exact: bool) -> Result<(&'static str, Value)> {
        let (condition, value) = match self {
            Self::Named(name) if let Some(whole) = unquoted(name) => {
                ("folded(project) = ?", whole.to_lowercase())
            }
            Self::Named(name) if archive.has_project(name)? => {
                ("folded(project) = ?", name.to_lowercase())
            }
            Self::Named(name) if name.contains(['/', '\\']) && is_exact => (
                r"instr('/' || replace(folded(cwd), '\', '/') || '/', ?)",
                format!("/{}/", name.replace('\\', "/").trim_matches('/').to_lowercase()),
            ),
            Self::Named(name) if name.contains(['/', '\\']) => (
                r"instr(replace(folded(cwd), '\', '/'), ?)",
                name.replace('\\', "/").to_lowercase(),
            ),
            Self::Named(name) => ("instr(folded(project), ?)", name.to_lowercase()),
            // Only Windows is sure to ignore case, and an exact filter chooses what `forget` erases.
            Self::Within(folder) | Self::Repository { root: folder, .. }
                if is_windows_path(folder) || (has_other_spellings(folder) && !is_exact) =>
            {
                (
                    "instr(comparable(cwd) || '/', ?) = 1 OR instr(comparable(repository) || '/', ?) = 1",
                    format!("{}/", comparable(folder)),
                )
            }
            Self::Within(folder) | Self::Repository { root: folder, .. } => (
                "instr(cwd || '/', ?) = 1 OR instr(repository || '/', ?) = 1",
                format!("{}/", folder.trim_end_matches('/')),
            ),
        };
        Ok((condition, value.into()))
    }

    /// The origins of the repositories that it covers whole, which their clones share.
    fn remotes(&self, archive: &Archive) -> Result<Vec<String>> {
        let (condition, value) = match self {
            Self::Repository { remote, .. } => return Ok(vec![remote.clone()]),
            Self::Within(folder) if has_other_spellings(folder) => {
                ("comparable(repository) = ?", comparable(folder))
            }
            Self::Within(folder) => ("repository = ?", folder.trim_end_matches('/').to_owned()),
            Self::Named(name) => ("project = ? COLLATE NOCASE", name.clone()),
        };
        let sql = format!(
            "SELECT DISTINCT remote FROM sessions WHERE {condition} AND remote IS NOT NULL"
        );
        archive.column(&sql, [value])
    }
}

impl Archive {
    pub fn has_project(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE project = ? COLLATE NOCASE";
        self.exists(sql, [name])
    }
}

/// What stands between the double quotes, if the name is in them.
pub fn unquoted(name: &str) -> Option<&str> {
    name.strip_prefix('"')?.strip_suffix('"')
}

/// A JSON array, or nothing if there are no items.
fn list(items: impl ExactSizeIterator<Item: Into<serde_json::Value>>) -> Option<Value> {
    (items.len() > 0).then(|| serde_json::Value::from_iter(items).to_string().into())
}

fn folded_list(names: &[String]) -> Option<Value> {
    list(names.iter().map(|name| name.to_lowercase()))
}

/// Adds `folded`, because SQLite's `lower` knows only ASCII; `undated`, the agent's own id in a key; and
/// [`comparable`] for paths.
pub(super) fn register_functions(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_scalar_function("comparable", 1, FunctionFlags::default(), |call| {
        Ok(call.get_raw(0).as_str().ok().map(comparable))
    })?;
    connection.create_scalar_function("undated", 1, FunctionFlags::default(), |call| {
        Ok(call.get_raw(0).as_str().ok().map(|key| SessionKey::from(key).id().to_owned()))
    })?;
    connection.create_scalar_function("folded", 1, FunctionFlags::default(), |call| {
        Ok(call.get_raw(0).as_str().ok().map(str::to_lowercase))
    })
}
