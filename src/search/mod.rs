//! Finds sessions. Every front hands the same [`Query`] to [`search`].
//!
//! The text of a query becomes clauses ([`clause`]), each clause finds messages, and the messages
//! score their sessions ([`rank`]).

mod clause;
mod english;
mod hints;
mod query;
mod rank;
mod scan;
mod snippet;
mod spelling;
pub mod when;
mod words;

use anyhow::Result;
use clause::{Clause, Need};
use hints::Hints;
pub use query::{Order, Query, known_agent, known_kind, known_role, project};
use rank::{ClauseMatches, Ranked, Ranking};
use serde::Serialize;
pub use snippet::{Highlighter, Snippet};
pub use spelling::Correction;
pub use words::{WordMatch, Words};

use crate::archive::{Archive, Filter};
use crate::common::logging::Timer;
use crate::config::Config;
use crate::index::Reader;
use crate::model::Session;

/// How well a session answers a query, best first.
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
    /// The other sessions that are copies of the same conversation, most recent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Session>,
}

#[derive(Serialize)]
pub struct Results {
    pub tier: Tier,
    /// The sessions that have every word or, if none has, those that have some.
    pub total: usize,
    /// Whether more of them follow this page.
    pub capped: bool,
    /// How many of them are left out as further runs of a job that is shown.
    pub repeats: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    pub hits: Vec<Hit>,
    #[serde(skip)]
    pub highlighter: Highlighter,
}

pub fn search(config: &Config, archive: &Archive, query: &Query) -> Result<Results> {
    let _timer = Timer::start("the search");
    let index = Reader::open(&config.index_folder())?;
    let _snapshot = archive.snapshot()?;
    let mut ranking = Ranking::new(&index, query)?;
    // Roles choose messages, not sessions, and the index knows them.
    let filter = Filter { roles: Vec::new(), ..query.filter.clone() };
    if filter != Filter::default() {
        ranking.keep_only(&archive.select(&filter)?);
    }

    let mut clauses = if query.is_regex { Vec::new() } else { clause::parse(&query.text) };
    let hints = Hints::take(&mut clauses, query, archive, &config.environment)?;
    let mut corrections = spelling::expand(&mut clauses, &index, query.is_unfinished)?;
    let pattern = scan::pattern(query, &clauses)?;

    let mut matched = Vec::new();
    if let Some(pattern) = &pattern {
        matched.push(ClauseMatches::new(Need::Required, scan::matches(archive, pattern)?));
    }
    for clause in &clauses {
        matched.push(ClauseMatches::find(clause, &index)?);
    }
    let page = ranking.page(&matched, &hints);

    let wanted: Vec<&Clause> = clauses.iter().filter(|clause| clause.need.is_sought()).collect();
    let highlighter = Highlighter::new(&clauses, pattern);
    let mut hits = Vec::new();
    for ranked in page.sessions {
        hits.extend(hit(archive, ranked, &wanted, query.with_snippets.then_some(&highlighter))?);
    }
    if hits.iter().all(|hit| hit.tier == Tier::Exact) {
        corrections.clear();
    }
    // The index still has the words that a held pattern hides.
    corrections.retain(|it| archive.masked(it.corrected.clone()) == it.corrected);
    let tier = page.best_tier.unwrap_or(Tier::Exact);
    let capped =
        page.total - page.repeats > query.offset.saturating_add(query.limit) || page.repeats > 0;
    Ok(Results {
        tier,
        total: page.total,
        capped,
        repeats: page.repeats,
        corrections,
        hits,
        highlighter,
    })
}

/// `None` if the session has left the archive and the index has yet to follow.
fn hit(
    archive: &Archive,
    ranked: Ranked,
    wanted: &[&Clause],
    highlighter: Option<&Highlighter>,
) -> Result<Option<Hit>> {
    let Some(session) = archive.session(ranked.session)? else { return Ok(None) };
    let mut snippets: Vec<Snippet> = Vec::new();
    for (highlighter, &position) in highlighter.into_iter().cycle().zip(&ranked.best_positions) {
        let snippet = archive.message(session.number, position)?.map(|it| highlighter.snippet(&it));
        snippets.extend(snippet.filter(|new| snippets.iter().all(|old| old.text != new.text)));
    }
    let missing = wanted.iter().enumerate().filter(|(bit, _)| ranked.missing >> bit & 1 == 1);
    Ok(Some(Hit {
        copies: archive.copies_of(&session)?,
        session,
        count: ranked.count,
        score: ranked.score,
        snippets,
        at: ranked.best_positions.first().map_or(1, |position| position + 1),
        tier: ranked.tier,
        missing: missing.map(|(_, clause)| clause.typed.clone()).collect(),
    }))
}
