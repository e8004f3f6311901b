use std::fs::File;

use serde_json::json;

use super::{each, github_token, ids};
use crate::support::{Claude, Hermes, Home, NOTHING};

const ERROR: &str =
    "/work/shop/db.py:41: OperationalError: no server at 10.0.0.7:5432 after 3 tries";
const ELSEWHERE: &str =
    "src/app/store.py:7: OperationalError: no server at db.internal:6543 after 12 tries";

#[test]
fn it_shows_what_was_done_until_the_error_went_away() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user("run the tests")
        .edit("before.py", "too early")
        .command("pytest -q", &format!("collected 3 items\n{ERROR}"), 1)
        .command("docker compose up -d db", "started", 0)
        .command("pytest -q", "KeyError: 'port'", 1)
        .edit("settings.py", "PORT = 5432")
        .command("cd /work/shop && pytest -q 2>&1 | tail -5", "3 passed", 0)
        .edit("after.py", "too late");

    let hit = home.json(&["fix", ELSEWHERE])["hits"][0].take();
    assert_eq!((&hit["outcome"], &hit["line"]), (&json!("fixed"), &json!(ERROR)));
    assert_eq!(hit["command"]["text"], "pytest -q");
    assert_eq!(each(&hit["steps"], "/text"), ["docker compose up -d db"]);
    assert_eq!((&hit["remedy"], &hit["steps_total"]), (&json!("command"), &json!(3)));
    let run = home.ok(&["fix", ELSEWHERE]);
    for line in
        ["failed    pytest -q", "ran       docker", "2 other steps not shown", "passed    cd "]
    {
        run.assert_says(line);
    }
    assert_eq!(
        ids(&home.json(&["fix", "OperationalError: no server after at tries"])["hits"]),
        NOTHING
    );
}

#[test]
fn fixes_come_before_failures_and_those_before_mere_sightings() {
    let home = Home::new();
    Hermes::new(&home)
        .session("fixed")
        .command("fixed", "make", ERROR, 2)
        .command("fixed", "make", "", 0);
    let later = |id, day| Claude::new(&home, id).at(&format!("2026-04-0{day}T09:00:00Z"));
    later("unfixed", 1)
        .command("make", ERROR, 2)
        .command("make clean", "fine", 0)
        .command("ls", "db.py", 0);
    later("read", 2).command("cat log | head", ERROR, 0).command("cat log | head", "quiet", 0);
    later("pasted", 3)
        .user(&format!("why?\n{ERROR}"))
        .edit("db.py", "x")
        .user("next")
        .edit("other.py", "x");

    let found = home.json(&["fix", ELSEWHERE, "--all"]);
    assert_eq!(ids(&found["hits"]), ["fixed", "unfixed", "pasted", "read"]);
    assert_eq!(each(&found["hits"], "/outcome"), ["fixed", "unfixed", "seen", "seen"]);
    assert_eq!(each(&found["hits"][1]["afterwards"], "/text"), ["make clean"]);
    assert_eq!(each(&found["hits"][2]["afterwards"], "/path"), ["db.py"]);
    let second = home.json(&["fix", ELSEWHERE, "--offset", "1", "-n", "1"]);
    assert_eq!((ids(&second["hits"]), &second["total"]), (vec!["unfixed".to_owned()], &json!(4)));
}

#[test]
fn another_name_in_quotes_is_taken_only_for_want_of_the_same_one() {
    let home = Home::new();
    for module in ["yaml", "jinja2"] {
        let error = format!("ModuleNotFoundError: No module named '{module}'");
        Claude::new(&home, module).command("python app.py", &error, 1);
    }
    let fix = |error| home.json(&["fix", error]);
    assert_eq!(ids(&fix("No module named 'yaml'")["hits"]), ["yaml"]);
    assert_eq!(fix("No module named 'toml'")["tier"], "close");
    Claude::new(&home, "go").command("go vet", "a.go:1:2: declared and not used: size", 1);
    assert_eq!(ids(&fix("declared and not used: err")["hits"]), ["go"]);
    home.ok(&["fix", "No module named 'toml'"]).assert_says("only with other names");
}

#[test]
fn a_pipe_that_hides_the_exit_code_makes_no_success() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .command("cargo test 2>&1 | tail", "error[E0433]: failed to resolve: no `Pool`", 0)
        .edit("lib.rs", "use db::Pool;")
        .command("cargo test 2>&1 | tail", "test result: FAILED. 1 passed; 1 failed", 0)
        .edit("lib.rs", "const SIZE: u8 = 2;")
        .command("cargo test 2>&1 | tail", "test result: ok. 2 passed; 0 failed", 0);
    let hit = home.json(&["fix", "error[E0433]: failed to resolve"])["hits"][0].take();
    assert_eq!(each(&hit["steps"], "/text"), ["+use db::Pool;"]);
    assert_eq!(hit["steps_total"], 3);
}

#[test]
fn of_commands_run_at_once_it_takes_the_one_that_printed_the_error() {
    let home = Home::new();
    let call = |id| json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}});
    let result = |id, output: &str| json!({"type": "tool_result", "tool_use_id": id, "content": format!("Exit code 1\n{output}"), "is_error": true});
    Claude::new(&home, "s1")
        .message("assistant", json!([call("migrate"), call("lint")]))
        .message("user", json!([result("migrate", ERROR), result("lint", "line too long")]));
    assert_eq!(home.json(&["fix", ERROR])["hits"][0]["command"]["text"], "migrate");
}

