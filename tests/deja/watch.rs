//! `deja watch`.

use std::fs;

use deja_adapters::Platform;
use rusqlite::{Connection, OpenFlags};
use walkdir::WalkDir;

use crate::support::{Background, Claude, Codex, Hermes, Home, eventually, sorted};

/// Asks the archive itself, since any deja command would refresh it.
fn wait_for_messages(home: &Home, count: u32) {
    eventually(&format!("{count} messages are archived"), || {
        let archive = Connection::open_with_flags(
            home.path(".local/share/deja/archive.sqlite"),
            OpenFlags::SQLITE_OPEN_READ_WRITE,
        );
        archive.and_then(|it| it.query_row("SELECT count(*) FROM messages", [], |row| row.get(0)))
            == Ok(count)
    });
}

#[test]
fn sessions_are_saved_as_they_are_written_even_in_stores_that_appear_later() {
    let home = Home::new();
    let claude = Claude::new(&home, "s1").user("walrus");
    let _watch = Background::start(&home, &["watch"]);
    wait_for_messages(&home, 1);
    home.run(&["watch"]).assert_says("already running");

    claude.assistant("appended");
    wait_for_messages(&home, 2);
    let hermes = Hermes::new(&home);
    hermes.session("s2").say("s2", "user", "walrus");
    Codex::new(&home, "s3").user("walrus");
    wait_for_messages(&home, 4);
    hermes.say("s2", "assistant", "only in the log");
    wait_for_messages(&home, 5);

    fs::remove_dir_all(home.path(".claude")).unwrap();
    Claude::new(&home, "s4").user("walrus");
    wait_for_messages(&home, 6);
    Claude::new(&home, "s4").user("in a folder that was made anew");
    wait_for_messages(&home, 7);
    assert_eq!(sorted(home.search(&["walrus"])), ["s1", "s2", "s3", "s4"]);
    assert_eq!(home.json(&["doctor"])["watching"], true);
}

