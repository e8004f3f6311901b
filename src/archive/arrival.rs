//! Takes in a record from a file or another machine. It is a stranger's, and is redacted again.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use deja_adapters::{Role, TitleRank, own_id};
use jiff::Timestamp;

use super::merge::{Account, Arriving};
use super::peers::Holding;
use super::turn::{self, Packed, Standing, Turn};
use super::{Entry, Header, Ledger, Peer, Record, Session, SessionId, Writer, is_tag};
use crate::config::{Exclusions, Whereabouts};
use crate::redact::{MARKER, Redactor};

const LONGEST_ID: usize = 1024;
const LONGEST_AGENT: usize = 40;
const LONGEST_MACHINE_ID: usize = 40;

/// A record that is checked and redacted. Making one is the costly step, and needs no lock.
pub struct Arrival {
    header: Header,
    turns: Vec<Arriving>,
    is_whole: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reception {
    Forgotten,
    Excluded,
    Unchanged,
    Changed { messages_added: usize },
}

impl Arrival {
    /// Tools' output is cut to `output_limit`. The error says what is wrong with the record.
    pub fn new(
        record: Record,
        redactor: &Redactor,
        output_limit: usize,
    ) -> Result<Self, &'static str> {
        let Record { mut header, messages, .. } = record;
        identify(&mut header)?;
        redact(&mut header, redactor);
        let Header { session, ledger } = &mut header;
        session.tags.retain(|tag| is_tag(tag));
        ledger.tag_changes.retain(|tag, _| is_tag(tag));
        session.names.retain(|name| is_tag(name));
        if ledger.machine_id.is_empty() && ledger.agent_title.is_none() {
            // Only deja's own records have a ledger.
            ledger.agent_title.clone_from(&session.title);
            ledger.title_rank = TitleRank::Given as u8;
        }
        ledger.title_rank = ledger.agent_title.as_ref().map_or(0, |_| {
            ledger.title_rank.clamp(TitleRank::Generated as u8, TitleRank::Given as u8)
        });
        let times = || messages.iter().filter_map(|message| message.time);
        session.started = times().chain(session.started).min();
        session.updated = times().chain(session.updated).max();
        let is_whole = messages.len() >= session.message_count as usize;
        let turns = messages.into_iter().map(|entry| arriving(entry, redactor, output_limit));
        Ok(Self { turns: turns.collect(), header, is_whole })
    }

    /// Joins the runs of additions to one session, since storing each would read all its turns again.
    pub fn gather(arrivals: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut gathered, mut last_of) = (Vec::<Self>::new(), HashMap::new());
        for arrival in arrivals {
            let last = last_of.entry(arrival.name()).or_insert(usize::MAX);
            match gathered.get_mut(*last).filter(|earlier| earlier.is_continued_by(&arrival)) {
                Some(earlier) => {
                    earlier.header = earlier.header.join(&arrival.header, false);
                    earlier.turns.extend(arrival.turns);
                }
                None => {
                    *last = gathered.len();
                    gathered.push(arrival);
                }
            }
        }
        for Self { turns, .. } in gathered.iter_mut().filter(|arrival| !arrival.is_whole) {
            // A turn that was sent again is in its latest state the last time.
            let mut seen = HashSet::new();
            turns.reverse();
            turns.retain(|it| seen.insert((it.turn.digest, it.turn.time, it.repeat)));
            turns.reverse();
            turns.sort_by_key(|it| it.number);
        }
        gathered
    }

    pub fn name(&self) -> String {
        self.header.session.to_string()
    }

    fn is_continued_by(&self, later: &Self) -> bool {
        let (earlier, next) = (&self.header.ledger, &later.header.ledger);
        !self.is_whole
            && !later.is_whole
            && earlier.machine_id == next.machine_id
            && earlier.edition <= next.edition
    }
}

/// Sets the keys. Ids are stored as they are, so one that holds a secret is refused.
fn identify(Header { session, ledger }: &mut Header) -> Result<(), &'static str> {
    session.key = ledger.key.clone().unwrap_or_else(|| session.id.clone());
    session.parent_key = ledger.parent_key.clone().or_else(|| session.parent.clone());
    session.id = own_id(&session.key).to_owned();
    session.parent = session.parent_key.as_deref().map(|key| own_id(key).to_owned());
    let mut keys = session.parent_key.iter().chain([&session.key]);
    if !keys.all(|key| is_session_name(&session.agent, key)) {
        return Err("it has no usable `harness` and `id`");
    }
    let id = &ledger.machine_id;
    match id.len() <= LONGEST_MACHINE_ID && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(()),
        false => Err("its `machine_id` is not one"),
    }
}

/// The agent may be one that only a later deja knows. The user's own patterns have no say: one for
/// keys that are UUIDs would match every id.
pub(super) fn is_session_name(agent: &str, key: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    (1..=LONGEST_AGENT).contains(&agent.len())
        && agent.bytes().all(is_plain)
        && (1..=LONGEST_ID).contains(&key.len())
        && [agent, key].iter().all(|text| !Redactor::BUILT_IN.redact(text).contains(MARKER))
}

