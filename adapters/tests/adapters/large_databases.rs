//! In a large database a reading looks only at the sessions that may have changed.

use std::path::PathBuf;

use deja_adapters::Earlier;
use rusqlite::Connection;
use serde_json::Value;

use crate::support::Home;

/// More than one transaction lists.
const SESSIONS: usize = 600;

/// One agent's database, and SQL for what the agent does to it. In the SQL, `{s}` is a session's id
/// and `{text}` the text of a prompt.
struct Agent {
    id: &'static str,
    schema: &'static str,
    add_session: &'static str,
    add_prompt: &'static str,
    /// Changes the text of the session's prompts, and nothing else.
    edit_in_place: &'static str,
    rename: &'static str,
    delete: &'static str,
}

const HERMES: Agent = Agent {
    id: "hermes",
    schema: "CREATE TABLE sessions (id TEXT PRIMARY KEY, title, rewind_count);
             CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, active);
             CREATE INDEX by_session ON messages (session_id);",
    add_session: "INSERT INTO sessions (id) VALUES ('{s}');",
    add_prompt: "INSERT INTO messages VALUES (NULL, '{s}', 'user', '{text}', 1);",
    edit_in_place: "UPDATE messages SET content = '{text}' WHERE session_id = '{s}';",
    rename: "UPDATE sessions SET title = '{text}' WHERE id = '{s}';",
    delete: "DELETE FROM messages WHERE session_id = '{s}'; DELETE FROM sessions WHERE id = '{s}';",
};

const OPENCODE: Agent = Agent {
    id: "opencode",
    schema: "CREATE TABLE session (id TEXT PRIMARY KEY, title, time_updated);
             CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, data);
             CREATE TABLE part (id TEXT PRIMARY KEY, message_id, session_id, data);
             CREATE TABLE event_sequence (aggregate_id TEXT PRIMARY KEY, seq);
             CREATE INDEX by_session ON message (session_id);
             CREATE INDEX by_message ON part (message_id);",
    add_session: "INSERT INTO session (id) VALUES ('{s}');",
    add_prompt: "INSERT INTO message VALUES ('{s}{text}', '{s}', '{text}' = 'new', json_object('role', 'user'));
                 INSERT INTO part VALUES ('{s}{text}', '{s}{text}', '{s}',
                     json_object('type', 'text', 'text', '{text}'));",
    edit_in_place: "UPDATE part SET data = json_set(data, '$.text', '{text}') WHERE session_id = '{s}';",
    rename: "UPDATE session SET title = '{text}' WHERE id = '{s}';",
    delete: "DELETE FROM part WHERE session_id = '{s}'; DELETE FROM message WHERE session_id = '{s}';
             DELETE FROM session WHERE id = '{s}';",
};

/// A chat lists its two bubbles from the start, so that only the new row shows the second.
const CURSOR: Agent = Agent {
    id: "cursor",
    schema: "CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);",
    add_session: "INSERT INTO cursorDiskKV VALUES ('composerData:{s}', json_object('fullConversationHeadersOnly',
                      json_array(json_object('bubbleId', 'old'), json_object('bubbleId', 'new'))));",
    add_prompt: "INSERT INTO cursorDiskKV VALUES ('bubbleId:{s}:{text}', json_object('type', 1, 'text', '{text}'));",
    edit_in_place: "UPDATE cursorDiskKV SET value = json_set(value, '$.text', '{text}') WHERE key GLOB 'bubbleId:{s}:*';",
    rename: "INSERT INTO cursorDiskKV SELECT key, json_set(value, '$.name', '{text}') FROM cursorDiskKV
             WHERE key = 'composerData:{s}';",
    delete: "DELETE FROM cursorDiskKV WHERE key GLOB '*:{s}*';",
};

const AGENTS: [Agent; 3] = [HERMES, OPENCODE, CURSOR];

fn id(number: usize) -> String {
    format!("s{number:04}")
}

fn sql(template: &str, session: usize, text: &str) -> String {
    template.replace("{s}", &id(session)).replace("{text}", text)
}

/// A database in which each session has the prompt `old`, read again after each change.
struct Followed {
    home: Home,
    path: PathBuf,
    earlier: Earlier,
    held: Vec<String>,
}

impl Followed {
    fn new(agent: &Agent) -> Self {
        let home = Home::empty(agent.id);
        let name = if agent.id == "cursor" { "state.vscdb" } else { "state.db" };
        let path = home.environment.home.join(name);
        let mut followed = Self { home, path, earlier: Earlier::default(), held: Vec::new() };
        let both = [agent.add_session, agent.add_prompt].concat();
        let sessions = String::from_iter((0..SESSIONS).map(|number| sql(&both, number, "old")));
        let padding = "CREATE TABLE padding AS SELECT zeroblob(5000000);";
        assert_eq!(followed.after(&[agent.schema, padding, &sessions].concat()).len(), SESSIONS);
        followed
    }

    /// The id and the last text of each session that is read.
    fn after(&mut self, sql: &str) -> Vec<String> {
        Connection::open(&self.path)
            .unwrap()
            .execute_batch(&format!("BEGIN; {sql}; COMMIT"))
            .unwrap();
        let (parts, report) = self.home.read(&self.path, &self.earlier).unwrap();
        assert_eq!(report.skipped.first_cause, None);
        self.earlier.bookmark = report.bookmark;
        self.earlier.marks.extend(report.marks);
        self.held = report.held;
        self.held.sort();
        let line = |part: &deja_adapters::Part| {
            let title = part.details.title.as_ref().map(|it| &it.text);
            let text = title.or(part.messages.last().map(|it| &it.text));
            format!("{} {}", part.id, text.map_or("", String::as_str))
        };
        parts.iter().map(line).collect()
    }