#[test]
fn the_error_is_picked_from_a_log_on_standard_input() {
    let home = Home::new();
    let error = format!("fatal: bad token {} for origin", github_token());
    Claude::new(&home, "s1").command("git push", &error, 128);
    let log = format!(
        "\u{feff}Pushing\r\n\r\n\u{1b}[31m{error}\u{1b}[0m\r\nmake: *** [push] Error 1\r\n"
    );
    let fix = |input: &[u8]| {
        let input = File::open(home.write("log", input)).unwrap();
        home.finished(home.deja(&["fix"]).stdin(input).output().unwrap())
    };
    let run = fix(&[log.as_bytes(), b"\xff"].concat());
    run.assert_says("looked for: fatal: bad token [redacted:github-token] for origin");
    run.assert_says("failed    git push");
    fix(b"\n").assert_says("there is no error to look for");
    fix(b"/tmp/x:12 0x1f").assert_says("the error has no words");
}

#[test]
fn a_change_ranks_above_a_guess_and_that_above_a_retry() {
    let home = Home::new();
    let failing = |id, day| {
        let session = Claude::new(&home, id).at(&format!("2026-04-0{day}T09:00:00Z"));
        session.command("bun test", "error: Cannot find module 'quokka'", 1);
        session
    };
    failing("changed", 1).command("bun install", "done", 0).command("bun test", "3 pass", 0);
    failing("guess", 2).edit("app.ts", "let a;").command("bun test", "3 pass", 0);
    failing("retried", 3)
        .command("git log", "a1", 0)
        .command("git commit -am wip", "done", 0)
        .edit("README.md", "A shop")
        .command("bun test", "3 pass", 0);
    let hits = home.json(&["fix", "Cannot find module"])["hits"].take();
    assert_eq!(ids(&hits), ["changed", "guess", "retried"]);
    assert_eq!(each(&hits, "/remedy"), ["command", "unclear", "retry"]);
    assert_eq!(hits[2]["steps"], json!([]));
}

#[test]
fn only_edits_that_have_to_do_with_the_error_are_credited() {
    let home = Home::new();
    let log = "[lint] db/pool.go:9:2: undefined: maxSize\n[lint] web/cart.go:3:1: line is too long\n[lint] ERROR task failed";
    Claude::new(&home, "s1")
        .command("mise run fmt && mise run lint | tail", log, 0)
        .edit("web/cart.go", "// short")
        .edit("db/limits.go", "const maxSize = 9")
        .edit("other.go", "const maxSizeOfCart = 9")
        .command("mise run fmt", "done", 0)
        .command("mise run lint", "0 issues", 0);
    for (error, path) in
        [("undefined: maxSize", "db/limits.go"), ("line is too long", "web/cart.go")]
    {
        let hit = home.json(&["fix", error])["hits"][0].take();
        assert_eq!(each(&hit["steps"], "/path"), [path]);
        assert_eq!(hit["success"]["text"], "mise run lint");
    }
}

#[test]
fn a_missing_program_is_fixed_only_by_a_run_of_it() {
    let home = Home::new();
    let error = "zsh: command not found: staticcheck";
    Claude::new(&home, "s1")
        .command("staticcheck --version; golangci-lint linters", error, 127)
        .edit("a.go", "//nolint:staticcheck")
        .command("golangci-lint linters", "govet", 0);
    assert_eq!(home.json(&["fix", error])["hits"][0]["outcome"], "unfixed");
}

#[test]
fn a_built_in_type_links_no_edit_to_an_error() {
    let home = Home::new();
    let error = "api.ts(26,9): error TS2322: Type 'unknown' is not assignable to type 'string'.";
    Claude::new(&home, "s1")
        .command("npx tsc", error, 2)
        .edit("auth.ts", "const user = {} as unknown")
        .command("npx prisma generate", "done", 0)
        .command("npx tsc", "", 0);
    assert_eq!(home.json(&["fix", error])["hits"][0]["remedy"], "unclear");
}

#[test]
fn an_attempt_that_left_the_error_is_not_the_fix() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .command("pytest", ERROR, 1)
        .edit("db.py", "TRIES = 9")
        .command("pytest", ERROR, 1)
        .edit("db.py", "HOST = 'db'")
        .command("pytest", "KeyError: 'port'", 1);
    let hit = home.json(&["fix", ERROR])["hits"][0].take();
    assert_eq!((&hit["outcome"], &hit["remedy"]), (&json!("unfixed"), &json!("edit")));
    assert_eq!(each(&hit["afterwards"], "/text"), ["+HOST = 'db'"]);
}

#[test]
fn a_corrected_command_is_a_fix_and_another_test_or_script_is_not() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .command("git push", "fatal: the branch has no upstream", 128)
        .edit("app.py", "pass")
        .command("git push -u origin pool", "done", 0)
        .command("pytest -k pool", ERROR, 1)
        .edit("db.py", "pass")
        .command("pytest tests/cart.py", "1 passed", 0)
        .command("make", "no compiler is set", 2)
        .command("export CC=cc; make", "done", 0)
        .command("python -c 'import yaml'", "No module named yaml", 1)
        .command("python -c 'print(1 + 1)'", "2", 0);
    home.ok(&["fix", "has no upstream"]).assert_says("fixed by changing the command");
    assert_ne!(home.json(&["fix", "no compiler is set"])["hits"][0]["remedy"], "retry");
    for error in [ERROR, "No module named yaml"] {
        assert_eq!(home.json(&["fix", error])["hits"][0]["outcome"], "unfixed");
    }
}
