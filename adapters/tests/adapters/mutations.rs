//! Every fixture, with random damage: a reader may refuse it, but never panics.
//! `PROPTEST_CASES=100000` runs it for longer.

use std::fs;
use std::path::Path;

use deja_adapters::Earlier;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rusqlite::Connection;

use crate::support::{Home, fixtures};

/// What readers and repairs look for, and values at the edges of their types.
const SPLICES: &[&str] = &[
    "",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    "\n",
    "\0",
    "\\ud83d",
    "é",
    "null",
    "-1",
    "1e999",
    "18446744073709551615",
    "9223372036854775807",
    "\\n",
    "<",
    ">",
    "*** ",
    "Exit code ",
    "\u{feff}",
    "[]",
    "{}",
];

fn splice(bytes: &mut Vec<u8>, (at, length, text): (Index, usize, &str)) {
    let start = at.index(bytes.len() + 1);
    bytes.splice(start..bytes.len().min(start + length), text.bytes());
}

/// Damage to a database's bytes would only test SQLite, so it is done to one value.
fn damage_cell(database: &Path, (column, row): (Index, Index), change: (Index, usize, &str)) {
    let connection = Connection::open(database).unwrap();
    let sql = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
    let columns = connection
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.try_into())
        .unwrap()
        .collect::<Result<Vec<(String, String)>, _>>();
    let columns = columns.unwrap();
    let (table, column) = column.get(&columns);
    let count: usize = connection
        .query_row(&format!("SELECT count(*) FROM \"{table}\""), [], |row| row.get(0))
        .unwrap();
    let chosen = format!(
        "rowid = (SELECT rowid FROM \"{table}\" LIMIT 1 OFFSET {})",
        row.index(count.max(1))
    );
    let select = format!("SELECT CAST(\"{column}\" AS BLOB) FROM \"{table}\" WHERE {chosen}");
    let mut value: Vec<u8> =
        connection.query_row(&select, [], |row| row.get(0)).unwrap_or_default();
    splice(&mut value, change);
    // A constraint may refuse it.
    let _ = connection.execute(
        &format!("UPDATE \"{table}\" SET \"{column}\" = CAST(? AS TEXT) WHERE {chosen}"),
        [value],
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_damage_makes_a_reader_panic(
        fixture in select(fixtures()),
        source: Index,
        changes in prop::collection::vec((any::<(Index, Index)>(), (any::<Index>(), 0..12usize, select(SPLICES))), 1..20),
    ) {
        let home = Home::with(&fixture);
        let sources = home.sources();
        let source = source.get(&sources);
        let mut bytes = fs::read(source).unwrap();
        if bytes.starts_with(b"SQLite format 3") {
            changes.into_iter().for_each(|(cell, change)| damage_cell(source, cell, change));
        } else {
            changes.into_iter().for_each(|(_, change)| splice(&mut bytes, change));
            fs::write(source, bytes).unwrap();
        }
        if let Err(error) = home.read(source, &Earlier::default()) {
            prop_assert!(!error.to_string().is_empty());
        }
    }
}
