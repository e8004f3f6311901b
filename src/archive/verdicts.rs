//! Forgets and unforgets that hold on every machine.
//!
//! The verdicts on a session are numbered, odd for forgotten, and the highest holds. A verdict takes
//! its number when it is first exchanged, so their order is the exchange's and owes nothing to clocks.
//! Subagents need none: each machine has them follow their parent.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::arrival::is_session_name;
use super::{Archive, Session, Tombstone, Writer, printable};

#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub agent: String,
    pub key: String,
    pub number: u32,
    /// It has not been exchanged yet, and so comes after all that have.
    pub is_fresh: bool,
}

impl Verdict {
    pub fn forgets(&self) -> bool {
        self.number % 2 == 1
    }

    /// `agent:id`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.agent, printable(&self.key))
    }

    pub fn is_sound(&self) -> bool {
        is_session_name(&self.agent, &self.key)
    }

    /// The number that holds once this verdict has met one that was exchanged before.
    pub fn number_beside(&self, exchanged: u32) -> u32 {
        let overrules = self.is_fresh && self.number % 2 != exchanged % 2;
        self.number.max(exchanged.saturating_add(overrules.into()))
    }
}

impl Archive {
    pub fn verdicts_since(&self, revision: i64) -> Result<Vec<Verdict>> {
        self.verdicts_where("revision > ?", [revision])
    }

    /// Those that were made here and have not been sent anywhere.
    pub fn fresh_verdicts(&self) -> Result<Vec<Verdict>> {
        self.verdicts_where("is_fresh", [])
    }

    /// A session that was never judged has the number 0.
    fn verdict(&self, agent: &str, key: &str) -> Result<Verdict> {
        let none = || Verdict { agent: agent.into(), key: key.into(), number: 0, is_fresh: false };
        let stored = self.verdicts_where("agent = ? AND native_id = ?", [agent, key])?.pop();
        Ok(stored.unwrap_or_else(none))
    }

    fn verdicts_where(
        &self,
        condition: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<Verdict>> {
        let sql =
            format!("SELECT agent, native_id, number, is_fresh FROM verdicts WHERE {condition}");
        self.all(&sql, values, |row| {
            let (agent, key, number, is_fresh) = row.try_into()?;
            Ok(Verdict { agent, key, number, is_fresh })
        })
    }

    fn tombstone_travels(&self, agent: &str, key: &str) -> Result<bool> {
        let sql = "SELECT travels FROM tombstones WHERE agent = ? AND native_id = ?";
        Ok(self.value(sql, [agent, key])?.unwrap_or_default())
    }
}

impl Writer<'_> {
    pub fn forget_everywhere(&self, session: &Session) -> Result<()> {
        self.forget(session)?;
        let sql = "UPDATE tombstones SET travels = 1 WHERE agent = ? AND native_id = ? AND parent IS NULL";
        if self.execute(sql, [&session.agent, &session.key])? > 0 {
            self.overrule(self.verdict(&session.agent, &session.key)?, true)?;
        }
        Ok(())
    }

    /// Lifts the tombstone here and, if the forget has travelled, everywhere.
    pub fn unforget_everywhere(&self, tombstone: &Tombstone) -> Result<()> {
        let verdict = self.verdict(&tombstone.agent, &tombstone.key)?;
        if verdict.is_fresh || !verdict.forgets() {
            // The peers still have it, and believe that we do.
            self.start_over_with_all_peers()?;
        }
        if verdict.forgets() {
            self.overrule(verdict, false)?;
        }
        self.with_subagents(tombstone.clone())?.iter().try_for_each(|it| self.unforget(it))
    }

    /// Follows a peer's verdict, unless ours is the later. Returns whether that changed the session's fate.
    ///
    /// If ours `will_be_sent`, it reaches the exchange after theirs. If not, it never does, and must not
    /// stand in the way of a forget.
    pub fn obey(&self, theirs: &Verdict, will_be_sent: bool) -> Result<bool> {
        let mut ours = self.verdict(&theirs.agent, &theirs.key)?;
        let number = if ours.is_fresh && !will_be_sent && theirs.forgets() && !ours.forgets() {
            ours.is_fresh = false;
            Verdict { is_fresh: true, ..theirs.clone() }.number_beside(ours.number)
        } else if ours.is_fresh {
            ours.number_beside(theirs.number)
        } else {
            theirs.number_beside(ours.number)
        };
        if number == ours.number {
            return Ok(false);
        }
        let was_forgotten = ours.forgets();
        let verdict = Verdict { number, ..ours };
        self.save_verdict(&verdict)?;
        let stored =
            self.sessions_where("native_id = ? AND agent = ?", [&verdict.key, &verdict.agent])?;
        match verdict.forgets() {
            true => self.obey_forget(&verdict, &stored)?,
            false => self.obey_unforget(&verdict, stored)?,
        }
        Ok(verdict.forgets() != was_forgotten)
    }

    /// Records that a peer has the verdict.
    pub fn confirm_verdict(&self, verdict: &Verdict) -> Result<()> {
        let sql =
            "UPDATE verdicts SET is_fresh = 0 WHERE agent = ? AND native_id = ? AND number = ?";
        self.execute(sql, (&verdict.agent, &verdict.key, verdict.number))?;
        Ok(())
    }

    fn obey_forget(&self, Verdict { agent, key, .. }: &Verdict, stored: &[Session]) -> Result<()> {
        let sql = "SELECT 1 FROM tombstones WHERE agent = ? AND native_id = ? AND parent IS NULL";
        // The user's own `forget --local` outlasts whatever other machines decide.
        if self.value::<u8>(sql, [agent, key])?.is_none() {
            self.add_tombstone(agent, key, None)?;
            let sql = "UPDATE tombstones SET travels = 1, parent = NULL WHERE agent = ? AND native_id = ?";
            self.execute(sql, [agent, key])?;
        }
        stored.iter().try_for_each(|session| self.forget(session))
    }

    fn obey_unforget(
        &self,
        Verdict { agent, key, .. }: &Verdict,
        mut stored: Vec<Session>,
    ) -> Result<()> {
        if self.tombstone_travels(agent, key)?
            && let Some(tombstone) =
                self.tombstones()?.into_iter().find(|it| it.agent == *agent && it.key == *key)
        {
            self.with_subagents(tombstone)?.iter().try_for_each(|it| self.unforget(it))?;
        }
        // If it is still here, we missed the forget, which the peers did not.
        let mut seen = foldhash::HashSet::default();
        while let Some(session) = stored.pop() {
            if seen.insert(session.number) {
                self.share_again(session.number)?;
                stored.extend(
                    self.children(&session)?.into_iter().filter(|it| it.spawner().is_some()),
                );
            }
        }
        Ok(())
    }

    fn overrule(&self, last: Verdict, forgets: bool) -> Result<()> {
        let number = last.number.saturating_add((last.forgets() != forgets).into());
        self.save_verdict(&Verdict { number, is_fresh: true, ..last })
    }

    fn save_verdict(&self, Verdict { agent, key, number, is_fresh }: &Verdict) -> Result<()> {
        let sql = "REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (agent, key, number, is_fresh, self.revision()?))?;
        Ok(())
    }
}
