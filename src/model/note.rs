//! A note is stored as a session with one message, so it is redacted, searched, synced and forgotten
//! like any other. deja-vu keeps a day's notes in one session.

use deja_adapters::{Kind, NoteState, Relation, SessionKey};
use jiff::Timestamp;

use super::Session;

/// The channel of a note that an agent wrote.
pub const AGENT_CHANNEL: &str = "agent";
/// The project under which deja-vu files a note that has none.
pub const DEJA_VU_GLOBAL: &str = "notes";

#[derive(Clone)]
pub struct Note {
    pub session: Session,
    pub text: String,
    pub time: Option<Timestamp>,
}

/// What the latest note that was promoted from a session says of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Lifecycle {
    pub state: NoteState,
    pub reason: String,
    pub time: Option<Timestamp>,
    pub is_by_agent: bool,
}

impl Note {
    /// What it is for.
    pub fn scope(&self) -> &str {
        let project = self.session.project.as_ref().or(self.session.cwd.as_ref());
        project.filter(|_| !self.session.is_global_note()).map_or("every project", String::as_str)
    }
}

impl Lifecycle {
    pub fn of(note: &Note) -> Self {
        let (state, reason) = NoteState::split(&note.text);
        let is_by_agent = note.session.is_agents_note();
        Self { state, reason: reason.to_owned(), time: note.time, is_by_agent }
    }

    pub fn attributed_reason(&self) -> String {
        format!("{}{}", if self.is_by_agent { "(an agent's note) " } else { "" }, self.reason)
    }
}

impl Session {
    pub fn is_note(&self) -> bool {
        self.kind == Kind::Note
    }

    pub fn is_agents_note(&self) -> bool {
        self.is_note() && self.channel.as_deref() == Some(AGENT_CHANNEL)
    }

    pub fn is_deja_vus_note(&self) -> bool {
        self.is_note() && self.id().starts_with("deja-")
    }

    /// Whether it is a note for every project.
    pub fn is_global_note(&self) -> bool {
        let is_unfiled = |cwd| self.is_deja_vus_note() && cwd == DEJA_VU_GLOBAL;
        self.is_note() && self.cwd.as_deref().is_none_or(is_unfiled)
    }

    /// The session that this note was made from, as `agent:id`.
    pub fn promoted_from(&self) -> Option<&SessionKey> {
        self.parent.as_ref().filter(|_| self.relation == Some(Relation::Note))
    }

    /// Its lifecycle, if that advises against following it.
    pub fn warning(&self) -> Option<&Lifecycle> {
        self.lifecycle.as_ref().filter(|it| it.state != NoteState::Accepted)
    }

    /// `None` for a chat, which needs no label.
    pub fn kind_label(&self) -> Option<String> {
        match self.kind {
            Kind::Chat => None,
            _ if self.is_agents_note() => Some("agent's note".to_owned()),
            kind => Some(kind.to_string()),
        }
    }
}
