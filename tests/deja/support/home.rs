use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::SystemTime;
use std::{fmt, fs};

use regex::{Captures, regex};
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

#[cfg(unix)]
use super::permissions::Nobody;

const BINARY: &str = env!("CARGO_BIN_EXE_deja");

/// The folders of a home in which deja keeps its own files.
const OWN_FOLDERS: [&str; 3] = [".cache/deja", ".config/deja", ".local/share/deja"];

/// An empty home folder. deja sees no variable of the caller's but `PATH`.
pub struct Home {
    folder: TempDir,
    variables: BTreeMap<String, OsString>,
    #[cfg(unix)]
    nobody: Option<Nobody>,
}

impl Home {
    pub fn new() -> Self {
        let mut home = Self {
            folder: TempDir::new().unwrap(),
            variables: BTreeMap::new(),
            #[cfg(unix)]
            nobody: None,
        };
        home.set_home_folder(&home.root());
        home.set("PATH", std::env::var_os("PATH").unwrap());
        home.set("TZ", "UTC");
        home
    }

    pub fn set_home_folder(&mut self, home: &Path) {
        self.set("HOME", home);
        if cfg!(windows) {
            self.set_windows_variables(home);
        }
    }

    /// They put deja's files and the agents' where they are on Linux, so tests and fixtures fit both.
    fn set_windows_variables(&mut self, home: &Path) {
        for name in ["ComSpec", "PATHEXT", "SystemRoot"] {
            self.set(name, std::env::var_os(name).unwrap());
        }
        self.set("USERPROFILE", home);
        for (name, folder) in [
            ("APPDATA", ".config"),
            ("LOCALAPPDATA", ".local/share"),
            ("XDG_CACHE_HOME", ".cache"),
            ("XDG_DATA_HOME", ".local/share"),
        ] {
            self.set(name, home.join(folder).components().collect::<PathBuf>());
        }
    }

    /// A home in which permission bits bind deja, even if the tests run as root.
    #[cfg(unix)]
    pub fn unprivileged() -> Self {
        let nobody = rustix::process::geteuid().is_root().then(|| Nobody::new(BINARY));
        Self { nobody, ..Self::new() }
    }

    pub fn with_fixtures(names: &[&str]) -> Self {
        let home = Self::new();
        names.iter().for_each(|name| deja_fixtures::lay_out(name, &home.root()).unwrap());
        #[cfg(target_os = "macos")]
        home.link_application_support();
        home
    }

    /// Fixtures have the layout of Linux. On macOS, many agents keep the same folders here.
    #[cfg(target_os = "macos")]
    fn link_application_support(&self) {
        let support = self.path("Library/Application Support");
        let listings = [".config", ".local/share"].map(|folder| fs::read_dir(self.path(folder)));
        for entry in listings.into_iter().flatten().flatten().map(Result::unwrap) {
            fs::create_dir_all(&support).unwrap();
            std::os::unix::fs::symlink(entry.path(), support.join(entry.file_name())).unwrap();
        }
    }

    pub fn root(&self) -> PathBuf {
        deja_platform::fs::canonicalize(self.folder.path()).unwrap()
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.root().join(relative);
        if cfg!(windows) { path.components().collect() } else { path }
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

    /// Moves a file or folder, making the folders above its new place.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        fs::create_dir_all(self.path(&to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// When each of the agents' files and folders was modified, and a hash of each file.
    pub fn fingerprint(&self) -> BTreeMap<PathBuf, (SystemTime, Option<u64>)> {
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
                let hash = path.is_file().then(|| xxh3_64(&self.read_harmlessly(&path)));
                (path, (modified, hash))
            })
            .collect()
    }

    /// On Unix, closing a database file in this process would drop the locks of a running `Hermes`. On
    /// Windows, those locks forbid reading the bytes from 120 on of its `-shm`.
    fn read_harmlessly(&self, file: &Path) -> Vec<u8> {
        if cfg!(unix) {
            return self.program("cat").arg(file).output().unwrap().stdout;
        }
        let readable = if file.to_string_lossy().ends_with("-shm") { 120 } else { u64::MAX };
        let mut bytes = Vec::new();
        fs::File::open(file).unwrap().take(readable).read_to_end(&mut bytes).unwrap();
        bytes
    }

    /// Any program, in this home's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.root()).stdin(Stdio::null());
        command
    }

    pub fn deja(&self, arguments: &[&str]) -> Command {
        #[cfg(unix)]
        if let Some(nobody) = &self.nobody {
            let mut command = self.program(nobody.binary());
            nobody.take_over(command.args(arguments), &self.root());
            return command;
        }
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.finished(self.deja(arguments).output().unwrap())
    }

    /// What a run printed, with this home's path as `~`.
    pub fn finished(&self, output: Output) -> Run {
        let text = |bytes| self.shorten(&String::from_utf8(bytes).unwrap());
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Writes each path within this home as `~/a/b`, and a command for PowerShell as one for `sh`.
    pub fn shorten(&self, text: &str) -> String {
        let root = self.root().into_os_string().into_string().unwrap();
        if cfg!(unix) {
            return text.replace(&root, "~");
        }
        // In JSON each backslash is doubled.
        let spellings = [root.replace('\\', r"\\"), root.replace('\\', "/"), root];
        let text = spellings.iter().fold(text.to_owned(), |text, root| text.replace(root, "~"));
        let (path, separator) = match text.starts_with(['{', '[']) {
            true => (regex!(r#"~(\\\\[^\\"\n]+)+"#), r"\\"),
            false => (regex!(r#"~(\\[^\\"\s]+)+"#), r"\"),
        };
        let text = path.replace_all(&text, |path: &Captures| path[0].replace(separator, "/"));
        let text =
            regex!("cd -LiteralPath (.*?) -ErrorAction Stop;").replace_all(&text, "cd $1 &&");
        let with_variable =
            regex!(r"\$before = \S+ try \{ \$env:(\w+) = '(.*?)'; (.*?) \} finally \{.*?\}");
        // Hermes has to be told of this folder, since its usual one is elsewhere on Windows.
        with_variable
            .replace_all(&text, "$1=$2 $3")
            .replace("HERMES_HOME=~/.hermes ", "")
            .replace("Remove-Item -LiteralPath", "rm")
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

/// Damages a file in place.
pub fn overwrite(file: impl AsRef<Path>, offset: u64, bytes: &[u8]) {
    let mut file = fs::File::options().write(true).open(file).unwrap();
    file.seek(SeekFrom::Start(offset)).unwrap();
    file.write_all(bytes).unwrap();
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
