//! Random changes to the stores and to deja, each compared with a plain model of the right answers.
//! `MODEL_SEEDS=100` runs it for longer.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::json;

use crate::support::{Hermes, Home, seeds, sorted};

const STEPS: usize = 80;
const SESSIONS: usize = 5;
const SETTINGS: &str = ".config/deja/deja.toml";
const PAGE: usize = 16_384;

/// Even sessions are Claude Code's and odd ones Hermes's. Every turn is a word of its own.
#[derive(Default)]
struct Session {
    /// What the agent has; `None` once it has deleted the session.
    in_store: Option<Vec<String>>,
    folder: u32,
    /// Every turn that deja has seen since the session was last forgotten.
    seen: BTreeSet<String>,
    is_forgotten: bool,
}

struct World {
    home: Home,
    hermes: Hermes,
    sessions: [Session; SESSIONS],
    words: Vec<String>,
    rng: Rng,
    /// The home folder, within the scratch one. It moves.
    folder: PathBuf,
    /// The session that the settings exclude, as far as deja must know.
    excluded: Option<usize>,
}

fn id(number: usize) -> String {
    format!("session-{number}")
}

impl World {
    fn new_words(&mut self) -> Vec<String> {
        let start = self.words.len();
        self.words
            .extend((start..=start + self.rng.usize(..3)).map(|number| format!("w{number:04}x")));
        self.words[start..].to_vec()
    }

    /// Makes the agent's store hold these turns, by appending where that is enough.
    fn write(&mut self, number: usize, turns: Option<Vec<String>>, folder: u32) {
        let (session, id) = (&mut self.sessions[number], id(number));
        if number.is_multiple_of(2) {
            let path = |folder| self.folder.join(format!(".claude/projects/p{folder}/{id}.jsonl"));
            if session.in_store.is_some() && (turns.is_none() || folder != session.folder) {
                fs::remove_file(self.home.path(path(session.folder))).unwrap();
            }
            let line = |word| {
                json!({"type": "user", "uuid": word, "cwd": format!("/work/{id}"), "message": {"content": word}}).to_string()
                    + "\n"
            };
            turns.iter().for_each(|turns| {
                _ = self.home.write(path(folder), turns.iter().map(line).collect::<String>())
            });
        } else {
            let before = session.in_store.as_deref().unwrap_or_default();
            let added = turns.as_deref().and_then(|turns| turns.strip_prefix(before));
            if added.is_none() {
                self.hermes.delete(&id);
            }
            for word in added.or(turns.as_deref()).unwrap_or_default() {
                self.hermes.session(&id).say(&id, "user", word);
            }
        }
        (session.in_store, session.folder) = (turns, folder);
    }

    /// Each setting makes deja read every source again. The broad pattern must be held back, and is taken back.
    fn write_settings(&mut self) {
        let (file, limit) = (self.folder.join(SETTINGS), self.rng.u16(1000..));
        let excluded = Vec::from_iter(self.excluded.map(id));
        let settings = format!("exclude_projects = {excluded:?}\ntool_output_limit = {limit}\n");
        self.home.write(&file, format!(r"{settings}redact_patterns = ['\w+']"));
        self.home.ok(&["index"]).assert_says("--apply-settings");
        self.home.write(&file, format!("{settings}redact_patterns = ['KEY-{limit}']"));
        // The settings of an earlier home hold until they are ended.
        self.home.ok(&["index", "--apply-settings", "--yes"]);
    }

    fn move_home(&mut self) {
        let new = self.home.path(format!("home-{}", self.rng.u64(..)));
        fs::create_dir(&new).unwrap();
        for name in [".cache", ".claude", ".config", ".local"]
            .iter()
            .filter(|it| self.folder.join(it).exists())
        {
            fs::rename(self.folder.join(name), new.join(name)).unwrap();
        }
        self.home.set_home_folder(&new);
        self.folder = new;
    }

