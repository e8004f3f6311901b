//! Reads many rows of an agent's SQLite table in several short transactions.

use rusqlite::types::ValueRef;
use rusqlite::{Row, params_from_iter};

use super::sqlite::Database;
use crate::ReadError;

/// How many rows one transaction reads.
pub(crate) const PAGE_ROWS: usize = 500;

/// `SELECT columns FROM table`, in descending order of `key`.
///
/// Each page goes on from the last key of the one before. So a row that exists throughout is seen
/// exactly once, whatever the agent writes between pages, as long as its key stays the same. A list
/// of sessions must therefore go by their ids: `REPLACE` and `VACUUM` change rowids, and a session
/// that is missed would be marked as deleted.
#[derive(Clone, Copy)]
pub(crate) struct Paged<'a> {
    pub table: &'a str,
    /// A unique, indexed column. Rows in which it is `NULL` are left out.
    pub key: &'a str,
    pub columns: &'a str,
}

impl Database<'_> {
    /// What `decode` makes of every row. It may be called for a row more than once.
    pub(crate) fn all_rows<T>(
        &mut self,
        query: Paged,
        decode: impl Fn(&Row) -> T,
    ) -> Result<Vec<T>, ReadError> {
        let mut all = Vec::new();
        self.each_row(query, decode, |row| all.push(row)).map(|()| all)
    }

    /// The same without keeping them. `take` gets each once, while no transaction is open.
    pub(crate) fn each_row<T>(
        &mut self,
        query: Paged,
        decode: impl Fn(&Row) -> T,
        take: impl FnMut(T),
    ) -> Result<(), ReadError> {
        self.read_pages(query, None, decode, take)
    }

    /// [`Self::all_rows`] for those whose key starts with `prefix` and a colon.
    pub(crate) fn rows_under<T>(
        &mut self,
        query: Paged,
        prefix: &str,
        decode: impl Fn(&Row) -> T,
    ) -> Result<Vec<T>, ReadError> {
        // A range, because LIKE would not use the index.
        let range = [':', ';'].map(|end| Key::Text(format!("{prefix}{end}").into()));
        let mut all = Vec::new();
        self.read_pages(query, Some(range), decode, |row| all.push(row)).map(|()| all)
    }

    fn read_pages<T>(
        &mut self,
        Paged { table, key, columns }: Paged,
        range: Option<[Key; 2]>,
        decode: impl Fn(&Row) -> T,
        mut take: impl FnMut(T),
    ) -> Result<(), ReadError> {
        let (from, mut below) = range.map(|[from, below]| (from, below)).unzip();
        loop {
            let lower = if from.is_some() { ">= ?" } else { "IS NOT NULL" };
            let upper = if below.is_some() { format!("AND {key} < ?") } else { String::new() };
            let sql = format!(
                "SELECT {columns}, {key} FROM {table} WHERE {key} {lower} {upper}
                 ORDER BY {key} DESC LIMIT {PAGE_ROWS}"
            );
            let (page, last_key) = self.read(|connection| {
                let mut statement = connection.prepare_cached(&sql)?;
                let key_index = statement.column_count() - 1;
                let bounds = from.iter().chain(&below).map(Key::as_parameter);
                let mut rows = statement.query(params_from_iter(bounds))?;
                let (mut page, mut last_key) = (Vec::new(), None);
                while let Some(row) = rows.next()? {
                    page.push(decode(row));
                    if page.len() == PAGE_ROWS {
                        last_key = Key::new(row.get_ref(key_index)?);
                    }
                }
                Ok((page, last_key))
            })?;
            page.into_iter().for_each(&mut take);
            // A damaged index can give the same page again and again.
            if last_key.is_some() && last_key == below {
                return Err(ReadError::Format(format!("the index of `{table}` is damaged")));
            }
            below = last_key;
            if below.is_none() {
                return Ok(());
            }
        }
    }
}

/// A key exactly as it is stored, even if its text is not UTF-8.
#[derive(PartialEq)]
enum Key {
    Integer(i64),
    Real(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Key {
    fn new(value: ValueRef) -> Option<Self> {
        Some(match value {
            ValueRef::Null => return None,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => Self::Text(bytes.to_vec()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.to_vec()),
        })
    }

    fn as_parameter(&self) -> ValueRef<'_> {
        match self {
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}
