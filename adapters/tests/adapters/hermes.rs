use std::fs;
use std::path::PathBuf;

use deja_adapters::{Deletion, Earlier, Launch, Message, Part, Role, Status, Target};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Home, joined};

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
            let name = crate::support::with_slashes(
                source.path.strip_prefix(&home.environment.home).unwrap(),
            );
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

/// A row of calls, each as its id, tool and arguments.
fn calls(calls: &[(&str, &str, Value)]) -> String {
    let call = |(id, name, arguments): &(&str, &str, Value)| json!({"id": id, "function": {"name": name, "arguments": arguments.to_string()}});
    append_with(
        "assistant",
        "",
        "tool_calls",
        &Value::from_iter(calls.iter().map(call)).to_string(),
    )
}

fn result(id: &str, content: impl ToString) -> String {
    append_with("tool", &content.to_string(), "tool_call_id", id)
}

fn append_with(role: &str, content: &str, column: &str, value: &str) -> String {
    append(role, content)
        + &format!("UPDATE messages SET {column} = '{value}' WHERE id = last_insert_rowid();")
}

/// A call and its result. All have one id, as with some providers.
fn used(tool: &str, arguments: Value, content: impl ToString) -> String {
    calls(&[("c", tool, arguments)]) + &result("c", content)
}

/// The messages that these rows add, which must not depend on whether deja reads between them.
fn added(steps: &[String]) -> Vec<Message> {
    let read = |steps: &[String]| {
        let mut profile = Followed { home: home_with(&[]), earlier: Earlier::default() };
        let parts = [String::new()]
            .iter()
            .chain(steps)
            .flat_map(|it| profile.parts_after(it))
            .collect::<Vec<_>>();
        let join = |all, next: Part| if next.continued { joined(all, next) } else { next };
        parts.into_iter().reduce(join).unwrap().messages.split_off(2)
    };
    let whole = read(&[steps.concat()]);
    assert_eq!(read(steps), whole);
    whole
}

fn texts(messages: &[Message], role: Role) -> Vec<&str> {
    messages.iter().filter(|it| it.role == role).map(|it| it.text.as_str()).collect()
}

