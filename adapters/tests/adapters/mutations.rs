//! Every fixture, with damage. A reader may refuse a file, but it never panics, never quotes the file,
//! and loses no more than the damaged record. `PROPTEST_CASES=100000` runs the random part for longer.

use std::fs;
use std::path::Path;

use deja_adapters::{Earlier, Part, ReadError, Report};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rusqlite::Connection;

use crate::support::{Home, fixtures};

/// Stands for text that is not yet redacted.
const PRIVATE: &str = "walrus";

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
    PRIVATE,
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

/// What the user is told of the damage.
fn complaint(outcome: Result<(Vec<Part>, Report), ReadError>) -> Option<String> {
    outcome.map_or_else(|error| Some(error.to_string()), |(_, report)| report.skipped.first_cause)
}

/// Calls `test` with each source that is text, and puts the text back afterwards.
fn for_each_text_source(mut test: impl FnMut(&Home, &Path, &str)) {
    for fixture in fixtures() {
        let home = Home::with(&fixture);
        for source in home.sources() {
            if let Some(text) = fs::read_to_string(&source).ok().filter(|it| !it.contains('\0')) {
                test(&home, &source, &text);
                fs::write(source, text).unwrap();
            }
        }
    }
}

#[test]
fn a_torn_line_costs_only_itself_and_is_counted() {
    let mut files = 0;
    for_each_text_source(|home, source, text| {
        if source.extension().is_none_or(|extension| extension != "jsonl") {
            return;
        }
        let read = || {
            let (sessions, report) = home.read(source, &Earlier::default()).unwrap();
            let (mut identities, mut messages) = (Vec::new(), Vec::new());
            for session in sessions {
                identities.push((session.id, session.details));
                messages.push(session.messages);
            }
            (identities, messages, report.skipped.count)
        };
        let (identities, messages, skipped) = read();
        // An agent may leave a file behind that its reader passes over.
        if identities.is_empty() {
            return;
        }
        let lines = Vec::from_iter(text.lines());
        for (index, line) in lines.iter().enumerate() {
            // As a crash leaves it: half a record, which the agent then writes again.
            let torn = format!("{}…", &line[..line.floor_char_boundary(line.len() / 2)]);
            let damaged = [&lines[..index], &[&torn], &lines[index..], &[""]].concat();
            fs::write(source, damaged.join("\n")).unwrap();
            let place = format!("{}, {}:{}", home.agent.id, source.display(), index + 1);
            let (now_identities, now_messages, now_skipped) = read();
            assert_eq!(now_messages, messages, "{place}");
            assert!(now_skipped > skipped, "{place}");
            // Some readers look for a session's id in the first line only.
            assert!(index == 0 || now_identities == identities, "{place}");
        }
        files += 1;
    });
    assert!(files > 0);
}

/// A parser's own message would quote a string that it finds in place of a number or a list.
#[test]
fn no_complaint_quotes_a_value_of_the_wrong_type() {
    let mut complaints = 0;
    for_each_text_source(|home, source, text| {
        for (key_end, separator) in text.match_indices("\":") {
            let (before, value) = text.split_at(key_end + separator.len());
            if value.trim_start().starts_with('"') {
                continue;
            }
            fs::write(source, format!(r#"{before}"{PRIVATE}","displaced":{value}"#)).unwrap();
            if let Some(complaint) = complaint(home.read(source, &Earlier::default())) {
                assert!(!complaint.contains(PRIVATE), "{}: {complaint}", home.agent.id);
                complaints += 1;
            }
        }
    });
    assert!(complaints > 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_damage_makes_a_reader_panic_or_quote_it(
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
        let complaint = complaint(home.read(source, &Earlier::default())).unwrap_or_default();
        prop_assert!(!complaint.contains(PRIVATE), "{complaint}");
    }
}
