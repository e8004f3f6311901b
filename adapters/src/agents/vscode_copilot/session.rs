//! The session object: requests, each with a prompt and the parts of its response.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::response::{self, Part, TextValue};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::raw_json::RawList;
use crate::formats::vscode;
use crate::{Message, Reading, Role, TitleRank, Usage};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Session<'a> {
    session_id: Text<'a>,
    custom_title: Text<'a>,
    working_directory: Text<'a>,
    creation_date: Field<'a>,
    last_message_date: Field<'a>,
    requests: Field<'a, Request<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Request<'a> {
    message: TextValue<'a>,
    timestamp: Field<'a>,
    model_id: Text<'a>,
    agent: Field<'a, Participant<'a>>,
    result: Field<'a, RequestResult<'a>>,
    response: RawList<'a, Part<'a>>,
    request_id: Text<'a>,
    is_system_initiated: Flag,
    /// Set if the message is the label of a button that the user pressed.
    confirmation: Text<'a>,
    /// Set once the user has gone back to an earlier checkpoint.
    should_be_removed_on_send: Field<'a>,
    is_hidden: Flag,
    prompt_tokens: Integer,
    completion_tokens: Integer,
    model_totals: Field<'a, ModelTotal<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ModelTotal<'a> {
    model: Text<'a>,
    input_tokens: Integer,
    cached_tokens: Integer,
    output_tokens: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Participant<'a> {
    extension_id: TextValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RequestResult<'a> {
    metadata: Field<'a, RequestResult<'a>>,
    resolved_model: Text<'a>,
    error_details: Field<'a, Failure<'a>>,
    rendered_user_message: TextValue<'a>,
    tool_call_rounds: Field<'a, Round<'a>>,
    tool_call_results: Field<'a, HashMap<String, Value>>,
    prompt_tokens: Integer,
    output_tokens: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Failure<'a> {
    message: Text<'a>,
}

/// One request to the model, or one of its calls.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Round<'a> {
    id: Text<'a>,
    tool_calls: Field<'a, Round<'a>>,
    summary: Text<'a>,
}

impl Session<'_> {
    pub(super) fn id(&self) -> Option<&str> {
        self.session_id.given()
    }

    /// Whether the session used this extension. Early sessions name no extension, and always match.
    pub(super) fn belongs_to(&self, extension: &str) -> bool {
        let participants = self.requests.objects().filter_map(|request| request.agent.object());
        let ids = participants.map(|it| it.extension_id.text().to_ascii_lowercase());
        let mut ids = ids.filter(|id| !id.is_empty()).peekable();
        ids.peek().is_none() || ids.any(|id| id.starts_with(extension))
    }

    pub(super) fn write(&self, id: &str, cwd: Option<String>, reading: &mut Reading) {
        let environment = reading.environment;
        let mut chat = Chat::new(id);
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, &self.custom_title);
        details.cwd = vscode::uri_path(&self.working_directory).or(cwd);
        details.started = self.creation_date.time(environment);
        details.updated = self.last_message_date.time(environment);
        for (index, request) in self.requests.objects().enumerate() {
            let mut turn = chat.at(request.timestamp.time(environment), reading);
            turn.active = !request.should_be_removed_on_send.is_set() && !request.is_hidden.0;
            request
                .write(&request.request_id.owned().unwrap_or(format!("{id}/{index}")), &mut turn);
        }
    }
}

impl Request<'_> {
    fn write(&self, id: &str, turn: &mut TurnWriter) {
        let metadata = self.result.object().and_then(|result| result.metadata.object());
        let chosen = self.model_id.strip_prefix("copilot/").unwrap_or(&self.model_id);
        let model = metadata.and_then(|it| it.resolved_model.given()).unwrap_or(chosen);
        update(&mut turn.details().model, model);
        let text = self.message.text();
        match self.is_system_initiated.0 || !self.confirmation.is_empty() {
            true => turn.say(Role::Context, &text),
            false => turn.push(Message::new(Role::User, &text)),
        }
        // The prompt as it was sent, with the files that were attached to it.
        turn.say(
            Role::Context,
            &metadata.map(|it| it.rendered_user_message.text()).unwrap_or_default(),
        );

        let outputs = metadata.map(RequestResult::outputs).unwrap_or_default();
        response::write(id, &self.response, &outputs, turn);
        for round in metadata.iter().flat_map(|it| it.tool_call_rounds.objects()) {
            turn.say(Role::Summary, &round.summary);
        }
        if let Some(failure) = self.result.object().and_then(|it| it.error_details.object()) {
            turn.say(Role::Context, &failure.message);
        }
        self.write_usage(id, metadata, turn);
    }

    /// Without `modelTotals`, the input is that of the turn's last request only.
    fn write_usage(&self, id: &str, metadata: Option<&RequestResult>, turn: &mut TurnWriter) {
        if self.model_totals.items().is_empty() {
            let input = self.prompt_tokens.get().or_else(|| metadata?.prompt_tokens.get());
            let output = self.completion_tokens.get().or_else(|| metadata?.output_tokens.get());
            let [input, output] = [input, output].map(Option::unwrap_or_default);
            turn.request_with_id(id, Usage { input, output, ..Usage::default() });
        }
        let main_model = turn.details().model.clone();
        for (index, total) in self.model_totals.objects().enumerate() {
            let cache_read = total.cached_tokens.or_zero();
            let input = total.input_tokens.or_zero().saturating_sub(cache_read);
            let output = total.output_tokens.or_zero();
            update(&mut turn.details().model, &total.model);
            // The first replaces what was counted while the turn was still running.
            let id = if index == 0 { id.to_owned() } else { format!("{id}/{index}") };
            turn.request_with_id(id, Usage { input, output, cache_read, ..Usage::default() });
        }
        turn.details().model = main_model;
    }
}

impl RequestResult<'_> {
    /// Each call's id and result. A result is plain text or a tree of prompt elements.
    fn outputs(&self) -> Vec<(&str, String)> {
        let output = |id: &str| {
            let result = self.tool_call_results.object()?.get(id)?;
            Some(response::texts(result, &["text", "value"]).concat())
        };
        let calls = self.tool_call_rounds.objects().flat_map(|round| round.tool_calls.objects());
        calls.map(|call| (&*call.id, output(&call.id).unwrap_or_default())).collect()
    }
}
