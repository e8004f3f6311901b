//! The costly middle of a search, as a question and its answer. Both can be sent over a socket, so a running
//! `deja watch` can answer from the index that it has open.

use anyhow::Result;
use deja_adapters::Environment;
use serde::{Deserialize, Serialize};

use super::clause::{self, Clause, Need};
use super::hints::Hints;
use super::rank::{ClauseMatches, Corpus, Page, Ranked, Ranking};
use super::{Correction, Highlighter, Order, Query, Snippet, prompt, scan, spelling};
use crate::archive::{Archive, Filter, Notes};
use crate::common::logging::Timer;
use crate::config::Config;
use crate::index::Reader;
use crate::meaning::{Nearest, Searcher};
use crate::model::SessionNumber;

/// A query, with all that depends on who asks it, where and when.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub(super) query: Query,
    /// Those that pass the query's filter, if it has one.
    sessions: Option<Vec<SessionNumber>>,
    clauses: Vec<Clause>,
    hints: Hints,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub(super) page: Page,
    /// For each session of the page.
    pub(super) snippets: Vec<Vec<Snippet>>,
    /// With the other forms and spellings that were looked for.
    pub(super) clauses: Vec<Clause>,
    pub(super) corrections: Vec<Correction>,
    pub(super) meaning_failure: Option<String>,
}

impl Question {
    pub fn new(query: &Query, archive: &Archive, environment: &Environment) -> Result<Self> {
        // Roles choose messages, not sessions, and the index knows them.
        let filter = Filter { roles: Vec::new(), ..query.filter.clone() };
        let sessions = (filter != Filter::default())
            .then(|| archive.select(&Filter { notes: Notes::WithGlobal, ..filter }))
            .transpose()?;
        let mut clauses = if query.is_regex { Vec::new() } else { clause::parse(&query.text) };
        // A prompt is no quotation, and looking for it as one would read the positions of its stop words.
        clauses.retain(|it| !(query.is_prompt && it.typed == query.text && !it.need.is_scored()));
        let hints = Hints::take(&mut clauses, query, archive, environment)?;
        Ok(Self { query: query.clone(), sessions, clauses, hints })
    }

    /// Whether the index alone finds its hits. The others read the whole archive, or run a model.
    pub fn is_quick(&self, config: &Config) -> bool {
        let runs_model = self.query.with_meaning && config.meaning_file().exists();
        !runs_model && !scan::is_needed(&self.query, &self.clauses)
    }

    pub fn answer(&self, config: &Config, archive: &Archive, index: &Reader) -> Result<Answer> {
        let _timer = Timer::start("the search");
        let (Self { query, hints, .. }, mut clauses) = (self, self.clauses.clone());
        let mut corpus = Corpus::new(index, &query.filter.roles);
        self.sessions.iter().for_each(|sessions| corpus.keep_only(sessions));
        let corrections = spelling::expand(&mut clauses, index, query.spelling)?;
        let pattern = scan::pattern(query, &clauses)?;

        let mut matched = ClauseMatches::find_all(&clauses, index, &corpus)?;
        if let Some(pattern) = &pattern {
            matched.push(ClauseMatches::scanned(&query.text, scan::matches(archive, pattern)?));
        }
        excuse_vague_words(&mut matched, &corpus);
        let (nearest, meaning_failure) = match nearest(config, query, &matched, &corpus) {
            Ok(nearest) => (nearest, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        let mut page =
            Ranking { query, corpus, matched, hints, nearest: &nearest }.page(archive)?;
        if query.is_prompt {
            prompt::keep_clear(&mut page.sessions);
        }

        let highlighter = Highlighter::new(&clauses, pattern);
        let snippets_of = |ranked| match query.with_snippets {
            true => snippets(archive, ranked, &highlighter),
            false => Ok(Vec::new()),
        };
        let snippets = page.sessions.iter().map(snippets_of).collect::<Result<_>>()?;
        Ok(Answer { page, snippets, clauses, corrections, meaning_failure })
    }
}

fn snippets(archive: &Archive, ranked: &Ranked, highlighter: &Highlighter) -> Result<Vec<Snippet>> {
    let mut snippets: Vec<Snippet> = Vec::new();
    for &position in &ranked.best_positions {
        let snippet = archive.message(ranked.session, position)?.map(|it| highlighter.snippet(&it));
        snippets.extend(snippet.filter(|new| snippets.iter().all(|old| old.text != new.text)));
    }
    Ok(snippets)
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
