//! Looks for whatever could lose or hide a session, and says how to fix it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::stores::StoreState;
use super::{History, MeaningStatus, StoreReport};
use crate::common::advice::Advice;
use crate::common::wording::counted;
use crate::config::Config;
use crate::index::Lag;
use crate::meaning::Setting;
use crate::refresh::{Problem, Progress, Staleness};
use crate::{archive, index};

#[derive(Serialize)]
pub struct Checkup {
    pub version: &'static str,
    pub archive: Component,
    pub index: Component,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<MeaningStatus>,
    pub stores: Vec<StoreReport>,
    pub watching: bool,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Component {
    pub path: String,
    pub state: Health,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Ok,
    /// It lacks what is newest.
    Stale,
    ReadOnly,
    Damaged,
    /// It cannot be judged without the archive.
    Unknown,
}

#[derive(Serialize)]
pub struct Finding {
    pub problem: String,
    pub remedy: String,
}

impl Checkup {
    /// Takes the configuration, not a [`History`], since the archive may not open.
    pub fn run(config: Config, watching: bool, progress: &dyn Progress) -> Result<Self> {
        let component =
            |path: &Path| Component { path: path.display().to_string(), state: Health::Unknown };
        let mut checkup = Self {
            version: env!("CARGO_PKG_VERSION"),
            archive: component(&config.archive_file()),
            index: component(&config.index_folder()),
            meaning: None,
            stores: Vec::new(),
            watching,
            findings: Vec::new(),
        };
        if let Some(history) = checkup.check_archive(config.clone())? {
            checkup.check_index(&history, progress)?;
            checkup.check_meaning(&history);
            checkup.check_stores(&history)?;
            checkup.findings.extend(history.unread_stores());
            checkup.check_readings(&history)?;
            checkup.check_privacy(&history)?;
        }
        checkup.check_path(&config);
        Ok(checkup)
    }

    pub fn find(&mut self, problem: impl Into<String>, remedy: impl Into<String>) {
        self.findings.push(Finding { problem: problem.into(), remedy: remedy.into() });
    }

    fn check_archive(&mut self, config: Config) -> Result<Option<History>> {
        let damage = match History::open(config)
            .and_then(|history| Ok((history.archive.damage()?, history)))
        {
            Ok((None, history)) => {
                self.archive.state = Health::Ok;
                return Ok(Some(history));
            }
            Ok((Some(damage), _)) => damage,
            Err(error) if archive::is_damage(&error) => error.root_cause().to_string(),
            Err(error) => return Err(error),
        };
        self.archive.state = Health::Damaged;
        self.find(
            format!("the archive is damaged: {damage}"),
            "run `deja doctor --rescue`, which rebuilds it from what can be read and from the \
             backup",
        );
        Ok(None)
    }

    fn check_index(&mut self, history: &History, progress: &dyn Progress) -> Result<()> {
        let folder = history.config.index_folder();
        let damage = index::damage(&folder);
        let is_read_only = folder.exists() && !deja_platform::permissions::is_writable(&folder);
        let staleness = history.catch_up(progress)?.staleness;
        self.index.state = if is_read_only {
            self.find(
                "the search index cannot be written to",
                format!("run `{}`", history.shell().make_writable(&folder)),
            );
            Health::ReadOnly
        } else if let Some(damage) = damage {
            self.find(
                format!("the search index is damaged: {damage}"),
                "run `deja index --rebuild`; it loses nothing",
            );
            Health::Damaged
        } else if let Some(Staleness::Failed(failure)) = &staleness {
            self.find(
                format!("new messages cannot be saved: {failure:#}"),
                "check the free space and the permissions, then run `deja index`",
            );
            Health::Stale
        } else if staleness.is_some() || index::lag(&folder, &history.archive)? != Lag::None {
            self.find(
                "the search index is behind, while another deja writes to it",
                "let that finish, or run `deja index`",
            );
            Health::Stale
        } else {
            Health::Ok
        };
        Ok(())
    }

    fn check_meaning(&mut self, history: &History) {
        self.meaning = history.meaning_status().ok();
        let usable =
            Setting::read(&history.config).and_then(|it| it.iter().try_for_each(Setting::check));
        let coverage = self.meaning.as_ref().and_then(|it| it.coverage).unwrap_or_default();
        if let Err(error) = usable {
            let hints = error.downcast_ref::<Advice>().map(|advice| advice.hints.join("; "));
            self.find(format!("{error:#}"), hints.unwrap_or("run `deja embed`".to_owned()));
        } else if coverage.missing > 0 && !self.watching {
            self.find(
                format!("{} cannot be found by meaning yet", counted(coverage.missing, "session")),
                "run `deja embed`; `deja watch --install` keeps up by itself",
            );
        }
    }

