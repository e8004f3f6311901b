//! The calls inside a script. A script has one output, in as many parts as it printed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, Calls, Kind, Sink, hash, output_id};
use crate::agents::codex::output::{Output, ScriptState};
use crate::agents::codex::script::{Script, Step};
use crate::agents::codex::tools;
use crate::formats::diff;
use crate::{Message, Role, Status};

#[derive(Serialize, Deserialize)]
pub(super) struct OpenScript {
    pub id: String,
    /// `None` for a call that has no message, and whose output stays with the script.
    pub steps: Vec<Option<Call>>,
    /// A script that only wraps one call has no message, and that call has its id.
    is_shown: bool,
    /// Whether it may print exit codes or process numbers in words of its own.
    has_labels: bool,
    /// False if it prints only its commands' text. They would then count as running for ever.
    tells_ends: bool,
    has_printed: bool,
    cell: Option<i64>,
}

impl Calls {
    pub(super) fn start_script(&mut self, id: &str, source: &str, sink: &mut Sink) {
        let Script { steps, is_wrapper } = Script::parse(source);
        let is_shown = !is_wrapper
            || match &steps[0] {
                Step::Poll { process, .. } => !self.is_running(*process),
                Step::Patch(patch) => diff::patch_edits(patch).is_empty(),
                _ => false,
            };
        if is_shown {
            sink.push_call(
                id,
                vec![Message::new(Role::Call, format!("{}\n{source}", tools::EXEC))],
            );
        } else if matches!(steps[0], Step::Patch(_)) {
            // Edits do not say whether a file was deleted or moved, so they are no exact repeat.
            sink.push(Message::context(source));
        }
        let has_labels = source.contains(".exit_code") || source.contains(".session_id");
        let start = |(number, step)| {
            let id = if is_shown { format!("{id}.{number}") } else { id.to_owned() };
            let messages = match step {
                // Where events follow, they have the line with its placeholders filled in.
                Step::Command(line) if line.is_exact || !self.has_command_events => {
                    tools::shell(line.text)
                }
                Step::Patch(patch) => diff::patch_edits(&patch),
                Step::Poll { process, .. } if self.is_running(process) => {
                    return Some(Call::new(&id, Kind::Poll { process, is_shown: false }));
                }
                _ => Vec::new(),
            };
            (!messages.is_empty()).then(|| sink.push_call(&id, messages))
        };
        let steps = (1..).zip(steps).map(start).collect();
        self.event_outputs = Default::default();
        self.scripts.add(OpenScript {
            id: id.to_owned(),
            steps,
            is_shown,
            has_labels,
            tells_ends: self.has_command_events || has_labels || !source.contains(".output"),
            has_printed: false,
            cell: None,
        });
    }

    /// The id of the script that is running in this cell.
    pub(super) fn script_in(&mut self, cell: &Value) -> Option<String> {
        let cell = cell.as_i64().or_else(|| cell.as_str()?.parse().ok())?;
        self.scripts.iter_mut().rfind(|it| it.cell == Some(cell)).map(|it| it.id.clone())
    }

    /// `result` is the id of the script's call, or of a `wait` for it.
    pub(super) fn finish_script(
        &mut self,
        mut script: OpenScript,
        result: &str,
        parts: &[&str],
        sink: &mut Sink,
    ) {
        let header = Output::of(parts.first().copied().unwrap_or_default());
        let first = Some(&*header.text).filter(|text| !text.is_empty());
        let printed = first.into_iter().chain(parts.iter().skip(1).copied());
        let mut printed = Vec::from_iter(printed.map(|it| Output::printed(it, script.has_labels)));
        let error = printed.iter().find_map(|part| part.error);
        let status = match header.script {
            Some(ScriptState::Running(_)) => Status::Running,
            Some(ScriptState::Completed) => Status::Ok,
            Some(ScriptState::Failed) => error.unwrap_or(Status::Failed),
            None => error.unwrap_or(Status::Ok),
        };
        for part in &mut printed {
            // `apply_patch` and `update_plan` return an empty object.
            if part.text == "{}" || self.event_outputs.any(|&it| it == hash(&part.text)) {
                part.text = "".into();
            }
        }
        if script.is_shown {
            sink.end(&Call::new(&script.id, Kind::Other), status);
        }

        if let Some(ScriptState::Running(cell)) = header.script {
            for step in script.steps.iter().flatten().filter(|_| script.tells_ends) {
                if !step.has_ended && matches!(step.kind, Kind::Command { .. }) {
                    sink.end(step, Status::Running);
                }
            }
            script.has_printed |= !printed.is_empty();
            sink.push_output(&script.id, output_id(result, 0), joined(printed).text);
            return self.scripts.add(OpenScript { cell, ..script });
        }

        // The script's code decides which part belongs to which call. Nearly all print one for each,
        // in order. If the numbers differ, the parts stay with the script.
        let is_alone = script.steps.len() == 1;
        let has_failed = status != Status::Ok;
        let (outputs, mut left) = if is_alone {
            (vec![joined(printed)], Vec::new())
        } else if printed.len() == script.steps.len() && !script.has_printed && !has_failed {
            (printed, Vec::new())
        } else {
            (Vec::new(), printed)
        };
        let mut outputs = outputs.into_iter();
        for (position, step) in script.steps.into_iter().enumerate() {
            let mut output = outputs.next().unwrap_or_default();
            let Some(step) = step else {
                left.push(output);
                continue;
            };
            if matches!(step.kind, Kind::Patch(_)) {
                // A patch that was applied has had its event by now.
                output.error = output.error.or(error).or(has_failed.then_some(status));
            } else if is_alone {
                output.error = has_failed.then_some(status).or(output.error);
            }
            let id = output_id(result, position + usize::from(script.is_shown));
            self.take_output(step, output, id, sink);
        }
        sink.push_output(&script.id, output_id(result, 0), joined(left).text);
    }
}

fn joined(parts: Vec<Output>) -> Output {
    let all = parts.into_iter().reduce(|mut all, part| {
        if !part.text.is_empty() {
            let separator = if all.text.is_empty() { "" } else { "\n" };
            all.text.to_mut().extend([separator, &part.text]);
        }
        Output {
            exit_code: all.exit_code.or(part.exit_code),
            process: all.process.or(part.process),
            error: all.error.or(part.error),
            ..all
        }
    });
    all.unwrap_or_default()
}
