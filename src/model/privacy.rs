//! The user's rules on what deja may store, show and send.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PrivacyRule {
    pub kind: PrivacyKind,
    pub text: String,
    /// The file that states it. A rule from a variable has none, and binds only its own process.
    pub file: Option<PathBuf>,
    /// It is a pattern that would mask so much of the archive that it waits for the user's word.
    pub is_held: bool,
}

/// Displays as the name of its setting.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PrivacyKind {
    ExcludeAgents,
    ExcludeProjects,
    /// deja-vu's exclusions, which match part of a name.
    DejaVuExclude,
    PrivateProjects,
    RedactPatterns,
}

impl PrivacyRule {
    pub fn new(kind: PrivacyKind, text: &str, file: Option<PathBuf>) -> Self {
        Self { kind, text: text.to_owned(), file, is_held: false }
    }

    /// Whether the two say the same, wherever they are written.
    pub fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind && self.text == other.text
    }
}
