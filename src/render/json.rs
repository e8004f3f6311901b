//! The JSON that `--json` prints. Programs rely on it, so fields are only ever added.
//!
//! A session, a message and a tombstone look the same in every document, because they serialise only
//! through the types here.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use deja_adapters::{Kind, NoteState, Relation, Role, SessionKey, Status, Tokens};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::common::shell::is_unprintable;
use crate::model::{Message, Note, Session, Tombstone};

const SCHEMA_VERSION: u32 = 2;

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct SessionJson<'a> {
    harness: &'a str,
    id: &'a str,
    title: Option<&'a str>,
    project: Option<&'a str>,
    cwd: Option<&'a str>,
    repository: Option<&'a str>,
    branch: Option<&'a str>,
    path: Option<&'a str>,
    profile: Option<&'a str>,
    channel: Option<&'a str>,
    model: Option<ModelJson<'a>>,
    kind: Kind,
    parent: Option<&'a str>,
    relation: Option<Relation>,
    started: Option<Timestamp>,
    updated: Option<Timestamp>,
    message_count: u32,
    tool_calls: u32,
    tokens: Option<Tokens>,
    deleted: bool,
    archived: bool,
    tags: Vec<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    names: &'a [String],
    /// Of a note: `user` or `agent`.
    author: Option<&'static str>,
    lifecycle: Option<NoteState>,
    lifecycle_note: Option<String>,
    lifecycle_at: Option<Timestamp>,
    source: SourceJson<'a>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct NoteJson<'a> {
    text: &'a str,
    time: Option<Timestamp>,
    global: bool,
    session: &'a Session,
}

#[derive(Serialize)]
struct ModelJson<'a> {
    id: &'a str,
}

#[derive(Serialize)]
struct SourceJson<'a> {
    origin: &'static str,
    /// The name of its machine.
    instance: &'a str,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct MessageJson<'a> {
    number: u32,
    role: Role,
    text: &'a str,
    time: Option<Timestamp>,
    active: bool,
    exit_code: Option<i32>,
    status: Option<Status>,
    call: Option<u32>,
    path: Option<&'a str>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct TombstoneJson<'a> {
    harness: &'a str,
    id: String,
    parent: Option<&'a SessionKey>,
    forgotten: Option<Timestamp>,
}

impl Serialize for Session {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let origin = if self.is_local() { "local" } else { "imported" };
        let author = if self.is_agents_note() { "agent" } else { "user" };
        let lifecycle = self.lifecycle.as_ref();
        let json = SessionJson {
            harness: &self.agent,
            id: self.id(),
            title: self.title(),
            project: self.project.as_deref(),
            cwd: self.cwd.as_deref(),
            repository: self.repository.as_deref(),
            branch: self.branch.as_deref(),
            path: self.path.as_deref(),
            profile: self.profile.as_deref(),
            channel: self.channel.as_deref(),
            model: self.model.as_deref().map(|id| ModelJson { id }),
            kind: self.kind,
            parent: self.parent.as_ref().map(SessionKey::id),
            relation: self.relation,
            started: self.started,
            updated: self.updated,
            message_count: self.message_count,
            tool_calls: self.tool_calls,
            tokens: self.tokens,
            deleted: self.deleted,
            archived: self.archived,
            tags: self.tags(),
            names: &self.names,
            author: self.is_note().then_some(author),
            lifecycle: lifecycle.map(|it| it.state),
            lifecycle_note: lifecycle.map(|it| it.attributed_reason()),
            lifecycle_at: lifecycle.and_then(|it| it.time),
            source: SourceJson { origin, instance: &self.machine.name },
        };
        json.serialize(serializer)
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { session, text, time } = self;
        NoteJson { text, time: *time, global: session.is_global_note(), session }
            .serialize(serializer)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self { number, role, ref text, time, active, exit_code, status, call, ref path } =
            self;
        MessageJson {
            number,
            role,
            text,
            time,
            active,
            exit_code,
            status,
            call,
            path: path.as_deref(),
        }
        .serialize(serializer)
    }
}

impl Serialize for Tombstone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (id, parent) = (self.key.to_string(), self.parent.as_ref());
        TombstoneJson { harness: &self.agent, id, parent, forgotten: self.time }
            .serialize(serializer)
    }
}

/// Prints one document, with the fields of `body` after the schema's version.
pub fn print(body: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        schema_version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    print_bare(&Document { schema_version: SCHEMA_VERSION, body })
}

pub fn print_bare(document: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out, document)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// JSON on one line that is safe to show on a terminal.
pub fn write(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, InertJson))?)
}

/// Also escapes the characters that JSON allows raw but a terminal would act on.
struct InertJson;

impl serde_json::ser::Formatter for InertJson {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((at, letter)) =
            text.char_indices().find(|&(_, letter)| is_unprintable(letter))
        {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(letter))?;
            text = &text[at + letter.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}
