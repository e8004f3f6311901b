//! The earlier sessions that clearly bear on a prompt.

use anyhow::Result;
use deja_adapters::Role;

use super::audience::Audience;
use super::markdown::line;
use crate::archive::Filter;
use crate::common::shell::quote;
use crate::history::History;
use crate::model::Session;
use crate::refresh::Progress;
use crate::search::{Hit, Query};

const MOST_HITS: usize = 2;
/// Enough to leave some when those that the audience may not hear of are gone.
const HITS_CONSIDERED: usize = 8;
/// A second hit is worth its place only if it has this share of the first one's score.
const RUNNER_UP: f32 = 0.8;
const LONGEST_TITLE: usize = 100;
const LONGEST_SNIPPET: usize = 300;

impl History {
    /// Usually none. `filter` chooses the projects.
    pub fn recall(
        &self,
        prompt: &str,
        filter: Filter,
        audience: &Audience,
        progress: &dyn Progress,
    ) -> Result<Vec<Hit>> {
        let here = filter.here.clone();
        let Some(query) = Query::of_prompt(prompt, filter) else { return Ok(Vec::new()) };
        let results = self.search(&Query { limit: HITS_CONSIDERED, ..query }, progress)?;
        let mut hits: Vec<Hit> = Vec::new();
        for hit in results.hits {
            let is_close = hits.first().is_none_or(|first| hit.score >= RUNNER_UP * first.score);
            if is_close
                && here.as_ref().is_none_or(|here| !hit.session.is_merely_beneath(here))
                && self.may_hear_of(audience, &hit.session)?
            {
                hits.push(hit);
            }
        }
        hits.truncate(MOST_HITS);
        // Dropped last, so that weaker hits do not take their places when the prompt is repeated.
        hits.retain(|hit| !audience.knows(hit));
        Ok(hits)
    }

    /// The hits as Markdown for an agent, or nothing if there are none.
    pub fn recall_text(&self, hits: &[Hit]) -> String {
        let mut text = String::new();
        for hit in hits {
            text += &format!("- {}\n", self.mention(&hit.session));
            for snippet in &hit.snippets {
                let speaker = match snippet.role {
                    _ if hit.session.is_agents_note() => "agent's note".to_owned(),
                    _ if hit.session.is_note() => "note".to_owned(),
                    Role::Assistant => "agent".to_owned(),
                    role => role.to_string(),
                };
                text += &format!("  {speaker}: {}\n", line(&snippet.text, LONGEST_SNIPPET));
            }
            let id = line(&quote(&hit.session.to_string()), LONGEST_SNIPPET);
            text += &format!("  More: deja show {id} --at {}\n", hit.at);
        }
        match hits {
            [] => text,
            _ => format!("Earlier work that may bear on this prompt:\n{text}"),
        }
    }

    /// Its title and day, and what a note holds against it.
    pub(super) fn mention(&self, session: &Session) -> String {
        let day =
            session.updated.map(|time| format!(" ({})", self.time_zone().to_datetime(time).date()));
        let warning = session.warning().map(|it| {
            format!(" [{}: {}]", it.state.label(), line(&it.attributed_reason(), LONGEST_TITLE))
        });
        line(session.headline(), LONGEST_TITLE)
            + &day.unwrap_or_default()
            + &warning.unwrap_or_default()
    }
}
