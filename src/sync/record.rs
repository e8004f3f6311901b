//! A session in portable form: a line of an export, and what machines send each other.
//!
//! `docs/export.md` describes the format, and every later deja must read it. It looks like the
//! session of `--json`, but has its own types so that either can change without the other.

use std::collections::BTreeMap;

use anyhow::Result;
use deja_adapters::{Kind, Relation, Role, SessionKey, Status, TitleRank, Tokens, Usage};
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::archive::Archive;
use crate::model::{Machine, MessageState, Request, Session, StoredMessage, Toggle, key_of};
use crate::redact::Redactor;

pub const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(default)]
    pub(super) format_version: u32,
    #[serde(flatten)]
    pub(super) header: Header,
    /// Between machines, only those that the other side lacks.
    pub(super) messages: Vec<MessageRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) requests: Vec<RequestRecord>,
    /// Only in the backup: whether each rule, by its hash, matched the folder before that was masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) folder_verdicts: Vec<(u64, bool)>,
    /// It lacks a part that could not be read from the archive.
    #[serde(skip)]
    pub(super) is_damaged: bool,
}

/// All of a record but its messages.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Header {
    harness: String,
    id: String,
    pub title: Option<String>,
    project: Option<String>,
    cwd: Option<String>,
    repository: Option<String>,
    branch: Option<String>,
    pub path: Option<String>,
    profile: Option<String>,
    channel: Option<String>,
    model: Option<Model>,
    kind: Kind,
    parent: Option<String>,
    relation: Option<Relation>,
    started: Option<Timestamp>,
    updated: Option<Timestamp>,
    pub message_count: u32,
    pub tool_calls: u32,
    pub tokens: Option<Tokens>,
    deleted: bool,
    archived: bool,
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
    pub source: Source,
    pub ledger: Ledger,
}

#[derive(Serialize, Deserialize)]
struct Model {
    id: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Source {
    /// `local` or `imported`, as the sender sees it.
    #[serde(skip_deserializing)]
    pub origin: &'static str,
    /// The name of its machine.
    instance: String,
}

/// What another deja needs in order to merge the session. [`Session`] explains the fields.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// Only if it is more than the id.
    key: Option<SessionKey>,
    parent_key: Option<SessionKey>,
    remote: Option<String>,
    /// Only if it is not made from the first prompt.
    agent_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    title_rank: u8,
    own_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    renames: u32,
    /// Only the tags that were ever removed.
    #[serde(skip_serializing_if = "is_default")]
    tag_changes: BTreeMap<String, Toggle>,
    #[serde(rename = "edition")]
    version: u32,
    machine_id: String,
    machine_renames: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub has_requests: bool,
    /// How many messages it has besides those that `message_count` counts.
    #[serde(skip_serializing_if = "is_default")]
    pub context_count: u32,
}

/// A message, with what it takes to recognise it on another machine.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub(super) struct MessageRecord {
    #[serde(default)]
    pub number: u32,
    pub role: Role,
    pub text: String,
    pub time: Option<Timestamp>,
    #[serde(default = "yes")]
    pub active: bool,
    pub exit_code: Option<i32>,
    pub status: Option<Status>,
    /// For a result, the number of its call.
    pub call: Option<u32>,
    /// The same link by a hash of the call's id, on the call too. Numbers differ between machines.
    pub call_key: Option<i64>,
    pub file_before: Option<String>,
    pub file_after: Option<String>,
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

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub(super) struct RequestRecord {
    /// A hash in hexadecimal, since many readers of JSON would round a 64-bit number.
    #[serde(with = "hexadecimal")]
    key: i64,
    time: Option<Timestamp>,
    model: Option<String>,
    #[serde(flatten)]
    usage: Usage,
    cost: Option<f64>,
}

mod hexadecimal {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(key: &i64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{key:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16)
            .map(u64::cast_signed)
            .map_err(D::Error::custom)
    }
}

impl From<Request> for RequestRecord {
    fn from(Request { key, time, model, usage, cost }: Request) -> Self {
        Self { key, time, model, usage, cost }
    }
}

impl From<RequestRecord> for Request {
    fn from(RequestRecord { key, time, model, usage, cost }: RequestRecord) -> Self {
        Self { key, time, model, usage, cost }.checked()
    }
}

