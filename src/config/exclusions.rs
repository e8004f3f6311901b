//! The agents and projects that deja must neither store nor show.

use std::path::Path;

use deja_adapters::Environment;
use glob::{MatchOptions, Pattern};

use super::Settings;
use super::deja_vu::DejaVu;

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
    scope: Scope,
}

#[derive(Clone, Copy, Hash, PartialEq)]
enum Scope {
    /// A folder, and all beneath it.
    Path,
    /// The name of a folder anywhere in the session's path.
    Name,
    /// Part of any name that deja-vu may have given the project.
    DejaVu,
}

/// Where a session ran.
#[derive(Clone, Copy)]
pub struct Whereabouts<'a> {
    pub agent: &'a str,
    pub cwd: Option<&'a str>,
    pub repository: Option<&'a str>,
    pub profile: Option<&'a str>,
}

impl Exclusions {
    pub(super) fn new(settings: &Settings, deja_vu: &DejaVu, environment: &Environment) -> Self {
        let agents = settings.exclude_agents.iter().map(|agent| agent.0.to_owned());
        let own = settings.exclude_projects.iter().map(|rule| (rule, Scope::Name));
        let inherited = deja_vu.excluded_projects.iter().map(|rule| (rule, Scope::DejaVu));
        let rules = own.chain(inherited).filter(|(rule, _)| !rule.trim().is_empty());
        Self {
            agents: agents.chain(deja_vu.excluded_agents.iter().cloned()).collect(),
            projects: rules
                .map(|(rule, scope)| ProjectRule::new(rule, scope, environment))
                .collect(),
        }
    }

    pub(super) fn of_projects(rules: &[String], environment: &Environment) -> Self {
        let rules = rules.iter().filter(|rule| !rule.trim().is_empty());
        let projects = rules.map(|rule| ProjectRule::new(rule, Scope::Name, environment));
        Self { agents: Vec::new(), projects: projects.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.projects.is_empty()
    }

    pub fn hide_agent(&self, agent: &str) -> bool {
        self.agents.iter().any(|excluded| excluded == agent)
    }

    pub fn hide(&self, session: Whereabouts) -> bool {
        self.hide_agent(session.agent) || self.projects.iter().any(|rule| rule.matches(session))
    }

    pub fn fingerprint(&self) -> u64 {
        super::fingerprint(self)
    }
}

impl ProjectRule {
    fn new(written: &str, scope: Scope, environment: &Environment) -> Self {
        let trimmed = written.trim();
        let (text, scope) = match trimmed.starts_with(['/', '~']) {
            true => (
                environment.resolve(Path::new(trimmed)).to_string_lossy().to_lowercase(),
                Scope::Path,
            ),
            false => (trimmed.trim_end_matches('/').to_lowercase(), scope),
        };
        Self { written: written.to_owned(), glob: Pattern::new(&text).ok(), text, scope }
    }

    pub fn fingerprint(&self) -> u64 {
        super::fingerprint(self)
    }

    pub fn matches(&self, session: Whereabouts) -> bool {
        let mut folders =
            [session.cwd, session.repository].into_iter().flatten().map(str::to_lowercase);
        let is_profile = self.scope == Scope::DejaVu
            && session.profile.is_some_and(|profile| self.fits_part(&profile.to_lowercase()));
        is_profile || folders.any(|folder| self.matches_folder(&folder))
    }

    fn matches_folder(&self, folder: &str) -> bool {
        let above = || Path::new(folder).ancestors().filter_map(Path::to_str);
        match self.scope {
            Scope::Path => above().any(|folder| self.fits(folder)),
            Scope::Name => {
                let depth = self.text.split('/').count();
                above().any(|folder| self.fits(last_parts(folder, depth)))
            }
            // It takes the last one or two folders or, if the folder is gone, dash-separated words.
            Scope::DejaVu => {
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
