//! Some forks write a reply several times as it streams, each time with more of it.

use crate::Message;

/// How far back a draft is looked for, which keeps an endless reply linear.
const REACH: usize = 64;

/// The fullest version so far of each block of a reply, with its call id if it is a call.
#[derive(Default)]
pub(super) struct Drafts(Vec<(String, Message)>);

impl Drafts {
    pub(super) fn add(&mut self, call_id: &str, message: Message) {
        let is_same_block = |(id, draft): &&mut (String, Message)| {
            let overlaps =
                || message.text.starts_with(&draft.text) || draft.text.starts_with(&message.text);
            id == call_id && (!id.is_empty() || draft.role == message.role && overlaps())
        };
        match self.0.iter_mut().rev().take(REACH).find(is_same_block) {
            // A call without its arguments is described by its name, which may be the longer text.
            Some((_, draft))
                if draft.role == message.role && draft.text.len() >= message.text.len() => {}
            Some((_, draft)) => *draft = message,
            None => self.0.push((call_id.to_owned(), message)),
        }
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Message> {
        self.0.drain(..).map(|(_, message)| message)
    }
}
