//! Privacy settings that are wrong, that mask each other, or that cannot be seen.

use std::fs;

use super::{ARCHIVE, SETTINGS, purge};
use crate::support::{Claude, Home, NOTHING, Remains};

const TOO_BROAD: &str = r"redact_patterns = ['ACME_KEY=|\S+']";
const PLAN: &str = "the only copy of this walrus plan";

fn home_with_only_copy() -> Home {
    let home = Home::new();
    purge(&home, &[Claude::new(&home, "s1").user(PLAN)]);
    home
}

#[test]
fn a_pattern_that_is_too_broad_only_hides_text_and_can_be_taken_back() {
    let home = home_with_only_copy();
    home.write(SETTINGS, TOO_BROAD);
    Claude::new(&home, "s2").user("a later penguin");
    for command in [
        &["list"][..],
        &["show", "s1"],
        &["search", "copy"],
        &["stats"],
        &["ctx", "s1"],
        &["search", "walrux"],
    ] {
        let run = home.ok(command);
        run.assert_says("deja index --apply-settings");
        assert!(
            !["walrus", "penguin", "shop"].iter().any(|word| run.to_string().contains(word)),
            "{run}"
        );
    }
    home.run(&["export", "--all"]).assert_says("nothing can be exported, shared or synced");

    fs::remove_file(Claude::new(&home, "s2").path()).unwrap();
    home.write(SETTINGS, "");
    assert_eq!(home.transcript("s1"), [format!("user: {PLAN}")]);
    assert_eq!(home.transcript("s2"), ["user: a later penguin"]);
}

#[test]
fn a_held_pattern_is_applied_once_the_user_has_seen_its_toll_and_agreed() {
    let home = home_with_only_copy();
    home.write(SETTINGS, TOO_BROAD);
    let asked = home.run(&["index", "--apply-settings"]);
    asked.assert_says("will mask 7 of 7 words (100%) for good");
    asked.assert_says("this needs confirmation");
    assert!(!Remains::of(&home).forms("walrus").is_empty());

    home.ok(&["index", "--apply-settings", "--yes"]);
    Remains::of(&home).assert_none("walrus");
    assert_eq!(home.ok(&["list"]).stderr, "");
}

#[test]
fn a_good_pattern_is_applied_while_another_is_held() {
    let home = home_with_only_copy();
    home.write(SETTINGS, r"redact_patterns = ['walrus', '[a-z]+']");
    home.ok(&["index"]).assert_says("`[a-z]+` would mask much");
    Remains::of(&home).assert_none("walrus");
    home.write(SETTINGS, "");
    assert_eq!(home.transcript("s1"), ["user: the only copy of this [redacted:custom] plan"]);
}

#[test]
#[cfg(unix)]
fn rules_hold_while_their_file_cannot_be_seen_until_the_user_ends_them() {
    let mut home = Home::new();
    let file =
        home.write(SETTINGS, "redact_patterns = ['ocelot']\nexclude_projects = ['client-*']");
    home.ok(&["index"]);
    Claude::new(&home, "own").user("ask the ocelot");
    Claude::new(&home, "client").cwd("/work/client-x").user("walrus");
    let assert_obeyed = |home: &Home| {
        home.ok(&["index"]).assert_says("deja.toml still apply");
        assert_eq!(home.list(&[]), ["own"]);
        ["ocelot", "walrus"].iter().for_each(|word| Remains::of(home).assert_none(word));
    };

    home.set("DEJA_CONFIG", home.write("another.toml", "machine = 'cron'"));
    assert_obeyed(&home);
    home.unset("DEJA_CONFIG");
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("nowhere.toml", &file).unwrap();
    assert_obeyed(&home);

    home.ok(&["index", "--apply-settings", "--yes"])
        .assert_says("`client-*` in `exclude_projects` will no longer apply");
    assert_eq!(home.search(&["walrus"]), ["client"]);
    assert_eq!(home.search(&["ocelot"]), ["own"]);
}

