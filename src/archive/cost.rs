//! What a report of costs is made from: every request that counts, and who made it.

use anyhow::Result;
use deja_adapters::Usage;
use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::{Archive, Filter};
use crate::model::SessionNumber;

/// A request, or all that a session used if its agent recorded only that.
pub struct Charge<'a> {
    pub session: SessionNumber,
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
}

impl Archive {
    /// Visits what the sessions that pass have used, within the filter's dates and with its models. Each
    /// request comes by itself, because its price depends on its size.
    pub fn each_charge(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Charge) -> Result<()>,
    ) -> Result<()> {
        let (sessions, condition, values) = filter.to_request_sql(self)?;
        let sql = format!(
            "SELECT * FROM (
                 SELECT s.id, ifnull(r.time, s.updated) AS moment, ifnull(r.model, s.model) AS name,
                        input, output, cache_read, cache_write, cache_write_1h, cost, 0
                 FROM ({sessions}) s CROSS JOIN requests r ON r.session = s.id WHERE NOT is_copy
                 UNION ALL
                 SELECT id, updated, model, input_tokens, output_tokens, cached_tokens, 0, 0, NULL, 1
                 FROM ({sessions}) WHERE NOT has_requests AND input_tokens + output_tokens + cached_tokens > 0)
             WHERE {condition}"
        );
        let mut select = self.connection.prepare_cached(&sql)?;
        let mut rows = select.query(params_from_iter(values))?;
        // By position, since looking up a column's name takes longer than the rest of a row.
        while let Some(row) = rows.next()? {
            let time = row.get::<_, Option<i64>>(1)?;
            visit(Charge {
                session: row.get(0)?,
                time: time.and_then(|time| Timestamp::from_millisecond(time).ok()),
                model: row.get_ref(2)?.as_str_or_null()?,
                usage: Usage {
                    input: row.get(3)?,
                    output: row.get(4)?,
                    cache_read: row.get(5)?,
                    cache_write: row.get(6)?,
                    cache_write_1h: row.get(7)?,
                },
                cost: row.get(8)?,
                is_session_total: row.get(9)?,
            })?;
        }
        Ok(())
    }

    pub fn spender(&self, session: SessionNumber) -> Result<Spender> {
        let sql =
            "SELECT agent, project, (SELECT name FROM machines WHERE number = machine) AS machine
                   FROM sessions WHERE id = ?";
        Ok(self.connection.prepare_cached(sql)?.query_row([session], |row| {
            Ok(Spender {
                agent: row.get("agent")?,
                project: self.masked_column(row, "project")?,
                machine: self.masked_column(row, "machine")?,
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
