//! The order in which people read a session.

use deja_adapters::Role;
use foldhash::HashMap;

use super::MessageMeta;

/// How far from its call a result is looked for, in messages.
pub const LONGEST_CALL: u32 = 1000;

/// The messages' positions, with each result moved up to its call. Agents run calls in parallel, so the
/// results are stored after all of those calls, in the order in which they ended. `None` is a damaged message.
pub fn reading_order(messages: &[Option<MessageMeta>]) -> Vec<u32> {
    let mut calls = HashMap::default();
    let mut place = |(position, message): (u32, &Option<MessageMeta>)| match message
        .and_then(|it| Some((it.call?, it.role)))
    {
        Some((call, role)) if role.is_call() => {
            calls.insert(call, position);
            (position, position)
        }
        Some((call, Role::Tool)) => {
            let call = calls.get(&call).filter(|&&call| position - call <= LONGEST_CALL);
            (call.copied().unwrap_or(position), position)
        }
        _ => (position, position),
    };
    let mut places = Vec::from_iter((0..).zip(messages).map(&mut place));
    places.sort_unstable();
    places.into_iter().map(|(_, position)| position).collect()
}
