//! Editors, terminals and chat sites: what each must make of the records that its maker defines.

mod chat_sites;
mod cline;
mod cursor;
mod terminals;
mod vscode;
mod warp;
mod zed;

use std::fs;
use std::path::PathBuf;

use deja_adapters::{Earlier, Message, Part, Role, Usage};
use rusqlite::Connection;
use serde_json::Value;

use crate::support::Home;

fn put(home: &Home, path: &str, text: impl ToString) -> PathBuf {
    let path = home.environment.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text.to_string()).unwrap();
    path
}

fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn database(home: &Home, path: &str, schema: &str) -> Connection {
    let connection = Connection::open(put(home, path, "")).unwrap();
    connection.execute_batch(schema).unwrap();
    connection
}

/// The first session of the first source that the adapter finds.
fn first_session(home: &Home) -> Part {
    let (mut sessions, report) = home.read(&home.sources()[0], &Earlier::default()).unwrap();
    assert_eq!(report.skipped.first_cause, None);
    sessions.remove(0)
}

fn read_file(agent: &str, path: &str, text: impl ToString) -> Part {
    let home = Home::empty(agent);
    put(&home, path, text);
    first_session(&home)
}

/// Each message as `role (notes): text`. A result that names no call is marked.
fn lines(session: &Part) -> Vec<String> {
    let line = |message: &Message| {
        let notes = [
            message.outcome.status.map(|it| it.to_string()),
            message.outcome.exit_code.map(|it| it.to_string()),
            (message.role == Role::Tool && message.call_id.is_none()).then(|| "unlinked".into()),
            (!message.active).then(|| "inactive".into()),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten()).join(" ");
        let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
        format!("{}{notes}: {}", message.role, message.text)
    };
    session.messages.iter().map(line).collect()
}

/// For each request: input, output, cache reads and cache writes.
fn usage(session: &Part) -> Vec<[u64; 4]> {
    let counts = |it: Usage| [it.input, it.output, it.cache_read, it.cache_write];
    session.requests.iter().map(|request| counts(request.usage)).collect()
}

/// A protobuf field that holds a string or a message.
fn field(number: usize, value: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut rest in [number << 3 | 2, value.as_ref().len()] {
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    [&bytes, value.as_ref()].concat()
}
