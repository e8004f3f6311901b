//! `deja doctor` and `deja sources`.

use insta::assert_snapshot;

use crate::support::{Claude, Hermes, Home};

#[test]
fn each_problem_comes_with_its_remedy() {
    let mut home = Home::new();
    Claude::new(&home, "s1").user("walrus");
    home.write(".claude/projects/p/s2.jsonl", "not JSON\n");
    Hermes::new(&home).session("s3");
    home.write(".hermes/config.yaml", "sessions:\n  auto_prune: true\n  retention_days: 45\n");
    home.write(".codex/sessions/2026/03/02/rollout-x.jsonl", "{\"novel\": 1}\n");
    home.set("DEJA_NOTES_FILE", home.path("notes"));
    home.script("bin/deja", "");
    home.set("PATH", home.path("bin"));

    let report = home.ok(&["doctor"]).stdout;
    let problems = report
        .lines()
        .skip_while(|line| !line.starts_with("problem"))
        .filter(|line| !line.is_empty());
    insta::with_settings!({filters => vec![(r"put \S+ before", "put DIR before"), (r"deja\.cmd", "deja")]}, {
        assert_snapshot!(problems.collect::<Vec<_>>().join("\n"), @r#"
        problem: skipped 1 damaged record in ~/.claude/projects/p/s2.jsonl (line 1: not a whole JSON object)
        remedy:  none is needed: the rest was read. To stop this notice, remove those records
        problem: ~/.codex has content but gave no session: its format has probably changed
        remedy:  upgrade deja; if that does not help, report the agent's version
        problem: DEJA_NOTES_FILE names ~/notes, which does not exist
        remedy:  mount it, or correct DEJA_NOTES_FILE; its sessions stay in the archive
        problem: Hermes deletes sessions after 45 days
        remedy:  run `deja watch --install` so that deja sees each session first; to keep them resumable, set `sessions.auto_prune: false` in ~/.hermes/config.yaml
        problem: Claude Code deletes sessions after 30 days
        remedy:  run `deja watch --install` so that deja sees each session first; to keep them resumable, set "cleanupPeriodDays": 36500 in ~/.claude/settings.json
        problem: another deja, ~/bin/deja, comes first on your PATH
        remedy:  remove it, or put DIR before it
        "#);
    });
}

#[test]
fn a_sound_machine_has_no_findings_and_every_count_agrees() {
    let mut home = Home::new();
    home.set("PATH", home.path("bin"));
    home.write(".claude/settings.json", r#"{"cleanupPeriodDays": 36500}"#);
    Claude::new(&home, "s1").user("walrus").assistant("penguin");
    Claude::new(&home, "s2").user("walrus");
    let (index, sources, doctor) =
        (home.json(&["index"]), home.json(&["sources"]), home.json(&["doctor"]));
    assert_eq!(doctor["findings"], serde_json::json!([]));
    assert_eq!(
        [&index["sessions"], &sources["sessions"], &sources["sources"][0]["sessions"]],
        [2, 2, 2]
    );
    assert_eq!([&index["messages_added"], &sources["sources"][0]["messages"]], [3, 3]);
    assert_eq!(doctor["stores"], sources["sources"]);
}

#[test]
fn a_store_that_is_found_in_two_ways_is_listed_once() {
    let mut home = Home::new();
    home.write(
        ".aider.chat.history.md",
        "\n# aider chat started at 2026-03-02 09:00:00\n\n#### hi  \n",
    );
    home.set("AIDER_CHAT_HISTORY_FILE", home.path(".aider.chat.history.md"));
    let report = home.ok(&["sources"]).stdout;
    assert_eq!(report.lines().filter(|line| line.starts_with("aider")).count(), 1, "{report}");
}

#[test]
fn the_structure_of_a_file_has_none_of_its_text() {
    let home = Home::new();
    let answers = serde_json::json!({"type": "quiz", "answers": {"Feed the walrus?": "walrus", "walrus.py": 1}});
    let session =
        Claude::new(&home, "s1").user("walrus").command("feed walrus", "walrus", 0).record(answers);
    Hermes::new(&home).session("h1").say("h1", "user", "walrus");
    for (file, lines) in [
        (
            session.path(),
            ["user (2)", "1  message.content[].type: \"tool_use\"", "1  answers.*: number"],
        ),
        (
            home.path(".hermes/state.db"),
            ["table messages (1)", "1  role: \"user\"", "1  content: text"],
        ),
    ] {
        let run = home.ok(&["doctor", "--structure", file.to_str().unwrap()]);
        lines.iter().for_each(|line| run.assert_says(line));
        assert!(!run.stdout.contains("walrus") && !run.stdout.contains("shop"), "{run}");
    }
    home.run(&["doctor", "--structure", "nowhere"]).assert_says("cannot read nowhere");
}