/// The patterns name every field, so that a new one cannot be passed over.
fn redact(Header { session, ledger }: &mut Header, redactor: &Redactor) {
    #[rustfmt::skip]
    let Session {
        title, project, cwd, repository, branch, path, profile, channel, model, tags, names, source,
        agent: _, id: _, key: _, parent: _, parent_key: _, number: _, excluded: _, kind: _, relation: _,
        started: _, updated: _, message_count: _, tool_calls: _, tokens: _, deleted: _, archived: _,
    } = session;
    #[rustfmt::skip]
    let Ledger {
        remote, agent_title, own_title, tag_changes,
        key: _, parent_key: _, title_rank: _, renames: _, edition: _, machine_id: _, machine_renames: _,
    } = ledger;
    let optional = [title, project, cwd, repository, branch, path, profile, channel];
    let texts = (optional.into_iter().chain([remote, agent_title, own_title]).flatten())
        .chain(model.iter_mut().map(|model| &mut model.id))
        .chain(tags.iter_mut().chain(names))
        .chain([&mut source.instance]);
    texts.for_each(|text| *text = redactor.redact(text).to_string());
    tag_changes.retain(|tag, _| *redactor.redact(tag) == *tag);
}

fn arriving(entry: Entry, redactor: &Redactor, output_limit: usize) -> Arriving {
    let Entry { number, role, text, time, active, exit_code, path, dropped, key, repeat } = entry;
    let limit = if role == Role::Tool { output_limit } else { usize::MAX };
    let (sent_text, sent_path) = (text, path);
    let (text, path) =
        (redactor.redact(&sent_text), sent_path.as_deref().map(|it| redactor.redact(it)));
    let had_secret = *text != sent_text || path.as_deref() != sent_path.as_deref();
    let text = text.shortened(limit);
    let turn = Turn {
        key,
        digest: turn::digest(role, path.as_deref(), &text),
        standing: match (active, dropped) {
            (true, _) => Standing::Active,
            (false, false) => Standing::Inactive,
            (false, true) => Standing::Dropped,
        },
        role,
        time: time.map(Timestamp::as_millisecond),
        exit_code,
        path,
        text: Packed::new(&text),
    };
    Arriving { turn, number, repeat, had_secret }
}

impl Writer<'_> {
    /// Joins the arrival with what is stored. If it is `from` a peer, it is not sent back there.
    pub fn receive(
        &self,
        Arrival { mut header, turns, is_whole }: Arrival,
        from: Option<&Peer>,
        exclusions: &Exclusions,
    ) -> Result<Reception> {
        let theirs = &header.session;
        if self.stays_forgotten(&theirs.agent, &theirs.key, theirs.spawner())? {
            return Ok(Reception::Forgotten);
        }
        let stored = self.session_number(&theirs.agent, &theirs.key)?;
        let ours = stored.map(|number| self.header(number)).transpose()?.flatten();
        if self.is_excluded(exclusions, Whereabouts::from(theirs))?
            || (stored.is_some() && ours.is_none())
        {
            return Ok(Reception::Excluded);
        }
        let number = stored.map_or_else(|| self.add_session(&theirs.agent, &theirs.key), Ok)?;
        let changes_before = self.change_count();
        let machine = self.note_machine(&mut header)?;

        let is_held_here = self.is_held_live(number)?;
        let joined = ours.as_ref().unwrap_or(&header).join(&header, is_held_here);
        if ours.as_ref().is_none_or(|ours| !ours.is_same_as(&joined)) {
            self.store_header(number, &joined)?;
        }
        if ours.as_ref().is_some_and(|ours| ours.markers() < joined.markers()) {
            self.note_erasure(number)?;
            self.recount(number)?;
        }
        let (our_edition, their_edition) =
            (ours.as_ref().map(|it| it.ledger.edition), header.ledger.edition);
        let account = Account {
            machine,
            is_whole,
            is_from_peer: from.is_some(),
            is_foreign: their_edition == 0 && our_edition > Some(0),
            has_say: ours.is_none_or(|ours| header.authority() >= ours.authority()),
            is_newer: Some(their_edition) > our_edition,
            is_held_here,
        };
        let received = self.receive_turns(number, &turns, account)?;
        let is_changed = self.change_count() != changes_before;
        match from {
            // The peer's copy is to be replaced whole, the next time that the session is sent.
            Some(peer) if turns.iter().any(|turn| turn.had_secret) => {
                self.unshare_all(number, peer)?
            }
            Some(peer) => {
                self.unshare(number, peer, &received.replaced)?;
                self.share(
                    number,
                    peer,
                    received.holdings.into_iter().chain([Holding::of_header(&header)]),
                )?;
            }
            None => {}
        }
        Ok(match is_changed {
            true => Reception::Changed { messages_added: received.added },
            false => Reception::Unchanged,
        })
    }

    /// How many rows this connection has ever changed.
    fn change_count(&self) -> u64 {
        self.connection.total_changes()
    }

    pub(super) fn add_session(&self, agent: &str, key: &str) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (agent, native_id, revision) VALUES (?, ?, ?)";
        self.execute(sql, (agent, key, self.revision()?))?;
        Ok(SessionId::try_from(self.connection.last_insert_rowid())?)
    }
}

impl<'a> From<&'a Session> for Whereabouts<'a> {
    fn from(session: &'a Session) -> Self {
        Self {
            agent: &session.agent,
            cwd: session.cwd.as_deref(),
            repository: session.repository.as_deref(),
            profile: session.profile.as_deref(),
        }
    }
}