#[test]
#[cfg(unix)]
fn a_rule_covers_the_folder_that_its_path_leads_to() {
    let home = Home::new();
    home.write("disk/work/diary/file", "");
    let real = home.path("disk/work");
    std::os::unix::fs::symlink(&real, home.path("work")).unwrap();
    Claude::new(&home, "stored").cwd(real.join("diary")).user("penguin");
    Claude::new(&home, "own").cwd(real.join("shop")).user("ocelot");
    home.ok(&["index"]);

    home.write(SETTINGS, "exclude_projects = ['~/work/diary', '~/work/client-*']");
    Claude::new(&home, "removed").cwd(real.join("client-x/api")).user("walrus");
    Claude::new(&home, "by-link").cwd(home.path("work/client-y")).user("walrus");
    assert_eq!(home.list(&[]), ["own"]);
    Remains::of(&home).assert_none("walrus");
}

#[test]
fn masking_a_clients_name_leaves_it_excluded_in_whichever_order_the_settings_come() {
    let (mask, exclude) = ("redact_patterns = ['acme|globex']\n", "exclude_projects = ['ac*']\n");
    for first in ["", mask, exclude] {
        let home = Home::new();
        for client in ["acme", "globex"] {
            Claude::new(&home, client)
                .cwd(format!("/work/{client}"))
                .user(&"the merger plan ".repeat(99));
        }
        home.write(SETTINGS, first);
        home.ok(&["index"]);
        home.write(SETTINGS, [mask, exclude].concat());
        assert_eq!(home.search(&["merger"]), ["globex"], "{first}");
    }
}

#[test]
fn a_rule_finds_a_masked_folder_whose_source_is_gone() {
    let home = Home::new();
    home.write(SETTINGS, "redact_patterns = ['acme']");
    purge(&home, &[Claude::new(&home, "s1").cwd("/work/acme").user("merger")]);
    home.write(SETTINGS, "redact_patterns = ['acme']\nexclude_projects = ['acme']");
    assert_eq!(home.search(&["merger"]), NOTHING);
}

#[test]
fn an_excluded_session_offers_no_spelling() {
    let home = Home::new();
    Claude::new(&home, "client").cwd("/work/client").user("buy zebracorp");
    Claude::new(&home, "own").user("migration bug");
    home.ok(&["search", "migration", "zeb"]).assert_says("zebracorp");
    home.write(SETTINGS, "exclude_projects = ['client']");
    assert!(!home.ok(&["search", "migration", "zeb"]).to_string().contains("zebracorp"));
}

#[test]
fn a_private_project_that_matches_nothing_is_reported() {
    let home = home_with_only_copy();
    home.write(SETTINGS, "private_projects = ['shop', 'dairy']");
    assert_eq!(
        home.ok(&["index"]).stderr,
        "warning: the private project `dairy` matches no session\n"
    );
}

#[test]
fn an_older_deja_answers_but_does_not_read_the_stores_by_its_own_rules() {
    let home = home_with_only_copy();
    let newer =
        "UPDATE facts SET value = value + 1 WHERE name IN ('generation', 'redaction rules')";
    rusqlite::Connection::open(home.path(ARCHIVE)).unwrap().execute(newer, []).unwrap();
    Claude::new(&home, "s2").user("penguin");
    home.ok(&["walrus"]).assert_says("a newer deja has written to the archive");
    assert_eq!(home.list(&[]), ["s1"]);
}

#[test]
fn a_rebuild_after_a_new_limit_adds_no_turn() {
    let home = Home::new();
    Claude::new(&home, "s1").user("run it").command("make", &"long output ".repeat(999), 0);
    home.ok(&["index"]);
    home.write(SETTINGS, "tool_output_limit = 100");
    home.ok(&["index", "--rebuild"]);
    assert_eq!(home.transcript("s1").len(), 3);
}

