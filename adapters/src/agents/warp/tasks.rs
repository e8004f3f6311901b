//! A conversation is a tree of tasks, each a list of messages. The field numbers are those of `Task` and
//! `Message` in Warp's `multi_agent/v1/task.proto`.

use jiff::Timestamp;

use super::{Prompts, tools};
use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::lazy_session::update;
use crate::formats::protobuf::Proto;
use crate::formats::time;
use crate::{Reading, Role, TitleRank};

mod task {
    pub const ID: u64 = 1;
    pub const DESCRIPTION: u64 = 2;
    pub const PARENT: u64 = 3;
    pub const MESSAGES: u64 = 5;
}

mod message {
    pub const ID: u64 = 1;
    pub const QUERY: u64 = 2;
    pub const OUTPUT: u64 = 3;
    pub const CALL: u64 = 4;
    pub const RESULT: u64 = 5;
    pub const TIME: u64 = 14;
    pub const REASONING: u64 = 15;
    pub const SUMMARY: u64 = 16;
    pub const SKILL: u64 = 23;
    pub const MODEL: u64 = 25;
    /// Ids, and payloads that only the server can read.
    pub const BOOKKEEPING: [u64; 6] = [ID, 6, 7, 11, 13, TIME];
    /// Citations, system queries, to-dos, reviews, web searches, artifacts and other agents' messages.
    pub const NOTICES: [u64; 11] = [8, 9, 10, 17, 18, 19, 20, 21, 22, 24, 26];
}

/// The call that starts a subtask, and the kinds of subtask that hold a person's own prompts.
mod subagent {
    pub const CALL: u64 = 19;
    pub const TASK_ID: u64 = 1;
    pub const WATCHES_COMMAND: u64 = 3;
    pub const SUMMARIZES: u64 = 7;
}

/// How a task's messages are labelled.
#[derive(Clone, Copy)]
struct Labels {
    active: bool,
    has_typed_prompts: bool,
}

/// Writes each subtask where it was started.
pub(super) fn write(
    encoded: &[Vec<u8>],
    prompts: &mut Prompts,
    chat: &mut Chat,
    reading: &mut Reading,
) {
    let mut tasks = Vec::from_iter(encoded.iter().map(|bytes| Proto(bytes)));
    if tasks.iter().any(|it| !it.is_whole()) {
        reading.skip("a task is not valid protobuf");
    }
    tasks.sort_by_key(|it| !it.get(task::PARENT).text(task::ID).is_empty());
    let title = tasks.first().map_or("", |root| root.text(task::DESCRIPTION));
    chat.details(reading).offer_title(TitleRank::Generated, title);
    while !tasks.is_empty() {
        let labels = Labels { active: true, has_typed_prompts: true };
        let mut open = vec![(tasks.remove(0).all(task::MESSAGES), labels)];
        while let Some((messages, labels)) = open.last_mut() {
            let (labels, Some(message)) = (*labels, messages.next()) else {
                open.pop();
                continue;
            };
            let time = prompts.time_of_next(message.get(message::QUERY).text(1));
            let mut turn = chat.at(time.or_else(|| time_of(message)), reading);
            turn.active = labels.active;
            write_message(message, labels, prompts, &mut turn);
            if let Some(call) = message.get(message::CALL).find(subagent::CALL)
                && let id = call.text(subagent::TASK_ID)
                && let Some(index) = tasks.iter().position(|it| it.text(task::ID) == id)
            {
                // Compaction moves the earlier messages into the subtask that summarises them.
                let is_compacted = call.find(subagent::SUMMARIZES).is_some();
                let labels = Labels {
                    active: labels.active && !is_compacted,
                    has_typed_prompts: is_compacted
                        || call.find(subagent::WATCHES_COMMAND).is_some(),
                };
                open.push((tasks.remove(index).all(task::MESSAGES), labels));
            }
        }
    }
}

fn time_of(message: Proto) -> Option<Timestamp> {
    let stamp = message.find(message::TIME)?;
    time::from_number(stamp.number(1) as f64 + stamp.number(2) as f64 / 1e9)
}

fn write_message(message: Proto, labels: Labels, prompts: &mut Prompts, turn: &mut TurnWriter) {
    let id = message.text(message::ID);
    let mut write_query = |query: Proto, turn: &mut TurnWriter| {
        let [text, context, attachments] = [1, 2, 3];
        turn.details().offer_cwd(query.get(context).get(1).text(1));
        match labels.has_typed_prompts {
            true => prompts.write(query.text(text), turn),
            false => turn.say(Role::Context, query.text(text)),
        }
        for attached in query.all(context).chain(query.all(attachments)) {
            turn.say(Role::Context, &attached.all_text());
        }
    };
    for (field, body) in message.fields() {
        match field {
            message::QUERY => write_query(body, turn),
            message::SKILL => {
                turn.say(Role::Context, &body.get(1).all_text());
                write_query(body.get(2), turn);
            }
            message::OUTPUT => turn.say_with_id(id, Role::Assistant, body.text(1)),
            message::REASONING => turn.say_with_id(id, Role::Reasoning, body.text(1)),
            message::SUMMARY => turn.say_with_id(id, Role::Summary, body.get(1).text(1)),
            message::CALL => tools::write_call(body, turn),
            message::RESULT => tools::write_result(body, turn),
            message::MODEL => update(&mut turn.details().model, body.text(1)),
            _ if message::BOOKKEEPING.contains(&field) => {}
            _ if message::NOTICES.contains(&field) => turn.say(Role::Context, &body.all_text()),
            _ => turn.unknown(&format!("message/{field}"), &body.all_text().into()),
        }
    }
}
