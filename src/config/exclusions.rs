//! The agents and projects that deja must neither store nor show.

use std::path::Path;

use deja_adapters::Environment;
use glob::{MatchOptions, Pattern};

use super::Privacy;
use crate::common::fingerprint;
use crate::model::{PrivacyKind, Session};
use crate::redact::{MARKER, Redactor};

#[derive(Clone, Default, Hash)]
pub struct Exclusions {
    agents: Vec<String>,
    pub projects: Vec<ProjectRule>,
}

#[derive(Clone, Hash)]
pub struct ProjectRule {
    pub written: String,
    /// Absolute if it is a path.
    resolved: String,
    /// The same in lower case.
    text: String,
    glob: Option<Pattern>,
    kind: RuleKind,
}

#[derive(Clone, Copy, Hash, PartialEq)]
enum RuleKind {
    /// A folder, and all beneath it.
    Path,
    /// The name of a folder anywhere in the session's path.
    Name,
    /// Part of any name that deja-vu may have given the project.
    DejaVu,
}

impl Exclusions {
    pub(super) fn new(privacy: &Privacy, environment: &Environment) -> Self {
        let kinds = [PrivacyKind::ExcludeProjects, PrivacyKind::DejaVuExclude];
        Self {
            agents: privacy
                .texts(PrivacyKind::ExcludeAgents)
                .into_iter()
                .map(str::to_owned)
                .collect(),
            projects: kinds
                .into_iter()
                .flat_map(|kind| ProjectRule::all(kind, privacy, environment))
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.projects.is_empty()
    }

    pub fn hide_agent(&self, agent: &str) -> bool {
        self.agents.iter().any(|excluded| excluded == agent)
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }
}

impl ProjectRule {
    pub(super) fn all(
        kind: PrivacyKind,
        privacy: &Privacy,
        environment: &Environment,
    ) -> Vec<Self> {
        let rule = |written: &str| {
            let trimmed = written.trim();
            let (resolved, kind) = match kind {
                _ if trimmed.starts_with(['/', '~']) => (
                    environment.resolve(Path::new(trimmed)).to_string_lossy().into_owned(),
                    RuleKind::Path,
                ),
                PrivacyKind::DejaVuExclude => {
                    (trimmed.trim_end_matches('/').to_owned(), RuleKind::DejaVu)
                }
                _ => (trimmed.trim_end_matches('/').to_owned(), RuleKind::Name),
            };
            Self::new(written, resolved, kind)
        };
        privacy.texts(kind).into_iter().map(rule).collect()
    }

    fn new(written: &str, resolved: String, kind: RuleKind) -> Self {
        let text = resolved.to_lowercase();
        // A marker's brackets are no set of characters.
        let glob = Pattern::new(&text.replace(MARKER, &Pattern::escape(MARKER))).ok();
        Self { written: written.to_owned(), resolved, text, glob, kind }
    }

    /// The rule as it would read in a redacted folder.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        Self::new(&self.written, redactor.redact(&self.resolved).into_inner(), self.kind)
    }

    /// Unlike the fingerprint, it stays the same when the home folder moves.
    pub fn id(&self) -> u64 {
        fingerprint(&(&self.written, self.kind))
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }

    pub fn matches(&self, session: &Session) -> bool {
        let mut folders = session.folders().map(str::to_lowercase);
        let is_profile = self.kind == RuleKind::DejaVu
            && session
                .profile
                .as_ref()
                .is_some_and(|profile| self.fits_part(&profile.to_lowercase()));
        is_profile || folders.any(|folder| self.matches_folder(&folder))
    }

    fn matches_folder(&self, folder: &str) -> bool {
        let above = || Path::new(folder).ancestors().filter_map(Path::to_str);
        match self.kind {
            RuleKind::Path => above().any(|folder| self.fits(folder)),
            RuleKind::Name => {
                let depth = self.text.split('/').count();
                above().any(|folder| self.fits(last_parts(folder, depth)))
            }
            // deja-vu names a project by its last one or two folders or, if the folder is gone, dash-separated words.
            RuleKind::DejaVu => {
                let words = folder.replace(|letter: char| !letter.is_ascii_alphanumeric(), "/");
                let names = [last_parts(folder, 1), last_parts(folder, 2), last_parts(&words, 2)];
                names.into_iter().any(|name| self.fits_part(name))
            }
        }
    }

    fn fits(&self, name: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        name == self.text || self.glob.as_ref().is_some_and(|glob| glob.matches_with(name, options))
    }

    fn fits_part(&self, name: &str) -> bool {
        name.contains(&self.text) || self.fits(name)
    }
}

fn last_parts(path: &str, count: usize) -> &str {
    let path = path.trim_end_matches('/');
    path.rmatch_indices('/').nth(count - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}
