//! What the agents with a smaller adapter keep as context, how their calls end, what their requests
//! cost and which turns are inactive.

mod copilot;
mod databases;
mod documents;
mod gemini;
mod logs;
mod opencode;
mod pi;

use std::fs;
use std::path::PathBuf;

use deja_adapters::{Earlier, Message, Part, Role, Usage};
use serde_json::Value;

use crate::support::{Home, joined};

fn write(home: &Home, path: &str, text: &str) -> PathBuf {
    let path = home.environment.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

/// The sessions in a home that has one source, with no damaged record.
fn sessions(home: &Home) -> Vec<Part> {
    let [source] = &home.sources()[..] else { panic!("not one source") };
    let (parts, report) = home.read(source, &Earlier::default()).unwrap();
    assert_eq!(report.skipped.first_cause, None);
    parts
}

/// Reads a log whole, and checks that reading it after each new line gives the same messages.
fn read_log(agent: &str, path: &str, records: &[Value]) -> Part {
    let home = Home::empty(agent);
    let (mut text, mut earlier, mut grown) = (String::new(), Earlier::default(), None::<Part>);
    for record in records {
        text += &format!("{record}\n");
        let (mut parts, report) = home.read(&write(&home, path, &text), &earlier).unwrap();
        earlier.bookmark = report.bookmark;
        grown = match (grown, parts.pop()) {
            (Some(before), Some(part)) if part.continued => Some(joined(before, part)),
            (before, part) => part.or(before),
        };
    }
    let whole = sessions(&home).remove(0);
    assert_eq!(lines(&grown.unwrap()), lines(&whole));
    whole
}

fn read_database(agent: &str, path: &str, sql: &str) -> Vec<Part> {
    let home = Home::empty(agent);
    rusqlite::Connection::open(write(&home, path, "")).unwrap().execute_batch(sql).unwrap();
    sessions(&home)
}

/// Each message's role, outcome and text. An inactive one is in brackets, and an output that answers no
/// call is `unlinked`.
fn lines(session: &Part) -> Vec<String> {
    let line = |message: &Message| {
        let is_its_call = |it: &Message| {
            it.role.is_call() && it.call_id.is_some() && it.call_id == message.call_id
        };
        let label = match message.role {
            Role::Tool if !session.messages.iter().any(is_its_call) => "unlinked".to_owned(),
            role => role.to_string(),
        };
        let status = message.outcome.status.map(|it| format!(" {it}")).unwrap_or_default();
        let code = message.outcome.exit_code.map(|it| format!(" {it}")).unwrap_or_default();
        let line = format!("{label}{status}{code}: {}", message.text.trim().replace('\n', " | "));
        if message.active { line } else { format!("[{line}]") }
    };
    session.messages.iter().map(line).collect()
}

/// Each request's input, output, cache-read and cache-write tokens, and its cost.
fn usage(session: &Part) -> Vec<([u64; 4], Option<f64>)> {
    let counts = |it: Usage| [it.input, it.output, it.cache_read, it.cache_write];
    session.requests.iter().map(|request| (counts(request.usage), request.cost)).collect()
}
