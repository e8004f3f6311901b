//! Checks and redacts a record from a file or another machine, whose rules may be weaker than ours.

use std::collections::{HashMap, HashSet};

use deja_adapters::{FileStates, Kind, NOTES_AGENT, Outcome, Role, SessionKey};
use jiff::Timestamp;

use super::details;
use super::record::{MessageRecord, Record};
use crate::merge::Received;
use crate::model::{CallOutcome, MessageMeta, MessageState, NewMessage, Request, Session, is_tag};
use crate::redact::{MARKER, Redactor};

const LONGEST_ID: usize = 1024;
const LONGEST_AGENT: usize = 40;
const LONGEST_MACHINE_ID: usize = 40;

/// A record that is safe to store. Making one is the costly step, and needs no lock.
pub(super) struct CheckedRecord {
    pub session: Session,
    /// Never stored. Rules on projects need the folder as it was before our patterns masked it.
    pub unmasked: Session,
    pub messages: Vec<Received>,
    pub requests: Vec<Request>,
    pub folder_verdicts: Vec<(u64, bool)>,
    /// It is from a deja that read agents' files less well.
    pub is_from_format_1: bool,
    /// It has every message, not only those that we lacked.
    pub is_complete: bool,
    /// Our rules masked something in a message that the sender's did not.
    pub had_secret: bool,
}

impl CheckedRecord {
    /// Tools' output is cut to `output_limit`. The error says what is wrong with the record.
    pub fn new(
        Record { format_version, header, mut messages, requests, folder_verdicts, .. }: Record,
        redactor: &Redactor,
        output_limit: usize,
    ) -> Result<Self, &'static str> {
        let mut session = Session::from(header);
        if !session
            .parent
            .iter()
            .chain([&session.key])
            .all(|key| is_session_name(&session.agent, key))
        {
            return Err("it has no usable `harness` and `id`");
        }
        let machine = &session.machine.id;
        if machine.len() > LONGEST_MACHINE_ID
            || !machine.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Err("its `machine_id` is not one");
        }
        session.path = session.path.map(|path| redactor.redact(&path).into_inner());
        session.tag_states.retain(|tag, _| is_tag(tag));
        session.names.retain(|name| is_tag(name));
        session.drop_future_times(std::iter::empty());
        session.extend_times(messages.iter().filter_map(|message| message.time));
        if format_version == 1 {
            session.name_project();
        }
        // deja-vu's exports and format 1 have no such kind.
        if session.agent == NOTES_AGENT {
            session.kind = Kind::Note;
        }
        link_by_numbers(&mut messages);

        let (is_complete, mut had_secret) = (messages.len() >= session.length as usize, false);
        let redact = |message| redact_message(message, redactor, output_limit, &mut had_secret);
        let messages = messages.into_iter().map(redact).collect();
        Ok(Self {
            session: redactor.redact_all(session.clone()).into_inner(),
            unmasked: session,
            messages,
            requests: redactor
                .redact_all(Vec::from_iter(requests.into_iter().map(Request::from)))
                .into_inner(),
            folder_verdicts,
            is_from_format_1: format_version == 1,
            is_complete,
            had_secret,
        })
    }

    /// Joins the runs of additions to one session. Storing each would load all its messages again.
    pub fn coalesce(records: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut joined, mut last_of) = (Vec::<Self>::new(), HashMap::new());
        for record in records {
            let last = last_of.entry(record.session.to_string()).or_insert(usize::MAX);
            match joined.get_mut(*last).filter(|earlier| earlier.is_continued_by(&record)) {
                Some(earlier) => {
                    earlier.session = details::join(&earlier.session, &record.session, false);
                    earlier.messages.extend(record.messages);
                    earlier.requests.extend(record.requests);
                    earlier.had_secret |= record.had_secret;
                }
                None => {
                    *last = joined.len();
                    joined.push(record);
                }
            }
        }
        for Self { messages, .. } in joined.iter_mut().filter(|record| !record.is_complete) {
            // A message is sent again when its state changes, so the last copy is the one to keep.
            let mut seen = HashSet::new();
            messages.reverse();
            messages.retain(|it| {
                seen.insert((it.message.meta.digest, it.message.meta.time, it.repeat))
            });
            messages.reverse();
            messages.sort_by_key(|it| it.number);
        }
        joined
    }

    fn is_continued_by(&self, later: &Self) -> bool {
        !self.is_complete
            && !later.is_complete
            && self.session.machine.id == later.session.machine.id
            && self.session.version <= later.session.version
    }
}

/// Ids are stored as they are, so one that holds a secret is refused. The user's own patterns are not
/// asked, since one for keys that are UUIDs would match every id. The agent may be one that only a
/// later deja knows.
pub(super) fn is_session_name(agent: &str, key: &SessionKey) -> bool {
    let (key, is_plain) =
        (key.as_stored(), |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    (1..=LONGEST_AGENT).contains(&agent.len())
        && agent.bytes().all(is_plain)
        && (1..=LONGEST_ID).contains(&key.len())
        && [agent, key].iter().all(|text| !Redactor::BUILT_IN.redact(text).contains(MARKER))
}

/// The output of `deja show --json` links a result to its call by number alone.
fn link_by_numbers(messages: &mut [MessageRecord]) {
    let answered: HashSet<u32> =
        messages.iter().filter(|it| it.call_key.is_none()).filter_map(|it| it.call).collect();
    for message in messages.iter_mut().filter(|it| it.call_key.is_none()) {
        message.call_key = message.call.or(answered.get(&message.number).copied()).map(i64::from);
    }
}

fn redact_message(
    sent: MessageRecord,
    redactor: &Redactor,
    output_limit: usize,
    had_secret: &mut bool,
) -> Received {
    let MessageRecord {
        number,
        role,
        time,
        active,
        exit_code,
        status,
        call_key,
        dropped,
        key,
        repeat,
        ..
    } = sent;
    let files = FileStates { before: sent.file_before, after: sent.file_after };
    let sent_outcome = Outcome { status, exit_code, files };
    let (outcome, files) = CallOutcome::new(&sent_outcome, redactor);
    let sent_files = [&sent_outcome.files.before, &sent_outcome.files.after].into_iter().flatten();
    *had_secret |= sent_files.zip(&files).any(|(sent, kept)| **sent != *kept.text);
    let (text, path) =
        (redactor.redact(&sent.text), sent.path.as_deref().map(|it| redactor.redact(it)));
    *had_secret |= *text != sent.text || path.as_deref() != sent.path.as_deref();
    let text = if role == Role::Tool { text.shortened(output_limit) } else { text };
    let state = match (active, dropped) {
        (true, _) => MessageState::Active,
        (false, false) => MessageState::Inactive,
        (false, true) => MessageState::Dropped,
    };
    let (digest, time) =
        (MessageMeta::digest(role, path.as_deref(), &text), time.map(Timestamp::as_millisecond));
    let meta = MessageMeta { key, digest, role, state, time, call: call_key, outcome };
    Received { message: NewMessage { meta, text, path, files, is_preview: false }, number, repeat }
}
