//! Which sessions held credentials, and which of the agents' files still do.
//!
//! The markers in the archive say where to look. The files are then read again, since a value may
//! have been removed from them. No value leaves the function that reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use deja_adapters::{Earlier, Environment, Medium, Part, Reading, Role};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::{Corpus, on_page};
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::history::History;
use crate::index::{Anchor, DocumentKey, DocumentKind};
use crate::model::{Session, SessionNumber};
use crate::redact::Redactor;
use crate::refresh::Progress;
use crate::{index, redact};

#[derive(Serialize)]
pub struct Exposures {
    pub total: usize,
    pub capped: bool,
    /// How many sessions held each kind.
    pub kinds: BTreeMap<&'static str, usize>,
    pub hits: Vec<Exposure>,
}

#[derive(Serialize)]
pub struct Exposure {
    pub session: Session,
    pub secrets: Vec<Secret>,
    /// The files that could not be read, and so may still hold any of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Unchecked>,
}

/// One kind of credential in one session.
#[derive(Serialize)]
pub struct Secret {
    pub kind: &'static str,
    /// False if only a name or a command suggested that the value was a secret.
    pub sure: bool,
    /// The variables, fields, headers and flags that held it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub names: BTreeSet<String>,
    /// How many messages held it, and the number of the first.
    pub count: usize,
    pub at: u32,
    /// The agent's files that hold it now.
    pub files: Vec<String>,
}

#[derive(Serialize)]
pub struct Unchecked {
    pub path: String,
    pub cause: String,
}

/// A session's markers, by kind.
type Marked = BTreeMap<&'static str, Markers>;

#[derive(Default)]
struct Markers {
    /// Of the messages that have one.
    positions: BTreeSet<u32>,
    names: BTreeSet<String>,
}

impl History {
    pub fn secrets(
        &self,
        kind: Option<&str>,
        filter: &Filter,
        page: Range<usize>,
        progress: &dyn Progress,
    ) -> Result<Exposures> {
        let mut kinds = redact::kinds();
        kinds.retain(|known| kind.is_none_or(|kind| known.contains(&kind.to_lowercase())));
        if kinds.is_empty() {
            bail!(
                Advice::new(format!("there is no kind `{}`", kind.unwrap_or_default()))
                    .hint(format!("use one of {}", redact::kinds().join(", ")))
            );
        }
        let mut exposures =
            self.within(filter, progress, |corpus| corpus.exposures(&kinds, &page))?;
        self.look_in_files(&mut exposures.hits)?;
        Ok(exposures)
    }

    /// Reads each file once, however many of the sessions it holds.
    fn look_in_files(&self, exposures: &mut [Exposure]) -> Result<()> {
        let redactor = self.config.redactor()?;
        let mut by_file = BTreeMap::<(String, PathBuf), (Medium, HashMap<String, usize>)>::new();
        for (index, Exposure { session, .. }) in exposures.iter().enumerate() {
            for location in self.archive.locations(session)? {
                let (_, sessions) = by_file
                    .entry((session.agent.clone(), location.source))
                    .or_insert((location.medium, HashMap::default()));
                sessions.insert(session.key.as_stored().to_owned(), index);
            }
        }
        let mut files = Vec::new();
        for ((agent, path), (medium, sessions)) in by_file {
            // With their marks, a database's other sessions are passed over.
            let mut marks = self.archive.marks(&agent, &path)?;
            marks.retain(|key, _| !sessions.contains_key(key));
            files.push(File {
                agent,
                path,
                medium,
                sessions,
                earlier: Earlier { bookmark: None, marks },
            });
        }
        let environment = &self.config.environment;
        let found: Vec<_> =
            files.par_iter().map(|file| file.exposed(environment, &redactor)).collect();

        for (file, exposed) in files.iter().zip(found) {
            let path = file.path.to_string_lossy().into_owned();
            for &index in file.sessions.values() {
                let Exposure { secrets, unchecked, .. } = &mut exposures[index];
                match &exposed {
                    Ok(exposed) => secrets
                        .iter_mut()
                        .filter(|secret| exposed.contains(&(index, secret.kind.to_owned())))
                        .for_each(|secret| secret.files.push(path.clone())),
                    Err(error) => {
                        let cause = redactor.redact(&error.to_string()).to_string();
                        unchecked.push(Unchecked { path: path.clone(), cause });
                    }
                }
            }
        }
        Ok(())
    }
}

