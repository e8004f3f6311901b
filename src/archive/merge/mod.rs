//! Joins one reading of a session with the messages that are already stored, losing neither.
//!
//! A turn that is stored already stays as it is. A new one goes after the last turn that both have.
//! A stored turn that the source has dropped stays, inactive.

mod counterpart;
mod likeness;
mod received;

use std::collections::VecDeque;

use anyhow::Result;
use deja_adapters::Role;
use foldhash::{HashMap, HashSet};

pub(super) use received::{Account, Arriving};

use super::turn::{self, DamagedText, Standing, Turn};
use super::{SessionId, SourceId, Writer};

/// The source of a turn that came from this machine's account by import or sync. Files' ids are positive.
fn received_from(machine: i64) -> SourceId {
    -1 - machine
}

/// Machines in two zones disagree about a time that the agent wrote without one.
fn may_be_same_moment(one: Option<i64>, other: Option<i64>) -> bool {
    const QUARTER_HOUR: u64 = 15 * 60 * 1000;
    let is_offset =
        |distance: u64| distance.is_multiple_of(QUARTER_HOUR) && distance <= 26 * 4 * QUARTER_HOUR;
    one == other || one.zip(other).is_some_and(|(one, other)| is_offset(one.abs_diff(other)))
}

/// Who is reading, and why.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    pub source: SourceId,
    /// A backup adds turns, but has no say over those that another source gave.
    pub backup: bool,
    /// The source is as it was and only deja reads it differently, so its old turns give way.
    pub replaces: bool,
}

pub(super) struct Merge {
    pub session: SessionId,
    reader: Reader,

    /// Empty in a continued reading, which only appends.
    stored: Stored,
    /// One past the last stored turn that this reading has matched.
    reached: usize,
    added: Vec<Added>,
    /// The keys and digests read so far, to tell a repeated record.
    seen: HashSet<(i64, i64)>,
    /// In a continued reading, the keys of the turns before it.
    earlier_keys: HashSet<i64>,
    /// In a continued reading, the turns that another machine gave first: their ids and times, by digest.
    received: HashMap<i64, VecDeque<(i64, Option<i64>)>>,
    length: u32,
}

#[derive(Default)]
struct Stored {
    turns: Vec<StoredTurn>,
    /// Indexes into `turns`, in order.
    by_identity: HashMap<Identity, VecDeque<usize>>,
}

/// The ways in which a stored turn can be recognised.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// Key, digest and time. Another source's "yes" at another time is another turn.
    Exact(Option<i64>, i64, Option<i64>),
    /// Key and digest: one source may write a turn again with a new time.
    Untimed(Option<i64>, i64),
    /// The same record, whose text has changed.
    Key(i64),
}

struct StoredTurn {
    id: i64,
    source: SourceId,
    /// Whether this reading has the say over it: it came from this source, or from one that has lost the session.
    is_own: bool,
    key: Option<i64>,
    digest: i64,
    role: u8,
    standing: Standing,
    time: Option<i64>,
    exit_code: Option<i32>,
    fate: Fate,
}

impl StoredTurn {
    fn is_received(&self) -> bool {
        self.source < 0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Unmatched,
    Matched,
    Superseded,
}

struct Added {
    id: i64,
    /// How many stored turns must come before it.
    after: usize,
    time: Option<i64>,
}

impl Stored {
    fn load(writer: &Writer, session: SessionId, reader: Reader) -> Result<Self> {
        let sql =
            "SELECT id, source, standing, time, exit_code, key, digest, source > 0 AND NOT EXISTS (
                       SELECT 1 FROM locations WHERE source = messages.source
                       AND native_id = (SELECT native_id FROM sessions WHERE id = ?1)), role
                   FROM messages WHERE session = ?1 ORDER BY position";
        let turns = writer.all(sql, [session], |row| {
            let (source, is_orphan): (SourceId, bool) = (row.get(1)?, row.get(7)?);
            Ok(StoredTurn {
                id: row.get(0)?,
                source,
                is_own: source == reader.source || (is_orphan && !reader.backup),
                standing: Standing::from_repr(row.get(2)?).unwrap_or(Standing::Dropped),
                time: row.get(3)?,
                exit_code: row.get(4)?,
                key: row.get(5)?,
                digest: row.get(6)?,
                role: row.get(8)?,
                fate: Fate::Unmatched,
            })
        })?;
        let mut by_identity = HashMap::<_, VecDeque<_>>::default();
        for (index, &StoredTurn { key, digest, time, is_own, .. }) in turns.iter().enumerate() {
            let identities = [
                Some(Identity::Exact(key, digest, time)),
                (is_own || key.is_some()).then_some(Identity::Untimed(key, digest)),
                key.filter(|_| is_own).map(Identity::Key),
            ];
            for identity in identities.into_iter().flatten() {
                by_identity.entry(identity).or_default().push_back(index);
            }
        }
        Ok(Self { turns, by_identity })
    }

    fn first_unmatched(&mut self, identity: Identity) -> Option<usize> {
        let indexes = self.by_identity.get_mut(&identity)?;
        while indexes.pop_front_if(|index| self.turns[*index].fate != Fate::Unmatched).is_some() {}
        indexes.front().copied()
    }
}

