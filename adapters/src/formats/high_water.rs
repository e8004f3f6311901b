//! Finds the sessions of a large database that may have changed, without looking at all its rows.
//!
//! A new row gets a higher id than every row that is there. So the bookmark names a few *anchors*,
//! rows a little before the end of each table, and the next reading goes back from the end until it
//! meets one. It then has all new rows, and the newest of the old ones, which a streaming reply
//! updates in place. The highest id alone would not do: SQLite uses ids again after a deletion, and
//! `VACUUM` changes them.
//!
//! An edit to an older row shows only if the session's own row changes too. A *full pass*, which
//! checks every session, finds the others.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::marks::hash;
use super::pages::PAGE_ROWS;
use super::sqlite::{Database, cells};
use crate::{ReadError, Reading, Source};

/// Up to this size a full pass takes a few milliseconds, so every reading makes one.
const SMALL_DATABASE_BYTES: u64 = 4 << 20;

pub(crate) const SECONDS_BETWEEN_FULL_PASSES: i64 = 24 * 60 * 60;

/// How many rows lie after the newest anchor. Their sessions are checked again.
const RECENT_ROWS: usize = 128;

/// The other anchors stand in if the newest is deleted or replaced.
const ROWS_BETWEEN_ANCHORS: usize = 64;

/// Changes the stamp of a large database once it has been left alone for a day. Otherwise the full
/// pass that its last changes are owed would wait for the agent's next write.
pub(crate) fn schedule_full_pass(source: &mut Source, now: Timestamp) {
    let idle = now.as_second().saturating_sub(source.modified);
    if source.size > SMALL_DATABASE_BYTES && idle > SECONDS_BETWEEN_FULL_PASSES {
        source.stamp = !source.stamp;
    }
}

/// What a row of messages says without its text.
pub(crate) struct RowHead {
    pub id: i64,
    /// A hash that tells the row from another that gets the same id.
    pub identity: u64,
    pub session: Option<String>,
}

/// A database with tables whose rows belong to sessions.
pub(crate) trait RowSource {
    /// What the database needs to know to query such a table.
    type Table<'t>: Copy;

    fn bytes(&mut self) -> Result<u64, ReadError>;

    /// Up to [`PAGE_ROWS`] rows, from this id downwards. `None` if the rows have no such ids.
    fn rows_from(
        &mut self,
        table: Self::Table<'_>,
        id: i64,
    ) -> Result<Option<Vec<RowHead>>, ReadError>;
}

/// A row's id and identity.
type Anchor = (i64, u64);

#[derive(Serialize, Deserialize)]
struct Bookmark {
    /// When the last full pass began, in seconds since 1970.
    full_pass: i64,
    /// For each table, newest first.
    anchors: Vec<Vec<Anchor>>,
}

/// Which sessions' rows a reading must check.
pub(crate) enum Pass {
    /// Those with new or recent rows, besides any whose own row has changed.
    Quick(HashSet<String>),
    /// All, because the database is small or its anchors are of no use.
    Full,
    /// All, because the last full pass is a day old.
    Daily,
}