/// One of an agent's sources.
struct File {
    agent: String,
    path: PathBuf,
    medium: Medium,
    /// The sessions to look at, by key, each with its place on the page.
    sessions: HashMap<String, usize>,
    earlier: Earlier,
}

impl File {
    /// Each session's place on the page, with each kind whose value is in the file.
    fn exposed(
        &self,
        environment: &Environment,
        redactor: &Redactor,
    ) -> Result<BTreeSet<(usize, String)>> {
        let agent =
            deja_adapters::agent(&self.agent).context("this deja does not know its agent")?;
        let mut exposed = BTreeSet::new();
        let mut note = |parts: Vec<Part>| {
            for part in parts {
                let Some(&index) = self.sessions.get(&part.id) else { continue };
                let texts = part.messages.iter().flat_map(|it| it.path.iter().chain([&it.text]));
                let kinds = texts.flat_map(|text| redactor.kinds_exposed(text));
                exposed.extend(kinds.map(|kind| (index, kind)));
            }
        };
        let mut reading = Reading::new(environment, &self.earlier, &mut note);
        agent.read(self.medium, &self.path, &mut reading)?;
        reading.finish();
        Ok(exposed)
    }
}

impl Corpus<'_> {
    fn exposures(&self, kinds: &[&'static str], page: &Range<usize>) -> Result<Exposures> {
        let mut sessions = Vec::from_iter(self.marked(kinds)?);
        sessions.retain(|(session, _)| self.head(*session).is_some());
        sessions.sort_by_key(|(session, marked)| {
            (marked.keys().all(|kind| redact::is_guess(kind)), self.recency(*session))
        });
        let mut kinds = BTreeMap::new();
        for kind in sessions.iter().flat_map(|(_, marked)| marked.keys()) {
            *kinds.entry(*kind).or_default() += 1;
        }
        let (total, mut hits) = (sessions.len(), Vec::new());
        for (session, marked) in on_page(sessions, page) {
            let secret = |(kind, Markers { positions, names })| Secret {
                kind,
                sure: !redact::is_guess(kind),
                names,
                count: positions.len(),
                at: positions.first().map_or(1, |first| first + 1),
                files: Vec::new(),
            };
            let mut secrets: Vec<_> = marked.into_iter().map(secret).collect();
            secrets.sort_by_key(|secret| !secret.sure);
            let session = self.archive.session(session)?;
            hits.extend(session.map(|session| Exposure {
                session,
                secrets,
                unchecked: Vec::new(),
            }));
        }
        Ok(Exposures { total, capped: total > page.end, kinds, hits })
    }

    fn marked(&self, kinds: &[&'static str]) -> Result<HashMap<SessionNumber, Marked>> {
        let mut sessions = HashMap::<SessionNumber, Marked>::default();
        for &kind in kinds {
            let marker = index::phrase(&format!("redacted {kind}"));
            let is_message = |place: DocumentKey| place.kind() != DocumentKind::Title;
            for place in self.index.places(&marker, Anchor::Anywhere, is_message)? {
                let Some(message) = self.message(place)?.filter(|it| self.allows(it.role)) else {
                    continue;
                };
                if place.kind() == DocumentKind::Echo && message.role == Role::Tool {
                    // deja itself showed this marker.
                    continue;
                }
                // The index cannot tell a marker from talk of a "redacted credential".
                let texts = message.path.iter().chain([&message.text]);
                for finding in texts.flat_map(|text| redact::findings(text)) {
                    if finding.kind == kind {
                        let markers =
                            sessions.entry(place.session()).or_default().entry(kind).or_default();
                        markers.positions.insert(place.position());
                        markers.names.extend(finding.name.map(str::to_owned));
                    }
                }
            }
        }
        Ok(sessions)
    }
}
