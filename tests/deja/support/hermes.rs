use std::fs;
use std::path::PathBuf;

use rusqlite::{Connection, Params};
use serde_json::json;

use super::clock::Clock;
use super::{DEFAULT_CWD, Home};

/// The columns of Hermes 0.19 that bear on history.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS sessions (
        id TEXT PRIMARY KEY, source TEXT NOT NULL, title TEXT, parent_session_id TEXT,
        started_at REAL NOT NULL, ended_at REAL, end_reason TEXT,
        model TEXT, model_config TEXT, system_prompt TEXT, user_id TEXT,
        message_count INTEGER DEFAULT 0, tool_call_count INTEGER DEFAULT 0,
        input_tokens INTEGER DEFAULT 0, output_tokens INTEGER DEFAULT 0,
        cache_read_tokens INTEGER DEFAULT 0, cache_write_tokens INTEGER DEFAULT 0,
        cwd TEXT, git_branch TEXT, git_repo_root TEXT, profile_name TEXT,
        archived INTEGER NOT NULL DEFAULT 0, rewind_count INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, role TEXT NOT NULL,
        content TEXT, api_content TEXT, tool_calls TEXT, tool_call_id TEXT, tool_name TEXT,
        timestamp REAL NOT NULL, finish_reason TEXT, reasoning TEXT, reasoning_content TEXT,
        active INTEGER NOT NULL DEFAULT 1, compacted INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX IF NOT EXISTS idx_messages_session ON messages (session_id, timestamp);";

/// A running Hermes. Its rows stay in `state.db-wal` until it is dropped.
pub struct Hermes {
    path: PathBuf,
    connection: Connection,
    clock: Clock,
}

impl Hermes {
    pub fn new(home: &Home) -> Self {
        Self::in_folder(home, ".hermes")
    }

    pub fn profile(home: &Home, name: &str) -> Self {
        Self::in_folder(home, &format!(".hermes/profiles/{name}"))
    }

    pub fn in_folder(home: &Home, folder: &str) -> Self {
        fs::create_dir_all(home.path(folder)).unwrap();
        let path = home.path(folder).join("state.db");
        let connection = Connection::open(&path).unwrap();
        connection.execute_batch(SCHEMA).unwrap();
        let rows = connection.query_row("SELECT count(*) FROM messages", [], |row| row.get(0));
        Self { path, connection, clock: Clock::after(rows.unwrap()) }
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

    /// Sets the time of the next row.
    pub fn at(&self, rfc3339: &str) -> &Self {
        self.clock.set(rfc3339);
        self
    }

    /// Starts a session, unless it exists.
    pub fn session(&self, id: &str) -> &Self {
        self.write(
            "INSERT OR IGNORE INTO sessions (id, source, started_at, cwd) VALUES (?, 'cli', ?, ?)",
            (id, self.now(), DEFAULT_CWD),
        )
    }

    pub fn say(&self, session: &str, role: &str, text: &str) -> &Self {
        self.write(
            "INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)",
            (session, role, text, self.now()),
        )
    }

    pub fn command(&self, session: &str, line: &str, output: &str, exit_code: i32) -> &Self {
        let id = format!("call-{}", self.connection.last_insert_rowid());
        let arguments = json!({"command": line}).to_string();
        let function = json!({"name": "terminal", "arguments": arguments});
        let calls = json!([{"id": id, "type": "function", "function": function}]);
        let result = json!({"output": output, "exit_code": exit_code, "error": null});
        self.write(
            "INSERT INTO messages
                (session_id, role, content, tool_calls, tool_call_id, tool_name, timestamp)
             VALUES (?1, 'assistant', '', ?2, NULL, NULL, ?5),
                    (?1, 'tool', ?3, NULL, ?4, 'terminal', ?5)",
            (session, calls.to_string(), result.to_string(), id, self.now()),
        )
    }

    /// Does what `hermes sessions delete` does.
    pub fn delete(&self, session: &str) -> &Self {
        self.write("DELETE FROM messages WHERE session_id = ?", [session])
            .write("DELETE FROM sessions WHERE id = ?", [session])
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) -> &Self {
        self.connection.execute_batch(sql).unwrap();
        self
    }

    fn write(&self, sql: &str, parameters: impl Params) -> &Self {
        self.connection.execute(sql, parameters).unwrap();
        self
    }

    fn now(&self) -> f64 {
        self.clock.tick().as_duration().as_secs_f64()
    }
}
