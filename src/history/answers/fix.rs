//! Where an error was seen before, and what made it go away.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, bail};
use deja_adapters::Role;
use serde::Serialize;

use super::episode::{Episode, LONGEST_LINE, Usefulness};
use super::error_line::ErrorLine;
use super::{Corpus, on_page, shortened};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::history::History;
use crate::index::{Anchor, DocumentKey};
use crate::model::Session;
use crate::refresh::Progress;
use crate::search::Tier;

/// Errors are printed by tools, or pasted by the user.
const ERROR_ROLES: [Role; 2] = [Role::Tool, Role::User];
/// The search for fixes ends after this many sessions, unless the page needs more.
const SESSIONS_EXAMINED: usize = 100;
const OCCURRENCES_EXAMINED: usize = 8;

#[derive(Serialize)]
pub struct Fixes {
    /// `Close` if it was seen only with other names in it.
    pub tier: Tier,
    /// The line that was looked for.
    pub error_line: String,
    pub total: usize,
    pub capped: bool,
    pub hits: Vec<Fix>,
}

/// One session in which the error occurred.
#[derive(Serialize)]
pub struct Fix {
    pub session: Session,
    #[serde(flatten)]
    pub episode: Episode,
}

impl Fixes {
    pub fn remark(&self) -> Option<&'static str> {
        (self.tier == Tier::Close).then_some("this error was seen only with other names in it")
    }
}

impl History {
    /// `error` may be a whole log.
    pub fn fix(
        &self,
        error: &str,
        filter: &Filter,
        page: Range<usize>,
        progress: &dyn Progress,
    ) -> Result<Fixes> {
        // It must read as it would in the archive: without colours, and with its secrets masked.
        let error = self.config.redactor()?.redact(error);
        let Some(error) = ErrorLine::pick(&error) else {
            bail!(
                Advice::new("the error has no words to look for")
                    .hint("give its message; paths, numbers and addresses are ignored")
            );
        };
        self.within(filter, progress, |corpus| {
            let exact = corpus.fixes(&error, &page)?;
            let general = if exact.total == 0 { error.without_names() } else { None };
            let close = general.map(|general| corpus.fixes(&general, &page)).transpose()?;
            Ok(close
                .filter(|it| it.total > 0)
                .map_or(exact, |it| Fixes { tier: Tier::Close, ..it }))
        })
    }
}

impl Corpus<'_> {
    fn fixes(&self, error: &ErrorLine, page: &Range<usize>) -> Result<Fixes> {
        let places = self.occurrences(error)?;
        let mut sessions: Vec<&[DocumentKey]> =
            places.chunk_by(|a, b| a.session() == b.session()).collect();
        let verbatim = self.places(
            shortened(&error.text, LONGEST_LINE).as_ref(),
            Anchor::Anywhere,
            &ERROR_ROLES,
        )?;
        sessions.sort_by_cached_key(|places| {
            let differs = places.iter().all(|place| verbatim.binary_search(place).is_err());
            (differs, self.recency(places[0].session()))
        });

        let (mut episodes, mut fixed, mut total) = (Vec::new(), 0, sessions.len());
        // Only those that every page would examine change places, so that pages do not overlap.
        let mut ranked = 0;
        for (examined, places) in sessions.into_iter().enumerate() {
            if fixed >= page.end || (examined >= SESSIONS_EXAMINED && episodes.len() >= page.end) {
                break;
            }
            let Some(episode) = self.best_episode(error, places)? else {
                total -= 1;
                continue;
            };
            fixed += usize::from(episode.usefulness() == Usefulness::Fixed);
            ranked += usize::from(examined < SESSIONS_EXAMINED);
            episodes.push((places[0].session(), episode));
        }
        episodes[..ranked].sort_by_key(|(_, episode)| episode.usefulness());

        let mut hits = Vec::new();
        for (session, episode) in on_page(episodes, page) {
            hits.extend(self.archive.session(session)?.map(|session| Fix { session, episode }));
        }
        let error_line = shortened(&error.text, LONGEST_LINE).into_owned();
        Ok(Fixes { tier: Tier::Exact, error_line, total, capped: total > page.end, hits })
    }

    /// The messages that hold every run of the error's stable words.
    fn occurrences(&self, error: &ErrorLine) -> Result<Vec<DocumentKey>> {
        let mut runs = Vec::from_iter(&error.runs);
        runs.sort_by_key(|run| Reverse(run.len()));
        let mut places: Option<Vec<DocumentKey>> = None;
        for run in runs {
            places = Some(self.index.places(run, Anchor::Anywhere, |place| match &places {
                Some(places) => places.binary_search(&place).is_ok(),
                None => self.admits(place, &ERROR_ROLES),
            })?);
        }
        Ok(places.unwrap_or_default())
    }

    /// The first of the most useful occurrences in the session.
    fn best_episode(&self, error: &ErrorLine, places: &[DocumentKey]) -> Result<Option<Episode>> {
        let mut best: Option<Episode> = None;
        for &place in places.iter().take(OCCURRENCES_EXAMINED) {
            best =
                best.into_iter().chain(self.episode(error, place)?).min_by_key(Episode::usefulness);
            if best.as_ref().is_some_and(|it| it.usefulness() == Usefulness::Fixed) {
                break;
            }
        }
        Ok(best)
    }
}
