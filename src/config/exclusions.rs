//! The agents and projects that deja must neither store nor show.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use deja_adapters::{Environment, Platform};
use glob::{MatchOptions, Pattern};

use super::Privacy;
use crate::common::fingerprint;
use crate::common::paths::{self, folded, loosely_comparable};
use crate::model::{PrivacyKind, Session};
use crate::redact::{MARKER, Redactor};

#[derive(Clone, Default, Hash)]
pub struct Exclusions {
    agents: Vec<String>,
    pub projects: Vec<ProjectRule>,
}

#[derive(Clone)]
pub struct ProjectRule {
    pub written: String,
    /// Absolute if it is a path.
    resolved: String,
    /// What a folder is compared with. Any of them may match.
    forms: Vec<Form>,
    kind: RuleKind,
    /// On Windows, a path such as `/work` names no drive, and so stands for that folder on each.
    is_on_any_drive: bool,
    behind_links: OnceLock<Option<Box<Self>>>,
}

impl Hash for ProjectRule {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.written, &self.resolved, self.kind, self.is_on_any_drive).hash(hasher);
    }
}

#[derive(Clone)]
struct Form {
    text: String,
    glob: Option<Pattern>,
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
            let text = with_escapes_undone(written);
            let text = text.trim();
            let (resolved, kind) = match kind {
                _ if let Some(path) = from_home(text, environment) => (path, RuleKind::Path),
                _ if text.starts_with(['/', '\\']) || starts_with_drive(text) => {
                    (text.to_owned(), RuleKind::Path)
                }
                PrivacyKind::DejaVuExclude => (text.to_owned(), RuleKind::DejaVu),
                _ => (text.to_owned(), RuleKind::Name),
            };
            Self::new(written, resolved, kind, environment.platform == Platform::Windows)
        };
        privacy.texts(kind).into_iter().map(rule).collect()
    }

    fn new(written: &str, resolved: String, kind: RuleKind, is_on_any_drive: bool) -> Self {
        let mut texts = vec![as_written(&resolved)];
        if kind == RuleKind::Path {
            let loose = loosely_comparable(&resolved);
            texts.extend((is_on_any_drive && loose.starts_with('/')).then(|| format!("?:{loose}")));
            texts.push(loose);
        }
        let forms = texts.into_iter().map(Form::new).collect();
        let (written, behind_links) = (written.to_owned(), OnceLock::new());
        Self { written, resolved, forms, kind, is_on_any_drive, behind_links }
    }

    /// The same rule for the folder that its path leads to, if that is another. `follow` is asked only once.
    pub fn behind_links(&self, follow: impl FnOnce(&Path) -> Option<PathBuf>) -> Option<&Self> {
        let rule = || {
            let path = Some(Path::new(&self.resolved)).filter(|it| it.is_absolute())?;
            let real = follow(path).filter(|real| real != path)?.to_string_lossy().into_owned();
            Some(Box::new(Self::new(&self.written, real, self.kind, self.is_on_any_drive)))
        };
        self.behind_links.get_or_init(rule).as_deref()
    }

    /// The rule as it would read in a redacted folder.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let resolved = redactor.redact(&self.resolved).into_inner();
        Self::new(&self.written, resolved, self.kind, self.is_on_any_drive)
    }

    /// Unlike the fingerprint, it stays the same when the home folder moves.
    pub fn id(&self) -> u64 {
        fingerprint(&(&self.written, self.kind))
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }

    pub fn matches(&self, session: &Session) -> bool {
        let is_profile = self.kind == RuleKind::DejaVu
            && session.profile.as_ref().is_some_and(|profile| self.fits_part(&folded(profile)));
        // As written too, since a rule may name a part that the other form drops, such as `/mnt`.
        let mut folders = session.folders().flat_map(|it| [as_written(it), loosely_comparable(it)]);
        is_profile || folders.any(|folder| self.matches_folder(&folder))
    }

    fn matches_folder(&self, folder: &str) -> bool {
        let ends = || folder.match_indices('/').map(|(slash, _)| slash).chain([folder.len()]);
        let above = || ends().map(|end| &folder[..end]);
        match self.kind {
            RuleKind::Path => above().any(|folder| self.fits(folder)),
            RuleKind::Name => {
                let depth = self.forms[0].text.split('/').count();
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
        self.forms.iter().any(|form| form.fits(name))
    }

    fn fits_part(&self, name: &str) -> bool {
        self.forms.iter().any(|form| name.contains(&form.text) || form.fits(name))
    }
}

impl Form {
    fn new(text: String) -> Self {
        // A marker's brackets are no set of characters.
        let glob = Pattern::new(&text.replace(MARKER, &Pattern::escape(MARKER))).ok();
        Self { text, glob }
    }

    fn fits(&self, name: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        name == self.text || self.glob.as_ref().is_some_and(|glob| glob.matches_with(name, options))
    }
}

/// In one letter case, with slashes, and without a final one.
fn as_written(path: &str) -> String {
    folded(path).replace('\\', "/").trim_end_matches('/').to_owned()
}

fn starts_with_drive(rule: &str) -> bool {
    paths::is_windows_path(&format!("{rule}/"))
}

/// The full path, if the rule starts at the home folder.
fn from_home(rule: &str, environment: &Environment) -> Option<String> {
    let (first, rest) = rule.split_once(['/', '\\']).unwrap_or((rule, ""));
    let path = match first == "~" || first.eq_ignore_ascii_case("%USERPROFILE%") {
        true => format!("~/{rest}"),
        false => rule.starts_with('~').then(|| rule.to_owned())?,
    };
    Some(environment.resolve(Path::new(&path)).to_string_lossy().into_owned())
}

/// Within double quotes, TOML reads `C:\temp\new` as having a tab and a line break. No folder on Windows
/// has those, so the rule would never match.
fn with_escapes_undone(rule: &str) -> String {
    const ESCAPES: [(char, &str); 6] = [
        ('\t', r"\t"),
        ('\n', r"\n"),
        ('\r', r"\r"),
        ('\u{8}', r"\b"),
        ('\u{c}', r"\f"),
        ('\u{1b}', r"\e"),
    ];
    let undone =
        ESCAPES.iter().fold(rule.to_owned(), |text, (letter, typed)| text.replace(*letter, typed));
    if starts_with_drive(&undone) { undone } else { rule.to_owned() }
}

fn last_parts(path: &str, count: usize) -> &str {
    let path = path.trim_end_matches('/');
    path.rmatch_indices('/').nth(count - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}
