//! The user's own titles and tags. They live in the archive, and never reach the agent.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::History;
use crate::advice::Advice;
use crate::archive::{LONGEST_TAG, Session, Writer, is_tag};
use crate::redact::Redactor;
use crate::refresh::{self, Progress};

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
        let title = Some(self.redactor()?.redact(title.trim())).filter(|title| !title.is_empty());
        self.annotate(session, progress, |writer, session| writer.rename(session, title.as_ref()))
    }

    pub fn retag(
        &self,
        session: &Session,
        added: &[String],
        removed: &[String],
        progress: &dyn Progress,
    ) -> Result<Session> {
        let redactor = self.redactor()?;
        let tags = |typed: &[String]| {
            typed.iter().map(|it| tag(&redactor.redact(it))).collect::<Result<BTreeSet<_>, _>>()
        };
        let (added, removed) = (tags(added)?, tags(removed)?);
        self.annotate(session, progress, |writer, session| {
            let kept = &(&BTreeSet::from_iter(session.tags.iter().cloned()) | &added) - &removed;
            writer.set_tags(session, &redactor.redact(&Vec::from_iter(kept).join(" ")))
        })
    }

    pub(super) fn redactor(&self) -> Result<Redactor> {
        Ok(Redactor::new(&self.config.settings.redact_patterns)?)
    }

    fn annotate(
        &self,
        session: &Session,
        progress: &dyn Progress,
        change: impl FnOnce(&Writer, &Session) -> Result<()>,
    ) -> Result<Session> {
        let writer = self.writer(progress)?;
        refresh::apply_policy(&self.config, &writer)?;
        let current =
            || writer.session(session.number)?.context("the session was forgotten meanwhile");
        change(&writer, &current()?)?;
        refresh::settle(&self.config, &writer, progress)?;
        current()
    }
}

fn tag(typed: &str) -> Result<String, Advice> {
    let tag = typed.trim().trim_start_matches('#').to_lowercase();
    if !is_tag(&tag) {
        return Err(Advice::new(format!("`{typed}` is not a tag"))
            .hint(format!("a tag is one word of up to {LONGEST_TAG} letters, digits and -_./:+")));
    }
    Ok(tag)
}
