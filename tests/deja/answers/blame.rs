use std::fs;

use insta::assert_snapshot;

use super::{each, ids};
use crate::support::{Claude, Codex, Home, NOTHING, sorted};

/// A home whose `shop` is a repository that has `src/pool.py`.
fn with_repository() -> Home {
    let home = Home::new();
    fs::create_dir_all(home.path("shop/.git")).unwrap();
    home.write("shop/src/pool.py", "size = 20\r\ntimeout = 5\r\nretries = 3\r\n");
    home
}

#[test]
fn sessions_come_by_their_last_edit_with_the_prompts_that_led_to_it() {
    let home = Home::new();
    Claude::new(&home, "early")
        .user("add a connection pool")
        .edit("/work/shop/pool.py", "size = 5")
        .at("2026-03-20T09:00:00Z")
        .user("now the readme")
        .edit("/work/shop/README.md", "see pool.py");
    Codex::new(&home, "late")
        .at("2026-03-10T09:00:00Z")
        .user("make the pool bigger")
        .edit("pool.py", "size = 20")
        .user("should it time out?")
        .assistant("Shall I add that?")
        .user("Yes, please.")
        .edit("pool.py", "timeout = 5");
    Claude::new(&home, "reading").user("explain pool.py").command("cat pool.py", "size = 5", 0);

    let hits = home.json(&["blame", "/work/shop/pool.py"]);
    assert_eq!(ids(&hits), ["late", "early"]);
    assert_eq!(each(&hits, "/count"), ["2", "1"]);
    assert_eq!(each(&hits, "/prompt"), ["should it time out?", "add a connection pool"]);
    assert_eq!(hits[0]["snippets"][1], "make the pool bigger");
    let edit = &home.session("late")["messages"][hits[0]["at"].as_u64().unwrap() as usize - 1];
    assert_eq!(edit["text"], "+timeout = 5");

    let run = home.ok(&["blame", "/work/shop/pool.py", "-n", "1"]);
    run.assert_says("prompt    should it time out?");
    run.assert_says("2 sessions in all; --offset 1 shows the next");
}

#[test]
fn relative_paths_and_worktrees_match_but_namesakes_do_not() {
    let home = with_repository();
    let edit = |id, cwd, path| Codex::new(&home, id).cwd(home.path(cwd)).user("go").edit(path, "x");
    let pointer = format!("gitdir: {}/worktrees/w", home.path("shop/.git").display());
    for worktree in ["feature", "removed"] {
        home.write(format!("{worktree}/.git"), &pointer);
    }
    fs::create_dir_all(home.path("billing/.git")).unwrap();
    edit("from-root", "shop", "./src/pool.py");
    edit("from-src", "shop/src", "pool.py");
    edit("from-tests", "shop/tests", "../src/pool.py");
    edit("in-worktree", "feature", "src/pool.py");
    edit("in-removed", "removed", "src/pool.py");
    edit("in-inner", "shop/.claude/worktrees/gone", "src/pool.py");
    edit("moved", "old/shop", "src/pool.py");
    edit("no-other-repository", "billing", "src/pool.py");
    edit("no-other-folder", "shop/vendor", "src/pool.py");
    edit("no-other-file", "shop", "src/my_pool.py");
    home.ok(&["index"]);
    fs::remove_dir_all(home.path("removed")).unwrap();

    let matching =
        ["from-root", "from-src", "from-tests", "in-inner", "in-removed", "in-worktree", "moved"];
    for (folder, path) in
        [("shop", "src/pool.py"), ("shop/src", "pool.py"), ("feature", "src/pool.py")]
    {
        let output = home.deja(&["blame", "--json", path]).current_dir(home.path(folder)).output();
        let hits = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        assert_eq!(sorted(ids(&hits)), matching, "{path} in {folder}");
    }
    assert_eq!(ids(&home.json(&["blame", "~/shop/src/pool.py", "--all-projects"])).len(), 9);
}

