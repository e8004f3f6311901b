//! Finds sessions. Every front hands the same [`Query`] to [`search`].
//!
//! The text of a query becomes clauses ([`clause`]), each clause finds messages, and the messages
//! score their sessions ([`rank`]).

mod clause;
mod english;
mod hints;
mod prompt;
mod query;
mod rank;
mod scan;
mod snippet;
mod spelling;
pub mod when;
mod words;

use anyhow::Result;
use clause::Need;
use hints::Hints;
pub use hints::{calling_sessions, is_called_by_agent};
pub use query::{Order, Query, known_agent, known_kind, known_role, project};
use rank::{ClauseMatches, Corpus, Ranked, Ranking};
use serde::Serialize;
pub use snippet::{Highlighter, Snippet};
pub use spelling::{Correction, Spelling};
pub use words::{WordMatch, Words};

use crate::archive::{Archive, Filter, Notes};
use crate::common::logging::Timer;
use crate::config::Config;
use crate::index::Reader;
use crate::meaning::{Nearest, Searcher};
use crate::model::Session;

/// How much of a query a session has, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// It has every word, or a form of it.
    Exact,
    /// It has every word once a spelling is corrected.
    Close,
    /// It lacks some words.
    Relevance,
}

#[derive(Debug, Serialize)]
pub struct Hit {
    pub session: Session,
    /// How many of its messages match.
    pub count: u32,
    pub score: f32,
    pub snippets: Vec<Snippet>,
    /// The number of the best message.
    pub at: u32,
    pub tier: Tier,
    /// The words that it lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// It has none of the words, but means much the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_meaning: bool,
    /// The other sessions that are copies of the same conversation, most recent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Session>,
}

impl Hit {
    /// How it falls short of the query, if it does.
    pub fn shortfall(&self) -> Option<String> {
        match self.tier {
            _ if self.by_meaning => Some("found by meaning".to_owned()),
            Tier::Exact => None,
            Tier::Close => Some("close spelling".to_owned()),
            Tier::Relevance => Some(format!("lacks {}", self.missing.join(", "))),
        }
    }
}

#[derive(Serialize)]
pub struct Results {
    pub tier: Tier,
    /// The sessions that have every word or, if none has, those that have some.
    pub total: usize,
    /// Whether that may be a little too high, since a phrase in output is confirmed only up to this page's end.
    #[serde(rename = "estimated", skip_serializing_if = "std::ops::Not::not")]
    pub is_estimate: bool,
    /// Whether more of them follow this page.
    pub capped: bool,
    /// How many of them are left out as further runs of a job that is shown.
    pub repeats: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    pub hits: Vec<Hit>,
    /// How many hits there are to page through. In a sentence's list, sessions that lack a word stand among
    /// the `total`.
    #[serde(skip)]
    pub length: usize,
    /// Why search by meaning, though it is on, took no part.
    #[serde(skip)]
    pub meaning_failure: Option<anyhow::Error>,
    #[serde(skip)]
    pub highlighter: Highlighter,
}

