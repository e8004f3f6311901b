//! Sessions and messages as deja holds them. Nothing here knows SQL, JSON or the sync format.

mod ids;
mod message;
mod session;
mod toggle;
mod tombstone;

pub use ids::{MachineNumber, MessageId, PeerNumber, SessionNumber, SourceId};
pub use message::{Message, MessageMeta, MessageState, NewMessage, Origin, StoredMessage, key_of};
pub use session::{LONGEST_TAG, Machine, Session, is_tag};
pub use toggle::Toggle;
pub use tombstone::{ForgetEvent, Tombstone};
