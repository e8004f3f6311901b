//! Ten times the sessions must cost about ten times the work, counted in SQLite's instructions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Archive, Writer};
use crate::common::files::LockTimeout;

/// Each statement of `rows` can select from `n`, which holds the numbers `i` from 1 to `count`.
fn instructions(count: usize, rows: &[&str], work: impl Fn(&Writer)) -> u64 {
    let folder = tempfile::tempdir().unwrap();
    let mut archive = Archive::open(&folder.path().join("archive.sqlite")).unwrap();
    let numbers = format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    );
    for sql in rows {
        archive.connection.execute_batch(&format!("{numbers} {sql}")).unwrap();
    }
    let total = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&total);
    let count_one = move || {
        counter.fetch_add(1, Ordering::Relaxed);
        false
    };
    archive.connection.progress_handler(1, Some(count_one)).unwrap();
    work(&archive.writer(LockTimeout::Never, || ()).unwrap().unwrap());
    total.load(Ordering::Relaxed)
}

#[track_caller]
fn assert_linear(rows: &[&str], work: impl Fn(&Writer, usize)) {
    let [few, many] =
        [30, 300].map(|count| instructions(count, rows, |writer| work(writer, count)));
    assert!(many < few * 12, "{few} instructions grew to {many}");
}

#[test]
fn unforgetting_is_linear_in_the_subagents() {
    let rows = [
        "INSERT INTO tombstones (agent, native_id, parent, time)
         SELECT 'claude', 's' || i, iif(i > 1, 's1', NULL), 0 FROM n",
        "INSERT INTO sources (id, agent, path, store, backup, stamp)
         SELECT i, 'claude', CAST(i AS BLOB), x'', 0, 1 FROM n",
        // Half of the keys have a start time.
        "INSERT INTO locations SELECT i, 's' || i || iif(i % 2, '', char(31) || '17'), 'mark' FROM n",
    ];
    assert_linear(&rows, |writer, _| {
        writer.unforget(writer.tombstone("claude", &"s1".into()).unwrap().unwrap()).unwrap();
        let left =
            "SELECT 1 FROM tombstones UNION ALL SELECT 1 FROM sources WHERE stamp IS NOT NULL
                    UNION ALL SELECT 1 FROM locations WHERE mark IS NOT NULL";
        assert!(!writer.exists(left, []).unwrap());
    });
}

#[test]
fn tracing_a_family_is_linear_in_its_members() {
    let rows = [
        // The excluded ones lie between the others, and must not split the family.
        "INSERT INTO sessions (id, agent, native_id, excluded, revision)
         SELECT i, 'claude', 's' || i, i % 3 = 0, 1 FROM n",
        "INSERT INTO messages (session, position, key, digest, origin, state, role, time, block, start, length)
         SELECT i, 0, 7, 7, 1, 0, 0, 7, 0, 0, 0 FROM n",
    ];
    assert_linear(&rows, |writer, count| {
        writer.trace_copies().unwrap();
        let members = writer.value("SELECT count(*) FROM sessions WHERE family = 1", []).unwrap();
        assert_eq!(members, Some(count / 3 * 2));
    });
}
