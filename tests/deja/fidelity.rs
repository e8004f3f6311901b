//! What real transcripts bring: parallel calls, refused edits, injected text, copies and requests.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Claude, Home, NOTHING, Remains, sorted};

fn call(id: &str, name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

fn result(id: &str, output: &str, is_error: bool) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error})
}

/// Two commands at once, whose results come in the other order.
fn parallel_calls(home: &Home) -> Claude {
    let bash = |id, line| call(id, "Bash", json!({"command": line}));
    Claude::new(home, "s1")
        .user("check both")
        .message("assistant", json!([bash("a", "make lint"), bash("b", "make test")]))
        .message("user", json!([result("b", "Exit code 2\nno rule for tests", true)]))
        .message("user", json!([result("a", "lint is clean", false)]))
}

fn reply(session: &Claude, id: &str, model: &str, output_tokens: u32) -> Claude {
    let usage = json!({"input_tokens": 1, "output_tokens": output_tokens});
    let message =
        json!({"id": id, "model": model, "usage": usage, "content": format!("reply {id}")});
    session.record(json!({"type": "assistant", "message": message}))
}

/// An edit whose result records what the file held.
fn edit_of_known_file(session: &Claude, before: &str) -> Claude {
    let input = json!({"file_path": "/work/shop/pool.py", "old_string": "size = 5", "new_string": "size = 20"});
    let recorded = json!({"filePath": "/work/shop/pool.py", "originalFile": before});
    let message = json!({"role": "user", "content": [result("e", "updated", false)]});
    session
        .message("assistant", json!([call("e", "Edit", input)]))
        .record(json!({"type": "user", "message": message, "toolUseResult": recorded}))
}

/// The same records under another session's id, as an agent writes them on resuming.
fn copy(home: &Home, original: &Claude, id: &str) -> Claude {
    let records = fs::read_to_string(original.path()).unwrap();
    let copied = records.replace(r#""sessionId":"s1""#, &format!(r#""sessionId":"{id}""#));
    fs::write(original.path().with_file_name(format!("{id}.jsonl")), copied).unwrap();
    Claude::new(home, id)
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest =
            rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in order in:\n{text}")).1;
    }
}

fn exported(home: &Home, id: &str) -> Value {
    serde_json::from_str(&home.ok(&["export", id]).stdout).unwrap()
}

#[test]
fn each_result_stands_under_its_own_call() {
    let home = Home::new();
    parallel_calls(&home);
    for command in [
        &["show", "s1"][..],
        &["export", "s1", "--format", "md"],
        &["export", "s1", "--format", "html"],
    ] {
        let order = ["make lint", "lint is clean", "make test", "no rule for tests"];
        assert_in_order(&home.ok(command).stdout, &order);
    }
    let messages = home.session("s1")["messages"].take();
    assert_eq!([&messages[1]["status"], &messages[2]["status"]], ["ok", "failed"]);
    assert_eq!([&messages[3]["call"], &messages[4]["call"]], [3, 2]);
}

#[test]
fn a_result_that_comes_after_a_refresh_still_ends_its_call() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("build it");
    session.message("assistant", json!([call("a", "Bash", json!({"command": "make"}))]));
    home.ok(&["index"]);
    session.message("user", json!([result("a", "Exit code 2\nno rule", true)]));
    let messages = home.session("s1")["messages"].take();
    assert_eq!([&messages[1]["exit_code"], &messages[2]["call"]], [2, 2]);
}

#[test]
fn an_edit_that_failed_or_was_refused_is_not_blamed() {
    let home = Home::new();
    let refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected.";
    for (id, output) in [("refused", refusal), ("failed", "File has not been read yet.")] {
        let input = json!({"file_path": "/work/shop/pool.py", "content": "size = 1"});
        Claude::new(&home, id)
            .user("shrink the pool")
            .message("assistant", json!([call("e", "Write", input)]))
            .message("user", json!([result("e", output, true)]));
        assert_eq!(home.session(id)["messages"][1]["status"], id);
    }
    Claude::new(&home, "made").user("grow the pool").edit("/work/shop/pool.py", "size = 20");
    let hits = home.json(&["blame", "/work/shop/pool.py"]);
    assert_eq!(
        Vec::from_iter(hits.as_array().unwrap().iter().map(|it| &it["session"]["id"])),
        ["made"]
    );
}

#[test]
fn injected_text_is_kept_and_hidden_until_it_is_asked_for() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user("<system-reminder>the walrus is idle</system-reminder>\nfix the pool");
    assert_eq!(home.transcript("s1"), ["user: fix the pool"]);
    assert_eq!(home.session("s1")["message_count"], 1);
    assert_eq!(home.search(&["walrus"]), NOTHING);
    assert_eq!(home.search(&["walrus", "--role", "context"]), ["s1"]);
    assert!(!home.ok(&["show", "s1"]).stdout.contains("walrus"));
    home.ok(&["show", "s1", "--context"]).assert_says("the walrus is idle");
    home.ok(&["export", "s1"]).assert_says("the walrus is idle");
}

#[test]
fn doctor_reports_the_signs_of_a_changed_format() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .record(json!({"type": "spoken-prompt", "words": "please feed the walrus"}))
        .assistant("It is fed.");
    let doctor = home.ok(&["doctor"]);
    doctor.assert_says("does not know, and keeps as context: spoken-prompt (1)");
    doctor.assert_says("replies but no prompt in 1 session");
    assert_eq!(home.search(&["walrus", "--role", "context"]), ["s1"]);
}

