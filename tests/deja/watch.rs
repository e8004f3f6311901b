//! `deja watch`.

use std::fs;

use rusqlite::{Connection, OpenFlags};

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
    home.ok(&["watch", "--install"]);

    let file = home.path(".config/systemd/user/deja-watch.service");
    let unit = fs::read_to_string(&file).unwrap();
    assert!(unit.contains("deja\" watch\n"), "{unit}");
    assert!(
        unit.contains(&format!("Environment=\"CODEX_HOME={}\"", home.path("codex").display())),
        "{unit}"
    );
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
fn the_service_keeps_the_archive_that_a_relative_variable_named() {
    let mut home = Home::new();
    home.set("PATH", home.path("empty"));
    home.set("DEJA_DATA_DIR", "data");
    home.ok(&["watch", "--install"]);
    let unit = fs::read_to_string(home.path(".config/systemd/user/deja-watch.service")).unwrap();
    assert!(unit.contains(&format!("\"DEJA_DATA_DIR={}\"", home.path("data").display())), "{unit}");
}

#[test]
fn a_search_that_trusts_the_watcher_still_reads_stores_that_only_it_is_given() {
    let mut home = Home::new();
    Claude::new(&home, "s1").user("walrus");
    Claude::in_folder(&home, "second/projects/p", "s2").user("walrus");
    let _watch = Background::start(&home, &["watch"]);
    eventually("the watcher vouches", || {
        let socket =
            std::os::unix::net::UnixStream::connect(home.path(".local/share/deja/watch.socket"));
        socket.is_ok_and(|mut socket| std::io::Read::read_exact(&mut socket, &mut [0; 8]).is_ok())
    });
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    home.set("CLAUDE_CONFIG_DIR", home.path("second"));
    assert_eq!(sorted(home.search(&["walrus"])), ["s1", "s2"]);
}
