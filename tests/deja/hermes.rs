//! Hermes: its databases in every state, its profiles and its backups.

use std::fs;

use serde_json::{Value, json};

#[cfg(unix)]
use crate::support::Restriction;
use crate::support::{Hermes, Home, NOTHING, sorted};

const SUMMARY: &str = "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier turns were compacted.\n";

fn chat(hermes: Hermes, id: &str, prompt: &str) -> Hermes {
    hermes.session(id).say(id, "user", prompt);
    hermes
}

/// Leaves in `.hermes` these files of a database that was copied while it was open.
fn copy_while_running(home: &Home, files: &[&str]) {
    let _running = chat(Hermes::in_folder(home, "running"), "s1", "feed the walrus");
    for file in files {
        home.write(format!(".hermes/{file}"), fs::read(home.path("running").join(file)).unwrap());
    }
}

fn back_up(hermes: &Hermes, home: &Home) {
    hermes.execute(&format!("VACUUM INTO '{}'", home.path("backup.db").display()));
}

#[test]
fn rows_that_are_only_in_the_log_are_found() {
    let home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
    assert_eq!(hermes.path().metadata().unwrap().len(), 4096, "nothing is checkpointed yet");
    assert_eq!(home.search(&["walrus"]), ["s1"]);

    hermes.say("s1", "assistant", "it had herring");
    assert_eq!(home.search(&["herring"]), ["s1"]);
}

#[test]
fn reading_a_running_database_does_not_make_it_look_changed() {
    let home = Home::new();
    let _running = chat(Hermes::new(&home), "s1", "feed the walrus");

    assert_eq!(home.json(&["index"])["files_read"], 1);
    assert_eq!(home.json(&["index"])["files_read"], 0);
}

#[test]
fn a_log_without_its_index_is_read_and_leaves_no_trace() {
    let home = Home::new();
    copy_while_running(&home, &["state.db", "state.db-wal"]);
    let before = home.fingerprint();

    assert_eq!(home.search(&["walrus"]), ["s1"]);
    assert_eq!(home.fingerprint(), before);
    let scratch = fs::read_dir(home.path(".cache/deja/tmp")).unwrap();
    assert_eq!(scratch.count(), 0, "the copy is not redacted, so it must not stay");
}

#[test]
#[cfg(unix)]
fn an_open_database_in_a_read_only_folder_is_read() {
    let files = ["state.db", "state.db-wal", "state.db-shm"];
    for files in [&files[..], &files[..2]] {
        let home = Home::unprivileged();
        copy_while_running(&home, files);
        let paths = files.iter().chain([&""]).map(|file| home.path(".hermes").join(file));
        let _read_only: Vec<_> = paths.map(Restriction::read_only).collect();

        assert_eq!(home.search(&["walrus"]), ["s1"], "{files:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_closed_database_in_a_read_only_folder_is_read() {
    let home = Home::unprivileged();
    chat(Hermes::new(&home), "s1", "feed the walrus");
    let _read_only =
        [".hermes", ".hermes/state.db"].map(|it| Restriction::read_only(home.path(it)));

    assert_eq!(home.search(&["walrus"]), ["s1"]);
}

#[test]
fn missing_and_unknown_columns_and_roles_do_not_matter() {
    let home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
    hermes.say("s1", "session_meta", "routing").say("s1", "assistant", "fed").execute(
        "ALTER TABLE messages DROP COLUMN active;
         ALTER TABLE messages DROP COLUMN compacted;
         ALTER TABLE sessions DROP COLUMN cwd;
         ALTER TABLE messages ADD COLUMN mood TEXT DEFAULT 'calm';",
    );

    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "assistant: fed"]);
}

