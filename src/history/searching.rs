//! Searches, in this process or with the help of a running `deja watch`.

use std::sync::Arc;

use anyhow::Result;

use super::History;
use crate::common::fingerprint;
use crate::config::Config;
use crate::index::{self, Damaged, Lag, Reader};
use crate::refresh::{Freshness, Progress};
use crate::search::{Answer, Query, Question, Results, relay};

impl History {
    pub fn search(&self, query: &Query, progress: &dyn Progress) -> Result<Results> {
        self.asking_index(progress, |index| {
            let _snapshot = self.archive.snapshot()?;
            let question = Question::new(query, &self.archive, self.environment())?;
            let answer = question.answer(&self.config, &self.archive, index)?;
            Results::new(&question, answer, &self.archive)
        })
    }

    /// The same for a process that searches only once. If the watcher has just vouched for the archive, it
    /// is asked, since it need not open the index.
    pub fn search_once(
        &self,
        query: &Query,
        freshness: &Freshness,
        progress: &dyn Progress,
    ) -> Result<Results> {
        if freshness.is_watched {
            let _snapshot = self.archive.snapshot()?;
            let question = Question::new(query, &self.archive, self.environment())?;
            if question.is_quick(&self.config)
                && let Some(answer) =
                    relay::ask(&self.config.search_socket(), self.state()?, &question)
            {
                return Results::new(&question, answer, &self.archive);
            }
        }
        self.search(query, progress)
    }

    /// The watcher's side. It keeps the index open, and nothing else: an open archive would keep its log.
    pub fn answer_others(config: Config) {
        let mut index = Arc::default();
        relay::serve(&config.search_socket(), move |state, question| {
            let history = Self::peek(config.clone()).ok()??;
            history.answer_other(state, question, &mut index).ok()?
        });
    }

    fn answer_other(
        &self,
        state: u64,
        question: &Question,
        index: &mut Arc<Reader>,
    ) -> Result<Option<Answer>> {
        let (_snapshot, folder) = (self.archive.snapshot()?, self.config.index_folder());
        if self.state()? != state || index::lag(&folder, &self.archive)? != Lag::None {
            return Ok(None);
        }
        *index = index.reopen(&folder)?;
        let answer = question.answer(&self.config, &self.archive, index)?;
        // The asker must meet damage itself, to tell the user of it.
        Ok(self.losses().is_empty().then_some(answer))
    }

    /// Two processes with the same state would give the same answer.
    fn state(&self) -> Result<u64> {
        let position = self.archive.position()?;
        Ok(fingerprint(&(position.archive, position.revision, self.config.privacy.held_patterns())))
    }

    /// A damaged index is built again, and then asked again.
    pub(super) fn asking_index<T>(
        &self,
        progress: &dyn Progress,
        ask: impl Fn(&Reader) -> Result<T>,
    ) -> Result<T> {
        let folder = self.config.index_folder();
        let ask = || {
            let index = self.index.borrow().reopen(&folder)?;
            self.index.replace(Arc::clone(&index));
            ask(&index)
        };
        match ask() {
            Err(error) if error.is::<Damaged>() => {}
            answer => return answer,
        }
        let writer = self.context(progress).writer()?;
        progress.indexing();
        index::rebuild(&folder, &writer)?;
        drop(writer);
        ask()
    }
}
