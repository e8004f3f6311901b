//! What a report of costs is made from: every request that counts, and who made it.

use anyhow::Result;
use deja_adapters::Usage;
use jiff::Timestamp;

use super::Archive;
use crate::model::SessionNumber;

/// A request, or all that a session used if its agent recorded only that.
pub struct Charge<'a> {
    pub time: Option<Timestamp>,
    /// As it is stored. Pass it through [`Archive::masked`] before it is shown.
    pub model: Option<&'a str>,
    pub usage: Usage,
    /// In US dollars, if the agent recorded it.
    pub cost: Option<f64>,
    pub is_session_total: bool,
}

/// What a session's costs are listed under.
pub struct Spender {
    pub agent: String,
    pub project: Option<String>,
    pub machine: Option<String>,
    pub is_subagent: bool,
    /// Of the session's last change.
    pub revision: i64,
}

impl Archive {
    /// Visits what a session has used. Each request comes by itself, because its price depends on its size.
    pub fn each_charge(&self, session: SessionNumber, mut visit: impl FnMut(Charge)) -> Result<()> {
        let sql = "SELECT ifnull(r.time, s.updated), ifnull(r.model, s.model),
                          input, output, cache_read, cache_write, cache_write_1h, cost, 0
                   FROM sessions s CROSS JOIN requests r ON r.session = s.id WHERE s.id = ?1 AND NOT is_copy
                   UNION ALL
                   SELECT updated, model, input_tokens, output_tokens, cached_tokens, 0, 0, NULL, 1
                   FROM sessions
                   WHERE id = ?1 AND NOT has_requests AND input_tokens + output_tokens + cached_tokens > 0";
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query([session])?;
        // By position, since looking up a column's name takes longer than the rest of a row.
        while let Some(row) = rows.next()? {
            let time = row.get::<_, Option<i64>>(0)?;
            visit(Charge {
                time: time.and_then(|time| Timestamp::from_millisecond(time).ok()),
                model: row.get_ref(1)?.as_str_or_null()?,
                usage: Usage {
                    input: row.get(2)?,
                    output: row.get(3)?,
                    cache_read: row.get(4)?,
                    cache_write: row.get(5)?,
                    cache_write_1h: row.get(6)?,
                },
                cost: row.get(7)?,
                is_session_total: row.get(8)?,
            });
        }
        Ok(())
    }

    pub fn spender(&self, session: SessionNumber) -> Result<Spender> {
        let sql =
            "SELECT agent, project, (SELECT name FROM machines WHERE number = machine) AS machine,
                    relation IS 'subagent' AS is_subagent, revision
                   FROM sessions WHERE id = ?";
        Ok(self.connection.prepare_cached(sql)?.query_row([session], |row| {
            Ok(Spender {
                agent: row.get("agent")?,
                project: self.masked_column(row, "project")?,
                machine: self.masked_column(row, "machine")?,
                is_subagent: row.get("is_subagent")?,
                revision: row.get("revision")?,
            })
        })?)
    }

    /// The session that started this subagent, directly or through others. For any other session, itself.
    pub fn first_spawner(&self, session: SessionNumber) -> Result<SessionNumber> {
        let sql = "SELECT spawner.id FROM sessions own JOIN sessions spawner
                       ON (spawner.native_id, spawner.agent) = (own.parent, own.agent)
                   WHERE own.id = ? AND own.relation = 'subagent' AND NOT spawner.excluded";
        let mut line = vec![session];
        // A damaged store can name sessions as each other's parents.
        while let Some(spawner) = self.value(sql, [line[line.len() - 1]])?
            && !line.contains(&spawner)
        {
            line.push(spawner);
        }
        Ok(line[line.len() - 1])
    }
}
