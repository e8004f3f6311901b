//! Rows copied out of a database, so that no transaction is open while they are decoded.

use std::borrow::Cow;

use rusqlite::params_from_iter;
use serde::Deserialize;

use super::chat::Chat;
use super::sqlite::{Cell, Database, Table};
use super::{json, marks};
use crate::{ReadError, Reading};

#[derive(Hash)]
pub(crate) struct Record(Vec<Option<String>>);

impl Record {
    /// The first `N` values, to be taken apart with a pattern.
    pub(crate) fn cells<const N: usize>(&self) -> [Cell<'_>; N] {
        std::array::from_fn(|index| Cell::of_text(self.0.get(index).and_then(Option::as_deref)))
    }

    /// The values as text, empty for `NULL`.
    pub(crate) fn texts<const N: usize>(&self) -> [&str; N] {
        std::array::from_fn(|index| self.0.get(index).and_then(Option::as_deref).unwrap_or(""))
    }

    /// The first value.
    pub(crate) fn id(&self) -> String {
        self.texts::<1>()[0].to_owned()
    }
}

impl Database<'_> {
    pub(crate) fn require(&mut self, table: &str, columns: &[&str]) -> Result<Table, ReadError> {
        self.read(|connection| Table::require(connection, table, columns))
    }

    pub(crate) fn find(&mut self, table: &str) -> Result<Option<Table>, ReadError> {
        self.read(|connection| Table::find(connection, table))
    }

    pub(crate) fn records(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Record>, ReadError> {
        self.read(|connection| {
            let mut statement = connection.prepare_cached(sql)?;
            let width = statement.column_count();
            let records = statement.query_map(params_from_iter(values), |row| {
                let texts = (0..width).map(|index| Cell::at(row, index).text());
                Ok(Record(texts.map(|text| text.map(Cow::into_owned)).collect()))
            })?;
            Ok(records.collect::<Result<_, _>>()?)
        })
    }
}

/// [`marks::read_changed`] for sessions that have one record each. The record must change whenever
/// the session does.
pub(crate) fn read_chats(
    sessions: &[Record],
    id: impl Fn(&Record) -> String,
    reading: &mut Reading,
    mut read: impl FnMut(&Record, &mut Chat, &mut Reading) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let sessions = sessions.iter().map(|session| (id(session), session, session));
    marks::read_changed(sessions.filter(|(id, ..)| !id.is_empty()), reading, |id, it, reading| {
        read(it, &mut Chat::new(id), reading)
    })
}

/// A subquery to join with, which has a row for each session. `owner` is the session's id. `extent`
/// is the count, last rowid and total size of its rows, and so changes when a row is added or
/// grows.
pub(crate) fn extents(table: &str, owner: &str, content: &str) -> String {
    format!(
        "(SELECT {owner} AS owner, \
            count(*) || ' ' || max(rowid) || ' ' || total(octet_length({content})) AS extent \
          FROM {table} GROUP BY {owner})"
    )
}

/// SQL that reads a time column as UTC, unless the value names a zone.
pub(crate) fn utc(column: &str) -> String {
    format!("coalesce(unixepoch({column}, 'subsec'), {column})")
}

/// Parses a column's JSON. If it is damaged, counts it as skipped and returns `None`.
pub(crate) fn parse<'a, T: Deserialize<'a>>(repaired: &'a str, reading: &mut Reading) -> Option<T> {
    serde_json::from_str(repaired).inspect_err(|error| reading.skip(json::cause(error))).ok()
}
