//! What statistics are made from. Neither query reads a message unless roles are asked for.

use anyhow::Result;
use deja_adapters::{Kind, Role, Tokens};
use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::columns::RowExt;
use super::{Archive, Filter};
use crate::model::SessionNumber;

/// Messages are counted by the quarter of an hour, so that a chart need not read them all.
pub(super) const PERIOD: i64 = 15 * 60 * 1000;

/// What is counted of a session.
pub struct Summary {
    pub number: SessionNumber,
    pub agent: String,
    pub channel: Option<String>,
    pub project: Option<String>,
    pub model: Option<String>,
    pub kind: Kind,
    pub deleted: bool,
    pub archived: bool,
    pub updated: Option<Timestamp>,
    pub messages: u64,
    pub tool_calls: u64,
    pub tokens: Option<Tokens>,
}

/// A session's messages in one quarter of an hour, which lies within one day in every time zone.
pub struct Activity {
    pub session: SessionNumber,
    pub start: Option<Timestamp>,
    pub messages: u64,
}

impl Archive {
    /// The sessions that pass, in no order. If the filter names roles, only their messages count.
    pub fn summaries(&self, filter: &Filter) -> Result<Vec<Summary>> {
        let (condition, values) = filter.to_sql(self)?;
        let messages = match &filter.roles[..] {
            [] => "message_count".to_owned(),
            roles => format!(
                "(SELECT count(*) FROM messages WHERE session = sessions.id AND {})",
                has_role(roles)
            ),
        };
        let sql = format!(
            "SELECT id, agent, channel, project, model, kind, deleted, archived, updated,
                    {messages} AS messages, tool_calls, input_tokens, output_tokens, cached_tokens
             FROM sessions WHERE {condition} AND NOT excluded"
        );
        self.all(&sql, params_from_iter(values), |row| {
            Ok(Summary {
                number: row.get("id")?,
                agent: row.get("agent")?,
                channel: row.get("channel")?,
                project: row.get("project")?,
                model: row.get("model")?,
                kind: row.named("kind")?.unwrap_or_default(),
                deleted: row.get("deleted")?,
                archived: row.get("archived")?,
                updated: row.time("updated")?,
                messages: row.get("messages")?,
                tool_calls: row.get("tool_calls")?,
                tokens: row.tokens()?,
            })
        })
    }

    /// When every session's messages of these roles, or of any, were written. Some have no time.
    pub fn activity(&self, roles: &[Role]) -> Result<Vec<Activity>> {
        let sql = match roles {
            [] => format!("SELECT session, period * {PERIOD} AS start, messages FROM activity"),
            roles => format!(
                "SELECT session, time / {PERIOD} * {PERIOD} AS start, count(*) AS messages FROM messages
                 WHERE time IS NOT NULL AND {} GROUP BY 1, 2",
                has_role(roles)
            ),
        };
        self.all(&sql, [], |row| {
            Ok(Activity {
                session: row.get("session")?,
                start: row.time("start")?,
                messages: row.get("messages")?,
            })
        })
    }
}

fn has_role(roles: &[Role]) -> String {
    let numbers: Vec<String> = roles.iter().map(|&role| (role as u8).to_string()).collect();
    format!("role IN ({})", numbers.join(", "))
}
