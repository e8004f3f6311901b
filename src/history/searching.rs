//! Searches, in this process or with the help of a running `deja watch`.

use std::sync::Arc;

use anyhow::Result;

use super::History;
use super::freshness::USUAL_WAIT;
use crate::common::files::LockTimeout;
use crate::common::fingerprint;
use crate::config::Config;
use crate::index::{self, Damaged, Lag, Reader};
use crate::refresh::{Freshness, Progress, Survey};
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

    /// [`catch_up`](Self::catch_up) and then [`search`](Self::search), but sooner. It searches while the stores
    /// are being looked at, and again only if they have changed. If the watcher knows that they have not, the
    /// watcher searches.
    pub fn catch_up_and_search(
        &self,
        query: &Query,
        progress: &dyn Progress,
    ) -> Result<(Freshness, Results)> {
        let mut early = None;
        let survey = || {
            Survey::during(&self.config, &self.archive, || {
                let results = self.search_by(query, |it| self.answer_if_indexed(it));
                early = results.ok().flatten().zip(self.archive.position().ok());
            })
        };
        let freshness =
            self.context(progress).refresh_surveying(LockTimeout::After(USUAL_WAIT), survey)?;
        let results = match early {
            Some((results, position)) if position == self.archive.position()? => Some(results),
            _ if freshness.is_watched => {
                let _snapshot = self.archive.snapshot()?;
                self.search_by(query, |it| {
                    Ok(relay::ask(&self.config.search_socket(), self.state()?, it))
                })?
            }
            _ => None,
        };
        Ok((freshness, results.map_or_else(|| self.search(query, progress), Ok)?))
    }

    /// Call it within a snapshot. `None` if there is no answer, or the search would take long.
    fn search_by(
        &self,
        query: &Query,
        answer: impl FnOnce(&Question) -> Result<Option<Answer>>,
    ) -> Result<Option<Results>> {
        let question = Question::new(query, &self.archive, self.environment())?;
        let answer = if question.is_quick(&self.config) { answer(&question)? } else { None };
        answer.map(|answer| Results::new(&question, answer, &self.archive)).transpose()
    }

    fn answer_if_indexed(&self, question: &Question) -> Result<Option<Answer>> {
        if index::lag(&self.config.index_folder(), &self.archive)? != Lag::None {
            return Ok(None);
        }
        let index = self.caches.index.reader(&self.config)?;
        question.answer(&self.config, &self.archive, &index).map(Some)
    }

    /// The watcher's side. It keeps the index open, and nothing else: an open archive would keep its log.
    pub fn answer_others(config: Config) {
        let caches = Arc::default();
        relay::serve(&config.search_socket(), move |state, question| {
            let history = Self::peek(config.clone()).ok()??.with_caches(Arc::clone(&caches));
            let _snapshot = history.archive.snapshot().ok()?;
            history.state().ok().filter(|&own| own == state)?;
            let answer = history.answer_if_indexed(question).ok()?;
            // The asker must meet damage itself, to tell the user of it.
            answer.filter(|_| history.losses().is_empty())
        });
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
        let ask = || ask(&*self.caches.index.reader(&self.config)?);
        match ask() {
            Err(error) if error.is::<Damaged>() => {}
            answer => return answer,
        }
        let writer = self.context(progress).writer()?;
        progress.indexing();
        index::rebuild(&self.config.index_folder(), &writer)?;
        drop(writer);
        ask()
    }
}