fn outcomes(messages: &[Message]) -> Vec<(Option<Status>, Option<i32>)> {
    let calls = messages.iter().filter(|it| it.role.is_call());
    calls.map(|it| (it.outcome.status, it.outcome.exit_code)).collect()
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
    assert_eq!(profile.parts_after(call)[0].messages[2].outcome.exit_code, None);
    let parts = profile.parts_after(&append("tool", r#"{"output": "no rule", "exit_code": 2}"#));
    assert!(!parts[0].continued);
    assert_eq!(parts[0].messages[2].outcome.exit_code, Some(2));
    let [call, result] = [2, 3].map(|index| parts[0].messages[index].call_id.clone());
    assert!(call.is_some() && call == result);
}

#[test]
fn copies_that_arrive_after_their_summary_are_dropped() {
    let mut profile = Followed::new();
    let once = ["Draft the invoice.", "Here is a draft.", "Drafted.", "[CONTEXT SUMMARY]:"];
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
    let mut bytes = fs::read(&source).unwrap();
    let last_page = bytes.windows(10).rposition(|word| word == b"unreadable").unwrap() / 4096;
    bytes[last_page * 4096..][..4096].fill(0xff);
    fs::write(&source, bytes).unwrap();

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

#[test]
fn parallel_calls_get_their_own_results() {
    let run = |id, line| (id, "terminal", json!({"command": line}));
    let printed = |id, output, code| result(id, json!({"output": output, "exit_code": code}));
    let messages = added(&[
        calls(&[run("a", "one"), run("b", "two"), run("a", "three")]),
        printed("b", "two", 2),
        printed("a", "one", 0),
        printed("a", "three", 3),
    ]);
    let (commands, results) = messages.split_at(3);
    assert_eq!(texts(results, Role::Tool), ["two", "one", "three"]);
    for result in results {
        let call = commands.iter().rfind(|call| call.call_id == result.call_id);
        assert_eq!(call.unwrap().text, result.text);
    }
    let codes = outcomes(commands).into_iter().map(|(_, code)| code);
    assert_eq!(Vec::from_iter(codes), [Some(0), Some(2), Some(3)]);
}

#[test]
fn every_answered_call_has_a_status() {
    let write = || json!({"path": "a", "content": "b"});
    let messages = added(&[
        used("web_search", json!({}), json!({"success": true})),
        used("web_search", json!({}), json!({"error": {"code": 429}})),
        used("web_search", json!({}), "Error executing tool web_search: timeout"),
        used("terminal", json!({"command": "a &"}), json!({"exit_code": -1, "status": "error"})),
        used("terminal", json!({"command": "a"}), "[Tool execution skipped — not started]"),
        used("write_file", write(), json!({"error": "Edit approval denied by ACP client"})),
        used("write_file", write(), json!({"error": "No space left"})),
    ]);
    use Status::{Failed, Ok, Refused};
    let statuses = [Ok, Failed, Failed, Failed, Refused, Refused, Failed];
    assert_eq!(outcomes(&messages), statuses.map(|status| (Some(status), None)));
    assert_eq!(texts(&messages, Role::Edit), ["+b", "+b"]);
}

#[test]
fn a_background_command_runs_until_its_end_is_reported() {
    let start = |id| {
        let started = json!({"session_id": id, "pid": 7, "exit_code": 0});
        used("terminal", json!({"command": "make", "background": true}), started)
    };
    let notice = |id, what| format!("[IMPORTANT: Background process {id} {what}.\nOutput:\nx]");
    let batch = [
        "[IMPORTANT: 2 background processes completed.]".to_owned(),
        notice("proc_2", "completed normally (exit code 0)"),
        notice("proc_3", "terminated by Hermes (exit code -15, SIGTERM)"),
    ];
    let messages = added(&[
        ["proc_1", "proc_2", "proc_3", "proc_4", "proc_5"].map(start).concat(),
        append("user", &notice("proc_1", "exited (exit code 2)")),
        append("user", &batch.join("\n\n")),
        used(
            "process",
            json!({"session_id": "proc_4"}),
            json!({"status": "exited", "exit_code": 4}),
        ),
        append("user", &notice("proc_5", "matched watch pattern \"(exit code 1)\"")),
    ]);
    let exited = |code| (Some(Status::of_exit_code(code)), Some(code));
    let still = [(Some(Status::Running), None), (Some(Status::Ok), None)];
    assert_eq!(outcomes(&messages), [&[2, 0, -15, 4].map(exited)[..], &still].concat());
    assert_eq!(texts(&messages, Role::User), [""; 0]);
}

#[test]
fn a_background_subagent_runs_until_its_notice() {
    let start =
        |id| used("delegate_task", json!({}), json!({"status": "dispatched", "delegation_id": id}));
    let messages = added(&[
        ["d1", "d2", "d3"].map(start).concat(),
        append(
            "user",
            "[ASYNC DELEGATION BATCH COMPLETE — d1]\n--- TASK 1/1  (status=completed) ---",
        ),
        append("user", "[ASYNC DELEGATION COMPLETE — d2]\nStatus: timeout"),
    ]);
    let statuses = [Status::Ok, Status::Failed, Status::Running];
    assert_eq!(outcomes(&messages), statuses.map(|status| (Some(status), None)));
}

#[test]
fn answers_and_remarks_in_results_are_the_users() {
    let clarify = |result: Value| used("clarify", json!({"question": "Which?"}), result);
    let denial =
        r#"BLOCKED: Command denied by user. Reason given by the user: "keep "old".". Stop."#;
    let denied = json!({"exit_code": -1, "error": denial, "status": "blocked"});
    let steering =
        "\n\n[OUT-OF-BAND USER MESSAGE — from the user]\nhurry\n[/OUT-OF-BAND USER MESSAGE]";
    let messages = added(&[
        clarify(json!({"user_response": "the blue one"})),
        clarify(json!({"user_response": "[user did not respond within 10m]"})),
        clarify(json!({"responses": [{"user_response": ["red", "green"]}, {"user_response": ""}]})),
        used("terminal", json!({"command": "rm -r old"}), denied),
        used("web_search", json!({}), format!("nothing{steering}\n\nA later note.")),
    ]);
    assert_eq!(
        texts(&messages, Role::User),
        ["the blue one", "red\ngreen", "keep \"old\".", "hurry"]
    );
    assert_eq!(texts(&messages, Role::Context).last(), Some(&"A later note."));
    assert_eq!(outcomes(&messages)[3], (Some(Status::Refused), None));
}

#[test]
fn an_edit_has_the_file_only_if_the_rows_show_it_exactly() {
    let read = |size| {
        used(
            "read_file",
            json!({"path": "a"}),
            json!({"content": "1|x|y\n2|z\n3|", "file_size": size}),
        )
    };
    let patch = || {
        let arguments = json!({"path": "a", "old_string": "z", "new_string": "Z"});
        used("patch", arguments, json!({"success": true}))
    };
    let write = |content| used("write_file", json!({"path": "b", "content": content}), json!({}));
    let deletion = used(
        "patch",
        json!({"patch": "*** Begin Patch\n*** Delete File: c\n*** End Patch"}),
        json!({"success": true, "diff": "--- a/c\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two\n"}),
    );
    let command = used("terminal", json!({"command": "sort -o a a"}), json!({"exit_code": 0}));
    let prompt = append("user", "again");
    let unknown = (None, None);
    for (steps, expected) in [
        (vec![read(6), patch()], (Some("x|y\nz\n"), None)),
        (vec![read(60), patch()], unknown),
        (vec![read(6), command, patch()], unknown),
        (vec![read(6), prompt, patch()], unknown),
        (vec![write("b\n")], unknown),
        (vec![write("b\r\n")], (None, Some("b\r\n"))),
        (vec![deletion], (Some("one\ntwo\n"), None)),
    ] {
        let files = added(&steps).pop().unwrap().outcome.files;
        assert_eq!((files.before.as_deref(), files.after.as_deref()), expected, "{steps:?}");
    }
}

#[test]
fn a_system_row_does_not_hide_the_copies_of_a_compaction() {
    let messages = added(&[
        append("system", "A message was recalled."),
        append("user", "[CONTEXT SUMMARY]: Drafted."),
        append("assistant", "Here is a draft."),
    ]);
    let texts = Vec::from_iter(messages.iter().map(|it| it.text.as_str()));
    assert_eq!(texts, ["A message was recalled.", "Drafted.", "[CONTEXT SUMMARY]:"]);
}

#[test]
fn sums_by_model_replace_the_sessions_sum_and_add_side_tasks() {
    let mut profile = Followed::new();
    let mut after = |sql: &str| profile.parts_after(sql).remove(0);
    let before = after("UPDATE sessions SET model = 'large', input_tokens = 100");
    let split = after(&format!(
        "CREATE TABLE session_model_usage (session_id, model, task, input_tokens, first_seen);
         INSERT INTO session_model_usage VALUES
             ('{INVOICE}', 'large', '', 60, 1796547610), ('{INVOICE}', 'medium', '', 30, 1796547620)"
    ));
    let side_task = after(&format!(
        "INSERT INTO session_model_usage VALUES ('{INVOICE}', 'small', 'compression', 9000, 0)"
    ));
    let requests = joined(joined(before, split), side_task).requests;
    let inputs = requests.iter().map(|it| (it.model.as_deref().unwrap(), it.usage.input));
    assert_eq!(Vec::from_iter(inputs), [("large", 70), ("medium", 30), ("small", 9000)]);
}
