//! Works out how a session's stored messages must change to include new ones, losing neither.
//!
//! Nothing here touches the archive. A merge takes the stored and the incoming messages and returns
//! [`Edit`]s, which the archive applies. There are two kinds of input, with different rules for
//! recognising a message:
//!
//! - [`SourceMerge`] takes what an adapter read from an agent's file.
//! - [`merge_record`] takes a session from an export or another machine.
//!
//! Both build an [`Alignment`](alignment::Alignment), which decides the order and what has been
//! dropped. `docs/architecture.md` has a worked example.

mod alignment;
mod copies;
mod record;
mod source;
#[cfg(test)]
mod tests;
mod versions;

use anyhow::Result;
pub use copies::Originals;
pub use record::{Received, RecordMerge, Sender, merge_record};
pub use source::{Reread, SourceMerge, SourceReading};

use crate::model::{MessageId, NewMessage, Origin, StoredMessage};

/// Looks up a stored message's text. Hashes decide most matches, so it is rarely needed.
pub type TextOf<'a> = &'a dyn Fn(MessageId) -> Result<String>;

#[derive(Debug, PartialEq)]
pub enum Edit<'a> {
    /// Stores the message after all others. A later `Reorder` may move it.
    Append(&'a NewMessage, Origin),
    /// Gives a stored message this origin, state, link and outcome.
    Update(StoredMessage),
    /// Removes a message that an appended one replaces. A `Reorder` always follows, and closes the gap.
    Delete(MessageId),
    /// The present positions of all messages that stay, in their new order.
    Reorder(Vec<u32>),
}
