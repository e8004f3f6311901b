//! The agents and projects that deja must neither store nor show.

use std::path::Path;

use deja_adapters::Environment;
use glob::{MatchOptions, Pattern};

use super::Settings;
use crate::common::fingerprint;
use crate::deja_vu::DejaVu;
use crate::model::Session;

#[derive(Clone, Default, Hash)]
pub struct Exclusions {
    agents: Vec<String>,
    pub projects: Vec<ProjectRule>,
}

#[derive(Clone, Hash)]
pub struct ProjectRule {
    pub written: String,
    /// Lowercase, and absolute if it is a path.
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
    pub(super) fn new(settings: &Settings, deja_vu: &DejaVu, environment: &Environment) -> Self {
        let agents = settings.exclude_agents.iter().map(|agent| agent.0.to_owned());
        let own = settings.exclude_projects.iter().map(|rule| (rule, RuleKind::Name));
        let inherited = deja_vu.excluded_projects.iter().map(|rule| (rule, RuleKind::DejaVu));
        let rules = own.chain(inherited).filter(|(rule, _)| !rule.trim().is_empty());
        Self {
            agents: agents.chain(deja_vu.excluded_agents.iter().cloned()).collect(),
            projects: rules.map(|(rule, kind)| ProjectRule::new(rule, kind, environment)).collect(),
        }
    }

    pub(super) fn of_projects(rules: &[String], environment: &Environment) -> Self {
        let rules = rules.iter().filter(|rule| !rule.trim().is_empty());
        let projects = rules.map(|rule| ProjectRule::new(rule, RuleKind::Name, environment));
        Self { agents: Vec::new(), projects: projects.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.projects.is_empty()
    }

    pub fn hide_agent(&self, agent: &str) -> bool {
        self.agents.iter().any(|excluded| excluded == agent)
    }

    pub fn hide(&self, session: &Session) -> bool {
        self.hide_agent(&session.agent) || self.projects.iter().any(|rule| rule.matches(session))
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }
}

impl ProjectRule {
    fn new(written: &str, kind: RuleKind, environment: &Environment) -> Self {
        let trimmed = written.trim();
        let (text, kind) = match trimmed.starts_with(['/', '~']) {
            true => (
                environment.resolve(Path::new(trimmed)).to_string_lossy().to_lowercase(),
                RuleKind::Path,
            ),
            false => (trimmed.trim_end_matches('/').to_lowercase(), kind),
        };
        Self { written: written.to_owned(), glob: Pattern::new(&text).ok(), text, kind }
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }

    pub fn matches(&self, session: &Session) -> bool {
        let mut folders =
            [&session.cwd, &session.repository].into_iter().flatten().map(|it| it.to_lowercase());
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
