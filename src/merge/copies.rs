//! Works out which messages of a session it only copied from another.

use deja_adapters::Role;
use foldhash::HashSet;

use crate::model::MessageMeta;

/// The messages of the sessions so far, of a family that is visited from its oldest member on.
#[derive(Default)]
pub struct Originals(HashSet<(i64, Option<i64>, Option<i64>)>);

impl Originals {
    /// For each of a session's messages, whether it is a copy. `parent` has the messages of the session
    /// that it says it was forked from, if there is one.
    pub fn find_copies(&mut self, messages: &[MessageMeta], parent: &[MessageMeta]) -> Vec<bool> {
        let inherited = inherited_start(messages, parent);
        let identity = |it: &MessageMeta| {
            (it.key.or(it.time).is_some()).then_some((it.digest, it.key, it.time))
        };
        let is_copy = |(index, message)| {
            index < inherited || identity(message).is_some_and(|it| self.0.contains(&it))
        };
        let copies = messages.iter().enumerate().map(is_copy).collect();
        self.0.extend(messages.iter().filter_map(identity));
        copies
    }
}

/// How many of a fork's first messages its parent has, in that order. Some agents give the copies new
/// ids and times, so only the text counts. The parent may have others between them, since a fork does not
/// copy what was rewound, and either may have context that the other lacks.
fn inherited_start(fork: &[MessageMeta], parent: &[MessageMeta]) -> usize {
    let mut parents = parent.iter();
    let own = fork.iter().enumerate().filter(|(_, message)| message.role != Role::Context);
    let copied = own.take_while(|(_, message)| parents.any(|other| other.digest == message.digest));
    copied.last().map_or(0, |(index, _)| index + 1)
}
