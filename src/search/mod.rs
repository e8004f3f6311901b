//! Finds sessions. Every front makes the same [`Query`], which becomes a [`Question`].
//!
//! The text of a query becomes clauses ([`clause`]), each clause finds messages, and the messages
//! score their sessions ([`rank`]).

mod clause;
mod english;
mod hints;
mod prompt;
mod query;
mod question;
mod rank;
pub mod relay;
mod scan;
mod snippet;
mod spelling;
pub mod when;
mod words;

use anyhow::Result;
pub use hints::{calling_sessions, is_called_by_agent};
pub use query::{Order, Query, known_agent, known_kind, known_role, project, take_filters};
pub use question::{Answer, Question};
use rank::Ranked;
use serde::{Deserialize, Serialize, Serializer};
pub use snippet::{Highlighter, Snippet};
pub use spelling::{Correction, Spelling};
pub use words::{WordMatch, Words};

use crate::archive::Archive;
use crate::model::Session;

/// How much of a query a session has, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    #[serde(serialize_with = "texts_only")]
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
    /// How many hits there are up to the last of the `total`. Unlike `length`, it is the same on every page.
    #[serde(skip)]
    pub end_of_total: usize,
    /// Why search by meaning, though it is on, took no part.
    #[serde(skip)]
    pub meaning_failure: Option<String>,
    #[serde(skip)]
    pub highlighter: Highlighter,
}

impl Results {
    pub fn new(
        Question { query, .. }: &Question,
        answer: Answer,
        archive: &Archive,
    ) -> Result<Self> {
        let Answer { page, snippets, clauses, mut corrections, meaning_failure } = answer;
        let mut hits = Vec::new();
        for (ranked, snippets) in page.sessions.into_iter().zip(snippets) {
            hits.extend(hit(archive, ranked, snippets)?);
        }
        if hits.iter().all(|hit| hit.tier == Tier::Exact) {
            corrections.clear();
        }
        // The index still has the words that a held pattern hides.
        corrections.retain(|it| archive.masked(it.corrected.clone()) == it.corrected);
        Ok(Self {
            tier: page.best_tier.unwrap_or(Tier::Exact),
            total: page.total,
            is_estimate: page.is_estimate,
            capped: page.length > query.offset.saturating_add(query.limit) || page.repeats > 0,
            repeats: page.repeats,
            corrections,
            hits,
            length: page.length,
            end_of_total: page.end_of_total,
            meaning_failure,
            highlighter: Highlighter::new(&clauses, scan::pattern(query, &clauses)?),
        })
    }
}

/// `None` if the session has left the archive and the index has yet to follow.
fn hit(archive: &Archive, ranked: Ranked, snippets: Vec<Snippet>) -> Result<Option<Hit>> {
    let Some(session) = archive.session(ranked.session)? else { return Ok(None) };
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

fn texts_only<S: Serializer>(snippets: &[Snippet], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(snippets.iter().map(|snippet| &snippet.text))
}
