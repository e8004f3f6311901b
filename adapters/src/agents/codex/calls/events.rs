//! The events and completed items that tell how a call ended. That of a call inside a script has an
//! id of its own, so it is matched by its command line or its paths.

use super::scripts::OpenScript;
use super::{Call, Calls, Kind, Sink, hash, output_id};
use crate::agents::codex::record::Payload;
use crate::agents::codex::{patches, tools};
use crate::formats::recent::Recent;
use crate::{Message, Outcome, Status};

impl Calls {
    pub(in crate::agents::codex) fn is_open(&self, id: &str) -> bool {
        self.open.any(|call| call.id == id)
    }

    pub(in crate::agents::codex) fn end_command(&mut self, end: &Payload, sink: &mut Sink) {
        let (id, argv) = (end.call(), end.command.texts());
        let outcome = match (tools::status(end), end.exit_code.get()) {
            (Some(Status::Refused), _) => Status::Refused.into(),
            (Some(status), None) => status.into(),
            (_, code) => Outcome::exited(code),
        };
        let last_word = hash(argv.last().copied().unwrap_or_default());
        let is_it = |call: &&mut Call| matches!(call.kind, Kind::Command { line, .. } if line == last_word && !call.has_ended);
        // The id of a call in the background has been used for its first output.
        let has_begun_output = self.background.any(|call| call.id == id);
        let (direct, late): (Vec<_>, Vec<_>) =
            self.background.iter_mut().partition(|it| it.id == id);
        let known = (self.open.iter_mut().rfind(|call| call.id == id))
            .or(direct.into_iter().next_back())
            .or_else(|| steps(&mut self.scripts).find(is_it))
            .or_else(|| late.into_iter().rfind(is_it));
        // An older release's event has a shorter output than the model's record, which follows.
        let takes_output = self.has_command_events || known.is_none() || has_begun_output;
        let mut new;
        let call = match known {
            Some(call) => call,
            None => {
                new = sink.push_call(id, vec![Message::command(tools::command_line(&argv), None)]);
                &mut new
            }
        };
        call.has_ended = outcome != Outcome::default();
        sink.end(call, outcome);
        if takes_output {
            let id = output_id(id, usize::from(has_begun_output));
            give_output(call, id, &end.aggregated_output, &mut self.event_outputs, sink);
        }
    }

    pub(in crate::agents::codex) fn end_patch(&mut self, end: &Payload, sink: &mut Sink) {
        let id = end.call();
        // A command such as `cd src && apply_patch <<EOF` has the same id as its patch.
        let is_taken = self.is_open(id);
        let is_it = |call: &&mut Call| match &call.kind {
            Kind::Patch(patch) => !call.has_ended && (call.id == id || patch.is_told_by(end)),
            _ => false,
        };
        let direct = self.open.iter_mut().filter(|call| call.id == id);
        let known = direct.chain(steps(&mut self.scripts)).find(is_it);
        let own_id =
            if is_taken && known.is_none() { format!("{id}.patch") } else { id.to_owned() };
        let mut new;
        let call = match known {
            Some(call) => call,
            None => {
                new = sink.push_call(&own_id, patches::edits(end));
                &mut new
            }
        };
        if let Kind::Patch(patch) = &call.kind {
            for (id, outcome) in patch.call_ids(&call.id).zip(patch.outcomes(end, &mut self.files))
            {
                sink.transcript.end_call(&id, outcome, sink.reading);
            }
            let others = patch.other_edits(end);
            if !others.is_empty() {
                let others = sink.push_call(&format!("{own_id}.more"), others);
                sink.end(&others, tools::status(end).unwrap_or(Status::Ok));
            }
        }
        call.has_ended = true;
        let output = [&*end.stdout, &*end.stderr].concat();
        give_output(call, output_id(&own_id, 0), &output, &mut self.event_outputs, sink);
    }

    pub(in crate::agents::codex) fn end_mcp_call(
        &mut self,
        end: &Payload,
        sink: &mut Sink,
    ) -> serde_json::Result<()> {
        let (id, status) = (end.call(), tools::mcp_status(end));
        if let Some(call) = self.open.iter_mut().rfind(|call| call.id == id) {
            call.has_ended = true;
            sink.end(call, status);
            return Ok(());
        }
        let mut call = sink.push_call(id, vec![tools::mcp_call(end)?]);
        sink.end(&call, status);
        let output = tools::mcp_output(end)?;
        give_output(&mut call, output_id(id, 0), &output, &mut self.event_outputs, sink);
        Ok(())
    }
}

/// The calls in the scripts that have not finished, the latest script first.
fn steps(scripts: &mut Recent<OpenScript, 8>) -> impl Iterator<Item = &mut Call> {
    scripts.iter_mut().rev().flat_map(|script| script.steps.iter_mut().flatten())
}

fn give_output(
    call: &mut Call,
    id: Option<String>,
    text: &str,
    given: &mut Recent<u64, 64>,
    sink: &mut Sink,
) {
    if !text.trim().is_empty() {
        call.has_output = true;
        given.add(hash(text));
        sink.push_output(&call.id, id, text);
    }
}