    /// Only the backup and the stores are sure to outlast it. They lack the turns that a session which its
    /// agent still has was made to drop, so those are first saved in an export.
    fn damage(&mut self) -> &'static str {
        self.excluded = None;
        self.write_settings();
        self.compare(0, "before the damage");
        let (file, saved) = (
            self.folder.join(".local/share/deja/archive.sqlite"),
            self.home.ok(&["export", "--all"]).stdout,
        );
        let mut bytes = fs::read(&file).unwrap();
        let page = self.rng.usize(..bytes.len() / PAGE) * PAGE;
        match self.rng.u8(..3) {
            0 => bytes.clear(),
            1 => bytes.truncate(page + PAGE / 2),
            _ => bytes[page..page + PAGE].fill(0x55),
        }
        fs::write(file, bytes).unwrap();
        let rescue = self.home.run(&["doctor", "--rescue"]);
        assert!(rescue.code == Some(0) || rescue.stderr.contains("is sound"), "{rescue}");
        for (number, session) in self
            .sessions
            .iter()
            .enumerate()
            .filter(|(_, it)| it.in_store.is_none() && !it.seen.is_empty())
        {
            assert_eq!(self.home.transcript(&id(number)).len(), session.seen.len());
        }
        if !saved.is_empty() {
            self.home.write("saved.jsonl", saved);
            self.home.ok(&["import", "saved.jsonl"]);
        }
        "damage the archive"
    }

    fn is_shown(&self, number: usize) -> bool {
        self.excluded != Some(number)
    }

    /// Returns what it did.
    fn step(&mut self, number: usize) -> &'static str {
        let Session { in_store, folder, seen, is_forgotten } = &self.sessions[number];
        let (mut turns, folder) = (in_store.clone().unwrap_or_default(), *folder);
        let (is_known, is_forgotten) = (!seen.is_empty(), *is_forgotten);
        match self.rng.u8(..21) {
            0 | 1 if !turns.is_empty() => {
                let at = self.rng.usize(..turns.len());
                turns.splice(at..at + self.rng.usize(..=1), self.new_words());
                self.write(number, Some(turns), folder);
                "rewrite"
            }
            2 | 3 if turns.len() > 1 => {
                turns.truncate(self.rng.usize(1..turns.len()));
                self.write(number, Some(turns), folder);
                "truncate"
            }
            4 if !turns.is_empty() => {
                self.write(number, Some(turns), folder + 1);
                "move"
            }
            5 => {
                self.write(number, None, folder);
                "delete"
            }
            6 if is_known && self.excluded != Some(number) => {
                self.home.ok(&["forget", &id(number)]);
                self.sessions[number].seen.clear();
                self.sessions[number].is_forgotten = true;
                "forget"
            }
            7 | 8 if is_forgotten => {
                self.home.ok(&["forget", "--unforget", &id(number)]);
                self.sessions[number].is_forgotten = false;
                "unforget"
            }
            9 => {
                self.home.ok(&["index", "--rebuild"]);
                "rebuild"
            }
            10 => {
                fs::remove_dir_all(self.folder.join(".cache")).unwrap();
                "wipe the cache"
            }
            11 | 12 => {
                self.excluded = self.rng.choice([None, Some(0), Some(2)]).unwrap();
                self.write_settings();
                "change the settings"
            }
            13 => {
                let file = self.folder.join(SETTINGS);
                if file.exists() {
                    fs::remove_file(file).unwrap();
                }
                "hide the settings"
            }
            14 => {
                self.move_home();
                "move the home"
            }
            15 => {
                self.home
                    .set("TZ", self.rng.choice(["UTC", "Asia/Kathmandu", "America/Lima"]).unwrap());
                "change the time zone"
            }
            16 => self.damage(),
            _ => {
                turns.extend(self.new_words());
                self.write(number, Some(turns), folder);
                "append"
            }
        }
    }

    fn compare(&mut self, number: usize, trail: &str) {
        for (_, session) in self
            .sessions
            .iter_mut()
            .enumerate()
            .filter(|(number, it)| !it.is_forgotten && self.excluded != Some(*number))
        {
            session.seen.extend(session.in_store.iter().flatten().cloned());
        }
        let any_word = self.rng.choice(&self.words);
        let ids = |chosen: &dyn Fn(&Session) -> bool| {
            Vec::from_iter(
                (0..SESSIONS).filter(|&it| self.is_shown(it) && chosen(&self.sessions[it])).map(id),
            )
        };
        assert_eq!(sorted(self.home.list(&["--all"])), ids(&|it| !it.seen.is_empty()), "{trail}");
        assert_eq!(
            sorted(self.home.deleted()),
            ids(&|it| !it.seen.is_empty() && it.in_store.is_none()),
            "{trail}"
        );
        for word in self.words.last().into_iter().chain(any_word) {
            assert_eq!(
                self.home.search(&[word]),
                ids(&|it| it.seen.contains(word)),
                "{word} after {trail}"
            );
        }

        let session = &self.sessions[number];
        if !session.seen.is_empty() && self.is_shown(number) {
            let transcript = self.home.transcript(&id(number));
            let words = transcript.iter().map(|line| line.rsplit(' ').next().unwrap().to_owned());
            assert_eq!(sorted(words.collect()), Vec::from_iter(session.seen.clone()), "{trail}");
            if let Some(turns) = &session.in_store {
                let active: Vec<_> =
                    transcript.iter().filter_map(|line| line.strip_prefix("user: ")).collect();
                assert_eq!(&active, turns, "{trail}");
            }
        }
    }
}

#[test]
fn deja_answers_as_the_model_does_after_every_step() {
    for seed in seeds("MODEL_SEEDS") {
        let mut home = Home::new();
        let (hermes, folder) = (Hermes::new(&home), home.root());
        home.set("HERMES_HOME", home.path(".hermes"));
        let mut world = World {
            home,
            hermes,
            sessions: Default::default(),
            words: Vec::new(),
            rng: Rng::with_seed(seed),
            folder,
            excluded: None,
        };
        world.home.ok(&["index"]);
        let mut trail = format!("seed {seed}");
        for _ in 0..STEPS {
            let number = world.rng.usize(..SESSIONS);
            trail += &format!(", {} {number}", world.step(number));
            world.compare(number, &trail);
        }
    }
}