#[test]
fn tokens_go_to_the_day_and_the_model_that_used_them() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").at("2026-03-02T09:00:00Z").user("plan it");
    reply(&session, "m1", "large", 100).at("2026-03-05T09:00:00Z").user("do it");
    reply(&session, "m2", "small", 7);
    let stats = home.json(&["stats"]);
    let outputs = |rows: &str, key: &str| {
        let rows = stats[rows].as_array().unwrap().iter();
        sorted(rows.map(|row| format!("{} {}", row[key], row["tokens"]["output"])).collect())
    };
    assert_eq!(outputs("daily", "date"), [r#""2026-03-02" 100"#, r#""2026-03-05" 7"#]);
    assert_eq!(outputs("top_models", "model"), [r#""large" 100"#, r#""small" 7"#]);
    assert_eq!(home.json(&["stats", "--since", "2026-03-04"])["tokens"]["output"], 7);
}

#[test]
fn unmarked_copies_are_one_hit_and_count_once_until_the_original_is_forgotten() {
    let home = Home::new();
    let original = reply(&Claude::new(&home, "s1").user("feed the walrus"), "m1", "large", 100);
    reply(&copy(&home, &original, "s2").user("and the penguin"), "m2", "large", 7);
    copy(&home, &original, "s3").user("and the ocelot");

    let hits = home.json(&["search", "walrus"])["hits"].take();
    assert_eq!(
        (hits.as_array().unwrap().len(), hits[0]["copies"].as_array().unwrap().len()),
        (1, 2)
    );
    assert_eq!(home.search(&["penguin"]), ["s2"]);
    let counts = || {
        let stats = home.json(&["stats"]);
        [stats["total_messages"].clone(), stats["tokens"]["output"].clone()]
    };
    assert_eq!(counts(), [5, 107]);

    home.ok(&["forget", "s1"]);
    assert_eq!(counts(), [5, 107]);
    assert_eq!(home.search(&["walrus"]).len(), 1);
    assert_eq!(home.transcript("s3")[0], "user: feed the walrus");
}

#[test]
fn what_a_file_held_is_kept_redacted_unindexed_and_goes_with_its_last_session() {
    let home = Home::new();
    let token = format!("gh{}_{}", 'p', "aB3xK9".repeat(6));
    let before = format!("# walrus\ntoken = '{token}'\nsize = 5\n");
    for id in ["s1", "s2"] {
        edit_of_known_file(&Claude::new(&home, id).user(&format!("grow the pool, {id}")), &before);
    }
    assert_eq!(home.search(&["walrus"]), NOTHING);
    Remains::of(&home).assert_none(&token);

    home.ok(&["forget", "s1"]);
    let kept = exported(&home, "s2")["messages"][1]["file_before"].take();
    assert!(kept.as_str().unwrap().starts_with("# walrus\ntoken = '[redacted:"), "{kept}");
    home.ok(&["forget", "s2"]);
    Remains::of(&home).assert_none("walrus");
}

#[test]
fn an_import_brings_statuses_links_file_states_and_requests() {
    let (old, new) = (Home::new(), Home::new());
    let session = edit_of_known_file(&parallel_calls(&old), "size = 5\n");
    reply(&session, "m1", "large", 100).user("<system-reminder>idle</system-reminder>");
    let record = exported(&old, "s1");
    new.write("in.jsonl", record.to_string());
    new.ok(&["import", "in.jsonl"]);
    let imported = exported(&new, "s1");
    assert_eq!(record["requests"][0]["output"], 100);
    for part in ["messages", "requests", "tokens", "message_count"] {
        assert_eq!(imported[part], record[part]);
    }
}

#[test]
fn a_title_is_the_first_line_that_says_something() {
    let home = Home::new();
    Claude::new(&home, "plan")
        .user("Implement the following plan:\n\n# Retry failed uploads\n\nSteps");
    Claude::new(&home, "greeting").user("hi").assistant("Hello.").user("why is the build slow?");
    assert_eq!(home.session("plan")["title"], "Retry failed uploads");
    assert_eq!(home.session("greeting")["title"], "why is the build slow?");
}

#[test]
fn a_project_is_named_rightly_on_windows_and_in_a_worktree_that_is_gone() {
    let home = Home::new();
    Claude::new(&home, "windows")
        .cwd(r"D:\code\shop")
        .user("grow it")
        .edit(r"D:\code\shop\src\pool.py", "size = 20");
    Claude::new(&home, "worktree").cwd("/gone/shop/.worktrees/2").user("shrink it");
    assert_eq!(
        ["windows", "worktree"].map(|id| home.session(id)["project"].take()),
        ["shop", "shop"]
    );
    assert_eq!(
        home.json(&["blame", "src/pool.py", "--all-projects"])[0]["session"]["id"],
        "windows"
    );
}

#[test]
fn one_time_in_the_future_does_not_pin_a_session_to_the_top() {
    let home = Home::new();
    Claude::new(&home, "old")
        .user("one")
        .at("2099-03-02T09:00:00Z")
        .user("two")
        .at("2026-03-02T10:00:00Z")
        .user("three");
    Claude::new(&home, "new").at("2026-06-01T09:00:00Z").user("four");
    assert_eq!(home.list(&[]), ["new", "old"]);
}
