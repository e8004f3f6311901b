//! Each session's requests to a model, and the token totals that follow from them.

use anyhow::Result;
use deja_adapters::Usage;
use jiff::Timestamp;

use super::columns::RowExt;
use super::{Archive, Writer};
use crate::model::{Origin, Request, SessionNumber};
use crate::redact::{Redacted, Redactor};

/// The columns of [`Tokens`](deja_adapters::Tokens), summed over requests.
const TOKEN_SUMS: &str = "ifnull(sum(input + cache_write + cache_write_1h), 0) AS input_tokens,
    ifnull(sum(output), 0) AS output_tokens, ifnull(sum(cache_read), 0) AS cached_tokens";

impl Archive {
    /// In the order in which they were made.
    pub fn requests(&self, session: SessionNumber) -> Result<Vec<Request>> {
        self.all("SELECT * FROM requests WHERE session = ? ORDER BY time, key", [session], |row| {
            let usage = Usage {
                input: row.get("input")?,
                output: row.get("output")?,
                cache_read: row.get("cache_read")?,
                cache_write: row.get("cache_write")?,
                cache_write_1h: row.get("cache_write_1h")?,
            };
            Ok(Request {
                key: row.get("key")?,
                time: row.time("time")?,
                model: row.get("model")?,
                usage,
                cost: row.get("cost")?,
            })
        })
    }
}

impl Writer<'_> {
    /// Of two versions of a request the one with more tokens is kept, since usage only grows while a reply
    /// streams. An origin that `is_current` may also correct what it gave before.
    pub fn save_requests(
        &self,
        session: SessionNumber,
        origin: Origin,
        is_current: bool,
        requests: &Redacted<Vec<Request>>,
    ) -> Result<()> {
        const VALUES: &str =
            "time, model, input, output, cache_read, cache_write, cache_write_1h, cost";
        let sql = format!(
            "INSERT INTO requests (session, key, origin, {VALUES}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT DO UPDATE SET (origin, {VALUES}) = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             WHERE ({VALUES}) IS NOT (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
               AND ((?12 AND origin = ?3) OR (?7, ?6, ?8) > (output, input, cache_read))"
        );
        let mut changed = 0;
        for Request { key, time, model, usage, cost } in requests.get() {
            let Usage { input, output, cache_read, cache_write, cache_write_1h } = usage;
            let time = time.map(Timestamp::as_millisecond);
            changed += self.execute(
                &sql,
                (
                    session,
                    key,
                    origin,
                    time,
                    model,
                    input,
                    output,
                    cache_read,
                    cache_write,
                    cache_write_1h,
                    cost,
                    is_current,
                ),
            )?;
        }
        if changed > 0 { self.count_tokens(session) } else { Ok(()) }
    }

    /// Deletes the requests from this origin that a new reading no longer gives.
    pub fn drop_requests(
        &self,
        session: SessionNumber,
        origin: Origin,
        is_gone: impl Fn(&Request) -> bool,
    ) -> Result<()> {
        let mut dropped = 0;
        for request in self.requests(session)?.into_iter().filter(is_gone) {
            let sql = "DELETE FROM requests WHERE session = ? AND key = ? AND origin = ?";
            dropped += self.execute(sql, (session, request.key, origin))?;
        }
        if dropped > 0 { self.count_tokens(session) } else { Ok(()) }
    }

    /// Sets the session's totals to the sums of the requests that it did not copy, and lists its models.
    pub(super) fn count_tokens(&self, session: SessionNumber) -> Result<()> {
        let sql = format!(
            "UPDATE sessions SET revision = ?2, has_requests = 1, (input_tokens, output_tokens, cached_tokens) =
                 (SELECT {TOKEN_SUMS} FROM requests WHERE session = ?1 AND NOT is_copy),
                 models = (SELECT group_concat(model, char(10))
                           FROM (SELECT DISTINCT model FROM requests WHERE session = ?1))
             WHERE id = ?1"
        );
        self.execute(&sql, (session, self.revision()?)).map(drop)
    }

    /// Returns the sessions whose requests changed.
    pub(super) fn redact_models(&self, redactor: &Redactor) -> Result<Vec<SessionNumber>> {
        let mut changed = Vec::new();
        for model in self
            .column::<String>("SELECT DISTINCT model FROM requests WHERE model IS NOT NULL", [])?
        {
            if redactor.would_change(&model) {
                changed.extend(self.column::<SessionNumber>(
                    "SELECT DISTINCT session FROM requests WHERE model = ?",
                    [&model],
                )?);
                self.execute(
                    "UPDATE requests SET model = ? WHERE model = ?",
                    [&*redactor.redact(&model), &model],
                )?;
            }
        }
        changed.iter().try_for_each(|&session| self.count_tokens(session))?;
        Ok(changed)
    }
}
