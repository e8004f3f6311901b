//! `blame`, `restore`, `fix`, `how`, `ctx`, `handoff` and `secrets`.

mod blame;
mod commits;
mod digest;
mod fix;
mod how;
mod journal;
mod restore;
mod secrets;

use std::fs;

use serde_json::Value;

use crate::support::{Claude, Home};

/// Each command, with arguments that find the session of [`eventful`].
const QUESTIONS: [&[&str]; 5] = [
    &["blame", "pool.py"],
    &["fix", "walrus pool exhausted"],
    &["how", "pytest"],
    &["ctx", "walrus"],
    &["secrets"],
];

/// A session with something for every answer, and `extra` in each of its texts.
fn eventful(session: &Claude, extra: &str) {
    session
        .user(&format!("mend the walrus {extra} with {}", github_token()))
        .command(&format!("pytest {extra}"), &format!("Error: walrus pool exhausted {extra}"), 1)
        .edit(&format!("a{extra}/pool.py"), &format!("size = 9 {extra}"))
        .command(&format!("pytest {extra}"), "1 passed", 0)
        .title(&format!("Pool {extra}"));
}

fn github_token() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    format!("ghp_{}", String::from_iter((0..36).map(|_| random.alphanumeric())))
}

/// One field of each hit, as text.
fn each(hits: &Value, pointer: &str) -> Vec<String> {
    let field = |hit: &Value| match hit.pointer(pointer).unwrap() {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    hits.as_array().unwrap().iter().map(field).collect()
}

fn ids(hits: &Value) -> Vec<String> {
    each(hits, "/session/id")
}

#[test]
fn json_has_one_shape_on_a_first_run_and_beside_a_broken_store() {
    let home = Home::new();
    for is_broken in [false, true] {
        if is_broken {
            home.write(".hermes/state.db", "this is no database, whatever its name says");
        }
        assert_eq!(home.json(QUESTIONS[0]), serde_json::json!([]));
        for question in &QUESTIONS[1..] {
            let document = home.json(question);
            assert_eq!((&document["schema_version"], &document["total"]), (&2.into(), &0.into()));
            assert!(document["hits"] == serde_json::json!([]) || document["markdown"] == "");
        }
    }
    home.ok(&["how", "--json", "pytest"]).assert_says("warning: ");
}

#[test]
fn no_answer_acts_on_a_terminal() {
    let home = Home::new();
    let hostile = "\u{9b}2J\u{202e}x\u{7}\ry";
    eventful(&Claude::new(&home, "s1").cwd(format!("/work/{hostile}")), hostile);
    Claude::new(&home, "s1").command("git commit", &format!("[main 76608be] {hostile}"), 0);
    let others: [&[&str]; 3] = [
        &["handoff", "s1", "--to", "codex"],
        &["log", "2026-03-02"],
        &["blame", "--commit", "76608be"],
    ];
    for question in QUESTIONS.into_iter().chain(others) {
        for format in [&[][..], &["--json"]] {
            let run = home.ok(&[question, format].concat());
            assert!(run.stdout.contains("s1"), "{question:?}\n{run}");
            let acts =
                |letter: char| letter == '\u{202e}' || (letter.is_control() && letter != '\n');
            assert!(!run.to_string().contains(acts), "{question:?}\n{run}");
        }
    }
}

#[test]
fn filters_exclusions_and_forgetting_hold_for_every_answer() {
    let home = Home::new();
    eventful(&Claude::new(&home, "only-one"), "");
    let finding = |flags: &[&str]| {
        let finds =
            |question: &&&[&str]| home.ok(&[question, flags].concat()).stdout.contains("only-one");
        QUESTIONS.iter().filter(finds).count()
    };
    assert_eq!(finding(&["--harness", "claude", "--project", "shop"]), QUESTIONS.len());
    assert_eq!(finding(&["--agent", "codex"]), 0);

    home.write(".config/deja/deja.toml", "exclude_projects = ['shop']");
    assert_eq!(finding(&[]), 0);
    home.run(&["handoff", "only-one"]).assert_says("no session is called");
    home.write(".config/deja/deja.toml", "");
    home.ok(&["forget", "only-one"]);
    assert_eq!(finding(&[]), 0);
}

#[test]
fn answers_need_no_other_program_and_mend_a_damaged_index() {
    let mut home = Home::new();
    home.set("PATH", "");
    eventful(&Claude::new(&home, "only-one"), "");
    for question in QUESTIONS {
        home.ok(&["index"]);
        for file in fs::read_dir(home.path(".cache/deja/index")).unwrap().flatten() {
            if file.path().extension().is_some_and(|extension| extension == "segment") {
                fs::write(file.path(), "damaged").unwrap();
            }
        }
        home.ok(question).assert_says("only-one");
    }
}

#[test]
fn dejas_own_answers_are_not_taken_for_history() {
    let home = Home::new();
    eventful(&Claude::new(&home, "source"), "");
    let asking = Claude::new(&home, "asking").at("2026-03-09T09:00:00Z").user("go");
    for question in QUESTIONS {
        let (text, json) =
            (home.ok(question).stdout, home.ok(&[question, &["--json"]].concat()).stdout);
        asking
            .command(&format!("deja {}", question.join(" ")), &text, 0)
            .command("./ask.sh", &json, 0);
    }
    asking.user(&home.ok(&["ctx", "source"]).stdout).user(&home.ok(&["handoff", "source"]).stdout);
    assert_eq!(home.search(&["walrus"]), ["source"]);
    assert_eq!(ids(&home.json(QUESTIONS[1])["hits"]), ["source"]);
    assert_eq!(each(&home.json(QUESTIONS[2])["hits"], "/command"), ["pytest"]);
}