    fn check_stores(&mut self, history: &History) -> Result<()> {
        let stores = history.stores()?;
        for store in &stores {
            for problem in &store.problems {
                self.find(problem.to_string(), remedy(problem));
            }
            if store.state == StoreState::ParsedZero {
                self.find(
                    format!(
                        "{} has content but gave no session: its format has probably changed",
                        store.path.display()
                    ),
                    "upgrade deja; if that does not help, report the agent's version",
                );
            }
        }
        let watch = match self.watching {
            true => "",
            false => "run `deja watch --install` so that deja sees each session first; ",
        };
        for (agent, purge) in history.purges() {
            self.find(
                format!("{} deletes sessions after {} days", agent.name, purge.days),
                format!("{watch}to keep them resumable, {}", purge.remedy),
            );
        }
        self.stores = stores;
        Ok(())
    }

    /// Looks for the signs that an agent has changed its format.
    fn check_readings(&mut self, history: &History) -> Result<()> {
        const REMEDY: &str = "upgrade deja, or report the agent's version with what `deja doctor --structure FILE` prints; `deja show ID --context` shows what was kept";
        let unknown =
            self.stores.iter().filter(|store| !store.unknown_types.is_empty()).map(|store| {
                let types =
                    store.unknown_types.iter().map(|(name, count)| format!("{name} ({count})"));
                format!(
                    "{} has records of types that deja does not know, and keeps as context: {}",
                    store.path.display(),
                    Vec::from_iter(types).join(", ")
                )
            });
        for problem in Vec::from_iter(unknown) {
            self.find(problem, REMEDY);
        }
        for sessions in
            history.archive.sessions_without_prompt()?.chunk_by(|a, b| a.agent == b.agent)
        {
            let (count, latest) = (counted(sessions.len(), "session"), &sessions[0]);
            self.find(
                format!("deja found replies but no prompt in {count}, such as {latest}"),
                REMEDY,
            );
        }
        Ok(())
    }

    fn check_privacy(&mut self, history: &History) -> Result<()> {
        for problem in history.notices() {
            self.find(problem.to_string(), remedy(&problem));
        }
        for file in super::rescue::kept_files(&history.config) {
            self.find(
                format!(
                    "the damaged archive {} is still there, and `deja forget` does not erase from \
                     it",
                    file.display()
                ),
                "delete it once you are sure that nothing is missing; `deja import` can read it \
                 again",
            );
        }
        for idle in history.idle_rules()? {
            self.find(
                idle,
                "check its spelling against `deja list`, or leave it for sessions to come",
            );
        }
        Ok(())
    }

    fn check_path(&mut self, config: &Config) {
        let Ok(this) = std::env::current_exe().and_then(fs::canonicalize) else { return };
        // npm puts a script on the PATH, which starts the binary in its package.
        let package = this.ancestors().find(|it| it.ends_with("node_modules/deja-history"));
        let is_this = |program: &Path| {
            let shimmed = program.with_file_name("node_modules").join("deja-history");
            let mut places =
                [program, &shimmed].into_iter().filter_map(|it| it.canonicalize().ok());
            places.any(|it| it == this || package.is_some_and(|package| it.starts_with(package)))
        };
        let mut programs = config.find_program("deja").enumerate();
        if let Some((rank, other)) = programs.find(|(_, program)| !is_this(program)) {
            let place = if rank == 0 { "comes first on" } else { "is also on" };
            self.find(
                format!("another deja, {}, {place} your PATH", other.display()),
                format!("remove it, or put {} before it", this.parent().unwrap_or(&this).display()),
            );
        }
    }
}

fn remedy(problem: &Problem) -> String {
    match problem {
        Problem::MissingRoot { named_by, .. } => {
            format!("mount it, or correct {named_by}; its sessions stay in the archive")
        }
        Problem::HeldPattern { .. } | Problem::UnseenSettings { .. } => {
            "correct the settings, or review the change with `deja index --apply-settings`".into()
        }
        Problem::Restored { .. } => {
            "none is needed. If you miss titles or tags that you gave, import an export".into()
        }
        Problem::Unreadable { .. } => {
            "fix that, or restore the agent's files; what deja has read from it is kept".into()
        }
        Problem::Damaged { .. } => {
            "none is needed: the rest was read. To stop this notice, remove those records".into()
        }
    }
}
