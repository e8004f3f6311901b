//! All of a session but its messages, and how two machines' accounts of it become one.
//!
//! No clock decides. Each part has a count that grows with every change, on whichever machine, and
//! the higher count wins. So machines agree in the end, in whatever order they hear of each other.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::record::is_default;
use super::{Archive, Session, SessionId, Writer};
use crate::redact::MARKER;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    #[serde(flatten)]
    pub session: Session,
    #[serde(default)]
    pub ledger: Ledger,
}

/// What the archive knows of a session besides what it shows.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The id with its start, for an agent whose ids repeat.
    pub key: Option<String>,
    pub parent_key: Option<String>,
    pub remote: Option<String>,
    /// Unless it is merely the first prompt.
    pub agent_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub title_rank: u8,
    pub own_title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub renames: u32,
    /// For the tags that were ever removed: how often each was added or removed.
    #[serde(skip_serializing_if = "is_default")]
    pub tag_changes: BTreeMap<String, u32>,
    /// Grows whenever a machine reads the session from its agent. It is 0 until one has.
    pub edition: u32,
    pub machine_id: String,
    pub machine_renames: u32,
}

impl Ledger {
    fn title_precedence(&self) -> (u32, Option<(usize, &str)>) {
        (
            self.renames,
            self.own_title.as_deref().map(|title| (title.matches(MARKER).count(), title)),
        )
    }
}

impl Header {
    /// Differs when anything does that another machine could not work out for itself.
    pub(super) fn digest(&self) -> i64 {
        xxh3_64(self.essence().as_bytes()).cast_signed()
    }

    /// Whether storing `other` would change nothing. Names of machines and hcom's are kept elsewhere.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let mut other = other.clone();
        other.session.source.clone_from(&self.session.source);
        other.ledger.machine_renames = self.ledger.machine_renames;
        if other.session.names.iter().all(|name| self.session.names.contains(name)) {
            other.session.names.clone_from(&self.session.names);
        }
        self.essence() == other.essence()
    }

    fn essence(&self) -> String {
        let mut header = self.clone();
        let Session { title, message_count, tool_calls, source, .. } = &mut header.session;
        (*title, *message_count, *tool_calls, source.origin) = (None, 0, 0, "");
        serde_json::to_string(&header).expect("a header has only strings as keys")
    }

    /// How many secrets are masked in it.
    pub(super) fn markers(&self) -> usize {
        self.essence().matches(MARKER).count()
    }

    /// Of two accounts, the greater has the say over what the agent recorded.
    pub(super) fn authority(&self) -> (u32, Option<Timestamp>, &str) {
        // An agent's own export has no editions, and only its time tells a newer one.
        let updated = self.session.updated.filter(|_| self.ledger.edition == 0);
        (self.ledger.edition, updated, &self.ledger.machine_id)
    }

    /// If an agent on this machine holds the session, what it says stands.
    pub(super) fn join(&self, theirs: &Self, is_held_here: bool) -> Self {
        let ours_stands = is_held_here || self.rank() >= theirs.rank();
        let (kept, other) = if ours_stands { (self, theirs) } else { (theirs, self) };
        let mut joined = kept.clone();
        joined.ledger.edition = self.ledger.edition.max(theirs.ledger.edition);
        if is_held_here && theirs.session.deleted && theirs.authority() >= self.authority() {
            // The others must hear that it is not deleted everywhere.
            joined.ledger.edition = joined.ledger.edition.saturating_add(1);
        }
        joined.add_contributions(other);
        joined
    }

    /// [`authority`](Self::authority), with every tie broken. The better redacted account wins one.
    fn rank(&self) -> impl Ord {
        let mut agents_part = self.clone();
        let Ledger { own_title, renames, tag_changes, .. } = &mut agents_part.ledger;
        (*own_title, *renames, *tag_changes) = Default::default();
        let Session { tags, started, updated, .. } = &mut agents_part.session;
        (*tags, *started, *updated) = Default::default();
        (self.authority(), agents_part.markers(), agents_part.essence())
    }

    /// Takes what any machine may add to: the times, and the user's title and tags.
    fn add_contributions(&mut self, other: &Self) {
        let (session, ledger) = (&mut self.session, &mut self.ledger);
        session.started = session.started.into_iter().chain(other.session.started).min();
        session.updated = session.updated.max(other.session.updated);
        if other.ledger.title_precedence() > ledger.title_precedence() {
            ledger.renames = other.ledger.renames;
            ledger.own_title.clone_from(&other.ledger.own_title);
        }
        let mut changes = self.all_tag_changes();
        for (tag, theirs) in other.all_tag_changes() {
            let ours = changes.entry(tag).or_default();
            *ours = theirs.max(*ours);
        }
        let added = changes.iter().filter(|(_, count)| *count % 2 == 1);
        self.session.tags = added.map(|(tag, _)| tag.clone()).collect();
        changes.retain(|_, count| *count > 1);
        self.ledger.tag_changes = changes;
    }

    fn all_tag_changes(&self) -> BTreeMap<String, u32> {
        let added_once = self.session.tags.iter().map(|tag| (tag.clone(), 1));
        added_once.chain(self.ledger.tag_changes.clone()).collect()
    }
}

