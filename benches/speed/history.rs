//! A heavy user's history, the same on every run. Words follow Zipf's law, a few sessions are very
//! long, and most bytes are tools' output or opaque blobs.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::{Value, json};

const SESSIONS: usize = 2000;
const VOCABULARY: usize = 60_000;
const START: i64 = 1_772_442_000;

pub struct History {
    rng: Rng,
    words: Vec<String>,
    hermes: Connection,
    largest: (u64, PathBuf),
    time: i64,
}

/// A prompt, a command, its output and a reply.
type Exchange = [String; 4];

impl History {
    pub fn write(home: &Path, scale: usize) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut syllable =
            || [b"bdfgklmnprstvz"[rng.usize(..14)], b"aeiou"[rng.usize(..5)]].map(char::from);
        let words = (0..VOCABULARY)
            .map(|rank| (0..2 + rank.max(1).ilog10() / 2).flat_map(|_| syllable()).collect())
            .collect();
        fs::create_dir_all(home.join(".hermes")).unwrap();
        let hermes = Connection::open(home.join(".hermes/state.db")).unwrap();
        let schema = "PRAGMA journal_mode = WAL;
            CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, started_at REAL, cwd TEXT);
            CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, tool_calls TEXT,
                                   tool_call_id TEXT, timestamp REAL, active INTEGER DEFAULT 1);
            CREATE INDEX by_session ON messages (session_id, active, timestamp);
            BEGIN";
        hermes.execute_batch(schema).unwrap();

        let mut history = Self { rng, words, hermes, largest: (0, PathBuf::new()), time: START };
        for number in 0..SESSIONS * scale {
            history.time += 12_000 / scale as i64;
            let (id, project) = (format!("{:032x}", history.rng.u128(..)), history.skewed(40));
            let exchanges: Vec<Exchange> =
                (0..history.skewed(80)).map(|_| history.exchange()).collect();
            let cwd = format!("/work/project-{project}");
            match number % 5 {
                0 => history.write_hermes(&id, &cwd, &exchanges),
                1 | 2 => history.write_lines(
                    home.join(format!(".claude/projects/p{project}/{id}.jsonl")),
                    claude(&cwd, &exchanges),
                ),
                _ => {
                    let day = jiff::Timestamp::from_second(history.time)
                        .unwrap()
                        .strftime("%Y/%m/%d")
                        .to_string();
                    history.write_lines(
                        home.join(format!(".codex/sessions/{day}/rollout-{id}.jsonl")),
                        codex(&id, &cwd, &exchanges),
                    );
                }
            }
        }
        history.hermes.execute_batch("COMMIT; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        history
    }

    /// Common and rare words, a sentence, an identifier, a typo and a phrase.
    pub fn queries(&self) -> Vec<String> {
        let word = |rank: usize| &self.words[rank];
        vec![
            format!("{} {}", word(300), word(900)),
            word(20).clone(),
            word(20_000).clone(),
            format!("why did the {} {} {} {}", word(40), word(150), word(700), word(5000)),
            format!("{}_{}", word(30), word(60)),
            format!("{}x {}", word(2000), word(400)),
            format!("\"{} {}\"", word(25), word(50)),
        ]
    }

    /// Adds a session of 10,000 messages, and returns its `agent:id`.
    pub fn write_long_session(&mut self, home: &Path) -> String {
        let exchanges: Vec<Exchange> = (0..2500).map(|_| self.exchange()).collect();
        let path = home.join(".codex/sessions/2026/03/02/rollout-long.jsonl");
        self.write_lines(path, codex("long", "/work/project-1", &exchanges));
        "codex:long".to_owned()
    }

    pub fn append_to_transcript(&mut self) {
        let line = json!({"type": "user", "message": {"content": self.text(12)}});
        writeln!(
            File::options().append(true).open(&self.largest.1).unwrap(),
            "{}",
            line.to_string().as_str()
        )
        .unwrap();
    }

    pub fn append_to_database(&mut self) {
        let sql = "INSERT INTO messages (session_id, role, content) SELECT session_id, 'user', ? FROM messages ORDER BY id DESC LIMIT 1";
        let text = self.text(12);
        self.hermes.execute(sql, [text]).unwrap();
    }

    /// From 1 to `most`, each tenfold range as likely as the next.
    fn skewed(&mut self, most: usize) -> usize {
        (most as f64).powf(self.rng.f64()) as usize
    }

    fn text(&mut self, words: usize) -> String {
        let mut text = String::new();
        for _ in 0..words {
            let rank = self.skewed(VOCABULARY);
            text += &self.words[rank];
            text += [" ", " ", " ", " ", " ", "_", "(", ".\n"][self.rng.usize(..8)];
        }
        text
    }

    fn exchange(&mut self) -> Exchange {
        [60, 10, 3000, 200].map(|most| {
            let words = 2 + self.skewed(most);
            self.text(words)
        })
    }

    fn write_lines(&mut self, path: PathBuf, records: Vec<Value>) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = BufWriter::new(File::create(&path).unwrap());
        for (mut record, second) in records.into_iter().zip(self.time..) {
            record["timestamp"] = json!(jiff::Timestamp::from_second(second).unwrap());
            record["signature"] = json!("QUJD".repeat(200));
            serde_json::to_writer(&mut file, &record).unwrap();
            writeln!(file).unwrap();
        }
        let size = file.into_inner().unwrap().metadata().unwrap().len();
        if size > self.largest.0 && path.to_string_lossy().contains(".claude") {
            self.largest = (size, path);
        }
    }

    fn write_hermes(&mut self, id: &str, cwd: &str, exchanges: &[Exchange]) {
        self.hermes
            .execute("INSERT INTO sessions VALUES (?, 'cli', ?, ?)", (id, self.time, cwd))
            .unwrap();
        let sql = "INSERT INTO messages (session_id, role, content, tool_calls, tool_call_id, timestamp) VALUES (?, ?, ?, ?, 'c', ?)";
        for [prompt, command, output, reply] in exchanges {
            let call = json!([{"id": "c", "function": {"name": "terminal", "arguments": json!({"command": command}).to_string()}}]);
            let result = json!({"output": output, "exit_code": 0}).to_string();
            for (role, content, calls) in [
                ("user", &prompt[..], None),
                ("assistant", "", Some(call.to_string())),
                ("tool", &result, None),
                ("assistant", reply, None),
            ] {
                self.hermes
                    .prepare_cached(sql)
                    .unwrap()
                    .execute((id, role, content, calls, self.time))
                    .unwrap();
            }
        }
    }
}

