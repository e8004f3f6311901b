use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use deja_adapters::{Deletion, Earlier, Launch, Part, Target};
use rusqlite::Connection;

use crate::support::Home;

const ROOT: &str = ".hermes/state.db";
const WORK: &str = ".hermes/profiles/work/state.db";
/// The only session of the `work` profile.
const INVOICE: &str = "20261206_090000_bb0001";

fn path(home: &Home, relative: &str) -> PathBuf {
    home.environment.home.join(relative)
}

fn home_with(variables: &[(&str, &str)]) -> Home {
    let mut home = Home::with("hermes/current");
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
    home.environment.variables.extend(variables);
    home
}

fn sources(home: &Home) -> Vec<String> {
    let mut found = Vec::new();
    for store in home.agent.adapter.stores(&home.environment) {
        for source in home.agent.adapter.scan(&store).sources {
            let name = source.path.strip_prefix(&home.environment.home).unwrap().display();
            found.push(format!("{name}{}", if store.backup { " (backup)" } else { "" }));
        }
    }
    found.sort();
    found
}

fn resume(home: &Home, source: &str) -> Option<Launch> {
    let target = Target {
        medium: deja_adapters::Medium::Disk,
        id: "ID",
        store: &home.environment.home,
        source: &path(home, source),
    };
    home.agent.adapter.resume(target, &home.environment)
}

/// The `work` profile, read again after each change.
struct Followed {
    home: Home,
    earlier: Earlier,
}

impl Followed {
    fn new() -> Self {
        let mut followed = Self { home: home_with(&[]), earlier: Earlier::default() };
        followed.parts_after("");
        followed
    }

    fn parts_after(&mut self, sql: &str) -> Vec<Part> {
        let source = path(&self.home, WORK);
        Connection::open(&source).unwrap().execute_batch(sql).unwrap();
        let (parts, report) = self.home.read(&source, &self.earlier).unwrap();
        assert!(report.held.iter().any(|id| id == INVOICE));
        self.earlier.marks.extend(report.marks);
        parts
    }

    /// The texts that were reported, after `...` if they continue the session.
    fn after(&mut self, sql: &str) -> Vec<String> {
        let texts = |part: Part| {
            let texts = part.messages.into_iter().map(|message| message.text);
            part.continued.then(|| "...".to_owned()).into_iter().chain(texts)
        };
        self.parts_after(sql).into_iter().flat_map(texts).collect()
    }
}

fn append(role: &str, content: &str) -> String {
    format!(
        "INSERT INTO messages (session_id, role, content, timestamp)
         VALUES ('{INVOICE}', '{role}', '{content}', 0);"
    )
}

#[test]
fn variables_choose_the_sources() {
    let found = |variables: &[(&str, &str)]| sources(&home_with(variables));
    assert_eq!(found(&[("HERMES_HOME", " ")]), [WORK, ROOT]);
    assert_eq!(found(&[("HERMES_HOME", "~/.hermes/profiles/work/")]), [WORK, ROOT]);
    assert_eq!(found(&[("HERMES_HOME", "missing")]), [""; 0]);
    assert_eq!(found(&[("HERMES_HOME", "missing"), ("DEJA_HERMES_HOME", ".hermes")]), [WORK, ROOT]);
    assert_eq!(found(&[("DEJA_HERMES_PROFILES_ROOT", "missing")]), [ROOT]);
    assert_eq!(found(&[("DEJA_HERMES_PROFILES_ROOT", ".hermes/profiles")]), [WORK, ROOT]);
    assert_eq!(found(&[("DEJA_HERMES_DB", WORK)]), [WORK]);
}

#[test]
fn a_copy_is_a_backup_that_cannot_be_resumed() {
    let home = home_with(&[("DEJA_HERMES_DB", "old.db")]);
    fs::copy(path(&home, ROOT), path(&home, "old.db")).unwrap();
    assert_eq!(sources(&home), ["old.db (backup)"]);
    assert_eq!(resume(&home, "old.db"), None);
}

#[test]
fn resume_selects_the_profile_and_root() {
    let launch = |line: &str| Launch::new(line.split(' '));
    let home = home_with(&[]);
    assert_eq!(resume(&home, ROOT), Some(launch("hermes --resume ID")));
    assert_eq!(resume(&home, WORK), Some(launch("hermes -p work --resume ID")));
    let elsewhere = launch("hermes -p a --resume ID").with_path("HERMES_HOME", &path(&home, "x"));
    assert_eq!(resume(&home, "x/profiles/a/state.db"), Some(elsewhere));

    fs::write(path(&home, ".hermes/active_profile"), "work\n").unwrap();
    for home in [home, home_with(&[("HERMES_HOME", ".hermes/profiles/work")])] {
        assert_eq!(resume(&home, ROOT), Some(launch("hermes -p default --resume ID")));
    }
}

