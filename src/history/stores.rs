//! What was found where, and why an answer is empty.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use deja_adapters::{AGENTS, Agent, Purge, Role, Source};
use serde::Serialize;

use super::History;
use crate::archive::Filter;
use crate::common::wording::counted;
use crate::index::{self, Anchor, DocumentKey, DocumentKind};
use crate::redact;
use crate::refresh::{Problem, Progress, Survey};
use crate::search::{Query, Tier};

#[derive(Serialize)]
pub struct StoreReport {
    pub harness: &'static str,
    /// The same, under deja-vu's key.
    pub name: &'static str,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub state: StoreState,
    pub backup: bool,
    pub files: usize,
    pub bytes: u64,
    pub sessions: u64,
    /// The same, under deja-vu's key.
    pub indexed_sessions: u64,
    pub messages: u64,
    pub skipped_records: u64,
    /// How many records there are of each type that deja does not know.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_types: BTreeMap<String, u64>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StoreState {
    Ok,
    /// The user named it, and it does not exist.
    Missing,
    /// All of it, or a part.
    Unreadable,
    /// It has content, and yet no session.
    ParsedZero,
}

/// Why there is nothing to show.
pub enum Emptiness {
    NoStores,
    /// There are stores, but their sessions are unreadable, excluded or forgotten.
    NoSessions,
    /// This many sessions would match without the filters.
    Filtered(usize),
    NoMatch {
        sessions: usize,
        unsearched: Unsearched,
    },
}

/// The text that a search did not look at.
#[derive(Default)]
pub struct Unsearched {
    /// How many sessions match in text that an agent injected.
    pub in_context: usize,
    /// How many outputs were stored without their middle.
    pub shortened_outputs: usize,
}

impl Unsearched {
    /// A sentence for each kind.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let context = (self.in_context > 0).then(|| {
            format!(
                "text that agents injected was not searched; add `role:context` to find {}",
                counted(self.in_context, "session")
            )
        });
        let outputs = (self.shortened_outputs > 0).then(|| {
            format!(
                "the middle of {} was not searched; the setting `tool_output_limit` says how much \
                 deja keeps",
                counted(self.shortened_outputs, "long output")
            )
        });
        context.into_iter().chain(outputs)
    }
}

fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn must_hold_session(agent: &Agent, source: &Source) -> bool {
    source.size > 0 && !agent.adapter.may_lack_sessions(&source.path)
}

impl History {
    /// The stores that exist, and those that the user named.
    pub fn stores(&self) -> Result<Vec<StoreReport>> {
        let mut reports = Vec::new();
        for found in Survey::new(&self.config, &self.archive)?.agents {
            for surveyed in
                found.stores.iter().filter(|it| it.scan.is_some() || it.store.named_by.is_some())
            {
                let mut problems = surveyed.problems(found.agent, &self.archive)?;
                let tally = self.archive.store_tally(found.agent.id, &surveyed.store.root)?;
                let sources = surveyed.scan.as_ref().map_or(&[][..], |scan| &scan.sources);
                let bytes = sources.iter().map(|source| source.size).sum();
                let state = match &surveyed.scan {
                    None => StoreState::Missing,
                    Some(_) if !problems.is_empty() => StoreState::Unreadable,
                    Some(_)
                        if sources.iter().any(|source| must_hold_session(found.agent, source))
                            && !tally.holds_any =>
                    {
                        StoreState::ParsedZero
                    }
                    Some(_) => StoreState::Ok,
                };
                let skipped_records = tally.damaged.iter().map(|(_, skipped)| skipped.count).sum();
                problems.extend(
                    tally
                        .damaged
                        .into_iter()
                        .map(|(path, skipped)| Problem::Damaged { path, skipped }),
                );
                reports.push(StoreReport {
                    harness: found.agent.id,
                    name: found.agent.id,
                    path: surveyed.store.root.clone(),
                    state,
                    backup: surveyed.store.backup,
                    files: sources.len(),
                    bytes,
                    sessions: tally.sessions,
                    indexed_sessions: tally.sessions,
                    messages: tally.messages,
                    skipped_records,
                    unknown_types: tally.unknown_types,
                    problems,
                });
            }
        }
        Ok(reports)
    }

    /// The agents on this machine that delete old sessions by themselves.
    pub fn purges(&self) -> Vec<(&'static Agent, Purge)> {
        let mut purges = Vec::new();
        for agent in AGENTS {
            let live =
                self.config.stores(agent).into_iter().filter(|it| !it.backup && it.root.exists());
            let own = live.flat_map(|store| agent.adapter.purges(&store, self.environment()));
            purges.extend(own.map(|purge| (agent, purge)));
        }
        purges
    }

    /// Why a search, or a list if there is no query, found nothing.
    pub fn explain_emptiness(
        &self,
        query: Option<&Query>,
        progress: &dyn Progress,
    ) -> Result<Emptiness> {
        let sessions = self.count(&Filter::default())?;
        if sessions == 0 {
            let has_stores =
                self.stores()?.iter().any(|store| store.files > 0 || store.state != StoreState::Ok);
            return Ok(if has_stores { Emptiness::NoSessions } else { Emptiness::NoStores });
        }
        let unfiltered = match query {
            Some(query) if query.filter == Filter::default() => 0,
            Some(query) => {
                self.search(
                    &Query { filter: Filter::default(), limit: 1, ..query.clone() },
                    progress,
                )?
                .total
            }
            None => sessions,
        };
        Ok(if unfiltered > 0 {
            Emptiness::Filtered(unfiltered)
        } else {
            let unsearched = query.map(|query| self.unsearched(query, progress)).transpose()?;
            Emptiness::NoMatch { sessions, unsearched: unsearched.unwrap_or_default() }
        })
    }

    pub fn unsearched(&self, query: &Query, progress: &dyn Progress) -> Result<Unsearched> {
        let look_in = |role, query: &Query| {
            let filter = Filter { roles: vec![role], ..query.filter.clone() };
            self.search(
                &Query { filter, limit: 1, with_snippets: false, ..query.clone() },
                progress,
            )
        };
        let injected =
            query.filter.roles.is_empty().then(|| look_in(Role::Context, query)).transpose()?;
        let is_output =
            |key: DocumentKey| key.kind() == DocumentKind::Message(Role::Tool) && !key.is_copy();
        let shortened = self.asking_index(progress, |index| {
            Ok(index.places(&index::phrase(redact::LEFT_OUT), Anchor::Anywhere, is_output)?)
        })?;
        Ok(Unsearched {
            in_context: injected.filter(|it| it.tier == Tier::Exact).map_or(0, |it| it.total),
            shortened_outputs: shortened.len(),
        })
    }
}