pub fn search(
    config: &Config,
    archive: &Archive,
    index: &Reader,
    query: &Query,
) -> Result<Results> {
    let _timer = Timer::start("the search");
    let _snapshot = archive.snapshot()?;
    let mut corpus = Corpus::new(index, &query.filter.roles);
    // Roles choose messages, not sessions, and the index knows them.
    let filter = Filter { roles: Vec::new(), ..query.filter.clone() };
    if filter != Filter::default() {
        corpus.keep_only(&archive.select(&Filter { notes: Notes::WithGlobal, ..filter })?);
    }

    let mut clauses = if query.is_regex { Vec::new() } else { clause::parse(&query.text) };
    // A prompt is no quotation, and looking for it as one would read the positions of its stop words.
    clauses.retain(|it| !(query.is_prompt && it.typed == query.text && !it.need.is_scored()));
    let hints = Hints::take(&mut clauses, query, archive, &config.environment)?;
    let mut corrections = spelling::expand(&mut clauses, index, query.spelling)?;
    let pattern = scan::pattern(query, &clauses)?;

    let mut matched = ClauseMatches::find_all(&clauses, index, &corpus)?;
    if let Some(pattern) = &pattern {
        matched.push(ClauseMatches::scanned(&query.text, scan::matches(archive, pattern)?));
    }
    excuse_vague_words(&mut matched, &corpus);
    let (nearest, meaning_failure) = match nearest(config, query, &matched, &corpus) {
        Ok(nearest) => (nearest, None),
        Err(error) => (Vec::new(), Some(error)),
    };
    let mut page =
        Ranking { query, corpus, matched, hints: &hints, nearest: &nearest }.page(archive)?;
    if query.is_prompt {
        prompt::keep_clear(&mut page.sessions);
    }

    let highlighter = Highlighter::new(&clauses, pattern);
    let mut hits = Vec::new();
    for ranked in page.sessions {
        hits.extend(hit(archive, ranked, query.with_snippets.then_some(&highlighter))?);
    }
    if hits.iter().all(|hit| hit.tier == Tier::Exact) {
        corrections.clear();
    }
    // The index still has the words that a held pattern hides.
    corrections.retain(|it| archive.masked(it.corrected.clone()) == it.corrected);
    let tier = page.best_tier.unwrap_or(Tier::Exact);
    let capped = page.length > query.offset.saturating_add(query.limit) || page.repeats > 0;
    Ok(Results {
        tier,
        total: page.total,
        is_estimate: page.is_estimate,
        capped,
        repeats: page.repeats,
        corrections,
        hits,
        length: page.length,
        meaning_failure,
        highlighter,
    })
}

/// The session about a "migration bug" may never call it a bug.
fn excuse_vague_words(matched: &mut [ClauseMatches], corpus: &Corpus) {
    let has_vague = matched.iter().any(|it| it.is_vague);
    let has_other = matched.iter().any(|it| it.need.is_sought() && !it.is_vague);
    if has_vague && has_other && !corpus.has_complete_match(matched) {
        matched.iter_mut().filter(|it| it.is_vague).for_each(|it| it.need = Need::Optional);
    }
}

/// Meaning counts in a sentence, and for a word or two only if no session has them.
fn nearest(
    config: &Config,
    query: &Query,
    matched: &[ClauseMatches],
    corpus: &Corpus,
) -> Result<Vec<Nearest>> {
    // Vectors are made of prompts and replies together, so they cannot honour a role.
    let may_help = query.with_meaning
        && query.order == Order::Relevance
        && query.filter.roles.is_empty()
        && matched.iter().any(|it| it.need == Need::Wanted);
    match may_help.then(|| Searcher::open(config)).transpose()?.flatten() {
        Some(searcher) if query.is_sentence() || !corpus.has_complete_match(matched) => {
            searcher.nearest(&clause::without_exclusions(&query.text))
        }
        _ => Ok(Vec::new()),
    }
}

/// `None` if the session has left the archive and the index has yet to follow.
fn hit(
    archive: &Archive,
    ranked: Ranked,
    highlighter: Option<&Highlighter>,
) -> Result<Option<Hit>> {
    let Some(session) = archive.session(ranked.session)? else { return Ok(None) };
    let mut snippets: Vec<Snippet> = Vec::new();
    for (highlighter, &position) in highlighter.into_iter().cycle().zip(&ranked.best_positions) {
        let snippet = archive.message(session.number, position)?.map(|it| highlighter.snippet(&it));
        snippets.extend(snippet.filter(|new| snippets.iter().all(|old| old.text != new.text)));
    }

    Ok(Some(Hit {
        copies: archive.copies_of(&session)?,
        session,
        count: ranked.count,
        score: ranked.score,
        snippets,
        at: ranked.best_positions.first().map_or(1, |position| position + 1),
        tier: ranked.tier,
        missing: ranked.missing,
        by_meaning: ranked.is_by_meaning,
    }))
}