#[test]
fn a_session_is_held_and_deleted_in_its_own_profile() {
    let home = home_with(&[]);
    let (adapter, environment) = (home.agent.adapter, &home.environment);
    let target = Target {
        medium: deja_adapters::Medium::Disk,
        id: INVOICE,
        store: &path(&home, ".hermes"),
        source: &path(&home, WORK),
    };
    assert!(adapter.holds(target, environment).unwrap());
    assert!(!adapter.holds(Target { source: &path(&home, ROOT), ..target }, environment).unwrap());
    let command = Launch::new(["hermes", "-p", "work", "sessions", "delete", INVOICE]);
    assert_eq!(adapter.deletion(target, environment), Deletion::Command(command));
}

#[test]
fn only_appended_rows_are_reported() {
    let mut profile = Followed::new();
    assert!(profile.parts_after("").is_empty());
    assert_eq!(profile.after(&append("user", "yes")), ["...", "yes"]);
    assert_eq!(profile.after(&append("user", "yes")), ["...", "yes"]);
}

#[test]
fn a_new_title_comes_without_the_messages() {
    let parts = Followed::new().parts_after("UPDATE sessions SET title = 'Invoice'");
    assert_eq!(parts[0].details.title.as_ref().unwrap().text, "Invoice");
    assert!(parts[0].continued && parts[0].messages.is_empty());
}

#[test]
fn rows_changed_in_place_are_read_again() {
    let mut profile = Followed::new();
    let same_length = "UPDATE messages SET content = 'Draft the receipt.' WHERE id = 1";
    assert_eq!(profile.after(same_length), ["Draft the receipt.", "Here is a draft."]);
    let parts = profile.parts_after("UPDATE messages SET active = 0 WHERE id = 2");
    assert!(!parts[0].continued && !parts[0].messages[1].active);
    assert_eq!(profile.after("DELETE FROM messages WHERE id = 2"), ["Draft the receipt."]);
}

#[test]
fn rows_under_other_ids_are_not_new() {
    let mut profile = Followed::new();
    assert_eq!(profile.after("UPDATE messages SET id = id + 100"), ["..."]);
    let lower = "UPDATE messages SET id = id - 100, content = 'Restored.'";
    assert_eq!(profile.after(lower), ["Restored.", "Restored."]);
}

#[test]
fn a_late_result_gives_its_command_an_exit_code() {
    let mut profile = Followed::new();
    let call = r#"UPDATE messages SET tool_calls =
        '[{"function": {"name": "terminal", "arguments": "{\"command\": \"make\"}"}}]' WHERE id = 2"#;
    assert_eq!(profile.parts_after(call)[0].messages[2].exit_code, None);
    let parts = profile.parts_after(&append("tool", r#"{"output": "no rule", "exit_code": 2}"#));
    assert!(!parts[0].continued);
    assert_eq!(parts[0].messages[2].exit_code, Some(2));
}

#[test]
fn copies_that_arrive_after_their_summary_are_dropped() {
    let mut profile = Followed::new();
    let once = ["Draft the invoice.", "Here is a draft.", "Drafted."];
    assert_eq!(profile.after(&append("user", "[CONTEXT SUMMARY]: Drafted.")), once);
    assert_eq!(profile.after(&append("assistant", "Here is a draft.")), once);
    profile.after(&append("user", "Send it."));
    assert_eq!(profile.after(&append("assistant", "Sent.")), ["...", "Sent."]);
}

#[test]
fn half_an_emoji_costs_no_text() {
    let result = append("tool", r#"{"answer": "done \ud83d"}"#);
    assert_eq!(Followed::new().after(&result)[2], "answer: done \u{fffd}");
}

#[test]
fn a_damaged_page_costs_only_the_sessions_on_it() {
    let home = home_with(&[]);
    let source = path(&home, ROOT);
    let filler = append("user", &"unreadable ".repeat(300)).repeat(4);
    let session =
        format!("INSERT INTO sessions (id, source, started_at) VALUES ('{INVOICE}', 'cli', 0)");
    Connection::open(&source).unwrap().execute_batch(&(filler + &session)).unwrap();
    let bytes = fs::read(&source).unwrap();
    let last_page = bytes.windows(10).rposition(|word| word == b"unreadable").unwrap() / 4096;
    let file = fs::File::options().write(true).open(&source).unwrap();
    file.write_all_at(&[0xff; 4096], last_page as u64 * 4096).unwrap();

    let (parts, report) = home.read(&source, &Earlier::default()).unwrap();
    assert_eq!((parts.len(), report.held.len(), report.skipped.count), (7, 8, 1));
}

#[test]
fn a_missing_table_is_named() {
    let home = home_with(&[]);
    let source = path(&home, ROOT);
    Connection::open(&source).unwrap().execute_batch("ALTER TABLE messages RENAME TO m").unwrap();
    let error = home.read(&source, &Earlier::default()).unwrap_err();
    assert_eq!(error.to_string(), "the database has no `messages` table");
}
