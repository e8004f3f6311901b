//! What deja's notes and deja-vu's have in common.

/// Notes are stored as sessions of this agent. The id is deja-vu's.
pub const NOTES_AGENT: &str = "deja";

/// What a promoted note says of its session's approach.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum NoteState {
    #[default]
    Accepted,
    Rejected,
    Superseded,
    Stale,
}

impl NoteState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Accepted => "Accepted",
            Self::Rejected => "Rejected",
            Self::Superseded => "Superseded",
            Self::Stale => "Stale",
        }
    }

    /// The state is the start of the note's text, so that no one who reads the note can miss it.
    pub fn prefixed_to(self, text: &str) -> String {
        match self {
            Self::Accepted => text.to_owned(),
            _ => format!("{}: {text}", self.label()),
        }
    }

    /// Undoes [`prefixed_to`](Self::prefixed_to).
    pub fn split(text: &str) -> (Self, &str) {
        let prefixed =
            text.split_once(": ").and_then(|(label, rest)| Some((label.parse().ok()?, rest)));
        prefixed.unwrap_or((Self::Accepted, text))
    }
}