#[test]
fn a_secret_in_a_folders_name_is_not_exported_in_the_name_of_its_file() {
    let (home, body) = (Home::new(), "aB3xK9".repeat(6));
    let folder = format!(".claude/projects/-work-gh{}-{body}", 'p');
    Claude::in_folder(&home, &folder, "s1").cwd(format!("/work/gh{}_{body}", 'p')).user("walrus");
    let exported = home.ok(&["export", "--all"]).stdout;
    assert!(exported.contains("walrus") && !exported.contains(&body), "{exported}");
}

#[test]
fn a_pattern_is_held_for_the_sake_of_text_that_is_excluded_or_only_in_the_backup() {
    let (text, pattern) =
        ("col_a col_b col_c col_d col_e col_f col_g", "redact_patterns = ['[a-z]+_[a-z]']");
    for is_excluded in [true, false] {
        let home = Home::new();
        purge(&home, &[Claude::new(&home, "s1").user(text)]);
        let exclusion = if is_excluded { "exclude_projects = ['shop']\n" } else { "" };
        home.write(SETTINGS, exclusion);
        home.ok(&["index"]);
        home.write(SETTINGS, [exclusion, pattern].concat());
        if !is_excluded {
            home.write(ARCHIVE, "");
        }
        let preview = home.run(&["index", "--apply-settings"]);
        preview.assert_says("will mask 7 of 7 words");
        assert_eq!(preview.stderr.contains("col_a"), !is_excluded);
        home.write(SETTINGS, "");
        assert_eq!(home.transcript("s1"), [format!("user: {text}")]);
    }
}

#[test]
fn the_rules_and_their_verdicts_outlast_the_archive_even_if_their_file_is_out_of_sight() {
    let home = Home::new();
    purge(&home, &[Claude::new(&home, "old").cwd("/work/acme").user("merger")]);
    let file = home.write(SETTINGS, "redact_patterns = ['acme']\nexclude_projects = ['ac*']");
    home.ok(&["index"]);
    fs::remove_file(file).unwrap();
    home.write(ARCHIVE, "");
    Claude::new(&home, "new").cwd("/work/acme").user("merger");
    assert_eq!(home.search(&["merger"]), NOTHING);
    home.ok(&["index", "--apply-settings", "--yes"]);
    assert_eq!(home.search(&["merger"]).len(), 2);
}

#[test]
fn a_pattern_that_waits_for_approval_never_reaches_a_stored_note() {
    let home = Home::new();
    Claude::new(&home, "s1").user("the only copy of this plan");
    let note = home.json(&["remember", "--project", "shop", "first"]);
    let id = note["note"]["session"]["id"].as_str().unwrap();
    home.write(".config/deja/deja.toml", r"redact_patterns = ['\S+']");
    for change in [&["remember", "--edit", id, "second"][..], &["promote", "s1"]] {
        home.run(change).assert_says("this note cannot be saved while a redaction pattern");
    }
    home.write(".config/deja/deja.toml", "");
    assert_eq!(
        home.json(&["remember", "--list", "--project", "shop"])["notes"][0]["text"],
        "first"
    );
}

#[test]
fn importing_an_archive_says_that_its_excluded_sessions_stay_out() {
    let (old, new) = (Home::new(), Home::new());
    Claude::new(&old, "open").user("penguin");
    Claude::new(&old, "hidden").cwd("/work/acme").user("merger");
    old.ok(&["index"]);
    old.write(".config/deja/deja.toml", "exclude_projects = ['acme']");
    old.ok(&["index"]);
    let archive = old.path(".local/share/deja/archive.sqlite");
    new.ok(&["import", archive.to_str().unwrap()]).assert_says("1 left out as excluded");
}

#[test]
fn an_import_is_excluded_by_its_real_folder_though_a_pattern_masks_that() {
    let (old, new) = (Home::new(), Home::new());
    Claude::new(&old, "hidden").cwd("/work/acme").user("merger");
    new.write("export.jsonl", old.ok(&["export", "--all"]).stdout);
    new.write(".config/deja/deja.toml", "exclude_projects = ['ac*']\nredact_patterns = ['acme']");
    new.ok(&["import", "export.jsonl"]).assert_says("1 left out as excluded");
}
