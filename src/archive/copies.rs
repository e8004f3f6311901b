//! Finds the sessions that are copies of one conversation, so that it is found and counted once.
//!
//! Sessions form a *family* if one says that it is a fork of another, or if they have a prompt with the same
//! id, text and time. Each member keeps all its messages, so it stays whole if another is forgotten. What
//! an older member has too is marked as a copy.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashSet;

use super::{Archive, Meta, Writer};
use crate::merge::Originals;
use crate::model::{MessageMeta, Session, SessionNumber};

impl Archive {
    /// The other members of its family, most recent first.
    pub fn copies_of(&self, session: &Session) -> Result<Vec<Session>> {
        let Some(family) = session.family else { return Ok(Vec::new()) };
        self.sessions_where(
            "family = ? AND id <> ? AND NOT excluded ORDER BY updated DESC",
            (family, session.number),
        )
    }

    /// The sessions that are directly tied to this one. An excluded session is tied to none.
    ///
    /// A prompt ties it only to the next holder of that prompt and to the one before. Through them it reaches
    /// the others, and a family of a thousand does not cost a million look-ups.
    fn relatives(&self, session: SessionNumber) -> Result<Vec<SessionNumber>> {
        let neighbours = |side: &str, order: &str| {
            format!(
                "SELECT (SELECT theirs.session FROM messages theirs INDEXED BY prompts_by_time
                         CROSS JOIN sessions holder ON holder.id = theirs.session
                         WHERE (theirs.time, theirs.digest, theirs.key) = (ours.time, ours.digest, ours.key)
                         AND theirs.role IN (0, 3) AND theirs.key IS NOT NULL AND theirs.id {side} ours.id
                         AND holder.agent = own.agent AND NOT holder.excluded ORDER BY theirs.id {order} LIMIT 1)
                 FROM messages ours WHERE ours.session = ?1 AND ours.role IN (0, 3)"
            )
        };
        let (next, previous) = (neighbours(">", "ASC"), neighbours("<", "DESC"));
        let sql = format!(
            "SELECT other.id FROM sessions own CROSS JOIN sessions other ON other.id IN (
                 SELECT id FROM sessions WHERE own.relation = 'fork' AND native_id = own.parent
                 UNION ALL SELECT id FROM sessions WHERE parent = own.native_id AND relation = 'fork'
                 UNION ALL {next} UNION ALL {previous})
             WHERE own.id = ?1 AND other.id <> ?1 AND other.agent = own.agent AND NOT own.excluded AND NOT other.excluded"
        );
        self.column(&sql, [session])
    }
}

impl Writer<'_> {
    /// Works out anew the families of the sessions that have changed.
    pub fn trace_copies(&self) -> Result<()> {
        let sql = "SELECT id FROM sessions WHERE revision > ?1
                   UNION ALL SELECT id FROM sessions WHERE family IN (SELECT family FROM sessions WHERE revision > ?1)";
        let traced = self.meta(Meta::CopiesTraced)?.unwrap_or_default();
        let mut waiting = BTreeSet::from_iter(self.column::<SessionNumber>(sql, [traced])?);
        while let Some(first) = waiting.pop_first() {
            let (mut family, mut unvisited) = (BTreeSet::from([first]), vec![first]);
            while let Some(member) = unvisited.pop() {
                waiting.remove(&member);
                unvisited
                    .extend(self.relatives(member)?.into_iter().filter(|&it| family.insert(it)));
            }
            if family.len() > 1
                || self
                    .exists("SELECT 1 FROM sessions WHERE id = ? AND family IS NOT NULL", [first])?
            {
                self.mark_copies(&family)?;
            }
        }
        self.set_meta(Meta::CopiesTraced, Some(self.position()?.revision.cast_unsigned()))
    }

    fn mark_copies(&self, family: &BTreeSet<SessionNumber>) -> Result<()> {
        let mut members = Vec::new();
        for number in family {
            members.extend(self.sessions_where("id = ?", [number])?);
        }
        let members = oldest_first(members);
        let name = members.first().map(|oldest| oldest.number).filter(|_| members.len() > 1);
        let metas = |session: &Session| -> Result<Vec<MessageMeta>> {
            Ok(self.stored_messages(session.number)?.iter().map(|it| it.meta).collect())
        };
        let (mut originals, mut requests) = (Originals::default(), HashSet::default());
        for (index, member) in members.iter().enumerate() {
            let parent = member
                .forked_from()
                .and_then(|key| members[..index].iter().find(|it| it.key == *key));
            let copies = originals
                .find_copies(&metas(member)?, &parent.map(metas).transpose()?.unwrap_or_default());
            self.mark_messages(member.number, &copies)?;

            let mut changed = 0;
            for request in self.requests(member.number)? {
                let sql = "UPDATE requests SET is_copy = ?1 WHERE session = ?2 AND key = ?3 AND is_copy <> ?1";
                changed += self.execute(
                    sql,
                    (!requests.insert((request.key, request.usage)), member.number, request.key),
                )?;
            }
            if changed > 0 {
                self.count_tokens(member.number)?;
            }
            if member.family != name {
                self.execute(
                    "UPDATE sessions SET family = ?, revision = ? WHERE id = ?",
                    (name, self.revision()?, member.number),
                )?;
            }
        }
        Ok(())
    }

    fn mark_messages(&self, session: SessionNumber, copies: &[bool]) -> Result<()> {
        let marked: Vec<bool> = self.column(
            "SELECT is_copy FROM messages WHERE session = ? ORDER BY position",
            [session],
        )?;
        for (position, is_copy) in
            copies.iter().enumerate().filter(|(at, is_copy)| marked.get(*at) != Some(is_copy))
        {
            self.execute(
                "UPDATE messages SET is_copy = ? WHERE session = ? AND position = ?",
                (is_copy, session, position),
            )?;
        }
        if marked == copies { Ok(()) } else { self.recount(session) }
    }
}

/// A parent comes before its forks. Unmarked copies start at the same moment, and the one that was left
/// first is taken for the original. Every machine comes to the same order.
fn oldest_first(mut members: Vec<Session>) -> Vec<Session> {
    let parents = BTreeMap::from_iter(
        members.iter().filter_map(|it| Some((it.key.to_string(), it.forked_from()?.to_string()))),
    );
    members.sort_by_cached_key(|member| {
        let key = member.key.to_string();
        let ancestors =
            std::iter::successors(parents.get(&key), |key| parents.get(*key)).take(parents.len());
        (ancestors.count(), member.started, member.updated, key)
    });
    members
}