#[test]
fn content_may_be_null_or_a_list_of_parts() {
    let home = Home::new();
    let parts = json!([
        {"type": "text", "text": "what is this animal"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ]);
    chat(Hermes::new(&home), "s1", &format!("\0json:{parts}"))
        .say("s1", "assistant", "")
        .say("s1", "assistant", "a walrus")
        .execute("UPDATE messages SET content = NULL WHERE content = '' AND role = 'assistant'");

    assert_eq!(home.transcript("s1"), ["user: what is this animal", "assistant: a walrus"]);
}

#[test]
#[cfg(unix)]
fn an_unreadable_database_is_reported_with_its_cause_while_the_others_answer() {
    let home = Home::unprivileged();
    chat(Hermes::new(&home), "s1", "feed the walrus");
    chat(Hermes::profile(&home, "sound"), "s2", "weigh the walrus");
    Hermes::profile(&home, "renamed").execute("ALTER TABLE messages RENAME TO turns");
    home.write(".hermes/profiles/encrypted/state.db", [0xA7; 8192]);
    let denied = Hermes::profile(&home, "denied").path();
    let _denial = Restriction::denied(denied);

    assert_eq!(sorted(home.search(&["walrus"])), ["s1", "s2"]);
    for run in [home.ok(&["walrus"]), home.ok(&["sources"])] {
        run.assert_says("renamed/state.db: the database has no `messages` table");
        run.assert_says("encrypted/state.db: file is not a database");
        run.assert_says("denied/state.db: Permission denied");
    }
}

#[test]
fn compacted_turns_stay_searchable_and_their_copies_appear_once() {
    for read_as_it_grows in [false, true] {
        let home = Home::new();
        let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
        hermes.say("s1", "assistant", "fed");
        for (prompt, reply) in [("weigh it", "a tonne"), ("wash it", "clean")] {
            hermes.say("s1", "user", prompt).say("s1", "assistant", reply);
            if read_as_it_grows {
                home.ok(&["index"]);
            }
            hermes
                .execute("UPDATE messages SET active = 0, compacted = 1")
                .say("s1", "assistant", &format!("{SUMMARY}Before: {prompt}"))
                .say("s1", "user", prompt)
                .say("s1", "assistant", reply);
        }

        assert_eq!(home.search(&["walrus"]), ["s1"]);
        let transcript = home.transcript("s1");
        assert_eq!(transcript[0], "user (inactive): feed the walrus");
        let texts: Vec<_> =
            transcript.iter().map(|line| line.split_once(": ").unwrap().1).collect();
        let first = ["feed the walrus", "fed", "weigh it", "a tonne", "Before: weigh it"];
        let second = ["wash it", "clean", "Before: wash it"];
        assert_eq!(texts, [&first[..], &second].concat());
    }
}

#[test]
fn a_rewound_turn_is_kept_but_not_shown_as_live() {
    let home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
    hermes.say("s1", "user", "give it cake");
    home.ok(&["index"]);

    hermes.execute("UPDATE messages SET active = 0 WHERE content = 'give it cake'");

    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "user (inactive): give it cake"]);
    assert_eq!(home.search(&["cake"]), ["s1"]);
}

#[test]
fn a_title_given_later_replaces_the_first_prompt() {
    let home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "[System: the gateway restarted]");
    hermes.say("s1", "user", "feed the walrus");
    assert_eq!(home.session("s1")["title"], "feed the walrus");

    hermes.execute("UPDATE sessions SET title = 'Zoo chores'");
    assert_eq!(home.session("s1")["title"], "Zoo chores");
}

#[test]
fn times_are_understood_in_every_notation() {
    let mut home = Home::new();
    home.set("TZ", "EET-2");
    let hermes = Hermes::new(&home);
    let newest_first = [
        ("zoneless", "'2026-03-02 11:00:04'", "2026-03-02T09:00:04Z"),
        ("text", "'2026-03-02T10:00:03+01:00'", "2026-03-02T09:00:03Z"),
        ("fraction", "1772442002.5", "2026-03-02T09:00:02.5Z"),
        ("milliseconds", "1772442001000", "2026-03-02T09:00:01Z"),
        ("seconds", "1772442000", "2026-03-02T09:00:00Z"),
    ];
    for (id, written, _) in newest_first {
        hermes.session(id).say(id, "user", id).execute(&format!(
            "UPDATE sessions SET started_at = {written} WHERE id = '{id}';
             UPDATE messages SET timestamp = {written} WHERE session_id = '{id}'"
        ));
    }

    assert_eq!(home.list(&[]), newest_first.map(|(id, ..)| id));
    for (id, _, meant) in newest_first {
        assert_eq!(home.session(id)["updated"], meant, "{id}");
    }
}

#[test]
fn an_absurd_time_is_dropped_and_its_turn_keeps_its_place() {
    let home = Home::new();
    chat(Hermes::new(&home), "s1", "first")
        .say("s1", "assistant", "second")
        .execute("UPDATE messages SET timestamp = 0 WHERE content = 'second'");

    assert_eq!(home.transcript("s1"), ["user: first", "assistant: second"]);
    let session = home.session("s1");
    assert_eq!(session["started"], "2026-03-02T09:00:00Z");
    assert_eq!(session["messages"][1]["time"], Value::Null);
}

