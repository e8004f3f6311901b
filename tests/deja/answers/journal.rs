//! `deja log`.

use insta::assert_snapshot;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{each, ids};
use crate::support::{Claude, Codex, Home};

/// A prompt at each of these times of 2026-03-02, in UTC.
fn prompts(session: &Claude, times: &[&str]) {
    for time in times {
        session.at(&format!("2026-03-02T{time}:00Z")).user(&format!("work at {time}"));
    }
}

fn entries(journal: &Value) -> Value {
    let projects = journal["days"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|day| day["projects"].as_array().unwrap());
    projects.flat_map(|project| project["sessions"].as_array().unwrap().clone()).collect()
}

#[test]
fn a_day_has_its_projects_files_commits_and_pull_requests() {
    let home = Home::new();
    Claude::new(&home, "pool")
        .user("limit the pool")
        .edit("/work/shop/src/pool.py", "size = 5")
        .edit("/work/shop.worktrees/limit/src/pool.py", "size = 6")
        .edit("/tmp/try.py", "print(5)")
        .command("git commit -m 'Limit the pool'", "[main 1e610df] Limit the pool", 0)
        .command("git commit --amend --no-edit", "[main 76608be] Limit the pool", 0)
        .command("git commit -m Broken", "the hook says no", 1)
        .command("git commit -qm 'Note *why*'", "", 0)
        .at("2026-03-02T09:12:00Z")
        .command("gh pr create --title Pool", "https://example.com/acme/shop/pull/7", 0);
    Codex::new(&home, "tax")
        .cwd("/work/billing")
        .at("2026-03-02T14:00:00Z")
        .user("round <b>the</b> tax")
        .edit("tax.py", "x");

    assert_snapshot!(home.ok(&["log", "2026-03-02"]).stdout, @r"
    Monday 2026-03-02  12m

      shop  12m
        09:00–09:12  limit the pool
                     claude · 12m · pool
                     files  pool.py
                     commit 76608be Limit the pool
                     commit Note *why*
                     PR     #7 Pool

      billing  <1m
        14:00–14:00  round <b>the</b> tax
                     codex · <1m · tax
                     files  tax.py
    ");
    assert_snapshot!(home.ok(&["log", "2", "march", "2026", "--format", "md"]).stdout, @r"
    ## Monday 2026-03-02 (12m)

    ### shop (12m)

    - 09:00–09:12 limit the pool (12m, claude)
      - Files: `src/pool.py`
      - Commit `76608be`: Limit the pool
      - Commit: Note \*why\*
      - Pull request [#7](https://example.com/acme/shop/pull/7): Pool

    ### billing (<1m)

    - 14:00–14:00 round \<b\>the\</b\> tax (<1m, codex)
      - Files: `tax.py`
    ");
    let pool = &entries(&home.json(&["log", "2026-03-02"]))[0];
    assert_eq!((&pool["files"], &pool["commits"]), (&json!(["src/pool.py"]), &json!(["76608be"])));
    assert_eq!(pool["pull_requests"][0]["number"], 7);
}

#[test]
fn breaks_do_not_count_and_parallel_sessions_count_once() {
    let home = Home::new();
    prompts(&Claude::new(&home, "a"), &["09:00", "09:10", "09:20", "13:00", "13:05"]);
    prompts(&Claude::new(&home, "b"), &["09:15", "09:30"]);
    prompts(&Claude::new(&home, "c").cwd("/work/billing"), &["09:25", "09:35"]);
    let journal = home.json(&["log", "2026-03-02"]);
    assert_eq!(each(&entries(&journal), "/active_seconds"), ["1500", "900", "600"]);
    assert_eq!(each(&journal["days"][0]["projects"], "/active_seconds"), ["2100", "600"]);
    assert_eq!(journal["days"][0]["active_seconds"], 2400);
}

#[test]
fn a_session_is_split_at_local_midnight() {
    let mut home = Home::new();
    let session = Claude::new(&home, "late");
    session.at("2026-03-02T22:50:00Z").user("add a pool").edit("pool.py", "x");
    session.at("2026-03-02T23:04:00Z").user("ok").user("now a cache").edit("cache.py", "y");
    assert_eq!(each(&home.json(&["log", "2026-03"])["days"], "/date"), ["2026-03-02"]);

    home.set("TZ", "CET-1");
    let journal = home.json(&["log", "2026-03"]);
    assert_eq!(each(&journal["days"], "/date"), ["2026-03-02", "2026-03-03"]);
    assert_eq!(each(&journal["days"], "/active_seconds"), ["600", "243"]);
    assert_eq!(each(&entries(&journal), "/files/0"), ["pool.py", "cache.py"]);
    home.ok(&["log", "2026-03-02"]).assert_says("23:50–24:00  add a pool");
    home.ok(&["log", "2026-03-03"]).assert_says("asked  now a cache");
}

#[test]
fn a_subagents_work_is_its_parents_and_a_copy_counts_once() {
    let home = Home::new();
    let parent = Claude::new(&home, "parent").user("add a pool");
    parent.subagent("helper").user("write it").edit("pool.py", "x");
    let copied = std::fs::read_to_string(parent.path()).unwrap();
    home.write(
        ".claude/projects/-work-shop/resumed.jsonl",
        copied.replace(r#":"parent""#, r#":"resumed""#),
    );
    Claude::new(&home, "resumed").at("2026-03-04T09:00:00Z").user("carry on with it");

    let day = entries(&home.json(&["log", "2026-03-02"]));
    assert_eq!(ids(&day), ["parent"]);
    assert_eq!(day[0]["files"], json!(["pool.py"]));
    assert_eq!(ids(&entries(&home.json(&["log", "2026-03-02", "--all"]))).len(), 2);
}

#[test]
fn it_is_today_unless_a_time_or_a_filter_says_otherwise() {
    let home = Home::new();
    prompts(&Claude::new(&home, "old"), &["09:00", "12:00"]);
    let run = home.ok(&["log"]);
    run.assert_says("no session was active in that time");
    run.assert_says("`deja log 2026-03-02` shows the latest day");

    Codex::new(&home, "new").at(&Timestamp::now().to_string()).user("go");
    let found = |arguments: &[&str]| ids(&entries(&home.json(&[&["log"], arguments].concat())));
    assert_eq!(found(&["2d"]), ["new"]);
    assert_eq!(found(&["--since", "2026-03-01"]), ["old", "new"]);
    assert_eq!(found(&["--since", "2026-03-01", "-n", "1"]), ["new"]);
    assert_eq!(found(&["--since", "2026-03-01", "--agent", "claude"]), ["old"]);
    assert_eq!(found(&["--session", "old"]), ["old"]);
    let morning = home.json(&["log", "2026-03-02", "--until", "2026-03-02T10:00"]);
    assert_eq!(each(&entries(&morning), "/ended"), ["2026-03-02T09:00:00Z"]);
    home.run(&["log", "rotation"]).assert_says("`rotation` is not a time");
}
