//! What statistics are made from. No query reads a message unless roles are asked for, and none
//! counts context, or what a session copied from another.

use anyhow::Result;
use deja_adapters::{Kind, Role, Tokens};
use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::columns::RowExt;
use super::requests::TOKEN_SUMS;
use super::{Archive, Filter};
use crate::model::SessionNumber;

/// Messages are counted by the quarter of an hour, so that a chart need not read them all.
pub(super) const PERIOD: i64 = 15 * 60 * 1000;

/// What is counted of a session.
#[derive(Clone, Default)]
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
    /// The agent's total, if it recorded no requests.
    pub tokens: Option<Tokens>,
}

/// The tokens that a session used with one model, in one quarter of an hour.
pub struct Spending {
    pub session: SessionNumber,
    pub start: Option<Timestamp>,
    pub model: Option<String>,
    pub tokens: Tokens,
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
            [] => "message_count - copied_messages".to_owned(),
            roles => format!(
                "(SELECT count(*) FROM messages WHERE session = sessions.id AND NOT is_copy AND {})",
                has_role(roles)
            ),
        };
        let sql = format!(
            "SELECT id, agent, channel, project, model, kind, deleted, archived, updated,
                    {messages} AS messages, tool_calls - copied_calls AS tool_calls,
                    has_requests, input_tokens, output_tokens, cached_tokens
             FROM sessions WHERE {condition} AND NOT excluded"
        );
        self.all(&sql, params_from_iter(values), |row| {
            Ok(Summary {
                number: row.get("id")?,
                agent: row.get("agent")?,
                channel: self.masked_column(row, "channel")?,
                project: self.masked_column(row, "project")?,
                model: self.masked_column(row, "model")?,
                kind: row.named("kind")?.unwrap_or_default(),
                deleted: row.get("deleted")?,
                archived: row.get("archived")?,
                updated: row.time("updated")?,
                messages: row.get("messages")?,
                tool_calls: row.get("tool_calls")?,
                tokens: if row.get("has_requests")? { None } else { row.tokens()? },
            })
        })
    }

    /// Of the sessions that pass, the requests that were made within the filter's dates and with its models.
    pub fn spending(&self, filter: &Filter) -> Result<Vec<Spending>> {
        let (sessions, condition, values) = filter.to_request_sql(self)?;
        let sql = format!(
            "SELECT session, moment / {PERIOD} * {PERIOD} AS start, name AS model, {TOKEN_SUMS} FROM (
                 SELECT r.*, ifnull(r.time, s.updated) AS moment, ifnull(r.model, s.model) AS name
                 FROM ({sessions}) s CROSS JOIN requests r ON r.session = s.id WHERE NOT is_copy)
             WHERE {condition} GROUP BY 1, 2, 3"
        );
        self.all(&sql, params_from_iter(values), |row| {
            let tokens = row.tokens()?.unwrap_or_default();
            Ok(Spending {
                session: row.get("session")?,
                start: row.time("start")?,
                model: self.masked_column(row, "model")?,
                tokens,
            })
        })
    }

    /// When every session's messages of these roles, or of any, were written. Some have no time.
    pub fn activity(&self, roles: &[Role]) -> Result<Vec<Activity>> {
        let sql = match roles {
            [] => format!("SELECT session, period * {PERIOD} AS start, messages FROM activity"),
            roles => format!(
                "SELECT session, time / {PERIOD} * {PERIOD} AS start, count(*) AS messages FROM messages
                 WHERE time IS NOT NULL AND NOT is_copy AND {} GROUP BY 1, 2",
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

pub(super) fn has_role(roles: &[Role]) -> String {
    let numbers: Vec<String> = roles.iter().map(|&role| (role as u8).to_string()).collect();
    format!("role IN ({})", numbers.join(", "))
}
