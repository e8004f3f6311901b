//! Which sessions descend from which.

use anyhow::Result;
use foldhash::HashSet;

use super::Archive;
use crate::model::Session;

impl Archive {
    /// Its subagents, forks and continuations, excluded ones too.
    pub fn children(&self, parent: &Session) -> Result<Vec<Session>> {
        let condition = "parent = ? AND agent = ? ORDER BY started";
        self.sessions_where(condition, [parent.key.as_stored(), &parent.agent])
    }

    /// The session, then its parent and so on, as far as an excluded one.
    pub fn with_ancestors(&self, session: &Session) -> Result<Vec<Session>> {
        let mut lineage = self.with_any_ancestors(session)?;
        let shown = lineage.iter().skip(1).take_while(|it| !it.excluded).count();
        lineage.truncate(1 + shown);
        Ok(lineage)
    }

    /// The same, with excluded ones.
    pub fn with_any_ancestors(&self, session: &Session) -> Result<Vec<Session>> {
        let (mut lineage, mut next) = (Vec::new(), Some(session.clone()));
        // A damaged store can name sessions as each other's parents.
        let mut seen = HashSet::default();
        while let Some(session) = next.take_if(|it| seen.insert(it.number)) {
            if let Some(parent) = &session.parent {
                next = self.any_session_of(&session.agent, parent)?;
            }
            lineage.push(session);
        }
        Ok(lineage)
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
}
