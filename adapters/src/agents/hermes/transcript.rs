//! Converts turns to deja's messages, and gives each call the outcome that later turns report.

use std::collections::HashMap;
use std::ops::Range;

use super::background::{self, Ending};
use super::files::Files;
use super::results::Output;
use super::rows::{SessionRow, State};
use super::tools::Call;
use super::turn::{DecodedTurn, Speaker};
use super::{details, user_text};
use crate::{Message, Reading, Role, Status};

#[derive(Default)]
pub(super) struct Transcript {
    messages: Vec<Message>,
    damage: Vec<&'static str>,
    unknown_types: Vec<String>,
    /// The calls without a result, by id. The last is answered first: some providers reuse ids.
    unanswered: HashMap<Option<String>, Vec<OpenCall>>,
    /// The messages of the calls that run in the background, by process or delegation id.
    running: HashMap<String, Range<usize>>,
    files: Files,
    has_prompt: bool,
    /// Whether the turns before these could change how they read, or be changed by them.
    pub needs_earlier_turns: bool,
}

struct OpenCall {
    call: Call,
    /// The id that links it to its result.
    link: String,
    messages: Range<usize>,
}

impl Transcript {
    pub fn new(session: &SessionRow, turns: Vec<DecodedTurn>) -> Self {
        let may_be_group_chat = details::may_be_group_chat(session);
        let mut transcript = Self::default();
        turns.into_iter().for_each(|turn| transcript.add(turn, may_be_group_chat));
        transcript
    }

    pub fn push(self, session: &str, reading: &mut Reading) {
        self.damage.into_iter().for_each(|cause| reading.skip(cause));
        self.unknown_types.iter().for_each(|name| reading.unknown_type(name));
        self.messages.into_iter().for_each(|message| reading.push(session, message));
    }

    fn add(&mut self, turn: DecodedTurn, may_be_group_chat: bool) {
        let start = self.messages.len();
        self.damage.extend(turn.damage);
        self.unknown_types.extend(turn.unknown_type);
        self.messages.extend(turn.reasoning.map(|text| Message::new(Role::Reasoning, text)));
        match turn.speaker {
            Speaker::Tool => self.add_result(&turn.text, turn.answers),
            Speaker::Summary => {
                self.needs_earlier_turns = true;
                self.messages.push(Message::new(Role::Summary, turn.text));
            }
            Speaker::User if !turn.is_notice => self.add_prompt(&turn.text, may_be_group_chat),
            Speaker::Assistant if !turn.is_notice => {
                self.messages.push(Message::new(Role::Assistant, turn.text));
            }
            _ => self.add_notice(Message::context(turn.text)),
        }
        self.add_calls(turn.calls);
        self.messages.extend(turn.context.into_iter().map(Message::context));
        for message in &mut self.messages[start..] {
            (message.time, message.active) = (turn.time, turn.state == State::Active);
        }
    }

    fn add_prompt(&mut self, text: &str, may_be_group_chat: bool) {
        (self.has_prompt, self.files) = (true, Files::default());
        for message in user_text::messages(text, may_be_group_chat) {
            match message.role {
                Role::Context => self.add_notice(message),
                _ => self.messages.push(message),
            }
        }
    }

    fn add_notice(&mut self, notice: Message) {
        self.end_background_calls(background::endings_in_notice(&notice.text));
        self.messages.push(notice);
    }

    fn add_calls(&mut self, calls: Vec<Call>) {
        let mut open: Vec<OpenCall> = Vec::new();
        for (index, call) in calls.into_iter().enumerate() {
            // Some providers give parallel calls one id, or none.
            let link = match &call.id {
                Some(id) if open.iter().all(|earlier| earlier.link != *id) => id.clone(),
                id => format!("{}#{index}", id.as_deref().unwrap_or_default()),
            };
            let start = self.messages.len();
            self.messages.extend(call.messages().into_iter().map(|it| it.of_call(&link)));
            open.push(OpenCall { call, link, messages: start..self.messages.len() });
        }
        for open in open.into_iter().rev() {
            self.unanswered.entry(open.call.id.clone()).or_default().push(open);
        }
    }

    fn add_result(&mut self, text: &str, call_id: Option<String>) {
        let output = Output::parse(text);
        let Some(open) = self.unanswered.get_mut(&call_id).and_then(Vec::pop) else {
            self.needs_earlier_turns = true;
            return self.messages.extend(output.messages("", &call_id.unwrap_or_default()));
        };
        let (call, outcome) = (&open.call, output.outcome(&open.call.name));
        for message in &mut self.messages[open.messages.clone()] {
            message.end(&outcome);
            if message.role == Role::Edit && outcome.status == Some(Status::Ok) {
                // Hermes matches loosely and may replace many times, so its own diff is more accurate.
                if let Some(hunks) = output.hunks().filter(|_| call.is_replacement()) {
                    hunks.clone_into(&mut message.text);
                }
                message.outcome.files = self.files.edit(message, call, &output.value);
                self.needs_earlier_turns |= !self.has_prompt;
            } else {
                self.files.note(call, &output.value);
            }
        }
        if let Some(id) = output.background_id(&call.name) {
            self.running.insert(id.to_owned(), open.messages);
        } else if call.name.starts_with("process") {
            self.end_background_calls(background::endings_in_result(
                &call.arguments,
                &output.value,
            ));
        }
        self.messages.extend(output.messages(&call.name, &open.link));
    }

    fn end_background_calls(&mut self, endings: Vec<Ending>) {
        for (id, outcome) in endings {
            match self.running.remove(id) {
                Some(call) => self.messages[call].iter_mut().for_each(|it| it.end(&outcome)),
                None => self.needs_earlier_turns = true,
            }
        }
    }
}
