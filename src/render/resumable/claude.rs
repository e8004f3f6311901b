//! Claude Code's transcript: a chain of records, each naming the one before it.

use std::path::PathBuf;

use anyhow::Result;
use deja_adapters::Environment;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{result_text, timestamp, tool_use};
use crate::history::{Action, Revival, Step, new_uuid};

struct Chain<'a> {
    revival: &'a Revival,
    records: Vec<Value>,
    last: Option<String>,
}

pub(super) fn records(revival: &Revival) -> Result<Vec<Value>> {
    let mut chain = Chain { revival, records: Vec::new(), last: None };
    for (index, &Step { time, ref action }) in revival.steps.iter().enumerate() {
        let user =
            |content| json!({"type": "user", "message": {"role": "user", "content": content}});
        let assistant = |block, stop| {
            let mut message = json!({
                "id": format!("msg_deja{index}"), "type": "message", "role": "assistant",
                "content": [block], "stop_reason": stop,
                // The old session has paid for these tokens.
                "usage": {"input_tokens": 0, "output_tokens": 0},
            });
            if let Some(model) = model(revival) {
                message["model"] = model.into();
            }
            json!({"type": "assistant", "message": message})
        };
        match action {
            Action::Prompt(text) => chain.push(time, user(json!(text)))?,
            Action::Reply(text) => {
                chain.push(time, assistant(json!({"type": "text", "text": text}), "end_turn"))?
            }
            Action::Call { call, output } => {
                let (id, (name, input)) =
                    (format!("toolu_deja{index}"), tool_use(call, ("Bash", "command")));
                let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
                chain.push(time, assistant(block, "tool_use"))?;
                let result = json!({
                    "type": "tool_result", "tool_use_id": id,
                    "content": result_text(call, output), "is_error": call.has_failed(),
                });
                chain.push(time, user(json!([result])))?;
            }
            Action::Summary(text) => {
                // The model gets only the records that the last one leads back to.
                let boundary = json!({
                    "type": "system", "subtype": "compact_boundary", "content": "Conversation compacted",
                    "logicalParentUuid": chain.last.take(), "compactMetadata": {"trigger": "auto", "preTokens": 0},
                });
                chain.push(time, boundary)?;
                let mut summary = user(json!(text));
                summary["isCompactSummary"] = true.into();
                chain.push(time, summary)?;
            }
        }
    }
    let title = revival.session.title();
    let title =
        title.map(|it| json!({"type": "custom-title", "customTitle": it, "sessionId": revival.id}));
    Ok(chain.records.into_iter().chain(title).collect())
}

/// Claude Code goes on with the model of the last reply, and complains of one that is not its own.
fn model(revival: &Revival) -> Option<&str> {
    revival.session.model.as_deref().filter(|it| it.starts_with("claude-"))
}

impl Chain<'_> {
    fn push(&mut self, time: Timestamp, mut record: Value) -> Result<()> {
        let uuid = new_uuid()?;
        record["parentUuid"] = self.last.replace(uuid.clone()).into();
        record["uuid"] = uuid.into();
        record["sessionId"] = self.revival.id.clone().into();
        record["cwd"] = self.revival.folder.clone().into();
        record["timestamp"] = timestamp(time).into();
        record["isSidechain"] = false.into();
        self.records.push(record);
        Ok(())
    }
}

pub(super) fn place(revival: &Revival, environment: &Environment) -> PathBuf {
    let project = revival.folder.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let projects = environment.named_folder("CLAUDE_CONFIG_DIR", ".claude").join("projects");
    projects.join(project).join(format!("{}.jsonl", revival.id))
}
