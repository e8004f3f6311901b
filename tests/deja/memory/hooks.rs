//! `hook-memory`, called as the agents call it.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{about_the_pool, output_in, session_in};
use crate::support::{Home, Remains, eventually};

const PROMPT: &str = "why does the walrus connection pool leak?";

/// A busy machine must not make a hook give up.
fn home_with_history() -> Home {
    let mut home = Home::new();
    home.set("DEJA_HOOK_DEADLINE_MS", "60000");
    about_the_pool(&session_in(&home, "shop", "s1"));
    home.ok(&["index"]);
    home
}

/// Standard input stays open until the hook has ended, as with some agents.
#[track_caller]
fn run_hook(home: &Home, flags: &[&str], input: &str) -> String {
    let mut command = home.deja(&[&["hook-memory", "claude"], flags].concat());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut hook = command.spawn().unwrap();
    let mut stdin = hook.stdin.take().unwrap();
    // A hook that does not understand its flags has ended already.
    let _ = stdin.write_all(input.as_bytes());
    let run = home.finished(hook.wait_with_output().unwrap());
    assert_eq!((run.code, &run.stderr[..]), (Some(0), ""));
    run.stdout
}

/// What the hook adds to that session of the project.
#[track_caller]
fn addition(home: &Home, project: &str, session: &str, mut event: Value) -> String {
    (event["session_id"], event["cwd"]) = (json!(session), json!(home.path(project)));
    let output = run_hook(home, &["--no-refresh"], &event.to_string());
    if output.is_empty() {
        return output;
    }
    let output = serde_json::from_str::<Value>(&output).unwrap()["hookSpecificOutput"].take();
    assert_eq!(output["hookEventName"], event["hook_event_name"]);
    output["additionalContext"].as_str().unwrap().to_owned()
}

fn start(source: &str) -> Value {
    json!({"hook_event_name": "SessionStart", "source": source})
}

fn prompt(text: &str) -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "prompt": text})
}

#[test]
fn a_session_gets_the_brief_once_and_each_hit_once() {
    let home = home_with_history();
    let brief = addition(&home, "shop", "new", start("startup"));
    assert!(
        brief.starts_with("<deja-recall>\n") && brief.contains("## Recent sessions"),
        "{brief}"
    );
    assert_eq!(addition(&home, "shop", "new", start("resume")), "");
    assert_eq!(addition(&home, "shop", "new", prompt("yes, commit it")), "");
    let recalled = addition(&home, "shop", "new", prompt(PROMPT));
    assert!(recalled.contains("deja show claude:s1"), "{recalled}");
    assert_eq!(addition(&home, "shop", "new", prompt(PROMPT)), "");
    assert!(addition(&home, "shop", "another", prompt(PROMPT)).contains("deja show claude:s1"));

    assert_eq!(addition(&home, "shop", "s1", prompt(PROMPT)), "", "it is the calling session");
    assert_eq!(addition(&home, "blog", "elsewhere", prompt(PROMPT)), "");
}

#[test]
fn after_a_compaction_a_session_gets_its_own_work_back() {
    let home = home_with_history();
    session_in(&home, "shop", "long")
        .user("add coupons")
        .command("make narwhal", "no rule", 2)
        .edit(home.path("shop/coupons.py").to_str().unwrap(), "RATE = 5")
        .command("pytest -q tests/coupons", "3 passed", 0);
    home.ok(&["index"]);
    let text = addition(&home, "shop", "long", start("compact"));
    assert!(text.contains("`pytest -q tests/coupons`") && text.contains("`coupons.py`"), "{text}");
    assert!(!text.contains("narwhal"), "{text}");
}

#[test]
fn what_was_added_can_be_seen_until_a_forget_and_is_never_found_again() {
    let home = home_with_history();
    let added = addition(&home, "shop", "new", prompt(PROMPT));
    assert_eq!(home.json(&["hook-log"])["additions"][0]["text"], added);
    let context = json!({"type": "hook_additional_context", "content": [added]});
    session_in(&home, "shop", "new")
        .user("go on")
        .record(json!({"type": "attachment", "attachment": context}));
    assert_eq!(home.search(&["sockets"]), ["s1"]);

    home.ok(&["forget", "s1", "new", "--yes"]);
    assert_eq!(home.json(&["hook-log"])["additions"], json!([]));
    Remains::of(&home).assert_none("walrus");
}

#[test]
fn a_hook_is_silent_about_what_new_settings_hide() {
    let home = home_with_history();
    home.write(".config/deja/deja.toml", "exclude_projects = ['shop']");
    assert_eq!(addition(&home, "shop", "new", prompt(PROMPT)), "");
}

#[test]
fn a_hook_succeeds_in_silence_whatever_is_wrong() {
    let mut home = home_with_history();
    home.set("DEJA_HOOK_DEADLINE_MS", "200");
    for input in ["", "{\"hook_event_name\": ", "[]", "not JSON"] {
        assert_eq!(run_hook(&home, &["--no-refresh"], input), "");
    }
    assert_eq!(run_hook(&home, &["--from-a-later-deja"], ""), "");
    for file in [".config/deja/deja.toml", ".local/share/deja/archive.sqlite"] {
        let home = home_with_history();
        home.write(file, "damaged");
        assert_eq!(addition(&home, "shop", "new", prompt(PROMPT)), "");
    }
    assert_eq!(addition(&Home::new(), "shop", "new", prompt(PROMPT)), "");
}

#[test]
fn a_hook_answers_while_another_process_writes() {
    let home = home_with_history();
    let lock = File::open(home.path(".local/share/deja/archive.lock")).unwrap();
    lock.lock().unwrap();
    assert!(addition(&home, "shop", "new", prompt(PROMPT)).contains("claude:s1"));
}

#[test]
fn the_end_of_a_turn_archives_it_in_the_background() {
    let home = home_with_history();
    session_in(&home, "blog", "s2").user("write about narwhals");
    let stop = json!({"hook_event_name": "Stop", "session_id": "s2"});
    assert_eq!(run_hook(&home, &[], &stop.to_string()), "");
    let mut sessions = 0..;
    eventually("the brief has the new session", || {
        let session = sessions.next().unwrap().to_string();
        addition(&home, "blog", &session, start("startup")).contains("narwhals")
    });
}

#[test]
fn the_hooks_that_deja_vu_left_stay_silent() {
    let home = home_with_history();
    for hook in ["hook-context", "hook-prompt"] {
        assert_eq!(output_in(&home, "shop", &[hook]), "");
    }
}
