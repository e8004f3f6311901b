//! Says what a file is, and what to do next, when nothing in it can be imported.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::common::advice::Advice;

/// How much of a file [`Refusal::of_opening`] needs to see.
pub(super) const OPENING_BYTES: u64 = 1024;
/// The `schema_version` of deja's JSON export.
const SCHEMA_VERSION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Refusal {
    Empty,
    NoSessions,
    Utf16,
    /// With its kind, such as "a PDF document".
    Media(&'static str),
    /// With the program that packed it.
    Packed(&'static str),
    /// HTML or Markdown.
    ForReading(&'static str),
    Binary,
    Text {
        line: u64,
    },
    OtherJson,
    AgentTranscript,
    NewerExport,
    CutShort,
    Damaged,
    DamagedZip,
    LockedZip,
    OtherZip,
    DamagedDatabase,
    OtherDatabase,
    NewerArchive,
}

/// Whether an import failed only for want of sessions, as the export of a quiet hour does. In a pipe that
/// may have no bytes at all, but such a file is more likely a backup that has failed.
pub fn is_empty_export(error: &anyhow::Error, is_piped: bool) -> bool {
    let is = |refusal: Refusal| error.downcast_ref() == Some(&refusal.advice());
    is(Refusal::NoSessions) || is_piped && is(Refusal::Empty)
}

impl Refusal {
    /// For the kinds of file that need not be read further.
    pub fn of_opening(opening: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(opening).to_lowercase();
        let text = text.trim_start_matches('\u{feff}').trim_start();
        Some(match opening {
            [0x89, b'P', b'N', b'G', ..]
            | [0xff, 0xd8, 0xff, ..]
            | [b'G', b'I', b'F', b'8', ..] => Self::Media("an image"),
            [b'%', b'P', b'D', b'F', ..] => Self::Media("a PDF document"),
            [0x1f, 0x8b, ..] => Self::Packed("gzip"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Packed("zstd"),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Packed("xz"),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Packed("bzip2"),
            [b'7', b'z', 0xbc, 0xaf, ..] => Self::Packed("7-Zip"),
            _ if opening.get(257..262) == Some(b"ustar") && opening.contains(&0) => {
                Self::Packed("tar")
            }
            // A zip file with nothing in it.
            [b'P', b'K', 5, 6, ..] => Self::OtherZip,
            [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [b'{' | b'[', 0, 1..=0x7f, 0, ..]
            | [0, b'{' | b'[', 0, 1..=0x7f, ..] => Self::Utf16,
            _ if text.starts_with("<!doctype html") || text.starts_with("<html") => {
                Self::ForReading("HTML")
            }
            _ if text.starts_with("# ")
                && (text.contains("\n- session: `") || text.contains("\n- agent: `")) =>
            {
                Self::ForReading("Markdown")
            }
            _ => return None,
        })
    }

    /// What one piece of a file suggests, which starts at `line` and could not be read as a session.
    pub fn of_item(item: &str, line: u64, opening: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Document {
            schema_version: u32,
        }
        let has = |key: &str| item.contains(&format!("\"{key}\""));
        let is_session = ["format_version", "mapping", "chat_messages"].into_iter().any(has)
            || (has("harness") && (has("messages") || has("session_id")))
            || (has("messages") && has("started_at"));
        let is_transcript =
            ["sessionId", "parentUuid", "session_meta", "response_item", "parentId"]
                .into_iter()
                .any(has);
        let is_unfinished =
            |json: &[u8]| serde_json::from_slice::<IgnoredAny>(json).is_err_and(|it| it.is_eof());
        match () {
            () if serde_json::from_str(item)
                .is_ok_and(|it: Document| it.schema_version > SCHEMA_VERSION) =>
            {
                Self::NewerExport
            }
            () if item.starts_with('{') && is_transcript && !is_session => Self::AgentTranscript,
            () if item.starts_with('{') && is_unfinished(item.trim_end().as_bytes()) => {
                Self::CutShort
            }
            () if item.starts_with('{') && is_session => Self::Damaged,
            () if opening.contains(&0) => Self::Binary,
            () if item.starts_with('{')
                || is_unfinished(opening)
                || serde_json::from_slice::<IgnoredAny>(opening).is_ok() =>
            {
                Self::OtherJson
            }
            () => Self::Text { line },
        }
    }

    /// What the file is, given a later piece of it. The first piece decides unless it says little.
    pub fn refined_by(self, later: Self) -> Self {
        match (self, later) {
            (Self::OtherJson, Self::AgentTranscript | Self::Damaged) => later,
            _ => self,
        }
    }

    /// Whether the file is an export, so that the faults of its lines are worth listing.
    pub fn is_broken_export(self) -> bool {
        matches!(self, Self::CutShort | Self::Damaged)
    }

    pub fn advice(self) -> Advice {
        const WHAT_IS_READ: &str = "choose a file made by `deja export --format jsonl` or `json`, or an \
            export of Hermes, deja-vu, ChatGPT or Claude.ai";
        const GET_IT_AGAIN: &str = "copy or download it again, or make a new export";
        const UPGRADE: &str = "upgrade deja on this machine";
        let (cause, next_step) = match self {
            Self::Empty => (
                "the file is empty",
                "the export or copy that made it may have failed; look for an earlier one",
            ),
            Self::NoSessions => (
                "the file holds no sessions",
                "export again with fewer filters; `deja export --all` takes everything",
            ),
            Self::Utf16 => ("the file is in UTF-16", "save it as UTF-8"),
            Self::Media(kind) => (&*format!("the file is {kind}, not an export"), WHAT_IS_READ),
            Self::Packed(program) => (
                &*format!("the file is packed with {program}"),
                "unpack it, and import what is inside",
            ),
            Self::ForReading(format) => (
                &*format!("the file is {format}, which is for reading and cannot be imported"),
                WHAT_IS_READ,
            ),
            Self::Binary => ("the file holds binary data, not an export", WHAT_IS_READ),
            Self::Text { line } => (
                &*format!(
                    "line {line} is ordinary text, so this is not an export that deja can read"
                ),
                WHAT_IS_READ,
            ),
            Self::OtherJson => {
                ("the file is JSON, but not an export that deja can read", WHAT_IS_READ)
            }
            Self::AgentTranscript => (
                "the file looks like an agent's own transcript, not an export",
                "put it in that agent's folder, which `deja sources --all` shows, and deja reads it from there",
            ),
            Self::NewerExport => ("the file was exported by a newer deja", UPGRADE),
            Self::CutShort => {
                ("the file is cut short, and no session could be read from it", GET_IT_AGAIN)
            }
            Self::Damaged => {
                ("the export is damaged, and no session could be read from it", GET_IT_AGAIN)
            }
            Self::DamagedZip => ("the zip file is damaged or cut short", GET_IT_AGAIN),
            Self::LockedZip => (
                "the zip file has a password, or is packed in a way that deja cannot read",
                "unpack it, and import what is inside",
            ),
            Self::OtherZip => {
                ("the zip file holds no conversations.json and no .jsonl file", WHAT_IS_READ)
            }
            Self::DamagedDatabase => ("the database is damaged or cut short", GET_IT_AGAIN),
            Self::OtherDatabase => (
                "the file is another program's database, not a deja archive",
                "deja reads an agent's database from that agent's folder, which `deja sources --all` shows",
            ),
            Self::NewerArchive => ("the archive was written by a newer deja", UPGRADE),
        };
        Advice::new(cause).hint(next_step)
    }
}
