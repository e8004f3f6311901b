use serde_json::json;

use super::each;
use crate::support::{Claude, Codex, Home, NOTHING};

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
fn frequent_and_recent_commands_come_first() {
    let home = Home::new();
    let run = |id, days: i64, line, times| {
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        let session = Codex::new(&home, id).at(&time.to_string());
        (0..times).for_each(|_| _ = session.command(line, "done", 0));
    };
    run("abandoned", 700, "fab deploy", 4);
    run("usual", 10, "make deploy", 3);
    run("once", 1, "./deploy.sh --dry-run", 1);
    assert_eq!(commands(&home, "deploy"), ["make deploy", "./deploy.sh --dry-run", "fab deploy"]);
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

#[test]
fn text_that_a_command_carries_is_not_what_it_runs() {
    let home = Home::new();
    let session = Claude::new(&home, "s1");
    for line in [
        "git commit -m deploy",
        "git commit -m \"$(cat <<'EOF'\nDon't\ndeploy\nEOF\n)\"",
        "cat > notes <<EOF\nmake deploy\nEOF",
        "gh pr create --title deploy --body 'make deploy'",
        "gh api repos/shop/deploy/pulls -f body=deploy",
        "echo deploy && make # deploy",
        "python -c 'import deploy'",
        "grep -r deploy . | wc",
        "rm -r deploy; git add deploy; prettier docs/deploy.md",
    ] {
        session.command(line, "done", 0);
    }
    assert_eq!(commands(&home, "deploy"), NOTHING);
    assert_eq!(commands(&home, "grep"), ["grep -r deploy ."]);
    session.command("bash -lc 'python scripts/deploy.py'", "done", 0);
    assert_eq!(commands(&home, "deploy"), ["python scripts/deploy.py"]);
}

#[test]
fn each_part_of_a_line_is_counted_on_its_own() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .command("make fmt && make lint 2>&1 | tail", "fine", 0)
        .command("make fmt && make lint", "line too long", 2)
        .command("make fmt", "fine", 0)
        .command("source .venv/bin/activate && ls && pytest -q", "1 passed", 0)
        .command("OUT=dist; tar cf $OUT.tar $OUT", "done", 0);
    let found = home.json(&["how", "format the code"]);
    assert_eq!(each(&found["hits"], "/command"), ["make fmt"]);
    assert_eq!(
        (&found["hits"][0]["successes"], &found["hits"][0]["failures"]),
        (&2.into(), &0.into())
    );
    assert_eq!(commands(&home, "run the tests"), ["source .venv/bin/activate && pytest -q"]);
    assert_eq!(commands(&home, "tar"), ["OUT=dist; tar cf $OUT.tar $OUT"]);
}

#[test]
fn runs_that_differ_only_in_their_text_are_one_command() {
    let home = Home::new();
    Claude::new(&home, "s1").command("gh pr create --title 'Add a pool'", "done", 0).command(
        "gh pr create --title 'Drop the pool'",
        "done",
        0,
    );
    assert_eq!(commands(&home, "open a pull request"), ["gh pr create --title 'Drop the pool'"]);
}

#[test]
fn a_server_is_started_by_the_command_that_ran_until_it_was_stopped() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user("start the dev server")
        .command("pkill -f 'npm run dev'; kill 4242", "done", 0)
        .command("yarn dev", "error: no such script", 1)
        .command("npm run dev", "ready on port 3000", 143);
    assert_eq!(commands(&home, "start the dev server"), ["npm run dev"]);
}

#[test]
fn a_prompt_that_only_mentions_the_task_does_not_ask_for_it() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user(
            "since last week's deploy the avatars are blurred, so please resize all of them again",
        )
        .command("./resize.sh", "done", 0);
    assert_eq!(commands(&home, "deploy"), NOTHING);
}

#[test]
fn a_word_counts_most_in_the_name_of_a_command() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .command("gh pr view --json mergedAt", "done", 0)
        .command("gh pr view --json mergedAt", "done", 0)
        .command("gh pr merge --help", "done", 0)
        .command("gh pr merge 7 --squash --delete-branch", "done", 0);
    assert_eq!(
        commands(&home, "merge a pull request"),
        ["gh pr merge 7 --squash --delete-branch", "gh pr view --json mergedAt"]
    );
}

#[test]
fn a_command_that_reverses_the_task_comes_last() {
    let home = Home::new();
    Claude::new(&home, "s1").command("git stash --include-untracked", "done", 0).command(
        "git stash pop",
        "done",
        0,
    );
    assert_eq!(commands(&home, "stash"), ["git stash --include-untracked", "git stash pop"]);
}