impl Archive {
    /// `None` if the session is forgotten or excluded.
    pub(super) fn header(&self, number: SessionId) -> Result<Option<Header>> {
        let Some(session) = self.session(number)? else { return Ok(None) };
        let sql = "SELECT tag, min(changes, ?) FROM tag_changes WHERE session = ?";
        let tag_changes = self.all(sql, (u32::MAX, number), |row| row.try_into())?;
        let sql = "SELECT remote, iif(title_rank > 0, title, NULL), title_rank, own_title,
                          min(s.renames, ?2), min(edition, ?2), m.id, min(m.renames, ?2)
                   FROM sessions s JOIN machines m ON m.number = machine WHERE s.id = ?1";
        let ledger = self.connection.prepare_cached(sql)?.query_row((number, u32::MAX), |row| {
            Ok(Ledger {
                key: Some(session.key.clone()).filter(|key| *key != session.id),
                parent_key: session
                    .parent_key
                    .clone()
                    .filter(|_| session.parent_key != session.parent),
                remote: row.get(0)?,
                agent_title: row.get(1)?,
                title_rank: row.get(2)?,
                own_title: row.get(3)?,
                renames: row.get(4)?,
                tag_changes: tag_changes.into_iter().collect(),
                edition: row.get(5)?,
                machine_id: row.get(6)?,
                machine_renames: row.get(7)?,
            })
        })?;
        Ok(Some(Header { session, ledger }))
    }
}

impl Writer<'_> {
    /// The header must come from the archive, from an [`Arrival`](super::Arrival), or from their join.
    pub(super) fn store_header(&self, number: SessionId, header: &Header) -> Result<()> {
        let Header { session, ledger } = header;
        let tokens = |count: fn(deja_adapters::Tokens) -> u64| {
            session.tokens.map(|tokens| i64::try_from(count(tokens)).unwrap_or(0))
        };
        let sql = "UPDATE sessions SET
            (title, title_rank, own_title, renames, tags) = (?, ?, ?, ?, nullif(?, '')),
            (project, cwd, repository, remote, branch, path) = (?, ?, ?, ?, ?, ?),
            (model, channel, profile, kind, parent, relation) = (?, ?, ?, ?, ?, ?),
            (archived, deleted, started, updated) = (?, ?, ?, ?),
            (input_tokens, output_tokens, cached_tokens) = (?, ?, ?),
            edition = ?, machine = (SELECT number FROM machines WHERE id = ?), revision = ?
            WHERE id = ?";
        #[rustfmt::skip]
        let values = rusqlite::params![
            ledger.agent_title, ledger.title_rank, ledger.own_title, ledger.renames, session.tags.join(" "),
            session.project, session.cwd, session.repository, ledger.remote, session.branch, session.path,
            session.model.as_ref().map(|model| &model.id), session.channel, session.profile,
            session.kind.to_string(), session.parent_key, session.relation.map(|it| it.to_string()),
            session.archived, session.deleted,
            session.started.map(Timestamp::as_millisecond), session.updated.map(Timestamp::as_millisecond),
            tokens(|it| it.input), tokens(|it| it.output), tokens(|it| it.cached),
            ledger.edition, ledger.machine_id, self.revision()?, number,
        ];
        self.execute(sql, values)?;
        for (tag, changes) in &ledger.tag_changes {
            self.execute("REPLACE INTO tag_changes VALUES (?, ?, ?)", (number, tag, changes))?;
        }
        // A name stays with the session that has it here.
        for name in &session.names {
            self.execute(
                "INSERT OR IGNORE INTO names SELECT ?1, ?1, ?2, ?3
                 WHERE NOT EXISTS (SELECT 1 FROM names WHERE full_name = ?1)",
                (name, &session.agent, &session.key),
            )?;
        }
        self.note_opening(number)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    prop_compose! {
        fn header()(
            edition in 1..3u32, machine_id in "[ab]", deleted: bool, branch in "[xy]", updated in 0..3i64,
            renames in 0..3u32, own_title in proptest::option::of("[tu]"),
            tag_changes in proptest::collection::btree_map("[pq]", 1..5u32, 0..3),
        ) -> Header {
            let updated = Timestamp::from_second(updated).ok();
            let session = Session { deleted, branch: Some(branch), updated, ..Session::default() };
            let ledger = Ledger { edition, machine_id, renames, own_title, tag_changes, ..Ledger::default() };
            Header { session, ledger }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn accounts_join_to_the_same_in_any_order(a in header(), b in header(), c in header()) {
            let all = a.join(&b, false).join(&c, false);
            prop_assert_eq!(all.essence(), c.join(&b.join(&a, false), false).essence());
            prop_assert_eq!(all.essence(), all.join(&b, false).essence());
        }
    }
}
