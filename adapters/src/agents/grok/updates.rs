//! `updates.jsonl`: notifications of the Agent Client Protocol. Text comes in chunks and later
//! lines amend a call, so the whole stream is collected before it is written.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::openai;
use crate::formats::tools::CallResult;
use crate::{Kind, ReadError, Reading, Request, Role};

/// The kinds of updates that hold settings, statistics or repeats.
const BOOKKEEPING: [&str; 17] = [
    "auto_compact_started",
    "available_commands_update",
    "background_tasks",
    "config_option_update",
    "current_mode_update",
    "hooks_changed",
    "interaction_resolved",
    "model_changed",
    "pending_interaction",
    "plugins_changed",
    "reasoning_completed",
    "response_completed",
    "response_started",
    "session_status",
    "session_summary_generated",
    "subagent_progress",
    "tool_call_delta_chunk",
];
/// How the kinds start whose words are context.
const NOTICES: [&str; 15] = [
    "auto_",
    "goal_",
    "hook_",
    "image_",
    "last_turn_",
    "memory_",
    "model_auto_",
    "monitor_",
    "plan",
    "retry_",
    "scheduled_task_",
    "session_recap",
    "subagent_",
    "task_",
    "workflow_",
];
const TICKS_PER_DOLLAR: f64 = 1e10;

pub(super) fn read(path: &Path, chat: &mut Chat, reading: &mut Reading) -> Result<(), ReadError> {
    let mut stream = Stream::default();
    jsonl::read(path, &mut stream, reading)?;
    let mut texts = 0;
    for (index, (time, step)) in stream.steps.into_iter().enumerate() {
        let mut turn = chat.at(time, reading);
        turn.active = !stream.rewound.iter().any(|steps| steps.contains(&index));
        match step {
            Step::Text { role, text, .. } => {
                texts += 1;
                turn.say_growing(time.map(|time| format!("{texts}@{time}")), role, &text);
            }
            Step::Other { kind, update } if kind == "compaction_checkpoint" => {
                turn.say(Role::Summary, &checkpoint_summary(path, &update).unwrap_or_default())
            }
            Step::Other { kind, update } if NOTICES.iter().any(|start| kind.starts_with(start)) => {
                turn.describe(&kind, &update)
            }
            Step::Other { kind, update } => turn.unknown(&kind, &update),
            // The turn that started a subagent counts its requests too.
            Step::Usage(_) if turn.details().kind == Some(Kind::Subagent) => {}
            Step::Usage(request) => turn.add_request(request),
            Step::Call { id, tool, input, call_result } => {
                turn.call(&id, &tool, &input);
                turn.result(&id, call_result);
            }
        }
    }
    Ok(())
}

