use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{each, github_token};
use crate::support::{Claude, Codex, Home};

const POOL: &str = "/work/shop/pool.py";

/// Claude Code's `Edit`, which records the file as it was unless that is large.
fn replace(session: &Claude, original: Option<&str>, old: &str, new: &str) -> Claude {
    let result =
        json!({"filePath": POOL, "originalFile": original, "oldString": old, "newString": new});
    session.tool_with_details(
        "Edit",
        json!({"file_path": POOL, "old_string": old, "new_string": new}),
        result,
    )
}

fn patch(session: &Codex, id: &str, body: &str) -> Codex {
    let input = format!("*** Begin Patch\n{body}\n*** End Patch");
    let call =
        json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": input});
    let output = json!({"output": "Success.", "metadata": {"exit_code": 0}}).to_string();
    let result = json!({"type": "custom_tool_call_output", "call_id": id, "output": output});
    session.record("response_item", call).record("response_item", result)
}

#[track_caller]
fn restored(home: &Home, flags: &[&str]) -> String {
    home.ok(&[&["restore", POOL], flags].concat()).stdout
}

/// Each version as `change state`, the oldest first.
fn versions(home: &Home) -> Vec<String> {
    let listed = home.json(&["restore", POOL, "--list"])["versions"].take();
    let summary = |version: &Value| {
        let words = ["change", "state"].iter().filter_map(|key| version[key].as_str());
        Vec::from_iter(words).join(" ")
    };
    listed.as_array().unwrap().iter().rev().map(summary).collect()
}

