//! Links tool calls with their outputs and their ends.
//!
//! A call's message always comes from the model's own record of it, because a call that fails early,
//! or is still running, has no other. Events and completed items then add how it ended.

mod events;
mod scripts;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use self::scripts::OpenScript;
use super::output::{self, Output};
use super::patches::Patch;
use super::record::Payload;
use super::tools;
use super::transcript::Transcript;
use crate::formats::file_states::KnownFiles;
use crate::formats::recent::Recent;
use crate::formats::tool_call;
use crate::{Message, Outcome, Reading, Role, Status};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls {
    /// Whether an event will tell the end of each command that runs.
    pub has_command_events: bool,
    /// The calls whose output is still to come.
    open: Recent<Call, 64>,
    scripts: Recent<OpenScript, 8>,
    /// The commands that may have gone on after their output.
    background: Recent<Call, 64>,
    /// Hashes of the outputs that events gave since the latest script began. It may print them again.
    event_outputs: Recent<u64, 64>,
    files: KnownFiles,
}

#[derive(Serialize, Deserialize)]
struct Call {
    id: String,
    kind: Kind,
    /// Whether an event has given its status.
    has_ended: bool,
    /// Whether an event has given its whole output.
    has_output: bool,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Command {
        line: u64,
        process: Option<i64>,
    },
    Patch(Patch),
    /// One that is not shown has no message, and its output goes under the command.
    Poll {
        process: i64,
        is_shown: bool,
    },
    /// Asks for the rest of a script's output.
    Wait {
        script: String,
    },
    Question,
    Other,
}

/// Where messages and outcomes go.
pub(super) struct Sink<'a, 'r> {
    pub transcript: &'a mut Transcript,
    pub reading: &'a mut Reading<'r>,
}

impl Sink<'_, '_> {
    fn push(&mut self, message: Message) {
        self.transcript.push(message, self.reading);
    }

    fn push_output(&mut self, call: &str, id: Option<String>, text: impl Into<String>) {
        self.push(Message { id, ..Message::new(Role::Tool, text).of_call(call) });
    }

    /// Pushes one call's messages: a command, a call of another tool, or a patch's edits.
    fn push_call(&mut self, id: &str, messages: Vec<Message>) -> Call {
        let kind = match &messages[..] {
            [Message { role: Role::Command, text, .. }] => {
                Kind::Command { line: hash(text), process: None }
            }
            [Message { role: Role::Edit, .. }, ..] => Kind::Patch(Patch::of(&messages)),
            _ => Kind::Other,
        };
        let call = Call::new(id, kind);
        for (position, (message, call_id)) in messages.into_iter().zip(call.ids()).enumerate() {
            self.push(Message { id: tools::message_id(id, position), ..message.of_call(&call_id) });
        }
        call
    }

    fn end(&mut self, call: &Call, outcome: impl Into<Outcome>) {
        let outcome = outcome.into();
        for id in call.ids() {
            self.transcript.end_call(&id, outcome.clone(), self.reading);
        }
    }
}

impl Call {
    fn new(id: &str, kind: Kind) -> Self {
        Self { id: id.to_owned(), kind, has_ended: false, has_output: false }
    }

    /// The call ids of its messages.
    fn ids(&self) -> Vec<String> {
        match &self.kind {
            Kind::Patch(patch) => patch.call_ids(&self.id).collect(),
            _ => vec![self.id.clone()],
        }
    }

    fn runs_as(&self, number: i64) -> bool {
        matches!(self.kind, Kind::Command { process, .. } if process == Some(number))
    }
}