/// The summary in the file that a compaction names. Only the name is used, so no other file can be read.
fn checkpoint_summary(log: &Path, update: &Value) -> Option<String> {
    let name = Path::new(update["checkpoint_file"].as_str()?).file_name()?;
    let checkpoint: Value =
        json::read_side_file(&log.with_file_name("compaction_checkpoints").join(name))?;
    // The first such message describes the machine.
    let is_made = |message: &&Value| message["synthetic_reason"] == "compaction_meta";
    let summary = checkpoint["compacted_history"].as_array()?.iter().rfind(is_made)?;
    summary["content"][0]["text"].as_str().map(str::to_owned)
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Line<'a> {
    timestamp: Field<'a>,
    params: Field<'a, Params<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Params<'a> {
    update: Field<'a, Update<'a>>,
    #[serde(rename = "_meta")]
    meta: Field<'a, Meta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Update<'a> {
    session_update: Text<'a>,
    content: Field<'a, Content<'a>>,
    tool_call_id: Text<'a>,
    title: Text<'a>,
    kind: Text<'a>,
    status: Text<'a>,
    #[serde(rename = "target_prompt_index")]
    target_prompt_index: Integer,
    usage: Value,
    raw_input: Value,
    raw_output: Value,
    #[serde(rename = "_meta")]
    meta: Field<'a, Meta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Meta<'a> {
    agent_timestamp_ms: Field<'a>,
    prompt_id: Text<'a>,
    prompt_index: Integer,
    hide_from_scrollback: Flag,
    host_turn: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Content<'a> {
    text: Text<'a>,
    /// A tool's output lies one level deeper.
    content: Field<'a, Content<'a>>,
}

impl Update<'_> {
    fn text(&self) -> String {
        let items = self.content.objects();
        let texts = items.filter_map(|item| item.content.object().unwrap_or(item).text.given());
        texts.collect::<Vec<_>>().join("\n")
    }

    fn tool(&self) -> &str {
        match &*self.kind {
            kind @ ("execute" | "edit") => kind,
            kind => self.title.given().unwrap_or(kind),
        }
    }

    fn call_result(&self) -> CallResult {
        // A command's raw `output` is a list of bytes.
        let texts = ["/output_for_prompt", "/EditsApplied/tool_output_for_prompt"];
        let raw =
            texts.iter().find_map(|it| self.raw_output.pointer(it)).unwrap_or(&self.raw_output);
        let (raw, output) = (CallResult::value(raw), self.text());
        let exit_code = self.raw_output["exit_code"].as_i64().and_then(|code| code.try_into().ok());
        let is_running = matches!(&*self.status, "in_progress" | "pending");
        let result = if output.is_empty() { raw } else { CallResult { output, ..raw } };
        CallResult { exit_code: exit_code.or(result.exit_code).filter(|_| !is_running), ..result }
            .failed((&*self.status == "failed").then_some(true))
            .completed(&*self.status == "completed")
    }

    /// A turn's sums, for each model if it names them.
    fn requests(&self) -> Vec<Request> {
        let request = |model: Option<&String>, sums: &Value| {
            let counts = ["inputTokens", "outputTokens", "cachedReadTokens", "cacheCreationTokens"];
            let usage = openai::usage(counts.map(|name| sums[name].as_u64().unwrap_or(0)));
            let cost = sums["costUsdTicks"].as_f64().map(|ticks| ticks / TICKS_PER_DOLLAR);
            Request { model: model.cloned(), usage, cost, ..Request::default() }
        };
        match self.usage["modelUsage"].as_object() {
            Some(models) => models.iter().map(|(model, sums)| request(Some(model), sums)).collect(),
            None => vec![request(None, &self.usage)],
        }
    }
}

#[derive(Default)]
struct Stream {
    steps: Vec<(Option<Timestamp>, Step)>,
    step_by_call: HashMap<String, usize>,
    /// The first step of each prompt that has not been rewound.
    prompts: Vec<usize>,
    rewound: Vec<Range<usize>>,
}

enum Step {
    Text { role: Role, prompt: Option<String>, text: String },
    Call { id: String, tool: String, input: Value, call_result: CallResult },
    Usage(Request),
    Other { kind: String, update: Value },
}

impl Format for Stream {
    type Record<'a> = (Line<'a>, &'a str);
    type State = ();

    fn parse(json: &str) -> serde_json::Result<Self::Record<'_>> {
        Ok((serde_json::from_str(json)?, json))
    }

    fn take(
        &mut self,
        (line, json): (Line, &str),
        reading: &mut Reading,
    ) -> serde_json::Result<()> {
        let Some(params) = line.params.object() else { return Ok(()) };
        let Some(update) = params.update.object() else { return Ok(()) };
        let metas = || [&params.meta, &update.meta].into_iter().filter_map(Field::object);
        let time = metas().find_map(|meta| meta.agent_timestamp_ms.time(reading.environment));
        let time = time.or_else(|| line.timestamp.time(reading.environment));
        let id = || metas().find_map(|meta| meta.prompt_id.owned());
        let index = || metas().find_map(|meta| Some(meta.prompt_index.get::<u64>()?.to_string()));
        match &*update.session_update {
            "user_message_chunk" => {
                let (steps, is_host) = (self.steps.len(), metas().any(|meta| meta.host_turn.0));
                let is_hidden = is_host || metas().any(|meta| meta.hide_from_scrollback.0);
                self.add_chunk(
                    time,
                    if is_hidden { Role::Context } else { Role::User },
                    index(),
                    update.text(),
                );
                self.prompts.extend((!is_host && self.steps.len() > steps).then_some(steps));
            }
            "agent_message_chunk" => self.add_chunk(time, Role::Assistant, id(), update.text()),
            "agent_thought_chunk" => self.add_chunk(time, Role::Reasoning, id(), update.text()),
            "tool_call" => self.add_call(time, update),
            "tool_call_update" => self.amend_call(time, update),
            "turn_completed" => {
                self.steps.extend(update.requests().into_iter().map(|it| (time, Step::Usage(it))))
            }
            "rewind_marker" => {
                self.rewind(update.target_prompt_index.get().unwrap_or(usize::MAX), time)
            }
            "compaction_checkpoint" => {
                let update = json::value(json)["params"]["update"].clone();
                self.steps
                    .push((time, Step::Other { kind: "compaction_checkpoint".to_owned(), update }));
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => {
                let update = json::value(json)
                    .pointer_mut("/params/update")
                    .map(Value::take)
                    .unwrap_or_default();
                self.add_other(time, kind, update);
            }
        }
        Ok(())
    }
}

impl Stream {
    fn rewind(&mut self, prompt: usize, time: Option<Timestamp>) {
        self.rewound.extend(self.prompts.get(prompt).map(|&start| start..self.steps.len()));
        self.prompts.truncate(prompt);
        // Keeps the next chunk from joining a rewound text.
        self.add_chunk(time, Role::Context, None, String::new());
    }

    /// It goes before a reply that is being streamed, so as not to cut that in two.
    fn add_other(&mut self, time: Option<Timestamp>, kind: &str, update: Value) {
        let is_streaming = matches!(
            self.steps.last(),
            Some((_, Step::Text { role: Role::Assistant | Role::Reasoning, .. }))
        );
        let position = self.steps.len() - usize::from(is_streaming);
        self.steps.insert(position, (time, Step::Other { kind: kind.to_owned(), update }));
    }

    fn add_chunk(
        &mut self,
        time: Option<Timestamp>,
        chunk_role: Role,
        chunk_prompt: Option<String>,
        chunk: String,
    ) {
        match self.steps.last_mut() {
            Some((_, Step::Text { role, prompt, text }))
                if *role == chunk_role && *prompt == chunk_prompt =>
            {
                text.push_str(&chunk);
            }
            _ => self
                .steps
                .push((time, Step::Text { role: chunk_role, prompt: chunk_prompt, text: chunk })),
        }
    }

    fn add_call(&mut self, time: Option<Timestamp>, call: &Update) {
        let (id, tool) = (call.tool_call_id.to_owned(), call.tool().to_owned());
        self.step_by_call.insert(id.clone(), self.steps.len());
        let (input, call_result) = (call.raw_input.clone(), call.call_result());
        self.steps.push((time, Step::Call { id, tool, input, call_result }));
    }

    fn amend_call(&mut self, time: Option<Timestamp>, update: &Update) {
        let step = self.step_by_call.get(&*update.tool_call_id).map(|&at| &mut self.steps[at].1);
        let Some(Step::Call { tool, input, call_result, .. }) = step else {
            return self.add_call(time, update);
        };
        // The first title is the tool's name, and later ones describe the call.
        if matches!(&*update.kind, "execute" | "edit") || tool.is_empty() {
            update.tool().clone_into(tool);
        }
        if !update.raw_input.is_null() {
            input.clone_from(&update.raw_input);
        }
        // An update that gives the input has the call's description as its content, not an output.
        if !update.raw_input.is_null() && update.status.is_empty() && update.raw_output.is_null() {
            return;
        }
        let latest = update.call_result();
        if !latest.output.is_empty() || latest.exit_code.is_some() {
            *call_result = latest;
        } else if !update.status.is_empty() {
            *call_result = mem::take(call_result).failed(latest.failed).completed(latest.completed);
        }
    }
}