impl Pass {
    /// Also sets the reading's bookmark. Call it before anything else is read, so that what the
    /// agent writes meanwhile lies after the new anchors.
    pub(crate) fn begin<D: RowSource>(
        database: &mut D,
        tables: &[D::Table<'_>],
        reading: &mut Reading,
    ) -> Result<Self, ReadError> {
        if database.bytes()? <= SMALL_DATABASE_BYTES {
            return Ok(Self::Full);
        }
        let now = Timestamp::now().as_second();
        let earlier = reading.earlier.bookmark.as_deref();
        let earlier = earlier.and_then(|json| serde_json::from_str::<Bookmark>(json).ok());
        let earlier = earlier.filter(|it| it.anchors.len() == tables.len());
        let mut pass = match earlier.as_ref().map(|it| now.saturating_sub(it.full_pass)) {
            Some(0..SECONDS_BETWEEN_FULL_PASSES) => Self::Quick(HashSet::new()),
            Some(_) => Self::Daily,
            None => Self::Full,
        };
        let mut anchors = Vec::new();
        for (index, &table) in tables.iter().enumerate() {
            let known = earlier.as_ref().map_or(&[][..], |it| &it.anchors[index]);
            match pass.add_table(known, |id| database.rows_from(table, id)) {
                Ok(Some(new)) => anchors.push(new),
                Err(error) if error.is_transient() => return Err(error),
                // A damaged page must cost only the sessions that have rows on it.
                Ok(None) | Err(_) => return Ok(Self::Full),
            }
        }
        let full_pass = earlier.filter(|_| pass.is_quick()).map_or(now, |it| it.full_pass);
        reading.set_bookmark(serde_json::to_string(&Bookmark { full_pass, anchors })?);
        Ok(pass)
    }

    pub(crate) fn is_quick(&self) -> bool {
        matches!(self, Self::Quick(_))
    }

    pub(crate) fn checks(&self, session: &str) -> bool {
        match self {
            Self::Quick(sessions) => sessions.contains(session),
            Self::Full | Self::Daily => true,
        }
    }

    /// Adds the sessions of the rows after the `known` anchors, and returns the table's new anchors.
    fn add_table(
        &mut self,
        known: &[Anchor],
        mut rows_from: impl FnMut(i64) -> Result<Option<Vec<RowHead>>, ReadError>,
    ) -> Result<Option<Vec<Anchor>>, ReadError> {
        let Some(mut rows) = rows_from(i64::MAX)? else { return Ok(None) };
        let anchors = rows.iter().skip(RECENT_ROWS).step_by(ROWS_BETWEEN_ANCHORS);
        let anchors = anchors.map(|row| (row.id, row.identity)).collect();
        let lowest = known.last().map_or(i64::MIN, |&(id, _)| id);
        let mut from = i64::MAX;
        while let Self::Quick(sessions) = self {
            let is_anchor = |row: &RowHead| known.contains(&(row.id, row.identity));
            let anchor = rows.iter().position(is_anchor);
            let next = rows.get(PAGE_ROWS - 1).and_then(|last| last.id.checked_sub(1));
            rows.truncate(anchor.unwrap_or(PAGE_ROWS));
            sessions.extend(rows.drain(..).filter_map(|row| row.session));
            match next {
                _ if anchor.is_some() => break,
                // The table had too few rows for an anchor, and all that it has now were seen.
                None if known.is_empty() => break,
                Some(next) if (lowest..from).contains(&next) => {
                    let Some(page) = rows_from(next)? else { return Ok(None) };
                    (rows, from) = (page, next);
                }
                _ => *self = Self::Full,
            }
        }
        Ok(Some(anchors))
    }
}

/// A SQLite table whose rows belong to sessions. Its columns should come before any long text in a
/// row, which SQLite would have to read through.
#[derive(Clone, Copy)]
pub(crate) struct SqliteRows<'a> {
    pub table: &'a str,
    /// SQL for the id of the row's session.
    pub session: &'a str,
    /// SQL for a value that tells the rows of a session apart.
    pub identity: &'a str,
}

impl RowSource for Database<'_> {
    type Table<'t> = SqliteRows<'t>;

    fn bytes(&mut self) -> Result<u64, ReadError> {
        Ok(self.size())
    }

    fn rows_from(&mut self, rows: SqliteRows, id: i64) -> Result<Option<Vec<RowHead>>, ReadError> {
        let SqliteRows { table, session, identity } = rows;
        let sql = format!(
            "SELECT rowid, {session}, {identity} FROM {table} WHERE rowid <= ?
             ORDER BY rowid DESC LIMIT {PAGE_ROWS}"
        );
        self.read(|connection| {
            let has_rowids = "SELECT 1 FROM pragma_table_list(?) WHERE type = 'table' AND NOT wr";
            if !connection.prepare_cached(has_rowids)?.exists([table])? {
                return Ok(None);
            }
            let mut statement = connection.prepare_cached(&sql)?;
            let rows = statement.query_map([id], |row| {
                let [_, session, identity] = cells(row);
                Ok(RowHead {
                    id: row.get(0)?,
                    identity: hash((session.text(), identity.text())),
                    session: session.string(),
                })
            })?;
            Ok(Some(rows.collect::<Result<_, _>>()?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_database_looks_changed_once_after_a_quiet_day() {
        let stamp = |size, hours: i64| {
            let mut source = Source::on_server(Default::default(), 7);
            (source.size, source.modified) = (size, 0);
            schedule_full_pass(&mut source, Timestamp::from_second(hours * 3600).unwrap());
            source.stamp
        };
        assert_eq!([0, 23, 25, 1000].map(|hours| stamp(1 << 30, hours)), [7, 7, !7, !7]);
        assert_eq!(stamp(1 << 20, 25), 7);
    }
}