fn claude(cwd: &str, exchanges: &[Exchange]) -> Vec<Value> {
    let records = exchanges.iter().enumerate().flat_map(|(number, [prompt, command, output, reply])| {
        let call = json!([{"type": "tool_use", "id": number.to_string(), "name": "Bash", "input": {"command": command}}]);
        let result = json!([{"type": "tool_result", "tool_use_id": number.to_string(), "content": output}]);
        [("user", json!(prompt), ""), ("assistant", call, ""), ("user", result, &output[..]), ("assistant", json!(reply), "")]
    });
    let record = |(number, (role, content, copy)): (usize, _)| json!({"type": role, "uuid": number.to_string(), "cwd": cwd, "message": {"content": content}, "toolUseResult": {"stdout": copy}});
    records.enumerate().map(record).collect()
}

fn codex(id: &str, cwd: &str, exchanges: &[Exchange]) -> Vec<Value> {
    let records = exchanges.iter().enumerate().flat_map(|(number, [prompt, command, output, reply])| {
        let (call, arguments) = (number.to_string(), json!({"cmd": command}).to_string());
        [
            ("event_msg", json!({"type": "user_message", "message": prompt})),
            ("response_item", json!({"type": "function_call", "name": "exec_command", "call_id": call, "arguments": arguments})),
            ("response_item", json!({"type": "function_call_output", "call_id": call, "output": format!("Process exited with code 0\nOutput:\n{output}")})),
            ("event_msg", json!({"type": "agent_message", "message": reply})),
        ]
    });
    let header = ("session_meta", json!({"id": id, "cwd": cwd}));
    [header]
        .into_iter()
        .chain(records)
        .map(|(kind, payload)| json!({"type": kind, "payload": payload}))
        .collect()
}
