//! What deja has seen it keeps, and it calls a session deleted only on proof.

use std::fs;

use serde_json::Value;

#[cfg(unix)]
use crate::support::Restriction;
use crate::support::{Claude, Codex, Hermes, Home, NOTHING, sorted};

const SESSIONS: [&str; 3] = ["claude-1", "codex-1", "hermes-1"];
const STORES: [&str; 3] = [".claude", ".codex", ".hermes"];
const TURNS: [&str; 2] = ["user: feed the walrus", "assistant: fed"];

/// Has deja take in one session of each agent.
fn indexed(home: &Home) -> (Claude, Codex, Hermes) {
    let claude = Claude::new(home, "claude-1").user("feed the walrus").assistant("fed");
    let codex = Codex::new(home, "codex-1").user("feed the walrus").assistant("fed");
    let hermes = Hermes::new(home);
    hermes.session("hermes-1").say("hermes-1", "user", "feed the walrus");
    hermes.say("hermes-1", "assistant", "fed");
    home.ok(&["index"]);
    (claude, codex, hermes)
}

/// A home in which deja has the only copy of each session.
fn after_deletion() -> Home {
    let home = Home::new();
    let (claude, codex, hermes) = indexed(&home);
    fs::remove_file(claude.path()).unwrap();
    fs::remove_file(codex.path()).unwrap();
    hermes.delete("hermes-1");
    home
}

#[track_caller]
fn assert_all_kept(home: &Home, deleted: &[&str]) {
    assert_eq!(sorted(home.search(&["walrus"])), SESSIONS);
    for id in SESSIONS {
        assert_eq!(home.transcript(id), TURNS, "{id}");
    }
    assert_eq!(home.deleted(), deleted);
}

#[test]
fn a_deleted_session_stays_and_is_marked() {
    let home = after_deletion();
    Claude::new(&home, "alive").user("buy herring");

    assert_all_kept(&home, &SESSIONS);
    home.ok(&["walrus"]).assert_says("deleted");
    home.ok(&["show", "hermes-1"]).assert_says("deleted");
}

#[test]
fn a_removed_store_is_marked_until_it_is_restored() {
    let home = Home::new();
    indexed(&home);

    STORES.iter().for_each(|store| home.rename(store, format!("bin/{store}")));
    assert_all_kept(&home, &SESSIONS);

    STORES.iter().for_each(|store| home.rename(format!("bin/{store}"), store));
    assert_all_kept(&home, &[]);
}

#[test]
fn a_removed_profile_is_marked() {
    let home = Home::new();
    Hermes::profile(&home, "work").session("s1").say("s1", "user", "feed the walrus");
    home.ok(&["index"]);

    fs::remove_dir_all(home.path(".hermes/profiles/work")).unwrap();

    assert_eq!(home.deleted(), ["s1"]);
}

#[test]
fn a_session_is_deleted_only_when_its_last_copy_is() {
    for [first, last] in [["work", "play"], ["play", "work"]] {
        let home = Home::new();
        for name in ["work", "play"] {
            Hermes::profile(&home, name).session("s1").say("s1", "user", "feed the walrus");
            home.ok(&["index"]);
        }

        Hermes::profile(&home, first).delete("s1");
        assert_eq!(home.deleted(), NOTHING);
        assert_eq!(home.session("s1")["path"], format!("~/.hermes/profiles/{last}/state.db"));

        Hermes::profile(&home, last).delete("s1");
        assert_eq!(home.deleted(), ["s1"]);
    }
}

#[test]
fn a_rebuild_keeps_deleted_sessions() {
    let home = after_deletion();
    home.ok(&["index", "--rebuild"]);

    assert_all_kept(&home, &SESSIONS);
}

#[test]
fn a_wiped_cache_keeps_deleted_sessions() {
    let home = after_deletion();
    home.ok(&["index"]);
    fs::remove_dir_all(home.path(".cache")).unwrap();

    assert_all_kept(&home, &SESSIONS);
}

#[test]
fn the_repair_of_a_damaged_index_keeps_deleted_sessions() {
    let home = after_deletion();
    for damaged in [".json", ".segment"] {
        home.ok(&["index"]);
        let files = walkdir::WalkDir::new(home.path(".cache/deja/index")).into_iter();
        let files: Vec<_> = files
            .map(|entry| entry.unwrap().path().to_owned())
            .filter(|path| path.to_str().unwrap().ends_with(damaged))
            .collect();
        assert!(!files.is_empty(), "the index has no {damaged} file");
        files.iter().for_each(|file| fs::write(file, "damage").unwrap());

        assert_all_kept(&home, &SESSIONS);
    }
}