impl Calls {
    pub(super) fn start(&mut self, record: &Payload, sink: &mut Sink) -> serde_json::Result<()> {
        let (id, name) = (record.call(), tools::name(record));
        if let (tools::EXEC, Some(source)) = (name, record.input.given()) {
            self.start_script(id, source, sink);
            return Ok(());
        }
        let arguments = tools::arguments(record)?;
        let kind = self.kind_of(name, &arguments);
        if let Some(kind @ (Kind::Poll { is_shown: false, .. } | Kind::Wait { .. })) = kind {
            self.open.add(Call::new(id, kind));
            return Ok(());
        }
        let action = tools::action(name, &arguments);
        if let (Some(_), Some(reason)) = (&action, arguments["justification"].as_str()) {
            sink.push(Message::context(reason));
        }
        let mut messages = action.unwrap_or_else(|| {
            vec![Message::new(Role::Call, tool_call::describe(name, &arguments))]
        });
        // The model's provider runs this tool, and no output follows.
        let is_hosted = &*record.r#type == "web_search_call";
        if is_hosted {
            messages[0].outcome.status = tools::status(record);
        }
        let call = sink.push_call(id, messages);
        if !is_hosted {
            self.open.add(Call { kind: kind.unwrap_or(call.kind), ..call });
        }
        Ok(())
    }

    /// The kind of a call that its messages do not tell.
    fn kind_of(&mut self, name: &str, arguments: &Value) -> Option<Kind> {
        match name {
            "write_stdin" => {
                let process = arguments["session_id"].as_i64()?;
                let has_input = arguments["chars"].as_str().is_some_and(|it| !it.is_empty());
                Some(Kind::Poll { process, is_shown: has_input || !self.is_running(process) })
            }
            "wait" => self.script_in(&arguments["cell_id"]).map(|script| Kind::Wait { script }),
            "request_user_input" => Some(Kind::Question),
            _ => None,
        }
    }

    fn is_running(&self, process: i64) -> bool {
        self.background.any(|command| command.runs_as(process))
    }

    pub(super) fn finish(&mut self, result: &Payload, sink: &mut Sink) {
        let (id, mut parts) = (&*result.call_id, result.output.texts());
        let found = tools::found(&result.tools);
        parts.extend(Some(&*found).filter(|it| !it.is_empty()));
        let call = self.open.take(|call| call.id == id);
        let script = match &call {
            Some(Call { kind: Kind::Wait { script }, .. }) => script,
            _ => id,
        };
        if let Some(script) = self.scripts.take(|it| it.id == script) {
            return self.finish_script(script, id, &parts, sink);
        }
        let call = call.unwrap_or_else(|| Call::new(id, Kind::Other));
        let joined = (parts.len() != 1).then(|| parts.join("\n"));
        let mut output = Output::of(joined.as_deref().unwrap_or_else(|| parts[0]));
        if call.has_output {
            output.text = "".into();
        }
        self.take_output(call, output, output_id(id, 0), sink);
    }

    fn take_output(&mut self, mut call: Call, output: Output, id: Option<String>, sink: &mut Sink) {
        let mut outcome =
            Outcome { status: output.status(), exit_code: output.exit_code, ..Outcome::default() };
        match call.kind {
            Kind::Command { line, .. } => {
                call.kind = Kind::Command { line, process: output.process }
            }
            Kind::Poll { process, is_shown } => {
                if let Some(command) = self.background.take(|it| it.runs_as(process)) {
                    let (owner, is_repeat) = (command.id.clone(), command.has_output);
                    sink.end(&command, Outcome::exited(output.exit_code));
                    // Its event may still come, and must then find it.
                    if output.exit_code.is_none() || self.has_command_events && !command.has_ended {
                        self.background.add(command);
                    }
                    if !is_shown {
                        if !is_repeat {
                            sink.push_output(&owner, id, output.text);
                        }
                        return;
                    }
                }
                outcome = output.error.unwrap_or(Status::Ok).into();
            }
            Kind::Question if let Some(answers) = output::answers(&output.text) => {
                sink.end(&call, Status::Ok);
                return sink.push(Message { id, ..Message::new(Role::User, answers) });
            }
            _ => outcome.status = outcome.status.or(Some(Status::Ok)),
        }
        if !call.has_ended {
            sink.end(&call, outcome);
        }
        let (is_running, is_known) = (output.process.is_some(), output.status().is_some());
        sink.push_output(&call.id, id, output.text);
        let awaits_event = self.has_command_events && !call.has_ended && !is_known;
        if matches!(call.kind, Kind::Command { .. }) && (is_running || awaits_event) {
            self.background.add(call);
        }
    }
}

fn output_id(id: &str, position: usize) -> Option<String> {
    if id.is_empty() { None } else { tools::message_id(&format!("{id}:output"), position) }
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.trim().as_bytes())
}