#[test]
fn clones_are_known_by_their_origin_whatever_their_names() {
    let home = Home::new();
    for (clone, owner) in [("shop", "acme"), ("second", "acme"), ("gone/shop", "rival")] {
        let config = format!("[remote \"origin\"]\n\turl = git@example.com:{owner}/shop.git\n");
        home.write(format!("{clone}/.git/config"), config);
        Claude::new(&home, &clone.replace('/', "-")).cwd(home.path(clone)).edit("pool.py", "x");
    }
    home.ok(&["index"]);
    fs::remove_dir_all(home.path("gone")).unwrap();
    assert_eq!(sorted(ids(&home.json(&["blame", "~/shop/pool.py"]))), ["second", "shop"]);
}

#[test]
fn only_a_path_that_is_not_here_is_looked_for_in_other_projects() {
    let home = Home::new();
    Claude::new(&home, "s1").user("go").edit("/work/shop/Dockerfile", "FROM scratch");
    home.ok(&["blame", "Dockerfile"]).assert_says("edits of that path in any project");
    home.write("Dockerfile", "");
    assert_eq!(ids(&home.json(&["blame", "Dockerfile"])), NOTHING);
    assert_eq!(ids(&home.json(&["blame", "Dockerfile", "--project", "shop"])), ["s1"]);
}

#[test]
fn a_line_narrows_it_to_the_edits_that_wrote_that_line() {
    let home = with_repository();
    for (id, line) in [("sizing", "size = 20"), ("timing", "    timeout = 5")] {
        Claude::new(&home, id).cwd(home.path("shop")).user("go").edit("src/pool.py", line);
    }
    assert_eq!(ids(&home.json(&["blame", "shop/src/pool.py:2:7"])), ["timing"]);
    home.ok(&["blame", "shop/src/pool.py:3"]).assert_says("no recorded edit wrote that line");
    let change = serde_json::json!({"file_path": "src/pool.py", "old_string": "ies = 1", "new_string": "ies = 3"});
    Claude::new(&home, "part").cwd(home.path("shop")).user("go").tool("Edit", change, "ok", false);
    assert_eq!(ids(&home.json(&["blame", "shop/src/pool.py:3"])), ["part"]);
    assert_snapshot!(home.run(&["blame", "shop/src/pool.py:4"]), @r"
    error: ~/shop/src/pool.py has no line 4
    [exit 1]
    ");
    home.run(&["blame", "shop/src"]).assert_says("~/shop/src is a folder");
}

#[test]
fn a_line_comes_with_its_edit_and_the_agents_reason() {
    let home = with_repository();
    Claude::new(&home, "s1")
        .cwd(home.path("shop"))
        .user("checkout hangs")
        .assistant("Nothing limits the wait for a connection.")
        .edit("src/pool.py", "size = 20\ntimeout = 5\n")
        .assistant("Now the retries.")
        .edit("src/pool.py", "retries = 3\n");
    let hit = &home.json(&["blame", "shop/src/pool.py:2"])[0];
    assert_eq!(hit["edit"], "+size = 20\n+timeout = 5");
    home.ok(&["blame", "shop/src/pool.py:2"]).assert_says(
        "reason    Nothing limits the wait for a connection.\n  edit      +size = 20\n",
    );
}

#[test]
fn a_command_that_removed_or_moved_the_file_is_listed() {
    let home = Home::new();
    let session =
        |id, day| Claude::new(&home, id).at(&format!("2026-03-0{day}T09:00:00Z")).user(id);
    session("too-early", 1).command("rm -rf src", "", 0);
    session("writing", 2).edit("src/pool.py", "size = 5");
    session("moving", 3).command("cd src && git mv pool.py db.py && make", "", 0);
    session("cleaning", 4).command("rm -rf src", "", 0).command("rm notes.txt", "", 0);
    session("failing", 5).command("rm src/pool.py", "No such file", 1);
    session("telling", 6).command("git commit -m 'rm src/pool.py'", "", 0);

    let hits = home.json(&["blame", "/work/shop/src/pool.py"]);
    assert_eq!(ids(&hits), ["cleaning", "moving", "writing"]);
    assert_eq!(each(&hits, "/prompt"), ids(&hits));
    assert_eq!(hits[1]["removal"]["moved_to"], "/work/shop/src/db.py");
    home.ok(&["blame", "src/pool.py"]).assert_says("moved     git mv pool.py db.py\n");
    home.ok(&["blame", "notes.txt"]).assert_says("removed   rm notes.txt\n");
}
