//! What statistics are made from. Neither query reads a message unless roles are asked for.

use anyhow::Result;
use deja_adapters::{Kind, Role, Tokens};
use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::activity::PERIOD;
use super::messages::timestamp;
use super::{Archive, Filter, SessionId};

/// What is counted of a session.
pub struct Summary {
    pub number: SessionId,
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
    pub session: SessionId,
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
                    {messages}, tool_calls, input_tokens, output_tokens, cached_tokens
             FROM sessions WHERE {condition} AND NOT excluded"
        );
        self.all(&sql, params_from_iter(values), |row| {
            Ok(Summary {
                number: row.get(0)?,
                agent: row.get(1)?,
                channel: row.get(2)?,
                project: row.get(3)?,
                model: row.get(4)?,
                kind: row.get_ref(5)?.as_str()?.parse().unwrap_or_default(),
                deleted: row.get(6)?,
                archived: row.get(7)?,
                updated: timestamp(row.get(8)?),
                messages: row.get(9)?,
                tool_calls: row.get(10)?,
                tokens: match row.get(11)? {
                    Some(input) => {
                        Some(Tokens { input, output: row.get(12)?, cached: row.get(13)? })
                    }
                    None => None,
                },
            })
        })
    }

    /// When every session's messages of these roles, or of any, were written. Some have no time.
    pub fn activity(&self, roles: &[Role]) -> Result<Vec<Activity>> {
        let sql = match roles {
            [] => "SELECT session, period, messages FROM activity".to_owned(),
            roles => format!(
                "SELECT session, time / {PERIOD}, count(*) FROM messages
                 WHERE time IS NOT NULL AND {} GROUP BY 1, 2",
                has_role(roles)
            ),
        };
        self.all(&sql, [], |row| {
            let start = timestamp(row.get::<_, i64>(1)?.checked_mul(PERIOD));
            Ok(Activity { session: row.get(0)?, start, messages: row.get(2)? })
        })
    }
}

fn has_role(roles: &[Role]) -> String {
    let numbers: Vec<String> = roles.iter().map(|&role| (role as u8).to_string()).collect();
    format!("role IN ({})", numbers.join(", "))
}