#[test]
fn a_new_index_format_keeps_deleted_sessions() {
    let home = after_deletion();
    home.ok(&["index"]);
    let path = home.path(".cache/deja/index/manifest.json");
    let mut meta: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    *meta.get_mut("format").unwrap() = 0.into();
    fs::write(path, meta.to_string()).unwrap();

    assert_all_kept(&home, &SESSIONS);
}

#[test]
fn an_emptied_file_loses_no_turn() {
    let home = Home::new();
    let (claude, codex, hermes) = indexed(&home);
    let files = [claude.path(), codex.path(), hermes.path()];
    drop(hermes);
    files.iter().for_each(|file| fs::write(file, "").unwrap());

    assert_eq!(sorted(home.search(&["walrus"])), SESSIONS);
    for id in SESSIONS {
        assert_eq!(home.session(id)["message_count"], TURNS.len(), "{id}");
    }
}

#[test]
fn a_stub_under_the_same_id_leaves_the_earlier_turns_inactive() {
    let home = Home::new();
    let (claude, codex, hermes) = indexed(&home);
    fs::remove_file(claude.path()).unwrap();
    claude.user("start over");
    fs::remove_file(codex.path()).unwrap();
    codex.user("start over");
    hermes.delete("hermes-1").session("hermes-1").say("hermes-1", "user", "start over");

    let turns =
        ["user (inactive): feed the walrus", "assistant (inactive): fed", "user: start over"];
    for command in [&["index"][..], &["index", "--rebuild"]] {
        home.ok(command);
        assert_eq!(sorted(home.search(&["walrus"])), SESSIONS);
        for id in SESSIONS {
            assert_eq!(home.transcript(id), turns, "{id}");
        }
    }
}

#[test]
fn a_locked_database_proves_nothing_and_is_tried_again() {
    let home = Home::new();
    let (.., hermes) = indexed(&home);
    hermes.execute("PRAGMA journal_mode = DELETE").session("s2").say("s2", "user", "buy herring");

    hermes.execute("BEGIN EXCLUSIVE");
    home.ok(&["index"]).assert_says("cannot read ~/.hermes/state.db: database is locked");
    assert_all_kept(&home, &[]);

    hermes.execute("ROLLBACK");
    assert_eq!(home.search(&["herring"]), ["s2"]);
    assert_eq!(home.ok(&["index"]).stderr, "");
}

#[test]
fn an_unparseable_file_proves_nothing() {
    let home = Home::new();
    let (claude, codex, hermes) = indexed(&home);
    let files = [claude.path(), codex.path(), hermes.path()];
    drop(hermes);

    let sound = files.each_ref().map(|file| fs::read(file).unwrap());
    files.iter().for_each(|file| fs::write(file, "damage\n".repeat(100)).unwrap());
    assert_all_kept(&home, &[]);

    files.iter().zip(sound).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    assert_eq!(home.ok(&["index"]).stderr, "");
    assert_all_kept(&home, &[]);
}

#[test]
#[cfg(unix)]
fn a_denied_store_proves_nothing() {
    let home = Home::unprivileged();
    indexed(&home);
    let _denials = STORES.map(|store| Restriction::denied(home.path(store)));

    home.ok(&["index"]).assert_says("Permission denied");
    assert_all_kept(&home, &[]);
}

#[test]
fn a_missing_configured_root_proves_nothing() {
    let mut home = Home::new();
    for (variable, store) in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME"].iter().zip(STORES) {
        home.set(variable, home.path(store));
    }
    indexed(&home);

    STORES.iter().for_each(|store| home.rename(store, format!("unmounted/{store}")));
    assert_all_kept(&home, &[]);

    STORES.iter().for_each(|store| home.rename(format!("unmounted/{store}"), store));
    assert_eq!(home.ok(&["index"]).stderr, "");
    assert_all_kept(&home, &[]);
}

#[test]
fn a_store_that_this_run_does_not_select_proves_nothing() {
    let mut home = Home::new();
    indexed(&home);
    fs::create_dir(home.path("other")).unwrap();
    for variable in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME"] {
        home.set(variable, home.path("other"));
    }

    assert_all_kept(&home, &[]);
}

#[test]
fn a_moved_transcript_is_the_same_session() {
    let home = Home::new();
    let (claude, ..) = indexed(&home);

    home.rename(claude.path(), ".claude/projects/-work-store/claude-1.jsonl");

    assert_all_kept(&home, &[]);
    assert_eq!(home.session("claude-1")["path"], "~/.claude/projects/-work-store/claude-1.jsonl");
}
