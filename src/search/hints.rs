//! What a sentence says about the session rather than its text: "hermes session from last week".
//! Such words favour the sessions that fit, and rule none out.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use deja_adapters::{AGENTS, Environment};
use serde::{Deserialize, Serialize};

use super::Query;
use super::clause::{self, Clause, Need};
use super::when::{Calendar, Period};
use crate::archive::{Archive, Filter, Notes, Project};
use crate::index::SessionFacts;
use crate::model::SessionNumber;

const NAMED_BOOST: f32 = 1.6;
const PERIOD_BOOST: f32 = 2.0;
/// For a session just outside the period. The step down outweighs recency, so one within it still leads.
const NEAR_PERIOD_BOOST: f32 = 1.85;
/// People misremember by a few days, and talk of things a few days after them.
const PERIOD_SLACK_DAYS: f32 = 5.0;
/// The session that runs deja holds the question, not the answer.
const CALLER_PENALTY: f32 = 0.05;

#[derive(Default, Serialize, Deserialize)]
pub struct Hints {
    period: Option<Period>,
    /// The sessions of each agent or project that is named.
    named: Vec<HashSet<SessionNumber>>,
    callers: Vec<SessionNumber>,
}

/// The sessions from which deja is being run, by the variables that their agents set.
pub fn calling_sessions(
    archive: &Archive,
    environment: &Environment,
) -> Result<Vec<SessionNumber>> {
    let mut callers = Vec::new();
    for agent in AGENTS {
        let variable = agent.adapter.session_variable();
        if let Some(id) = variable.and_then(|name| environment.variable(name)?.to_str()) {
            callers.extend(archive.session_of(agent.id, &id.into())?.map(|session| session.number));
        }
    }
    Ok(callers)
}

pub fn is_called_by_agent(environment: &Environment) -> bool {
    let mut variables = AGENTS.iter().filter_map(|agent| agent.adapter.session_variable());
    variables.any(|name| environment.variable(name).is_some())
}

impl Hints {
    /// Finds the hints, and makes their words optional as long as others are left to search for.
    pub fn take(
        clauses: &mut [Clause],
        query: &Query,
        archive: &Archive,
        environment: &Environment,
    ) -> Result<Self> {
        let mut hints =
            Self { callers: calling_sessions(archive, environment)?, ..Self::default() };
        if clauses.iter().filter(|clause| clause.need.is_sought()).count() < 2 {
            return Ok(hints);
        }

        let pieces = clause::plain_pieces(&query.text);
        let words: Vec<&str> =
            pieces.iter().flat_map(|(_, words)| words).map(String::as_str).collect();
        let mut hinting = Vec::from_iter(hints.find_period(&words, environment));
        let mut number = 0;
        for (piece, piece_words) in &pieces {
            let piece = piece.trim_matches(|letter: char| !letter.is_alphanumeric());
            let start = number;
            number += piece_words.len();
            let filter = match deja_adapters::agent(piece) {
                Some(agent) => Filter { agents: vec![agent.id], ..Filter::default() },
                None if archive.has_project(piece)? => {
                    Filter { projects: vec![Project::Named(piece.to_owned())], ..Filter::default() }
                }
                None => continue,
            };
            let filter = Filter { notes: Notes::Included, ..filter };
            let sessions: HashSet<_> = archive.select(&filter)?.into_iter().collect();
            if !sessions.is_empty() {
                hints.named.push(sessions);
                hinting.push(start..number);
            }
        }
        for (number, pair) in words.windows(2).enumerate() {
            let means_session =
                |word| matches!(word, "session" | "chat" | "conversation" | "thread");
            let is_named = hinting.iter().any(|words| words.end == number);
            if means_session(pair[0]) && (is_named || matches!(pair[1], "about" | "where" | "from"))
            {
                hinting.push(number..number + 1);
            }
        }

        let is_hint = |clause: &Clause| {
            clause
                .word_number
                .is_some_and(|number| hinting.iter().any(|words| words.contains(&number)))
        };
        if clauses.iter().any(|clause| clause.need.is_sought() && !is_hint(clause)) {
            clauses
                .iter_mut()
                .filter(|clause| is_hint(clause))
                .for_each(|it| it.need = Need::Optional);
        }
        Ok(hints)
    }

    /// What to multiply a session's score by.
    pub fn boost(&self, session: SessionNumber, head: &SessionFacts) -> f32 {
        let named = self.named.iter().filter(|sessions| sessions.contains(&session)).count();
        let timely = self.period.as_ref().map_or(1.0, |period| {
            let early = period.start.as_second() - head.updated;
            let late = head.started - period.end.as_second();
            if early <= 0 && late < 0 {
                return PERIOD_BOOST;
            }
            let days_off = early.max(late) as f32 / 86_400.0;
            1.0 + (NEAR_PERIOD_BOOST - 1.0) * (-days_off / PERIOD_SLACK_DAYS).exp()
        });
        let calling = if self.callers.contains(&session) { CALLER_PENALTY } else { 1.0 };
        NAMED_BOOST.powi(named as i32) * timely * calling
    }

    /// Returns the words that name the period.
    fn find_period(&mut self, words: &[&str], environment: &Environment) -> Option<Range<usize>> {
        let mut starts =
            (0..words.len()).filter(|&at| Calendar::may_start_mention(words[at])).peekable();
        starts.peek()?;
        let calendar = Calendar::now(environment);
        let (start, (period, used)) =
            starts.find_map(|at| Some((at, calendar.mentioned(&words[at..])?)))?;
        self.period = Some(period);
        Some(start..start + used)
    }
}
