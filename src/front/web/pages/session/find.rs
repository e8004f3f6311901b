//! "Find in this session": the matching messages, the way from one to the next, and where they lie.

use anyhow::Result;

use super::opening::Opening;
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::front::web::pages::percent;
use crate::history::{History, Outline};
use crate::model::Session;
use crate::refresh::Silent;
use crate::search::{Highlighter, Query, Spelling};

/// How many places the map of a transcript has. Matches that share one get one mark.
const MAP_RESOLUTION: usize = 200;

pub(super) struct Matches {
    pub highlighter: Highlighter,
    /// In reading order, each by its index among the messages that are shown, and its number.
    found: Vec<(usize, u32)>,
    best: Option<u32>,
    /// How many messages are shown, on all pages.
    length: usize,
}

/// What the page says of the matches.
pub(super) struct Stepper {
    pub status: String,
    /// The addresses of the previous and the next match. They wrap around.
    pub steps: Option<[String; 2]>,
    pub marks: Vec<Mark>,
}

pub(super) struct Mark {
    /// In percent of the transcript.
    pub place: f64,
    pub address: String,
    pub is_current: bool,
}

impl Matches {
    /// `None` if there are no words.
    pub fn find(
        history: &History,
        session: &Session,
        outline: &Outline,
        words: &str,
    ) -> Result<Option<Self>> {
        let filter = Filter { session: Some(session.number), ..Filter::default() };
        let query = Query {
            with_snippets: false,
            spelling: Spelling::while_typing(words),
            ..Query::plain(words, filter)?
        };
        if query.text.is_empty() {
            return Ok(None);
        }
        let results = history.search(&query, &Silent)?;
        let found = history.matches_in(outline, session, &query, &results.highlighter, &Silent)?;
        let best = results.hits.first().map(|hit| hit.at);
        let best = found.iter().find(|it| Some(it.1) == best).or(found.first()).map(|it| it.1);
        Ok(Some(Self { highlighter: results.highlighter, found, best, length: outline.len() }))
    }

    pub fn best(&self) -> Option<u32> {
        self.best
    }

    /// For a reader who is at the message with this index. Unless that `is_opened`, it is still ahead.
    pub fn stepper(
        &self,
        index: usize,
        is_opened: bool,
        session: &Session,
        opening: &Opening,
    ) -> Stepper {
        let (count, before) = (self.found.len(), self.found.partition_point(|it| it.0 < index));
        let current = self.found.get(before).filter(|it| is_opened && it.0 == index);
        let address = |&(_, number): &(usize, u32)| opening.at_message(number).of(session);
        let steps = [before + count.saturating_sub(1), before + usize::from(current.is_some())];

        let slot = |&(index, _): &(usize, u32)| index * MAP_RESOLUTION / self.length;
        let mark = |together: &[(usize, u32)]| Mark {
            place: percent(together[0].0 as u64, self.length as u64),
            address: address(&together[0]),
            is_current: current.is_some_and(|it| together.contains(it)),
        };
        Stepper {
            status: match current {
                Some(_) => format!("{} of {}", before + 1, counted(count, "match")),
                None => counted(count, "match"),
            },
            steps: (count > 0).then(|| steps.map(|step| address(&self.found[step % count]))),
            marks: self.found.chunk_by(|one, next| slot(one) == slot(next)).map(mark).collect(),
        }
    }
}
