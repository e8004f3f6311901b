//! Subagents and forks: who descends from whom, and which messages a fork copied.

use anyhow::Result;
use foldhash::HashSet;

use super::{Archive, Meta, Writer};
use crate::model::{Session, SessionNumber};

/// A session that begins with copies of its parent's messages.
pub struct Fork {
    pub session: SessionNumber,
    pub parent: SessionNumber,
    pub inherited: u32,
}

impl Archive {
    /// Its subagents, forks and continuations, excluded ones too.
    pub fn children(&self, parent: &Session) -> Result<Vec<Session>> {
        let condition = "parent = ? AND agent = ? ORDER BY started";
        self.sessions_where(condition, [parent.key.as_stored(), &parent.agent])
    }

    /// The sessions, each followed by its subagents and theirs, excluded ones too.
    pub fn with_subagents(&self, mut stack: Vec<Session>) -> Result<Vec<Session>> {
        // A subagent that is among them must come after its parent.
        stack.sort_by_key(|session| session.spawner().is_some());
        stack.reverse();
        let (mut sessions, mut seen) = (Vec::new(), HashSet::default());
        while let Some(session) = stack.pop() {
            if seen.insert(session.number) {
                let children = self.children(&session)?.into_iter();
                stack.extend(children.rev().filter(|child| child.spawner().is_some()));
                sessions.push(session);
            }
        }
        Ok(sessions)
    }

    pub fn forks(&self) -> Result<Vec<Fork>> {
        let sql = "SELECT fork.id, parent.id AS parent, fork.inherited
                   FROM sessions fork INDEXED BY sessions_by_parent CROSS JOIN sessions parent
                   ON (parent.native_id, parent.agent) = (fork.parent, fork.agent)
                   WHERE fork.parent IS NOT NULL AND fork.inherited > 0";
        self.all(sql, [], |row| {
            Ok(Fork {
                session: row.get("id")?,
                parent: row.get("parent")?,
                inherited: row.get("inherited")?,
            })
        })
    }
}

impl Writer<'_> {
    /// Counts the messages that each fork copied, so that a search finds them in the parent alone. It
    /// looks at the forks that changed, whose parent changed, or that have lost their parent.
    pub fn trace_forks(&self) -> Result<()> {
        let sql = "SELECT fork.id, fork.inherited, parent.id
                   FROM sessions fork INDEXED BY sessions_by_parent LEFT JOIN sessions parent
                       ON parent.native_id = fork.parent AND parent.agent = fork.agent
                       AND parent.id <> fork.id AND NOT parent.excluded
                   WHERE fork.parent IS NOT NULL AND fork.relation = 'fork'
                   AND iif(parent.id IS NULL, fork.inherited > 0,
                           max(fork.revision, parent.revision) > ?)";
        let compared = self.meta(Meta::ForksCompared)?.unwrap_or_default();
        let forks: Vec<(SessionNumber, u32, Option<SessionNumber>)> =
            self.all(sql, [compared], |row| row.try_into())?;
        for &(fork, before, parent) in &forks {
            let inherited = parent.map_or(Ok(0), |parent| self.shared_start(fork, parent))?;
            if inherited != before {
                self.execute(
                    "UPDATE sessions SET inherited = ?1, revision = ?2, rewritten = ?2 WHERE id = ?3",
                    (inherited, self.revision()?, fork),
                )?;
            }
        }
        if !forks.is_empty() {
            self.set_meta(Meta::ForksCompared, Some(self.position()?.revision.cast_unsigned()))?;
        }
        Ok(())
    }

    /// How many of the fork's first messages the parent has, in that order. The parent may have others
    /// between them, since a fork does not copy what was rewound or compacted.
    fn shared_start(&self, fork: SessionNumber, parent: SessionNumber) -> Result<u32> {
        let digests = |session: SessionNumber| {
            let sql = "SELECT digest FROM messages WHERE session = ? ORDER BY position";
            self.column::<i64>(sql, [session])
        };
        let mut parents = digests(parent)?.into_iter();
        let copies =
            digests(fork)?.into_iter().take_while(|&own| parents.any(|other| other == own));
        Ok(u32::try_from(copies.count())?)
    }
}
