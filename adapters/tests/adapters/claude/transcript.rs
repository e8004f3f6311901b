//! Writes a Claude Code transcript and reads it back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use deja_adapters::{Earlier, Part, Report, Role};
use serde_json::{Value, json};

use crate::support::{Home, joined};

pub struct Transcript {
    pub home: Home,
    pub path: PathBuf,
}

impl Transcript {
    pub fn new() -> Self {
        let home = Home::empty("claude");
        Self { path: home.environment.home.join("s1.jsonl"), home }
    }

    pub fn side_file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path.with_extension("").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Reads the file after each record is added, and checks that this gives what one reading of the
    /// whole file gives. Records get the uuids `u0`, `u1`... and lie a second apart.
    pub fn read(&self, records: &[Value]) -> (Vec<Part>, Report) {
        let mut file = File::create(&self.path).unwrap();
        let (mut earlier, mut grown) = (Earlier::default(), BTreeMap::<String, Part>::new());
        for (number, record) in records.iter().enumerate() {
            let common = json!({"uuid": format!("u{number}"), "timestamp": time(number), "sessionId": "s1", "cwd": "/shop"});
            writeln!(file, "{}", with(common, record.clone())).unwrap();
            let (parts, report) = self.home.read(&self.path, &earlier).unwrap();
            earlier.bookmark = report.bookmark;
            for part in parts {
                let before = grown.remove(&part.id).filter(|_| part.continued).unwrap_or_default();
                grown.insert(part.id.clone(), joined(before, part));
            }
        }
        let (whole, report) = self.home.read(&self.path, &Earlier::default()).unwrap();
        assert_eq!(report.skipped.first_cause, None);
        assert_eq!(
            Vec::from_iter(grown.values().map(|it| (&it.messages, &it.requests))),
            Vec::from_iter(whole.iter().map(|it| (&it.messages, &it.requests)))
        );
        (whole, report)
    }
}

pub fn session(records: &[Value]) -> Part {
    Transcript::new().read(records).0.pop().unwrap()
}

pub fn texts(session: &Part, role: Role) -> Vec<&str> {
    session.messages.iter().filter(|it| it.role == role).map(|it| it.text.as_str()).collect()
}

pub fn time(second: usize) -> String {
    format!("2026-03-02T09:00:{second:02}Z")
}

pub fn with(mut record: Value, more: Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

pub fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content.into()}})
}

pub fn reply(content: impl Into<Value>) -> Value {
    json!({"type": "assistant", "message": {"role": "assistant", "content": content.into()}})
}

pub fn call(id: &str, name: &str, input: Value) -> Value {
    reply(json!([{"type": "tool_use", "id": id, "name": name, "input": input}]))
}

pub fn bash(id: &str, command: &str) -> Value {
    call(id, "Bash", json!({"command": command}))
}

pub fn result(id: &str, output: &str) -> Value {
    user(json!([{"type": "tool_result", "tool_use_id": id, "content": output}]))
}

pub fn detailed(id: &str, output: &str, details: Value) -> Value {
    with(result(id, output), json!({"toolUseResult": details}))
}

pub fn error(id: &str, output: &str) -> Value {
    user(json!([{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": true}]))
}