#[test]
fn a_version_is_chosen_by_time_session_or_number_after_the_transcripts_are_gone() {
    let home = Home::new();
    let monday = Claude::new(&home, "monday").at("2026-03-02T09:00:00Z").user("grow the pool");
    replace(&monday, Some("size = 5\ndebug\n"), "5", "20");
    replace(&monday, Some("size = 20\ndebug\n"), "debug", "");
    let friday = Claude::new(&home, "friday").at("2026-03-06T09:00:00Z").user("shrink it");
    replace(&friday, Some("size = 20\nby_hand\n"), "20", "1");
    let failed = json!({"file_path": POOL, "content": "never written"});
    friday.tool("Write", failed, "File has not been read yet", true);
    home.ok(&["index"]);
    fs::remove_dir_all(home.path(".claude")).unwrap();

    assert_eq!(restored(&home, &[]), "size = 1\nby_hand\n");
    for flags in [["--session", "monday"], ["--at", "2026-03-02"], ["--number", "3"]] {
        assert_eq!(restored(&home, &flags), "size = 20\n", "{flags:?}");
    }
    assert_eq!(restored(&home, &["--number", "1"]), "size = 5\ndebug\n");
    assert_eq!(home.json(&["restore", "pool.py"])["warnings"], json!([]));
    assert_snapshot!(home.ok(&["restore", POOL, "--list"]), @r"
    5  2026-03-06 09:00:01  edited  whole  2 lines  friday  claude  shrink it
    4  2026-03-06 09:00:01  found   whole  2 lines  friday  claude  shrink it
    3  2026-03-02 09:00:03  edited  whole  1 line   monday  claude  grow the pool
    2  2026-03-02 09:00:01  edited  whole  2 lines  monday  claude  grow the pool
    1  2026-03-02 09:00:01  found   whole  2 lines  monday  claude  grow the pool
    ");
    for flags in [["--at", "2026-03-01"], ["--agent", "codex"], ["--number", "6"]] {
        home.run(&[&["restore", POOL][..], &flags].concat()).assert_says("has no such version");
    }
}

#[test]
fn a_file_of_which_only_edits_are_known_is_not_printed() {
    let home = Home::new();
    let session = replace(&Claude::new(&home, "s1").user("go"), None, "5", "20");
    assert_snapshot!(home.run(&["restore", POOL, "-o", "pool.py"]), @r"
    error: cannot rebuild /work/shop/pool.py whole: no session recorded what it held before the edit in message 2 of s1
    hint: `deja blame` leads to the edits themselves
    [exit 1]
    ");
    assert!(!home.path("pool.py").exists());

    replace(&session.edit(POOL, "size = 1\n"), None, "timeout", "deadline");
    let run = home.run(&["restore", POOL]);
    assert_eq!((&*run.stdout, run.code), ("", Some(1)));
    run.assert_says("does not fit what was recorded before it\nhint: version 2 is the last");
    assert_eq!(versions(&home), ["edited incomplete", "written whole", "edited incomplete"]);
}

#[test]
fn a_cell_of_a_notebook_is_not_taken_for_the_file() {
    let home = Home::new();
    let cell = json!({"notebook_path": POOL, "new_source": "print(1)"});
    Claude::new(&home, "s1").user("go").tool("NotebookEdit", cell, "Updated cell", false);
    assert_eq!(versions(&home), ["edited incomplete"]);
}

#[test]
fn a_masked_secret_is_said_and_a_diff_does_not_reveal_it() {
    let (home, token) = (Home::new(), github_token());
    let path = home.write("shop/pool.py", format!("size = 1\ntoken = '{token}'\n"));
    let path = path.to_str().unwrap();
    Claude::new(&home, "s1").user("go").edit(path, &format!("size = 5\ntoken = '{token}'\n"));
    home.ok(&["restore", path]).assert_says("in place of 1 secret, from line 2 on");
    home.run(&["restore", path, "-o", path, "--force"]).assert_says("may have real secrets");
    assert!(std::fs::read_to_string(path).unwrap().contains(&token));
    assert_eq!(home.json(&["restore", path])["version"]["state"], "masked");
    assert_snapshot!(home.ok(&["restore", path, "--diff"]).stdout, @r"
    --- ~/shop/pool.py
    +++ ~/shop/pool.py
    @@ -1,2 +1,2 @@
    -size = 1
    +size = 5
     token = '[redacted:github-token]'
    ");
}

#[test]
fn line_endings_come_back_as_they_were() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("go").edit(POOL, "\u{feff}a\r\nb\r\nc");
    replace(&session, None, "a\nb", "a\nx\ny");
    assert_eq!(restored(&home, &[]), "\u{feff}a\r\nx\r\ny\r\nc");
}

#[test]
fn patches_are_followed_through_a_move_to_a_deletion() {
    let home = Home::new();
    let session = Codex::new(&home, "s1").user("go");
    patch(&session, "a", "*** Add File: db.py\n+def a():\n+    pass\n+def b():\n+    pass");
    patch(
        &session,
        "b",
        "*** Update File: db.py\n*** Move to: pool.py\n@@ def b():\n-    pass\n+    go()",
    );
    patch(&session, "c", "*** Delete File: pool.py");
    assert_eq!(versions(&home), ["edited whole", "removed"]);
    let run = home.ok(&["restore", POOL]);
    assert_eq!(run.stdout, "def a():\n    pass\ndef b():\n    go()\n");
    run.assert_says("warning: after this version, an edit removed");
}

#[test]
fn commands_write_move_and_remove_files() {
    let home = Home::new();
    Claude::new(&home, "s1")
        .user("go")
        .command("cat > old/pool.py <<'EOF'\nsize = $SIZE\nEOF", "", 0)
        .command("git mv old/pool.py .", "", 0)
        .command("cat >> pool.py <<EOF\nretries = 3\nEOF", "", 0)
        .command("cd .. && rm -r shop", "", 0);
    assert_eq!(versions(&home), ["copied whole", "edited whole", "removed"]);
    let run = home.ok(&["restore", POOL]);
    assert_eq!(run.stdout, "size = $SIZE\nretries = 3\n");
    run.assert_says("after this version, `rm -r shop` removed the file");
}

#[test]
fn what_came_between_two_edits_is_a_doubt_until_the_file_is_recorded_again() {
    let home = Home::new();
    let first = Claude::new(&home, "s1").user("go").edit(POOL, "a\nb\nc\n");
    replace(&first.command("sed -i s/a/A/ pool.py", "", 0), None, "b", "B");
    home.ok(&["restore", POOL]).assert_says("may not be exact: `sed -i s/a/A/ pool.py`");
    replace(&first, Some("A\nB\nc\n"), "c", "C");
    let later = Codex::new(&home, "s2").at("2026-03-09T09:00:00Z").user("on");
    patch(&later, "a", "*** Update File: pool.py\n@@\n C\n+D");

    assert_eq!(
        versions(&home),
        [
            "written whole",
            "changed",
            "edited unsure",
            "found whole",
            "edited whole",
            "edited unsure"
        ]
    );
    let run = home.ok(&["restore", POOL, "--session", "s2"]);
    assert_eq!(run.stdout, "A\nB\nC\nD\n");
    run.assert_says("applied to what another session had left");
}

#[test]
fn a_fork_goes_on_from_the_edits_that_it_copied() {
    let home = Home::new();
    let original = replace(&Claude::new(&home, "s1").user("go"), Some("a\nb\n"), "a", "A");
    let fork = Claude::new(&home, "s2");
    let copied = fs::read_to_string(original.path()).unwrap();
    fs::write(fork.path(), copied.replace(r#""sessionId":"s1""#, r#""sessionId":"s2""#)).unwrap();
    assert_eq!(restored(&home, &["--session", "s2"]), "A\nb\n");

    replace(&original.at("2026-03-03T09:00:00Z"), Some("A\nb\n"), "b", "b1");
    replace(&fork.at("2026-03-04T09:00:00Z"), Some("A\nb\n"), "b", "b2");
    assert_eq!(restored(&home, &[]), "A\nb2\n");
    assert_eq!(versions(&home).len(), 4);
}

#[test]
#[cfg(unix)]
fn output_replaces_a_file_only_by_force_and_never_one_in_a_store() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("go").edit(POOL, "new\n");
    let script = home.script("shop/run", "old");
    home.run(&["restore", POOL, "-o", "shop/run"]).assert_says("exists, and is left as it was");
    home.ok(&["restore", POOL, "-o", "shop/run", "--force"]);
    assert_eq!(fs::read_to_string(&script).unwrap(), "new\n");
    assert_ne!(script.metadata().unwrap().permissions().mode() & 0o100, 0);
    home.write(".codex/worktrees/1/shop/.git", "");
    for path in ["gone/src/pool.py", ".codex/worktrees/1/shop/pool.py"] {
        home.ok(&["restore", POOL, "-o", path]);
        assert_eq!(fs::read_to_string(home.path(path)).unwrap(), "new\n");
    }

    symlink(home.path(".claude/projects"), home.path("link")).unwrap();
    let before = home.fingerprint();
    let transcript = session.path();
    for path in [
        transcript.to_str().unwrap(),
        "link/new/a",
        "no/../link/a",
        ".codex/a",
        ".local/share/deja/a",
    ] {
        home.run(&["restore", POOL, "-o", path, "--force"]).assert_says("is among the files of");
    }
    assert_eq!(home.fingerprint(), before);
}

#[test]
fn a_name_must_mean_one_file_that_is_not_excluded() {
    let home = Home::new();
    for project in ["shop", "blog"] {
        let session = Claude::new(&home, project).cwd(format!("/work/{project}"));
        session.user("go").edit("pool.py", project);
    }
    home.run(&["restore", "pool.py"]).assert_says("2 paths end in pool.py; name one");
    assert_eq!(home.ok(&["restore", "pool.py", "--project", "blog"]).stdout, "blog");
    let listed = home.json(&["restore", "blog/pool.py", "--list"]);
    assert_eq!(each(&listed["versions"], "/session/id"), ["blog"]);
    home.write(".config/deja/deja.toml", "exclude_projects = ['shop']");
    for path in [POOL, "/+"] {
        home.run(&["restore", path]).assert_says("no session has written or edited");
    }
}

#[test]
fn forgetting_the_version_that_another_was_compressed_against_loses_only_its_own_lines() {
    let home = Home::new();
    let shared =
        String::from_iter((0..400u64).map(|it| format!("value_{it} = {:040x}\n", it.pow(7))));
    let first = Claude::new(&home, "first").at("2026-03-02T09:00:00Z").user("grow the pool");
    replace(&first, Some(&format!("{shared}quokka\nsize = 5\n")), "size = 5", "size = 6");
    home.ok(&["index"]);
    let second = Claude::new(&home, "second").at("2026-03-06T09:00:00Z").user("shrink it");
    replace(&second, Some(&format!("{shared}size = 7\n")), "size = 7", "size = 1");
    home.ok(&["index"]);
    let archive =
        rusqlite::Connection::open(home.path(".local/share/deja/archive.sqlite")).unwrap();
    assert_eq!(
        archive.query_row("SELECT count(base) FROM file_contents", [], |row| row.get(0)),
        Ok(1)
    );
    drop(archive);

    home.ok(&["forget", "--yes", "first"]);
    assert_eq!(restored(&home, &[]), format!("{shared}size = 1\n"));
    crate::support::Remains::of(&home).assert_none("quokka");
}
