//! The user's own titles and tags. They live in the archive, and never reach the agent.

use anyhow::{Context, Result, bail};

use super::History;
use crate::common::advice::Advice;
use crate::model::{LONGEST_TAG, Session, is_tag, normal_tag};
use crate::refresh::Progress;

const LONGEST_TITLE: usize = 1000;

impl History {
    /// A blank title goes back to the agent's. Returns the session as it now is.
    pub fn rename(
        &self,
        session: &Session,
        title: &str,
        progress: &dyn Progress,
    ) -> Result<Session> {
        if title.chars().count() > LONGEST_TITLE {
            bail!(Advice::new(format!("a title can have at most {LONGEST_TITLE} characters")));
        }
        let title = Some(title.trim().to_owned()).filter(|title| !title.is_empty());
        self.annotate(session, progress, |session| {
            (session.own_title, session.renames) = (title, session.renames.saturating_add(1));
        })
    }

    pub fn retag(
        &self,
        session: &Session,
        added: &[String],
        removed: &[String],
        progress: &dyn Progress,
    ) -> Result<Session> {
        let (added, removed) = (self.checked_tags(added)?, self.checked_tags(removed)?);
        self.annotate(session, progress, |session| {
            let kept = added.iter().filter(|tag| !removed.contains(tag));
            kept.for_each(|tag| session.set_tag(tag, true));
            removed.iter().for_each(|tag| session.set_tag(tag, false));
        })
    }

    pub(super) fn checked_tags(&self, typed: &[String]) -> Result<Vec<String>> {
        let redactor = self.config.redactor()?;
        typed.iter().map(|it| Ok(tag(&redactor.redact(it))?)).collect()
    }

    fn annotate(
        &self,
        session: &Session,
        progress: &dyn Progress,
        change: impl FnOnce(&mut Session),
    ) -> Result<Session> {
        let context = self.context(progress);
        let writer = context.writer()?;
        // Loaded again under the lock, so that no other process's change is overwritten.
        let current =
            || self.archive.session(session.number)?.context("the session was forgotten meanwhile");
        let mut changed = current()?;
        change(&mut changed);
        writer.save_session(&self.config.redactor()?.redact_all(changed))?;
        context.settle(&writer)?;
        drop(writer);
        current()
    }
}

fn tag(typed: &str) -> Result<String, Advice> {
    let tag = normal_tag(typed);
    if !is_tag(&tag) {
        return Err(Advice::new(format!("`{typed}` is not a tag"))
            .hint(format!("a tag is one word of up to {LONGEST_TAG} letters, digits and -_./:+")));
    }
    Ok(tag)
}
