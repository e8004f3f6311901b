//! A session in portable form: a line of an export, and what machines send each other.
//! `docs/export.md` describes it, and every later deja must read it.

use anyhow::{Context, Result};
use deja_adapters::Role;
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::messages::timestamp;
use super::turn::{self, DamagedText, Standing};
use super::{Archive, Header, Session, SessionId};
use crate::redact::Redactor;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(default)]
    pub format_version: u32,
    #[serde(flatten)]
    pub header: Header,
    /// Between machines, only those that the other side lacks.
    pub messages: Vec<Entry>,
}

/// A message as `show --json` gives it, and what it takes to recognise it elsewhere.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(default)]
    pub number: u32,
    pub role: Role,
    pub text: String,
    pub time: Option<Timestamp>,
    #[serde(default = "yes")]
    pub active: bool,
    pub exit_code: Option<i32>,
    pub path: Option<String>,
    /// It is inactive because its source no longer has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: bool,
    /// A hash of the agent's id for it.
    pub key: Option<i64>,
    /// How many earlier messages have the same role, text and time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: u32,
}

fn yes() -> bool {
    true
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<deja_adapters::Message> for Entry {
    fn from(message: deja_adapters::Message) -> Self {
        let deja_adapters::Message { id, role, text, time, active, exit_code, path } = message;
        let key = id.as_deref().map(turn::key);
        Self {
            number: 0,
            role,
            text,
            time,
            active,
            exit_code,
            path,
            dropped: false,
            key,
            repeat: 0,
        }
    }
}

/// A stored message without its text.
pub(super) struct Outline {
    pub id: i64,
    pub digest: i64,
    pub standing: Standing,
    pub exit_code: Option<i32>,
    number: u32,
    time: Option<i64>,
    repeat: u32,
}

impl Archive {
    /// The whole session; `None` if it has been forgotten meanwhile.
    pub fn record(&self, session: &Session, redactor: &Redactor) -> Result<Option<Record>> {
        let _snapshot = self.snapshot()?;
        let with_messages = |header| self.fill(header, &self.outlines(session.number)?, redactor);
        self.header(session.number)?.map(with_messages).transpose()
    }

    pub(super) fn outlines(&self, session: SessionId) -> Result<Vec<Outline>> {
        let sql = "SELECT id, position + 1, digest, time, standing, exit_code FROM messages
                   WHERE session = ? ORDER BY position";
        let mut seen = HashMap::<(i64, Option<i64>), u32>::default();
        self.all(sql, [session], |row| {
            let (digest, time) = (row.get(2)?, row.get(3)?);
            let times_seen = seen.entry((digest, time)).or_default();
            *times_seen += 1;
            Ok(Outline {
                id: row.get(0)?,
                number: row.get(1)?,
                digest,
                time,
                standing: Standing::from_repr(row.get(4)?).unwrap_or(Standing::Dropped),
                exit_code: row.get(5)?,
                repeat: *times_seen - 1,
            })
        })
    }

    pub(super) fn fill(
        &self,
        mut header: Header,
        outlines: &[Outline],
        redactor: &Redactor,
    ) -> Result<Record> {
        // The archive must keep the path of the agent's file as it is, but need not pass it on so.
        header.session.path = header.session.path.map(|path| redactor.redact(&path).to_string());
        let messages = outlines.iter().map(|outline| self.entry(outline)).collect::<Result<_>>()?;
        Ok(Record { format_version: FORMAT_VERSION, header, messages })
    }

    fn entry(&self, outline: &Outline) -> Result<Entry> {
        let sql = "SELECT role, key, path, text, length FROM messages WHERE id = ?";
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query([outline.id])?;
        let row = rows.next()?.context("a message has left the archive")?;
        Ok(Entry {
            number: outline.number,
            role: Role::from_repr(row.get(0)?).ok_or(DamagedText)?,
            text: turn::unpack(row.get_ref(3)?.as_bytes()?, row.get(4)?)?,
            time: timestamp(outline.time),
            active: outline.standing == Standing::Active,
            exit_code: outline.exit_code,
            path: row.get(2)?,
            dropped: outline.standing == Standing::Dropped,
            key: row.get(1)?,
            repeat: outline.repeat,
        })
    }
}