impl Merge {
    /// A `continued` reading starts after turns that it does not repeat.
    pub fn new(
        writer: &Writer,
        session: SessionId,
        reader: Reader,
        continued: bool,
    ) -> Result<Self> {
        let sql = "SELECT message_count, has_received FROM sessions WHERE id = ?";
        let (length, has_received): (u32, bool) =
            writer.all(sql, [session], |row| row.try_into())?.pop().unwrap_or_default();
        let stored = match continued || length == 0 {
            true => Stored::default(),
            false => Stored::load(writer, session, reader)?,
        };
        let sql = "SELECT key FROM messages WHERE session = ? AND key IS NOT NULL";
        let earlier_keys = if continued {
            writer.all(sql, [session], |row| row.get(0))?.into_iter().collect()
        } else {
            HashSet::default()
        };
        let mut received = HashMap::<_, VecDeque<_>>::default();
        if continued && has_received {
            let sql = "SELECT digest, time, id FROM messages WHERE session = ? AND source < 0 ORDER BY position";
            for (digest, time, id) in writer.all(sql, [session], |row| row.try_into())? {
                received.entry(digest).or_default().push_back((id, time));
            }
        }
        let (added, seen) = (Vec::new(), HashSet::default());
        Ok(Self {
            session,
            reader,
            stored,
            reached: 0,
            added,
            seen,
            earlier_keys,
            received,
            length,
        })
    }

    /// Takes the reading's next turns, and returns how many of them were new.
    pub fn extend(&mut self, writer: &Writer, turns: &[Turn]) -> Result<u32> {
        let mut new = Vec::new();
        for turn in turns {
            if !self.claim_received(writer, turn)?
                && !self.is_repeat(writer, turn)?
                && !self.match_stored(writer, turn)?
            {
                self.insert(writer, turn)?;
                new.push(turn);
            }
        }
        self.count_in(writer, &new)?;
        Ok(u32::try_from(new.len())?)
    }