#[test]
#[cfg(target_os = "linux")]
fn install_writes_a_unit_and_has_systemd_start_it() {
    let mut home = Home::new();
    home.script("bin/systemctl", "echo \"$*\" >> \"$HOME/calls\"");
    fs::create_dir(home.path("codex")).unwrap();
    home.set("PATH", home.path("bin"));
    home.set("CODEX_HOME", "codex");
    home.set("DEJA_HERMES_PG_DSN", "host=127.0.0.1 password=walrus");
    home.set("PGPASSWORD", "walrus");
    home.set("PGSSLMODE", "verify-full");
    home.ok(&["watch", "--install"]);

    let file = home.path(".config/systemd/user/deja-watch.service");
    let unit = fs::read_to_string(&file).unwrap();
    assert!(unit.contains("deja\" watch\n"), "{unit}");
    assert!(
        unit.contains(&format!("Environment=\"CODEX_HOME={}\"", home.path("codex").display())),
        "{unit}"
    );
    assert!(unit.contains("\"PGSSLMODE=verify-full\""), "{unit}");
    assert!(!unit.contains("walrus"));

    home.ok(&["watch", "--uninstall"]);
    assert!(!file.exists());
    insta::assert_snapshot!(fs::read_to_string(home.path("calls")).unwrap(), @r"
    --user daemon-reload
    --user enable deja-watch.service
    --user restart deja-watch.service
    --user disable --now deja-watch.service
    ");
}

#[test]
#[cfg(target_os = "linux")]
fn the_service_keeps_the_archive_that_a_relative_variable_named() {
    let mut home = Home::new();
    home.set("PATH", home.path("empty"));
    home.set("DEJA_DATA_DIR", "data");
    home.ok(&["watch", "--install"]);
    let unit = fs::read_to_string(home.path(".config/systemd/user/deja-watch.service")).unwrap();
    assert!(unit.contains(&format!("\"DEJA_DATA_DIR={}\"", home.path("data").display())), "{unit}");
}

/// A service manager that refuses to start anything, as in a container. On Windows deja starts the
/// watcher itself, and fails where a file stands in place of its folder.
fn make_starting_fail(home: &mut Home) {
    home.script("bin/systemctl", "echo \"$*\" >> \"$HOME/calls\"; [ \"$2\" != restart ]");
    home.script("bin/launchctl", "exit 1");
    home.set("PATH", home.path("bin"));
    home.set("DEJA_DATA_DIR", home.write("file", "").join("data"));
    home.write("calls", "");
}

#[test]
fn a_failed_install_leaves_nothing_behind() {
    let mut home = Home::new();
    make_starting_fail(&mut home);
    let paths =
        || Vec::from_iter(WalkDir::new(home.root()).into_iter().map(|it| it.unwrap().into_path()));
    let before = paths();
    assert_eq!(home.run(&["watch", "--install"]).code, Some(1));
    assert_eq!(paths(), before);
    // Enabling a unit makes a link that only systemd knows of.
    #[cfg(target_os = "linux")]
    assert!(fs::read_to_string(home.path("calls")).unwrap().contains("disable --now"));
}

#[test]
fn a_failed_install_keeps_an_earlier_one() {
    let mut home = Home::new();
    make_starting_fail(&mut home);
    let file = home.write(
        match Platform::CURRENT {
            Platform::Linux => ".config/systemd/user/deja-watch.service",
            Platform::MacOs => "Library/LaunchAgents/deja.watch.plist",
            Platform::Windows => {
                ".config/Microsoft/Windows/Start Menu/Programs/Startup/deja-watch.cmd"
            }
        },
        "rem earlier",
    );
    assert_eq!(home.run(&["watch", "--install"]).code, Some(1));
    assert_eq!(fs::read_to_string(file).unwrap(), "rem earlier");
}

/// Only Linux lets the watcher know that nothing is new.
#[cfg(target_os = "linux")]
mod current {
    use std::io::Read;
    use std::os::unix::fs::symlink;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// Waits until a search would leave the looking to the watcher.
    fn wait_until_idle(home: &Home) {
        eventually("the watcher reports that nothing is new", || {
            let socket = UnixStream::connect(home.path(".local/share/deja/watch.socket"));
            socket.is_ok_and(|mut socket| socket.read_exact(&mut [0; 8]).is_ok())
        });
    }

    fn watch(home: &Home) -> Background {
        let watcher = Background::start(home, &["watch"]);
        wait_until_idle(home);
        watcher
    }

    /// A watcher that has missed the change is idle at once, and the search then misses it too.
    #[track_caller]
    fn assert_noticed(home: &Home, word: &str, session: &str) {
        wait_until_idle(home);
        assert_eq!(home.search(&[word]), [session]);
    }

    #[test]
    fn the_watcher_gives_the_answers_that_a_search_would_find_itself() {
        let mut home = Home::new();
        Claude::new(&home, "s1").user("walrus migration").command(
            "make",
            "no rule for walruses",
            2,
        );
        Codex::new(&home, "s2").user("the walrus sleeps");
        let queries: [&[&str]; 6] = [
            &["walrus"],
            &["walrus", "--agent", "codex"],
            &["walrus", "--role", "tool"],
            &["migratoin", "--json"],
            &["\"no rule\" -sleeps", "--json"],
            &["codex session about the walrus", "--json"],
        ];
        let alone = queries.map(|query| home.ok(query).stdout);
        let _watcher = watch(&home);
        home.set("DEJA_LOG", "debug");
        for (query, alone) in queries.into_iter().zip(alone) {
            // On a busy machine the search may not wait for the watcher.
            eventually("the watcher answers", || {
                let run = home.ok(query);
                assert_eq!(run.stdout, alone, "{query:?}");
                run.stderr.contains("`deja watch` has answered the search")
            });
        }
        home.ok(&["forget", "--yes", "s2"]);
        assert_noticed(&home, "walrus", "s1");
    }

    #[test]
    fn a_search_skips_its_own_look_unless_it_has_other_stores() {
        let mut home = Home::new();
        Claude::new(&home, "s1").user("walrus");
        Claude::in_folder(&home, "second/projects/p", "s2").user("walrus");
        let _watcher = watch(&home);
        home.set("DEJA_LOG", "debug");
        eventually("a search relies on the watcher", || {
            home.ok(&["walrus"]).to_string().contains("`deja watch` reports")
        });
        home.unset("DEJA_LOG");
        assert_eq!(home.search(&["walrus"]), ["s1"]);
        home.set("CLAUDE_CONFIG_DIR", home.path("second"));
        assert_eq!(sorted(home.search(&["walrus"])), ["s1", "s2"]);
    }

    #[test]
    fn a_search_finds_stores_that_its_base_folders_or_the_disk_name() {
        let mut home = Home::with_fixtures(&["opencode/v2"]);
        home.rename(".local/share/opencode", "opencode");
        let watcher = watch(&home);
        let message =
            r#"{"type":"message","id":"m","message":{"role":"user","content":"penguin"}}"#;
        home.write(
            ".openclaw-work/agents/main/sessions/s1.jsonl",
            format!("{{\"type\":\"session\",\"id\":\"s1\"}}\n{message}\n"),
        );
        assert_eq!(home.search(&["penguin"]), ["s1"]);

        drop(watcher);
        let _watcher = watch(&home);
        home.set("DEJA_DATA_DIR", home.path(".local/share/deja"));
        home.set("XDG_DATA_HOME", home.root());
        assert!(home.list(&["--all"]).contains(&"ses_files".to_owned()));
    }

    #[test]
    fn files_that_come_go_and_grow_are_followed_from_round_to_round() {
        let home = Home::new();
        let first = Claude::new(&home, "s1").user("walrus");
        let _watcher = watch(&home);
        first.user("penguin");
        assert_noticed(&home, "penguin", "s1");
        let second = Claude::new(&home, "s2").user("pelican");
        assert_noticed(&home, "pelican", "s2");
        fs::remove_file(first.path()).unwrap();
        second.user("puffin");
        assert_noticed(&home, "puffin", "s2");
        assert_eq!(home.deleted(), ["s1"]);

        // A new project is looked into, and watched from then on.
        fs::create_dir(home.path("shop")).unwrap();
        Claude::new(&home, "s3").cwd(home.path("shop")).user("petrel");
        assert_noticed(&home, "petrel", "s3");
        home.write("shop/.aider.chat.history.md", AIDER_CHAT);
        wait_until_idle(&home);
        assert_eq!(home.search(&["penguin"]).len(), 2);
    }

    #[test]
    fn a_store_that_is_replaced_is_followed() {
        let home = Home::new();
        Claude::new(&home, "s1").user("walrus");
        let _watcher = watch(&home);
        home.rename(".claude", ".claude.old");
        let second = Claude::new(&home, "s2").user("penguin");
        assert_noticed(&home, "penguin", "s2");
        second.user("pelican");
        assert_noticed(&home, "pelican", "s2");
    }

    #[test]
    fn a_link_on_the_way_to_a_store_is_followed_when_it_changes() {
        let home = Home::new();
        Claude::in_folder(&home, "disk/a/projects/p", "s1").user("walrus");
        Claude::in_folder(&home, "disk/b/projects/p", "s2").user("penguin");
        symlink("a", home.path("disk/current")).unwrap();
        symlink("disk/current", home.path(".claude")).unwrap();
        let _watcher = watch(&home);
        symlink("../disk/b", home.path("disk/next")).unwrap();
        home.rename("disk/next", "disk/current");
        assert_noticed(&home, "penguin", "s2");
    }

    #[test]
    fn a_linked_transcript_is_followed() {
        let home = Home::new();
        let store = Claude::new(&home, "s1").user("walrus").path();
        let [soft, hard, late] =
            ["soft", "hard", "late"].map(|id| Claude::in_folder(&home, id, id));
        symlink(soft.user("first").path(), store.with_file_name("soft.jsonl")).unwrap();
        fs::hard_link(hard.user("first").path(), store.with_file_name("hard.jsonl")).unwrap();
        symlink(late.path(), store.with_file_name("late.jsonl")).unwrap();
        symlink("loop.jsonl", store.with_file_name("loop.jsonl")).unwrap();
        let _watcher = watch(&home);
        soft.user("penguin");
        assert_noticed(&home, "penguin", "soft");
        hard.user("pelican");
        assert_noticed(&home, "pelican", "hard");
        late.user("puffin");
        assert_noticed(&home, "puffin", "late");
    }

    #[test]
    fn a_linked_databases_log_is_followed() {
        let home = Home::new();
        let hermes = Hermes::in_folder(&home, "disk");
        hermes.session("s1").say("s1", "user", "walrus");
        fs::create_dir(home.path(".hermes")).unwrap();
        symlink(hermes.path(), home.path(".hermes/state.db")).unwrap();
        let _watcher = watch(&home);
        hermes.say("s1", "user", "penguin");
        assert_noticed(&home, "penguin", "s1");
    }

    #[test]
    fn a_side_file_in_another_folder_is_followed() {
        let home = Home::with_fixtures(&["opencode/v2"]);
        let _watcher = watch(&home);
        home.write(
            ".local/share/opencode/storage/part/msg_files1/prt_9.json",
            r#"{"id":"prt_9","type":"text","text":"penguin"}"#,
        );
        assert_noticed(&home, "penguin", "ses_files");
    }

    const AIDER_CHAT: &str = "# aider chat started at 2026-03-02 09:00:00\n\n#### penguin\n\nyes\n";

    #[test]
    fn a_new_project_below_a_root_is_found() {
        let mut home = Home::new();
        fs::create_dir_all(home.path("code/old")).unwrap();
        home.set("DEJA_PROJECT_ROOTS", home.path("code"));
        let _watcher = watch(&home);
        home.write("code/new/.aider.chat.history.md", AIDER_CHAT);
        wait_until_idle(&home);
        assert_eq!(home.search(&["penguin"]).len(), 1);
    }

    #[test]
    fn a_search_finds_its_own_repository_though_the_watcher_does_not_know_it() {
        let home = Home::new();
        home.write("shop/.aider.chat.history.md", AIDER_CHAT);
        home.write("shop/.git/HEAD", "");
        home.write("shop/src/main.rs", "");
        let _watcher = watch(&home);
        let search = home.deja(&["penguin"]).current_dir(home.path("shop/src")).output();
        home.finished(search.unwrap()).assert_says("aider");
    }
}
