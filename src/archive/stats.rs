//! What statistics are made from. No query reads a message unless roles are asked for, and none
//! counts context, or what a session copied from another.

use anyhow::Result;
use deja_adapters::{Kind, Role, Tokens};
use jiff::Timestamp;
use rusqlite::params_from_iter;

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
    /// The last that it used.
    pub model: Option<String>,
    /// Those of its requests, a line for each.
    pub models: String,
    pub kind: Kind,
    pub deleted: bool,
    pub archived: bool,
    pub updated: Option<Timestamp>,
    pub messages: u64,
    pub tool_calls: u64,
    /// Only full statistics fill this in.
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
            [] => "message_count - copied_messages".to_owned(),
            roles => format!(
                "(SELECT count(*) FROM messages WHERE session = sessions.id AND NOT is_copy AND {})",
                has_role(roles)
            ),
        };
        let sql = format!(
            "SELECT id, agent, channel, project, model, models, kind, deleted, archived, updated,
                    {messages}, tool_calls - copied_calls
             FROM sessions WHERE {condition} AND NOT excluded"
        );
        // By position, since looking up a column's name takes longer than the rest of a row.
        self.all(&sql, params_from_iter(values), |row| {
            let text = |index| row.get(index).map(|it: Option<_>| it.map(|it| self.masked(it)));
            Ok(Summary {
                number: row.get(0)?,
                agent: row.get(1)?,
                channel: text(2)?,
                project: text(3)?,
                model: text(4)?,
                models: text(5)?.unwrap_or_default(),
                kind: row.get_ref(6)?.as_str()?.parse().unwrap_or_default(),
                deleted: row.get(7)?,
                archived: row.get(8)?,
                updated: time(row.get(9)?),
                messages: row.get(10)?,
                tool_calls: row.get(11)?,
                tokens: None,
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
            Ok(Activity { session: row.get(0)?, start: time(row.get(1)?), messages: row.get(2)? })
        })
    }
}

fn time(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds?).ok()
}

pub(super) fn has_role(roles: &[Role]) -> String {
    let numbers: Vec<String> = roles.iter().map(|&role| (role as u8).to_string()).collect();
    format!("role IN ({})", numbers.join(", "))
}
