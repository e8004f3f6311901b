use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::clock::Clock;
use super::{DEFAULT_CWD, Home, json_lines};

/// Writes a Claude Code transcript. Each turn is on the disk when its call returns.
#[derive(Clone)]
pub struct Claude {
    path: PathBuf,
    id: String,
    subagent: Option<String>,
    cwd: String,
    clock: Clock,
}

impl Claude {
    pub fn new(home: &Home, id: &str) -> Self {
        Self::in_folder(home, ".claude/projects/-work-shop", id)
    }

    pub fn in_folder(home: &Home, folder: &str, id: &str) -> Self {
        let path = home.path(folder).join(format!("{id}.jsonl"));
        let clock = Clock::after(json_lines::count(&path));
        Self { path, id: id.to_owned(), subagent: None, cwd: DEFAULT_CWD.to_owned(), clock }
    }

    /// The transcript of a subagent of this session.
    #[must_use]
    pub fn subagent(&self, id: &str) -> Self {
        let path = self.path.with_extension("").join(format!("subagents/agent-{id}.jsonl"));
        Self { path, subagent: Some(id.to_owned()), ..self.clone() }
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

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
        self.message("user", json!(text))
    }

    pub fn assistant(&self, text: &str) -> Self {
        self.message("assistant", json!([{"type": "text", "text": text}]))
    }

    /// A reply that names its model and its tokens.
    pub fn request(&self, model: &str, usage: Value) -> Self {
        let id = format!("reply-{}", self.uuid(json_lines::count(&self.path)));
        let message = json!({"id": id, "model": model, "usage": usage, "content": "Done"});
        self.record(json!({"type": "assistant", "message": message}))
    }

    pub fn command(&self, line: &str, output: &str, exit_code: i32) -> Self {
        let failed = exit_code != 0;
        let output = if failed { &format!("Exit code {exit_code}\n{output}") } else { output };
        self.tool("Bash", json!({"command": line}), output, failed)
    }

    pub fn edit(&self, path: &str, content: &str) -> Self {
        self.tool("Write", json!({"file_path": path, "content": content}), "File created", false)
    }

    /// Renames the session, as its user would.
    pub fn title(&self, text: &str) -> Self {
        let record = json!({"type": "custom-title", "customTitle": text, "sessionId": self.id});
        json_lines::append(&self.path, &record);
        self.clone()
    }

    pub fn message(&self, role: &str, content: Value) -> Self {
        self.record(json!({"type": role, "message": {"role": role, "content": content}}))
    }

    /// Appends these fields, with the usual values for those that they leave out.
    pub fn record(&self, fields: Value) -> Self {
        let number = json_lines::count(&self.path);
        let mut record = json!({
            "uuid": self.uuid(number),
            "parentUuid": number.checked_sub(1).map(|previous| self.uuid(previous)),
            "sessionId": self.id,
            "isSidechain": self.subagent.is_some(),
            "timestamp": self.clock.tick(),
            "cwd": self.cwd,
            "gitBranch": "main",
        });
        if let Some(subagent) = &self.subagent {
            record["agentId"] = json!(subagent);
        }
        for (name, value) in fields.as_object().unwrap() {
            record[name] = value.clone();
        }
        json_lines::append(&self.path, &record);
        self.clone()
    }

    /// A call that succeeds, with what Claude Code records of its result besides the output.
    pub fn tool_with_details(&self, name: &str, input: Value, details: Value) -> Self {
        let id = format!("call-{}", self.uuid(json_lines::count(&self.path)));
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": "Done"});
        let message = json!({"role": "user", "content": [result]});
        self.message("assistant", json!([call]))
            .record(json!({"type": "user", "message": message, "toolUseResult": details}))
    }

    pub fn tool(&self, name: &str, input: Value, output: &str, failed: bool) -> Self {
        let id = format!("call-{}", self.uuid(json_lines::count(&self.path)));
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let result = json!({
            "type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed,
        });
        self.message("assistant", json!([call])).message("user", json!([result]))
    }

    fn uuid(&self, number: usize) -> String {
        format!("{}-{number}", self.subagent.as_ref().unwrap_or(&self.id))
    }
}
