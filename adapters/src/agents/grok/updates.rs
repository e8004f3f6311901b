//! `updates.jsonl`: notifications of the Agent Client Protocol. Text comes in chunks and later
//! lines amend a call, so the whole stream is collected before it is written.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::formats::chat::Chat;
use crate::formats::json::{Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::tools::CallResult;
use crate::{ReadError, Reading, Role};

pub(super) fn read(path: &Path, chat: &mut Chat, reading: &mut Reading) -> Result<(), ReadError> {
    let mut stream = Stream::default();
    jsonl::read(path, &mut stream, reading)?;
    for (time, step) in stream.steps {
        let mut turn = chat.at(time, reading);
        match step {
            Step::Text { role, text, .. } => turn.say(role, &text),
            Step::Call { id, tool, input, call_result } => {
                turn.call(&id, &tool, &input);
                turn.result(&id, call_result);
            }
        }
    }
    Ok(())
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
        let (raw, output) = (CallResult::value(&self.raw_output), self.text());
        if output.is_empty() { raw } else { CallResult { output, ..raw } }
    }
}

#[derive(Default)]
struct Stream {
    steps: Vec<(Option<Timestamp>, Step)>,
    step_by_call: HashMap<String, usize>,
}

enum Step {
    Text { role: Role, prompt: Option<String>, text: String },
    Call { id: String, tool: String, input: Value, call_result: CallResult },
}

impl Format for Stream {
    type Record<'a> = Line<'a>;
    type State = ();

    fn take(&mut self, line: Line, reading: &mut Reading) -> serde_json::Result<()> {
        let Some(params) = line.params.object() else { return Ok(()) };
        let Some(update) = params.update.object() else { return Ok(()) };
        let metas = || [&params.meta, &update.meta].into_iter().filter_map(Field::object);
        let time = metas().find_map(|meta| meta.agent_timestamp_ms.time(reading.environment));
        let time = time.or_else(|| line.timestamp.time(reading.environment));
        let id = || metas().find_map(|meta| meta.prompt_id.owned());
        let index = || metas().find_map(|meta| Some(meta.prompt_index.get::<u64>()?.to_string()));
        match &*update.session_update {
            "user_message_chunk" => self.add_chunk(time, Role::User, index(), update.text()),
            "agent_message_chunk" => self.add_chunk(time, Role::Assistant, id(), update.text()),
            "agent_thought_chunk" => self.add_chunk(time, Role::Reasoning, id(), update.text()),
            "tool_call" => self.add_call(time, update),
            "tool_call_update" => self.amend_call(time, update),
            _ => {}
        }
        Ok(())
    }
}

impl Stream {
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
        if !update.kind.is_empty() {
            update.tool().clone_into(tool);
        }
        if !update.raw_input.is_null() {
            input.clone_from(&update.raw_input);
        }
        let latest = update.call_result();
        if !latest.output.is_empty() || latest.exit_code.is_some() {
            *call_result = latest;
        }
    }
}