#[test]
fn the_root_and_every_profile_are_read_together() {
    let mut home = Home::new();
    chat(Hermes::new(&home), "root-1", "feed the walrus");
    chat(Hermes::profile(&home, "work"), "work-1", "weigh the walrus");
    chat(Hermes::profile(&home, "play"), "play-1", "wash the walrus");
    // What a profile passes on to the programs that it starts.
    home.set("HERMES_HOME", home.path(".hermes/profiles/work"));

    assert_eq!(sorted(home.search(&["walrus"])), ["play-1", "root-1", "work-1"]);
    assert_eq!(home.list(&["--profile", "work"]), ["work-1"]);
}

#[test]
fn one_id_in_two_profiles_keeps_the_turns_of_both() {
    let home = Home::new();
    let profiles = [("work", "weigh it", "10"), ("play", "wash it", "11")];
    for (profile, prompt, hour) in profiles {
        chat(Hermes::profile(&home, profile), "s1", "feed the walrus")
            .at(&format!("2026-03-02T{hour}:00:00Z"))
            .say("s1", "user", prompt);
    }

    assert_eq!(home.list(&[]), ["s1"]);
    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "user: weigh it", "user: wash it"]);
}

#[test]
fn dejas_own_home_variable_wins_over_that_of_hermes() {
    let mut home = Home::new();
    for folder in [".hermes", "theirs", "ours", "ours/profiles/work"] {
        chat(Hermes::in_folder(&home, folder), &folder.replace('/', "-"), "feed the walrus");
    }
    home.set("HERMES_HOME", home.path("theirs"));
    home.set("DEJA_HERMES_HOME", home.path("ours"));

    assert_eq!(sorted(home.search(&["walrus"])), ["ours", "ours-profiles-work"]);
}

#[test]
fn the_profiles_can_lie_apart_from_the_root() {
    let mut home = Home::new();
    chat(Hermes::new(&home), "root-1", "feed the walrus");
    chat(Hermes::profile(&home, "usual"), "usual-1", "weigh the walrus");
    chat(Hermes::in_folder(&home, "team/ops"), "ops-1", "wash the walrus");
    home.set("DEJA_HERMES_PROFILES_ROOT", home.path("team"));

    assert_eq!(sorted(home.search(&["walrus"])), ["ops-1", "root-1"]);
    assert_eq!(home.session("ops-1")["profile"], "ops");
}

#[test]
fn a_session_that_only_a_backup_has_can_be_read_but_not_resumed() {
    let mut home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
    back_up(&hermes, &home);
    hermes.delete("s1");
    home.set("DEJA_HERMES_DB", home.path("backup.db"));

    assert_eq!(home.transcript("s1"), ["user: feed the walrus"]);
    let refusal = home.run(&["resume", "s1"]);
    assert_eq!(refusal.code, Some(1));
    refusal.assert_says("backup");
}

#[test]
fn a_backup_does_not_count_as_holding_a_session() {
    let mut home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
    back_up(&hermes, &home);
    home.ok(&["index"]);
    home.set("DEJA_HERMES_DB", home.path("backup.db"));
    home.ok(&["index"]);

    hermes.delete("s1");
    home.unset("DEJA_HERMES_DB");
    assert_eq!(home.deleted(), ["s1"]);

    home.set("DEJA_HERMES_DB", home.path("backup.db"));
    home.ok(&["index", "--rebuild"]);
    assert_eq!(home.deleted(), ["s1"]);
}

#[test]
fn an_old_backup_takes_nothing_from_the_present() {
    let mut home = Home::new();
    let hermes = chat(Hermes::new(&home), "s1", "feed the walrus");
    back_up(&hermes, &home);
    hermes.say("s1", "assistant", "fed").session("s2").say("s2", "user", "weigh the walrus");
    home.ok(&["index"]);

    home.set("DEJA_HERMES_DB", home.path("backup.db"));

    assert_eq!(home.transcript("s1"), ["user: feed the walrus", "assistant: fed"]);
    assert_eq!(sorted(home.list(&[])), ["s1", "s2"]);
    assert_eq!(home.deleted(), NOTHING);
}
