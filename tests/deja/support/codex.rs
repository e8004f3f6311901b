use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::clock::Clock;
use super::{DEFAULT_CWD, Home, json_lines};

/// Writes a paginated Codex rollout. Each turn is on the disk when its call returns.
#[derive(Clone)]
pub struct Codex {
    root: PathBuf,
    id: String,
    parent: Option<String>,
    cwd: String,
    clock: Clock,
}

impl Codex {
    pub fn new(home: &Home, id: &str) -> Self {
        let root = home.path(".codex");
        let clock = Clock::after(json_lines::count(&rollout(&root, id)));
        Self { root, id: id.to_owned(), parent: None, cwd: DEFAULT_CWD.to_owned(), clock }
    }

    /// The rollout of a subagent of this session.
    #[must_use]
    pub fn subagent(&self, id: &str) -> Self {
        Self { id: id.to_owned(), parent: Some(self.id.clone()), ..self.clone() }
    }

    pub fn path(&self) -> PathBuf {
        rollout(&self.root, &self.id)
    }

    /// Counts only before the first turn.
    #[must_use]
    pub fn cwd(&self, cwd: impl AsRef<Path>) -> Self {
        Self { cwd: cwd.as_ref().to_str().unwrap().to_owned(), ..self.clone() }
    }

    /// Sets the time of the next turn.
    pub fn at(&self, rfc3339: &str) -> Self {
        self.clock.set(rfc3339);
        self.clone()
    }

    pub fn user(&self, text: &str) -> Self {
        self.item(json!({"type": "UserMessage", "content": [{"type": "text", "text": text}]}))
    }

    pub fn assistant(&self, text: &str) -> Self {
        self.item(json!({"type": "AgentMessage", "content": [{"type": "Text", "text": text}]}))
    }

    pub fn command(&self, line: &str, output: &str, exit_code: i32) -> Self {
        self.item(json!({
            "type": "CommandExecution",
            "command": ["/bin/bash", "-lc", line],
            "aggregated_output": output,
            "exit_code": exit_code,
            "status": if exit_code == 0 { "completed" } else { "failed" },
        }))
    }

    pub fn edit(&self, path: &str, content: &str) -> Self {
        let changes = json!({path: {"type": "add", "content": content}});
        self.item(json!({"type": "FileChange", "changes": changes, "status": "completed"}))
    }

    /// Renames the session, which leaves its rollout as it is.
    pub fn title(&self, text: &str) -> Self {
        let record = json!({"id": self.id, "thread_name": text, "updated_at": self.clock.tick()});
        json_lines::append(&self.root.join("session_index.jsonl"), &record);
        self.clone()
    }

    /// Appends a line, after the rollout's header if it is the first.
    pub fn record(&self, kind: &str, payload: Value) -> Self {
        let (path, time) = (self.path(), self.clock.tick());
        let append = |kind: &str, payload: Value| {
            let ordinal = json_lines::count(&path);
            let line =
                json!({"timestamp": time, "ordinal": ordinal, "type": kind, "payload": payload});
            json_lines::append(&path, &line);
        };
        if !path.exists() {
            append("session_meta", self.header());
        }
        append(kind, payload);
        self.clone()
    }

    fn item(&self, mut item: Value) -> Self {
        item["id"] = json!(format!("{}-{}", self.id, json_lines::count(&self.path())));
        self.record("event_msg", json!({"type": "item_completed", "item": item}))
    }

    fn header(&self) -> Value {
        let mut header = json!({
            "id": self.id,
            "cwd": self.cwd,
            "git": {"branch": "main"},
            "source": "cli",
            "history_mode": "paginated",
        });
        if let Some(parent) = &self.parent {
            header["parent_thread_id"] = json!(parent);
            header["source"] = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}});
        }
        header
    }
}

fn rollout(root: &Path, id: &str) -> PathBuf {
    root.join(format!("sessions/2026/03/02/rollout-2026-03-02T09-00-00-{id}.jsonl"))
}
