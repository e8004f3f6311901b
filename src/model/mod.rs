//! Sessions and messages as deja holds them. Nothing here knows SQL, JSON or the sync format.

mod ids;
mod message;
mod note;
mod order;
mod privacy;
pub mod project;
mod request;
mod session;
mod title;
mod toggle;
mod tombstone;

pub use ids::{MachineNumber, MessageId, PeerNumber, SessionNumber, SourceId};
pub use message::{
    CallOutcome, FileContent, Message, MessageMeta, MessageState, NewMessage, Origin,
    StoredMessage, key_of, may_be_same_moment,
};
pub use note::{AGENT_CHANNEL, DEJA_VU_GLOBAL, Lifecycle, Note};
pub use order::{LONGEST_CALL, reading_order};
pub use privacy::{PrivacyKind, PrivacyRule};
pub use request::Request;
pub use session::{LONGEST_TAG, Machine, PINNED, Session, is_tag, normal_tag};
pub use title::{HANDOFF_OPENING, derive_title};
pub use toggle::Toggle;
pub use tombstone::{ForgetEvent, Opening, Tombstone};
