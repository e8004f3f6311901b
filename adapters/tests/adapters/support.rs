//! Reads a scratch home through one adapter, and prints what it found for a snapshot.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use deja_adapters::{
    Agent, Earlier, Environment, Message, Outcome, Part, Platform, ReadError, Reading, Report,
    Request, Role, Usage,
};
use jiff::tz::TimeZone;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

pub struct Home {
    pub environment: Environment,
    pub agent: &'static Agent,
    _folder: TempDir,
}

impl Home {
    pub fn empty(agent: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let projects = vec![folder.path().join("project")];
        let environment = Environment {
            time_zone: Some(TimeZone::UTC),
            projects,
            // The layout of the fixtures.
            platform: Platform::Linux,
            ..Environment::new(folder.path())
        };
        Self { environment, agent: deja_adapters::agent(agent).unwrap(), _folder: folder }
    }

    /// `fixture` is `<agent>/<case>`. A file `variables` in it may hold `NAME=relative/path` lines.
    pub fn with(fixture: &str) -> Self {
        let mut home = Self::empty(fixture.split('/').next().unwrap());
        deja_fixtures::lay_out(fixture, &home.environment.home).unwrap();
        let Environment { home: folder, variables, .. } = &mut home.environment;
        for line in fs::read_to_string(folder.join("variables")).unwrap_or_default().lines() {
            let (name, path) = line.split_once('=').unwrap();
            variables.insert(name.into(), folder.join(path).into());
        }
        home
    }

    /// One reading of one source, with one part for each session.
    pub fn read(&self, source: &Path, earlier: &Earlier) -> Result<(Vec<Part>, Report), ReadError> {
        let mut sessions = BTreeMap::<String, Part>::new();
        let mut collect = |batch: Vec<Part>| {
            for mut part in batch {
                if let Some(before) = sessions.remove(&part.id) {
                    part = joined(before, part);
                }
                sessions.insert(part.id.clone(), part);
            }
        };
        let mut reading = Reading::new(&self.environment, earlier, &mut collect);
        self.agent.adapter.read(source, &mut reading)?;
        let report = reading.finish();
        Ok((sessions.into_values().collect(), report))
    }

    pub fn sources(&self) -> Vec<PathBuf> {
        let stores = self.agent.adapter.stores(&self.environment);
        let found = stores.iter().filter(|store| store.root.exists());
        let sources = found.flat_map(|store| self.agent.adapter.scan(store).sources);
        let mut paths: Vec<_> = sources.map(|source| source.path).collect();
        paths.sort();
        paths
    }

    /// Every source of every store, as text.
    pub fn snapshot(&self) -> String {
        let mut out = String::new();
        for path in self.sources() {
            let name = path.strip_prefix(&self.environment.home).unwrap();
            writeln!(out, "# {}", with_slashes(name)).unwrap();
            let (sessions, report) = self.read(&path, &Earlier::default()).unwrap();
            sessions.iter().for_each(|session| print_session(&mut out, session));
            for label in report.labels {
                writeln!(out, "label of {:?}: {}", label.of, label.title.text).unwrap();
            }
            for (name, count) in &report.unknown_types {
                writeln!(out, "unknown type {name}: {count}").unwrap();
            }
            if let Some(cause) = report.skipped.first_cause {
                writeln!(out, "skipped {}: {cause}", report.skipped.count).unwrap();
            }
        }
        self.shorten(&out)
    }

    /// Writes each path within the home as `~/a/b`, on every system.
    fn shorten(&self, text: &str) -> String {
        let home = self.environment.home.to_str().unwrap();
        // `Debug` doubles each backslash.
        let text = text.replace(&home.replace('\\', r"\\"), home);
        let mut pieces = text.split(home);
        let start = pieces.next().unwrap().to_owned();
        pieces.fold(start, |text, piece| {
            let (path, rest) = piece.split_at(piece.find(['"', ' ', '\n']).unwrap_or(piece.len()));
            format!("{text}~{}{rest}", path.replace(r"\\", "/").replace('\\', "/"))
        })
    }
}

pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Two parts of a session as the archive would hold them.
pub fn joined(mut earlier: Part, later: Part) -> Part {
    earlier.extend(later);
    earlier
}

fn print_session(out: &mut String, session: &Part) {
    // aider's ids hold a hash of the scratch home's path.
    match session.id.strip_prefix("aider-").and_then(|rest| rest.split_once('-')) {
        Some((_, ordinal)) => writeln!(out, "## aider-<hash>-{ordinal}").unwrap(),
        None => writeln!(out, "## {}", session.id).unwrap(),
    }
    macro_rules! print_details {
        ($($field:ident),*) => {$(
            if let Some(value) = &session.details.$field {
                writeln!(out, "{}: {value:?}", stringify!($field)).unwrap();
            }
        )*};
    }
    print_details!(title, cwd, repository, branch, model, channel, profile, kind, parent);
    print_details!(archived, tokens, started, updated, remote);
    // The archive matches messages by their ids, so a change of them is a change of the reading.
    let ids = Vec::from_iter(session.messages.iter().map(|message| message.id.as_deref()));
    if ids.iter().any(Option::is_some) {
        let ids = Vec::from_iter(ids.into_iter().map(Option::unwrap_or_default)).join("\n");
        writeln!(out, "hash of message ids: {:08x}", xxh3_64(ids.as_bytes()) as u32).unwrap();
    }
    for Request { id, time, model, usage, cost } in &session.requests {
        let Usage { input, output, cache_read, cache_write, cache_write_1h } = usage;
        let notes = [time.map(|it| it.to_string()), model.clone(), cost.map(|it| format!("${it}"))];
        let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
        writeln!(out, "request {id} ({notes}): {input} in, {output} out, {cache_read} read, {cache_write}+{cache_write_1h} written").unwrap();
    }
    for (index, message) in session.messages.iter().enumerate() {
        let Message { role, text, time, active, path, call_id, outcome, .. } = message;
        let Outcome { status, exit_code, files } = outcome;
        let is_its_call = |it: &Message| it.role.is_call() && it.call_id == *call_id;
        let call = session.messages[..index].iter().rev().position(is_its_call);
        let notes = [
            call.filter(|_| *role == Role::Tool && call_id.is_some())
                .map(|it| format!("call {} above", it + 1)),
            status.map(|status| status.to_string()),
            files.before.as_ref().map(|text| format!("before {text:?}")),
            files.after.as_ref().map(|text| format!("after {text:?}")),
            time.map(|time| time.to_string()),
            path.clone(),
            exit_code.map(|code| format!("exit {code}")),
            (!active).then(|| "inactive".to_owned()),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
        writeln!(out, "- {role} ({notes}): {}", text.trim_end().replace('\n', "\n    ")).unwrap();
    }
}

/// Every `<agent>/<case>`. Each agent in the registry must have one.
pub fn fixtures() -> Vec<String> {
    deja_adapters::AGENTS
        .iter()
        .flat_map(|agent| deja_fixtures::cases(agent.id).expect(agent.id))
        .collect()
}