fn yes() -> bool {
    true
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<&Session> for Header {
    fn from(session: &Session) -> Self {
        let Session { key, parent, machine, .. } = session.clone();
        let removed_once = session.tag_states.iter().filter(|(_, state)| **state > Toggle::ON);
        Self {
            harness: session.agent.clone(),
            id: key.id().to_owned(),
            title: session.title().map(str::to_owned),
            project: session.project.clone(),
            cwd: session.cwd.clone(),
            repository: session.repository.clone(),
            branch: session.branch.clone(),
            path: session.path.clone(),
            profile: session.profile.clone(),
            channel: session.channel.clone(),
            model: session.model.clone().map(|id| Model { id }),
            kind: session.kind,
            parent: parent.as_ref().map(|key| key.id().to_owned()),
            relation: session.relation,
            started: session.started,
            updated: session.updated,
            message_count: session.message_count,
            tool_calls: session.tool_calls,
            tokens: session.tokens,
            deleted: session.deleted,
            archived: session.archived,
            tags: session.tags().into_iter().map(str::to_owned).collect(),
            names: session.names.clone(),
            source: Source {
                origin: if session.is_local() { "local" } else { "imported" },
                instance: machine.name,
            },
            ledger: Ledger {
                key: Some(key).filter(SessionKey::has_start_time),
                parent_key: parent.filter(SessionKey::has_start_time),
                remote: session.remote.clone(),
                agent_title: session.title_rank.and(session.agent_title.clone()),
                title_rank: session.title_rank.map_or(0, |rank| rank as u8),
                own_title: session.own_title.clone(),
                renames: session.renames,
                tag_changes: removed_once.map(|(tag, state)| (tag.clone(), *state)).collect(),
                version: session.version,
                machine_id: machine.id,
                machine_renames: machine.renames,
                has_requests: session.has_requests,
                context_count: session.length.saturating_sub(session.message_count),
            },
        }
    }
}

impl From<Header> for Session {
    fn from(header: Header) -> Self {
        let ledger = header.ledger;
        let (agent_title, rank) = match ledger.agent_title {
            // Only deja's own records have a ledger.
            None if ledger.machine_id.is_empty() => (header.title, TitleRank::Given),
            title if ledger.title_rank >= TitleRank::Given as u8 => (title, TitleRank::Given),
            title => (title, TitleRank::Generated),
        };
        let tags = header.tags.into_iter().map(|tag| (tag, Toggle::ON));
        Self {
            agent: header.harness,
            key: ledger.key.unwrap_or(header.id.into()),
            title_rank: agent_title.is_some().then_some(rank),
            agent_title,
            project: header.project,
            cwd: header.cwd,
            repository: header.repository,
            remote: ledger.remote,
            branch: header.branch,
            path: header.path,
            profile: header.profile,
            channel: header.channel,
            model: header.model.map(|model| model.id),
            kind: header.kind,
            parent: ledger.parent_key.or(header.parent.map(SessionKey::from)),
            relation: header.relation,
            started: header.started,
            updated: header.updated,
            tokens: header.tokens,
            deleted: header.deleted,
            archived: header.archived,
            own_title: ledger.own_title,
            renames: ledger.renames,
            tag_states: tags.chain(ledger.tag_changes).collect(),
            names: header.names,
            machine: Machine {
                id: ledger.machine_id,
                name: header.source.instance,
                renames: ledger.machine_renames,
                ..Machine::default()
            },
            version: ledger.version,
            has_requests: ledger.has_requests,
            length: header.message_count.saturating_add(ledger.context_count),
            message_count: header.message_count,
            ..Self::default()
        }
    }
}

impl From<deja_adapters::Message> for MessageRecord {
    fn from(message: deja_adapters::Message) -> Self {
        let deja_adapters::Message { id, role, text, time, active, path, call_id, outcome, .. } =
            message;
        Self {
            number: 0,
            role,
            text,
            time,
            active,
            exit_code: outcome.exit_code,
            status: outcome.status,
            call: None,
            call_key: call_id.as_deref().map(key_of),
            file_before: outcome.files.before,
            file_after: outcome.files.after,
            path,
            dropped: false,
            key: id.as_deref().map(key_of),
            repeat: 0,
        }
    }
}

impl MessageRecord {
    fn load(
        archive: &Archive,
        &StoredMessage { id, meta, .. }: &StoredMessage,
        repeat: u32,
    ) -> Result<Self> {
        let crate::model::Message {
            number,
            role,
            text,
            time,
            active,
            exit_code,
            status,
            call,
            path,
        } = archive.message_by_id(id)?;
        let content = |hash: Option<i64>| hash.map(|hash| archive.file_content(hash)).transpose();
        Ok(Self {
            number,
            role,
            text,
            time,
            active,
            exit_code,
            status,
            call,
            call_key: meta.call,
            file_before: content(meta.outcome.file_before)?,
            file_after: content(meta.outcome.file_after)?,
            path,
            dropped: meta.state == MessageState::Dropped,
            key: meta.key,
            repeat,
        })
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        let files = [&self.file_before, &self.file_after].into_iter().flatten();
        size_of::<Self>() + self.text.len() + files.map(String::len).sum::<usize>()
    }
}

impl Record {
    /// The session with these requests, and those of its `messages` that are `wanted`.
    pub(super) fn load(
        archive: &Archive,
        session: &Session,
        messages: &[StoredMessage],
        wanted: impl Fn(&StoredMessage) -> bool,
        requests: Vec<Request>,
        redactor: &Redactor,
    ) -> Result<Self> {
        let (mut records, mut seen) = (Vec::new(), HashMap::<_, u32>::default());
        let mut is_damaged = false;
        for message in messages {
            let times_seen = seen.entry((message.meta.digest, message.meta.time)).or_default();
            if wanted(message) {
                let record = archive.unless_damaged(
                    session.number,
                    MessageRecord::load(archive, message, *times_seen),
                )?;
                is_damaged |= record.is_none();
                records.extend(record);
            }
            *times_seen += 1;
        }
        let mut header = Header::from(session);
        // Agents name their files after the folder, in a spelling in which a secret would not be recognised.
        let path = header.path.filter(|_| !session.has_masked_folder());
        header.path = path.map(|path| redactor.redact(&path).into_inner());
        let requests = requests.into_iter().map(RequestRecord::from).collect();
        Ok(Self {
            format_version: FORMAT_VERSION,
            header,
            messages: records,
            requests,
            folder_verdicts: Vec::new(),
            is_damaged,
        })
    }

    /// The whole session, or `None` if it has been forgotten meanwhile.
    pub fn of_session(
        archive: &Archive,
        session: &Session,
        redactor: &Redactor,
    ) -> Result<Option<Self>> {
        let _snapshot = archive.snapshot()?;
        archive
            .session(session.number)?
            .map(|session| Self::whole(archive, &session, redactor))
            .transpose()
    }

    /// Keeps only the messages of these roles, unless there are none.
    pub fn with_roles(mut self, roles: &[Role]) -> Self {
        if !roles.is_empty() {
            self.messages.retain(|message| roles.contains(&message.role));
            // An archive that imports this part must not pass it on as the latest reading of the whole
            // session: other machines would mark every message that it lacks as dropped.
            self.header.ledger.version = 0;
        }
        self
    }

    pub(super) fn with_verdicts(self, archive: &Archive, session: &Session) -> Result<Self> {
        let verdicts =
            archive.unless_damaged(session.number, archive.folder_verdicts(session.number))?;
        Ok(Self { folder_verdicts: verdicts.unwrap_or_default(), ..self })
    }

    /// All of the session that is not damaged.
    pub(super) fn whole(archive: &Archive, session: &Session, redactor: &Redactor) -> Result<Self> {
        let messages = archive.readable_messages(session.number)?;
        let requests = archive.unless_damaged(session.number, archive.requests(session.number))?;
        let is_damaged = requests.is_none() || messages.contains(&None);
        let messages = Vec::from_iter(messages.into_iter().flatten());
        let record = Self::load(
            archive,
            session,
            &messages,
            |_| true,
            requests.unwrap_or_default(),
            redactor,
        )?;
        Ok(Self { is_damaged: is_damaged || record.is_damaged, ..record })
    }
}
