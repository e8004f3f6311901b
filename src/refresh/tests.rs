//! What no command can show: a folder that hangs, and a survey that is brought up to date.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use deja_adapters::{AGENTS, Environment};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::archive::Filter;

struct Home {
    folder: TempDir,
    config: Config,
    archive: Archive,
}

impl Home {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let config = Config::load_in(Environment::new(folder.path())).unwrap();
        let archive = Archive::open(&config.archive_file()).unwrap();
        Self { folder, config, archive }
    }

    fn append(&self, file: &str, text: &str) -> PathBuf {
        let path = deja_adapters::with_native_separators(self.folder.path().join(file));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        writeln!(File::options().append(true).create(true).open(&path).unwrap(), "{text}").unwrap();
        path
    }

    fn say(&self, session: &str, cwd: &Path, text: &str) -> PathBuf {
        let record = json!({"type": "user", "sessionId": session, "uuid": text, "cwd": cwd,
            "timestamp": "2026-03-02T09:00:00Z", "message": {"role": "user", "content": text}});
        self.append(&format!(".claude/projects/p/{session}.jsonl"), &record.to_string())
    }

    fn refresh(&self) -> RefreshReport {
        let Self { config, archive, .. } = self;
        let index = &SearchIndex::default();
        let context = Context { config, archive, index, derived: &[], progress: &Silent };
        context.refresh(LockTimeout::Never).unwrap().require_current().unwrap()
    }

    fn survey(&self) -> Survey {
        Survey::new(&self.config, &self.archive).unwrap()
    }

    fn deleted(&self) -> usize {
        let numbers = self.archive.select(&Filter::default()).unwrap().into_iter();
        numbers.filter(|&it| self.archive.session(it).unwrap().unwrap().deleted).count()
    }
}

#[test]
fn a_hung_project_is_reported_once_and_nothing_in_it_counts_as_deleted() {
    let home = Home::new();
    let chat = "# aider chat started at 2026-03-02 09:00:00\n\n#### penguin\n\nyes";
    let history = home.append("nas/project/.aider.chat.history.md", chat);
    let project = history.parent().unwrap();
    home.say("s1", project, "walrus");
    assert_eq!(home.refresh().sources_read, 2);

    let release = deadline::tests::hang(project);
    fs::remove_file(&history).unwrap();
    home.say("s1", project, "pelican");
    let report = home.refresh();
    let problems = Vec::from_iter(report.problems.iter().map(ToString::to_string));
    assert_eq!(problems, [format!("cannot read {}: it does not answer", project.display())]);
    assert_eq!((report.messages_added, home.deleted()), (1, 0));
    let survey = report.survey.unwrap();
    let LookedAt { paths, projects, is_partial } = survey.looked_at();
    assert!(is_partial && !paths.iter().chain(&projects).any(|it| it.starts_with(project)));

    release();
    assert!(home.refresh().problems.is_empty());
    assert_eq!(home.deleted(), 1);
}

#[test]
fn an_updated_survey_equals_a_new_one() {
    let home = Home::new();
    let say = |session, text| home.say(session, Path::new("/work"), text);
    let title = || home.append(".claude/projects/p/s1/custom-title.json", "");
    let digests = |survey: &Survey| Vec::from_iter(survey.agents.iter().map(|it| it.digest));
    let check = |survey: Survey, written: &[PathBuf], replaced: &[PathBuf]| {
        let [written, replaced] = [written, replaced].map(|it| it.iter().cloned().collect());
        let changed = ChangedFiles { written, replaced };
        let survey = survey.update(&changed, &home.config, &home.archive).unwrap();
        assert_eq!(digests(&survey), digests(&home.survey()));
        survey
    };
    say("s1", "walrus");
    title();

    let mut survey = check(home.survey(), &[say("s1", "penguin")], &[]);
    survey = check(survey, &[title()], &[]);
    survey = check(survey, &[], &[say("s2", "walrus")]);
    assert!(survey.is_update);

    // The new name is one more place to watch.
    let linked = say("s3", "walrus");
    fs::hard_link(&linked, home.folder.path().join("copy")).unwrap();
    assert!(!check(survey, &[], &[linked]).is_update);
}

#[test]
fn an_update_looks_only_at_the_written_file() {
    let home = Home::new();
    let say = |session, text| home.say(session, Path::new("/work"), text);
    say("s1", "walrus");
    say("s2", "walrus");
    let survey = home.refresh().survey.unwrap();
    let changed = ChangedFiles {
        written: [say("s1", "penguin")].into_iter().collect(),
        ..Default::default()
    };
    say("s2", "untold");
    let survey = survey.update(&changed, &home.config, &home.archive).unwrap();
    assert_eq!(Plan::new(&survey, &home.archive).unwrap().jobs.len(), 1);
}

#[test]
fn a_new_message_hides_no_change_to_older_files() {
    let home = Home::new();
    let say = |session: &str, text| home.say(session, Path::new("/work"), text);
    let files = Vec::from_iter((0..40).map(|number| say(&format!("s{number}"), "walrus")));
    home.refresh();

    let backdated = File::options().append(true).open(say("s0", "penguin")).unwrap();
    backdated.set_modified(std::time::UNIX_EPOCH).unwrap();
    say("s1", "penguin");
    assert_eq!(home.refresh().sources_read, 2);

    fs::remove_file(&files[2]).unwrap();
    say("s1", "pelican");
    assert_eq!((home.refresh().sources_read, home.deleted()), (1, 1));
}

#[test]
fn the_folders_of_all_sessions_are_projects() {
    let home = Home::new();
    let repository = home.append("shop/.git/HEAD", "").ancestors().nth(2).unwrap().to_owned();
    let folders =
        [repository.join("api"), repository.join("web"), std::path::absolute("/work").unwrap()];
    for (number, folder) in folders.iter().chain(&folders).enumerate() {
        home.say(&format!("s{number}"), folder, "walrus");
    }
    home.refresh();
    let known = BTreeSet::from_iter(projects::known(&home.archive).unwrap());
    assert_eq!(known, folders.into_iter().chain([repository]).collect());
}

/// The fingerprint relies on this.
#[test]
fn adapters_say_what_their_stores_depend_on() {
    for agent in AGENTS {
        let (home, adapter) = (TempDir::new().unwrap(), agent.adapter);
        let plain = Environment::new(home.path());
        let usual = adapter.stores(&plain);
        let with_project = Environment { projects: vec!["/work".into()], ..plain.clone() };
        let has_project_stores = adapter.stores(&with_project) != usual;
        assert_eq!(has_project_stores, adapter.has_project_stores(), "{}", agent.id);
    }
}