    fn move_last_full_pass(&mut self, seconds: i64) {
        let mut bookmark: Value =
            serde_json::from_str(self.earlier.bookmark.as_ref().unwrap()).unwrap();
        bookmark["full_pass"] = (bookmark["full_pass"].as_i64().unwrap() + seconds).into();
        self.earlier.bookmark = Some(bookmark.to_string());
    }
}

#[test]
fn a_new_row_is_read_and_an_unannounced_edit_waits_for_the_daily_pass() {
    for agent in AGENTS {
        let mut database = Followed::new(&agent);
        let changes = sql(agent.add_prompt, 1, "new") + &sql(agent.edit_in_place, 2, "edited");
        assert_eq!(database.after(&changes), ["s0001 new"], "{}", agent.id);
        assert_eq!(database.held, Vec::from_iter((0..SESSIONS).map(id)));

        database.move_last_full_pass(-23 * 3600);
        assert_eq!(database.after(""), [""; 0]);
        database.move_last_full_pass(-3600);
        assert_eq!(database.after(""), ["s0002 edited"], "{}", agent.id);
    }
}

#[test]
fn a_clock_that_was_set_back_does_not_put_off_the_daily_pass() {
    let mut database = Followed::new(&HERMES);
    database.move_last_full_pass(3600);
    assert_eq!(database.after(&sql(HERMES.edit_in_place, 2, "odd")), ["s0002 odd"]);
}

#[test]
fn recent_edits_titles_and_deletions_show_at_once() {
    for agent in AGENTS {
        let mut database = Followed::new(&agent);
        let edit = sql(agent.edit_in_place, SESSIONS - 10, "streamed");
        assert_eq!(database.after(&edit), ["s0590 streamed"], "{}", agent.id);
        assert_eq!(database.after(&sql(agent.rename, 3, "title")), ["s0003 title"]);
        assert_eq!(database.after(&sql(agent.delete, 4, "")), [""; 0]);
        assert_eq!(database.held, Vec::from_iter((0..SESSIONS).filter(|&it| it != 4).map(id)));
    }
}

#[test]
fn more_new_rows_than_one_transaction_reads_are_all_found() {
    for agent in AGENTS {
        let mut database = Followed::new(&agent);
        let prompts = String::from_iter((0..SESSIONS).map(|it| sql(agent.add_prompt, it, "new")));
        assert_eq!(database.after(&prompts).len(), SESSIONS, "{}", agent.id);
    }
}

#[test]
fn a_new_row_with_the_id_of_a_deleted_one_is_found() {
    for agent in AGENTS {
        // Few enough that an anchor is left, and so many that none is.
        for deleted in [150, 550] {
            let mut database = Followed::new(&agent);
            let last = SESSIONS - deleted..SESSIONS;
            let deletions = String::from_iter(last.map(|it| sql(agent.delete, it, "")));
            let changes = deletions + &sql(agent.add_prompt, 1, "new");
            assert_eq!(database.after(&changes), ["s0001 new"], "{}", agent.id);
            assert_eq!(database.held.len(), SESSIONS - deleted);
        }
    }
}

#[test]
fn the_agents_own_counters_show_an_edit_to_an_old_row() {
    let undo = "UPDATE messages SET active = 0 WHERE session_id = 's0001';
                UPDATE sessions SET rewind_count = 1 WHERE id = 's0001'";
    assert_eq!(Followed::new(&HERMES).after(undo), ["s0001 old"]);

    let mut database = Followed::new(&OPENCODE);
    let event =
        sql(OPENCODE.edit_in_place, 1, "one") + "INSERT INTO event_sequence VALUES ('s0001', 1)";
    assert_eq!(database.after(&event), ["s0001 one"]);
    let time = sql(OPENCODE.edit_in_place, 2, "two")
        + "UPDATE session SET time_updated = 1 WHERE id = 's0002'";
    assert_eq!(database.after(&time), ["s0002 two"]);
}

#[test]
fn a_session_that_cannot_be_read_is_tried_by_every_reading() {
    let mut database = Followed::new(&CURSOR);
    let damage =
        "UPDATE cursorDiskKV SET value = '[' || substr(value, 2) WHERE key = 'composerData:s0001';";
    let connection = Connection::open(&database.path).unwrap();
    connection.execute_batch(&(damage.to_owned() + &sql(CURSOR.add_prompt, 1, "new"))).unwrap();
    let (_, report) = database.home.read(&database.path, &database.earlier).unwrap();
    assert_eq!((report.skipped.count, report.held.len()), (1, SESSIONS));
    database.earlier.marks.extend(report.marks);

    // As if many rows had followed, so that the session's are no longer recent.
    let others = String::from_iter((2..200).map(|it| sql(CURSOR.add_prompt, it, "new")));
    connection.execute_batch(&format!("BEGIN; {others} COMMIT")).unwrap();
    database.earlier.bookmark =
        database.home.read(&database.path, &database.earlier).unwrap().1.bookmark;
    assert_eq!(database.after(&damage.replace('[', "{"))[0], "s0001 new");
}