    /// Adds turns that were just inserted to the session's figures.
    fn count_in(&self, writer: &Writer, new: &[&Turn]) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let is_tool_call = |role| matches!(role, Role::Command | Role::Edit | Role::Call);
        let tool_calls = new.iter().filter(|turn| is_tool_call(turn.role)).count();
        let bytes: usize = new.iter().map(|turn| turn.text.length).sum();
        writer.execute(
            "UPDATE sessions SET message_count = ?, tool_calls = tool_calls + ?,
                                 text_bytes = text_bytes + ? WHERE id = ?",
            (self.length, tool_calls, bytes, self.session),
        )?;
        writer.add_activity(self.session, new.iter().filter_map(|turn| turn.time))
    }

    /// Puts the turns in order. Only a `whole` reading shows that the source has dropped a turn.
    pub fn finish(mut self, writer: &Writer, whole: bool) -> Result<()> {
        for turn in &mut self.stored.turns {
            let missing = whole && turn.fate == Fate::Unmatched && turn.is_own;
            if missing && turn.standing != Standing::Dropped {
                if self.reader.replaces && turn.source == self.reader.source {
                    turn.fate = Fate::Superseded;
                } else {
                    let sql = "UPDATE messages SET standing = ? WHERE id = ?";
                    writer.execute(sql, (Standing::Dropped as u8, turn.id))?;
                    writer.touch(self.session)?;
                }
            }
            if turn.fate == Fate::Superseded {
                writer.execute("DELETE FROM messages WHERE id = ?", [turn.id])?;
            }
        }

        let order = self.order();
        let as_stored = self.stored.turns.iter().map(|turn| turn.id);
        if as_stored.chain(self.added.iter().map(|turn| turn.id)).eq(order.iter().copied()) {
            return Ok(());
        }
        for (position, id) in order.into_iter().enumerate() {
            let sql = "UPDATE messages SET position = ?1 WHERE id = ?2 AND position <> ?1";
            writer.execute(sql, (position, id))?;
        }
        writer.recount(self.session)
    }

    /// Two machines may read one store, and the other may have been quicker.
    fn claim_received(&mut self, writer: &Writer, turn: &Turn) -> Result<bool> {
        let Some(twins) = self.received.get_mut(&turn.digest) else { return Ok(false) };
        let found = twins.iter().position(|(_, time)| may_be_same_moment(*time, turn.time));
        let Some((id, _)) = found.and_then(|index| twins.remove(index)) else { return Ok(false) };
        writer.execute("UPDATE messages SET source = ? WHERE id = ?", (self.reader.source, id))?;
        Ok(true)
    }

    /// The next stored turn, if it is this one as another machine has read it.
    fn next_in_another_zone(&self, turn: &Turn) -> Option<usize> {
        let next = self.stored.turns.get(self.reached)?;
        let is_from_elsewhere =
            next.source != self.reader.source && next.source.min(self.reader.source) < 0;
        let is_same = next.digest == turn.digest && may_be_same_moment(next.time, turn.time);
        (next.fate == Fate::Unmatched && is_from_elsewhere && is_same).then_some(self.reached)
    }

    fn is_repeat(&mut self, writer: &Writer, turn: &Turn) -> Result<bool> {
        let Some(key) = turn.key else { return Ok(false) };
        if !self.seen.insert((key, turn.digest)) {
            return Ok(true);
        }
        let sql = "SELECT 1 FROM messages WHERE session = ? AND key = ? AND digest = ?";
        Ok(self.earlier_keys.contains(&key)
            && writer.value::<u8>(sql, (self.session, key, turn.digest))?.is_some())
    }

    fn match_stored(&mut self, writer: &Writer, turn: &Turn) -> Result<bool> {
        let found = (self.stored)
            .first_unmatched(Identity::Exact(turn.key, turn.digest, turn.time))
            .or_else(|| self.stored.first_unmatched(Identity::Untimed(turn.key, turn.digest)))
            .or_else(|| self.next_in_another_zone(turn));
        let Some(index) = found else {
            self.supersede_shorter(writer, turn)?;
            return Ok(false);
        };
        self.reached = self.reached.max(index + 1);
        let stored = &mut self.stored.turns[index];
        stored.fate = Fate::Matched;

        let now = (self.reader.source, turn.standing as u8, turn.exit_code.or(stored.exit_code));
        let has_say = !self.reader.backup || stored.source == self.reader.source;
        if has_say && now != (stored.source, stored.standing as u8, stored.exit_code) {
            let sql = "UPDATE messages SET source = ?, standing = ?, exit_code = ? WHERE id = ?";
            writer.execute(sql, (now.0, now.1, now.2, stored.id))?;
        }
        Ok(true)
    }

    /// A record that has only grown, as a streamed reply does, takes the place of its start.
    fn supersede_shorter(&mut self, writer: &Writer, turn: &Turn) -> Result<()> {
        let found = turn.key.and_then(|key| self.stored.first_unmatched(Identity::Key(key)));
        let Some(index) = found else { return Ok(()) };
        if turn.text.unpack()?.starts_with(&writer.text_of(self.stored.turns[index].id)?) {
            self.stored.turns[index].fate = Fate::Superseded;
            self.reached = self.reached.max(index + 1);
        }
        Ok(())
    }

    fn insert(&mut self, writer: &Writer, turn: &Turn) -> Result<()> {
        writer.execute(
            "INSERT INTO messages (session, position, key, digest, source, standing, role, time,
                                   exit_code, length, path, text)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                self.session,
                self.length,
                turn.key,
                turn.digest,
                self.reader.source,
                turn.standing as u8,
                turn.role as u8,
                turn.time,
                turn.exit_code,
                turn.text.length,
                turn.path.as_deref(),
                &turn.text.bytes,
            ),
        )?;
        self.length += 1;
        if !self.stored.turns.is_empty() {
            let id = writer.connection.last_insert_rowid();
            self.added.push(Added { id, after: self.reached, time: turn.time });
        }
        Ok(())
    }

    /// The ids of the turns that stay. Between two matches, new and unmatched turns go by time.
    fn order(&self) -> Vec<i64> {
        let stored = self.stored.turns.iter().enumerate();
        let mut stored = stored.filter(|(_, turn)| turn.fate != Fate::Superseded).peekable();
        let mut order = Vec::new();
        for added in &self.added {
            let precedes = |&(index, turn): &(usize, &StoredTurn)| {
                let later = turn.time.zip(added.time).is_some_and(|(stored, added)| stored > added);
                index < added.after || (turn.fate == Fate::Unmatched && !later)
            };
            while let Some((_, turn)) = stored.next_if(precedes) {
                order.push(turn.id);
            }
            order.push(added.id);
        }
        order.extend(stored.map(|(_, turn)| turn.id));
        order
    }
}

impl Writer<'_> {
    fn text_of(&self, message: i64) -> Result<String> {
        let sql = "SELECT text, length FROM messages WHERE id = ?";
        let stored = self.all(sql, [message], |row| row.try_into())?.pop();
        let (bytes, length): (Vec<u8>, usize) = stored.ok_or(DamagedText)?;
        Ok(turn::unpack(&bytes, length)?)
    }

    /// Records that the session has changed.
    pub(super) fn touch(&self, session: SessionId) -> Result<()> {
        let sql = "UPDATE sessions SET revision = ?1 WHERE id = ?2 AND revision <> ?1";
        self.execute(sql, (self.revision()?, session))?;
        Ok(())
    }

    /// Brings a session's figures up to date after its messages were changed, moved or removed.
    pub(super) fn recount(&self, session: SessionId) -> Result<()> {
        self.execute(
            "UPDATE sessions SET revision = ?2, rewritten = ?2,
                (message_count, tool_calls, text_bytes) = (
                    SELECT count(*), count(*) FILTER (WHERE role IN (?3, ?4, ?5)),
                           ifnull(sum(length), 0)
                    FROM messages WHERE session = ?1)
             WHERE id = ?1",
            (session, self.revision()?, Role::Command as u8, Role::Edit as u8, Role::Call as u8),
        )?;
        self.recount_activity(session)?;
        self.note_opening(session)
    }
}
