use serde_json::json;

use super::each;
use crate::support::{Claude, Codex, Home};

fn commands(home: &Home, what: &str) -> Vec<String> {
    each(&home.json(&["how", what])["hits"], "/command")
}

#[test]
fn only_commands_that_really_succeeded_count() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .command("npm test", "no such script", 1)
        .command("go test ./... | tail", "FAIL\tshop 0.2s", 0)
        .command("cargo test", "error: no", 101)
        .command("cargo test", "ok", 0)
        .command("cd api && cargo test 2>&1 | tail -3", "test result: ok. 2 passed; 0 failed", 0);
    let found = home.json(&["how", "do", "I", "run", "the", "tests"]);
    assert_eq!(each(&found["hits"], "/command"), ["cargo test"]);
    assert_eq!(found["hits"][0]["folders"], json!(["/work/shop/api", "/work/shop"]));
    home.ok(&["how", "test"]).assert_says("worked    2 of 3 times");
}

#[test]
fn frequent_and_recent_commands_come_first_and_mere_looking_last() {
    let home = Home::new();
    let run = |id, days: i64, line, times| {
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        let session = Codex::new(&home, id).at(&time.to_string());
        (0..times).for_each(|_| _ = session.command(line, "done", 0));
    };
    run("abandoned", 700, "fab deploy", 4);
    run("usual", 10, "make deploy", 3);
    run("once", 1, "./deploy.sh --dry-run", 1);
    run("looking", 0, "grep -r deploy .", 5);
    assert_eq!(
        commands(&home, "deploy"),
        ["make deploy", "./deploy.sh --dry-run", "fab deploy", "grep -r deploy ."]
    );
}

#[test]
fn a_task_is_found_by_the_prompt_that_asked_for_it() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user("please migrate the database")
        .command("ls", "alembic.ini", 0)
        .command("ls -la", "alembic.ini", 0)
        .command("deja how migrate", "nothing", 0)
        .command("alembic upgrade head", "done", 0)
        .user("and format the code")
        .command("ruff format", "done", 0);
    assert_eq!(commands(&home, "migrating the database"), ["alembic upgrade head"]);
    home.ok(&["how", "migrate database"]).assert_says("no command has every word");
    assert_eq!(commands(&home, "ls -la"), ["ls -la"]);
    home.ok(&["how", "walrus"]).assert_says("no session has a command that succeeded for this");
    home.run(&["how", "?"]).assert_says("there is nothing to look for");
}
