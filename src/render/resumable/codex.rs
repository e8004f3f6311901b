//! Codex's rollout. The model gets its `response_item` records, and the screen shows its `event_msg` records.

use std::fs;
use std::path::PathBuf;

use deja_adapters::Environment;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{result_text, timestamp, tool_use};
use crate::history::{Action, Revival, Step};

const DEFAULT_PROVIDER: &str = "openai";

pub(super) fn records(revival: &Revival, environment: &Environment) -> Vec<Value> {
    let record = |time, kind, payload| json!({"timestamp": timestamp(time), "type": kind, "payload": payload});
    let started = started(revival);
    let header = json!({
        "id": revival.id, "timestamp": timestamp(started), "cwd": revival.folder,
        "originator": "deja", "cli_version": "0.0.0", "source": "cli",
        "model_provider": provider(environment),
    });
    let mut records = vec![record(started, "session_meta", header)];
    for (index, &Step { time, ref action }) in revival.steps.iter().enumerate() {
        let item = |payload| record(time, "response_item", payload);
        let event = |kind, text| record(time, "event_msg", json!({"type": kind, "message": text}));
        match action {
            Action::Prompt(text) => records
                .extend([item(message("user", "input_text", text)), event("user_message", text)]),
            Action::Reply(text) => records.extend([
                event("agent_message", text),
                item(message("assistant", "output_text", text)),
            ]),
            Action::Call { call, output } => {
                let (id, (name, input)) =
                    (format!("call_deja{index}"), tool_use(call, ("exec_command", "cmd")));
                records.extend([
                    item(json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})),
                    item(json!({"type": "function_call_output", "call_id": id, "output": result_text(call, output)})),
                ]);
            }
            Action::Summary(text) => {
                let history = [message("user", "input_text", text)];
                records.push(record(
                    time,
                    "compacted",
                    json!({"message": text, "replacement_history": history}),
                ));
            }
        }
    }
    records
}

/// The one that the user's settings choose. Codex sends a resumed session to the provider that it names,
/// and locks one that names none.
fn provider(environment: &Environment) -> String {
    let chosen = || {
        let text = fs::read_to_string(folder(environment).join("config.toml")).ok()?;
        let settings: Value = toml::from_str(&text).ok()?;
        let profile = settings["profile"].as_str().map(|name| &settings["profiles"][name]);
        let name =
            profile.into_iter().chain([&settings]).find_map(|it| it["model_provider"].as_str());
        name.map(str::to_owned)
    };
    chosen().unwrap_or_else(|| DEFAULT_PROVIDER.to_owned())
}

fn folder(environment: &Environment) -> PathBuf {
    environment.named_folder("CODEX_HOME", ".codex")
}

fn message(role: &str, kind: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]})
}

fn started(revival: &Revival) -> Timestamp {
    revival.steps.first().map(|step| step.time).unwrap_or_default()
}

pub(super) fn place(revival: &Revival, environment: &Environment) -> PathBuf {
    let name = started(revival).strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
    folder(environment).join(format!("sessions/{name}-{}.jsonl", revival.id))
}
