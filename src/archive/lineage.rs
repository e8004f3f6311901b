//! Works out which turns a fork copied, so that a search finds them in the parent alone.

use anyhow::Result;

use super::{SessionId, Writer};

/// The revision up to which forks have been compared with their parents.
const COMPARED: &str = "forks compared";

impl Writer<'_> {
    /// Compares the forks that changed, or whose parent did, or that have lost their parent.
    pub fn trace_forks(&self) -> Result<()> {
        let sql = "SELECT fork.id, fork.inherited, parent.id
                   FROM sessions fork INDEXED BY sessions_by_parent LEFT JOIN sessions parent
                       ON parent.native_id = fork.parent AND parent.agent = fork.agent
                       AND parent.id <> fork.id AND NOT parent.excluded
                   WHERE fork.parent IS NOT NULL AND fork.relation = 'fork'
                   AND iif(parent.id IS NULL, fork.inherited > 0,
                           max(fork.revision, parent.revision) > ?)";
        let compared = self.fact(COMPARED)?.unwrap_or_default();
        let forks: Vec<(SessionId, u32, Option<SessionId>)> =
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
            self.set_fact(COMPARED, Some(self.position()?.revision.cast_unsigned()))?;
        }
        Ok(())
    }

    /// How many of the fork's first turns the parent has, in that order. The parent may have others
    /// between them, since a fork does not copy what was rewound or compacted.
    fn shared_start(&self, fork: SessionId, parent: SessionId) -> Result<u32> {
        let digests = |session: SessionId| {
            let sql = "SELECT digest FROM messages WHERE session = ? ORDER BY position";
            self.all(sql, [session], |row| row.get::<_, i64>(0))
        };
        let mut parents = digests(parent)?.into_iter();
        let copies =
            digests(fork)?.into_iter().take_while(|&own| parents.any(|other| other == own));
        Ok(u32::try_from(copies.count())?)
    }
}
