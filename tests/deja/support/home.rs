use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::SystemTime;
use std::{fmt, fs};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::permissions::Nobody;

const BINARY: &str = env!("CARGO_BIN_EXE_deja");

/// The folders of a home in which deja keeps its own files.
const OWN_FOLDERS: [&str; 3] = [".cache/deja", ".config/deja", ".local/share/deja"];

/// An empty home folder. deja sees no variable of the caller's but `PATH`.
pub struct Home {
    folder: TempDir,
    variables: BTreeMap<String, OsString>,
    nobody: Option<Nobody>,
}

impl Home {
    pub fn new() -> Self {
        let mut home =
            Self { folder: TempDir::new().unwrap(), variables: BTreeMap::new(), nobody: None };
        home.set("HOME", home.root());
        home.set("PATH", std::env::var_os("PATH").unwrap());
        home.set("TZ", "UTC");
        home
    }

    /// A home in which permission bits bind deja, even if the tests run as root.
    pub fn unprivileged() -> Self {
        let nobody = rustix::process::geteuid().is_root().then(|| Nobody::new(BINARY));
        Self { nobody, ..Self::new() }
    }

    pub fn with_fixtures(names: &[&str]) -> Self {
        let home = Self::new();
        names.iter().for_each(|name| deja_fixtures::lay_out(name, &home.root()).unwrap());
        home
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap()
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root().join(relative)
    }

    pub fn set(&mut self, variable: &str, value: impl AsRef<OsStr>) {
        self.variables.insert(variable.to_owned(), value.as_ref().to_owned());
    }

    pub fn unset(&mut self, variable: &str) {
        self.variables.remove(variable);
    }

    /// Writes a file, with the folders above it.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(relative, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Moves a file or folder, making the folders above its new place.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        fs::create_dir_all(self.path(&to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// When each of the agents' files and folders was modified, and a hash of each file.
    pub fn fingerprint(&self) -> BTreeMap<PathBuf, (SystemTime, Option<u64>)> {
        // Closing a database file in this process would drop the locks of a running `Hermes`.
        let hash = |file: &Path| xxh3_64(&self.program("cat").arg(file).output().unwrap().stdout);
        let own = OWN_FOLDERS.map(|folder| self.path(folder));
        WalkDir::new(self.root())
            .min_depth(1)
            .into_iter()
            .map(|entry| entry.unwrap().path().to_owned())
            // deja makes the folders above its own too, and deja-vu's notes lie within one.
            .filter(|path| {
                path.ends_with("notes.jsonl")
                    || !own.iter().any(|it| path.starts_with(it) || it.starts_with(path))
            })
            .map(|path| {
                let modified = path.symlink_metadata().unwrap().modified().unwrap();
                let hash = path.is_file().then(|| hash(&path));
                (path, (modified, hash))
            })
            .collect()
    }

    /// Puts a shell script on `PATH` in place of an agent.
    pub fn install_agent(&mut self, name: &str, script: &str) {
        self.script(format!("bin/{name}"), script);
        self.set(
            "PATH",
            format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()),
        );
    }

    /// Any program, in this home's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.root()).stdin(Stdio::null());
        command
    }

    pub fn deja(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(self.nobody.as_ref().map_or(BINARY.into(), Nobody::binary));
        if let Some(nobody) = &self.nobody {
            nobody.take_over(&mut command, &self.root());
        }
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.finished(self.deja(arguments).output().unwrap())
    }

    /// What a run printed, with this home's path as `~`.
    pub fn finished(&self, output: Output) -> Run {
        let text =
            |bytes| String::from_utf8(bytes).unwrap().replace(self.root().to_str().unwrap(), "~");
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Run {
        let run = self.run(arguments);
        assert_eq!(run.code, Some(0), "deja {arguments:?}\n{run}");
        run
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let (command, rest) = arguments.split_at(1);
        serde_json::from_str(&self.ok(&[command, &["--json"], rest].concat()).stdout).unwrap()
    }

    /// The ids of the hits, best first.
    #[track_caller]
    pub fn search(&self, arguments: &[&str]) -> Vec<String> {
        let hits = self.json(&[&["search"], arguments].concat())["hits"].take();
        hits.as_array().unwrap().iter().map(|hit| text(&hit["session"]["id"])).collect()
    }

    #[track_caller]
    pub fn list(&self, arguments: &[&str]) -> Vec<String> {
        let sessions = self.json(&[&["list"], arguments].concat())["sessions"].take();
        sessions.as_array().unwrap().iter().map(|session| text(&session["id"])).collect()
    }

    #[track_caller]
    pub fn session(&self, id: &str) -> Value {
        self.json(&["show", id])["session"].take()
    }

    /// The ids of the sessions that are marked deleted, in alphabetical order.
    #[track_caller]
    pub fn deleted(&self) -> Vec<String> {
        sorted(self.list(&["--deleted"]))
    }

    /// Each message as `role: text`, or `role (inactive): text`.
    #[track_caller]
    pub fn transcript(&self, id: &str) -> Vec<String> {
        let line = |message: &Value| {
            let mark = if message["active"] == true { "" } else { " (inactive)" };
            format!("{}{mark}: {}", text(&message["role"]), text(&message["text"]))
        };
        self.session(id)["messages"].as_array().unwrap().iter().map(line).collect()
    }
}

/// For ids whose order is beside the point.
pub fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// Displays as the screen would show it, with the exit status.
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn assert_says(&self, words: &str) {
        assert!(self.to_string().contains(words), "expected {words:?} in:\n{self}");
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.stdout, self.stderr)?;
        match self.code {
            Some(0) => Ok(()),
            Some(code) => write!(out, "[exit {code}]"),
            None => write!(out, "[killed]"),
        }
    }
}
