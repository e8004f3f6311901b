//! Over SSH.

use std::fs;

use super::{Moved, add_setting, machine, sync, sync_with};
use crate::support::{Claude, Home, NOTHING, Remains, Sshd, eventually, sorted};

const PULL: &[&str] = &["ssh", "box"];
const BOTH: &[&str] = &["ssh", "box", "--both"];

/// A laptop, and a server that it reaches as `box`.
fn pair() -> (Sshd, Home, Home) {
    let (sshd, mut laptop, mut server) = (Sshd::start(), machine("laptop"), machine("server"));
    sshd.add("laptop", &mut laptop);
    sshd.add("box", &mut server);
    (sshd, laptop, server)
}

#[test]
fn it_pulls_what_is_new_and_pushes_only_when_asked() {
    let (_sshd, laptop, server) = pair();
    Claude::new(&laptop, "mine").user("from the laptop");
    let session = Claude::new(&server, "theirs").user("from the server").assistant("an answer");
    assert_eq!(sync_with(&laptop, PULL), Moved { received: [1, 2, 0], ..Moved::default() });
    assert_eq!(sync_with(&laptop, &[BOTH, &["--dry-run"]].concat()).sent, [1, 1, 0]);
    assert_eq!(server.list(&[]), ["theirs"]);

    session.user("one more");
    assert_eq!(sync_with(&laptop, BOTH), Moved { sent: [1, 1, 0], received: [1, 1, 0] });
    assert_eq!(server.list(&["--machine", "laptop"]), ["mine"]);
    assert_eq!(sync_with(&server, &["ssh", "laptop", "--both"]), Moved::default());

    add_setting(&laptop, "hosts = ['box']");
    server.ok(&["forget", "mine"]).assert_says("also erases the copies");
    laptop.ok(&["forget", "theirs"]);
    assert_eq!(sync(&laptop), Moved { sent: [0, 0, 1], received: [0, 0, 1] });
    for home in [&laptop, &server] {
        assert_eq!(home.list(&[]), NOTHING);
        Remains::of(home).assert_none("answer");
    }
}

#[test]
fn a_machine_that_is_restored_from_a_backup_gets_back_what_it_lost() {
    let (_sshd, laptop, server) = pair();
    let session = Claude::new(&server, "s1").user("first");
    sync_with(&laptop, BOTH);
    let archive = laptop.path(".local/share/deja/archive.sqlite");
    let backup = fs::read(&archive).unwrap();
    session.user("second");
    let own = Claude::new(&laptop, "s2").user("its own");
    sync_with(&laptop, BOTH);

    fs::remove_file(own.path()).unwrap();
    fs::write(&archive, backup).unwrap();
    sync_with(&laptop, PULL);
    assert_eq!(laptop.transcript("s1"), ["user: first", "user: second"]);
    assert_eq!(sorted(laptop.list(&[])), ["s1", "s2"]);
}

#[test]
fn a_connection_that_is_cut_at_any_line_loses_and_doubles_nothing() {
    let (_sshd, laptop, mut server) = pair();
    let (mine, theirs) = (Claude::new(&laptop, "mine"), Claude::new(&server, "theirs"));
    let deja = server.path(".local/bin/deja");
    let cuts = (0..6).flat_map(|lines| {
        let cut = format!("sed -u '{}Q'", lines + 1);
        [
            format!("{cut} | {} \"$@\"", deja.display()),
            format!("{} \"$@\" | {{ {cut}; kill 0; }}", deja.display()),
        ]
    });
    for cut in cuts {
        mine.user("go on");
        theirs.user("go on");
        server.install_agent("deja", &cut);
        laptop.run(&[&["sync"], BOTH].concat());
    }
    fs::remove_file(server.path("bin/deja")).unwrap();
    sync_with(&laptop, BOTH);
    assert_eq!(laptop.transcript("theirs"), ["user: go on"; 12]);
    assert_eq!(server.transcript("mine"), ["user: go on"; 12]);
}

#[test]
fn what_is_wrong_at_the_other_end_is_said() {
    let (_sshd, laptop, mut server) = pair();
    let deja = server.path(".local/bin/deja");
    server.install_agent(
        "deja",
        &format!("echo Welcome; printf '$ '; exec {} \"$@\"", deja.display()),
    );
    sync_with(&laptop, PULL);

    let sync = [&["sync"], PULL].concat();
    server.install_agent("deja", r#"echo '{"hello":{"format_version":9}}'; cat >/dev/null"#);
    laptop.run(&sync).assert_says("the deja at the other end has format 9, which is newer");
    server.install_agent("deja", r#"echo '{"hello":{"format_version":1}}'; cat >/dev/null"#);
    laptop.run(&sync).assert_says("upgrade deja there");
    server.install_agent("deja", r"printf 'disk \033[2J full\n' >&2; exit 1");
    laptop.run(&sync).assert_says("cannot sync with box: disk \u{fffd}[2J full");
    fs::remove_file(server.path("bin/deja")).unwrap();
    fs::remove_file(deja).unwrap();
    laptop.run(&sync).assert_says("it has no deja on its PATH");
}

#[test]
fn a_host_name_is_never_an_option_or_a_command() {
    let mut home = machine("laptop");
    home.install_agent("ssh", "touch started");
    for name in ["-oProxyCommand=id", "box;id", "$(id)", "me@-box", "a b", ""] {
        home.run(&["sync", "ssh", "--", name]).assert_says("is not a host name");
        let record = serde_json::json!({
            "harness": "claude", "id": "s1", "source": {"instance": name}, "messages": [],
            "ledger": {"machine_id": "ab", "machine_renames": 100 - name.len(), "edition": 1},
        });
        home.write("in.jsonl", record.to_string());
        home.ok(&["import", "in.jsonl"]);
        // As if its sessions had come through a hub, after which its name is taken for its host.
        let archive = rusqlite::Connection::open(home.path(".local/share/deja/archive.sqlite"));
        archive.unwrap().execute("UPDATE machines SET is_peer = number > 0", []).unwrap();
        home.run(&["resume", "s1", "--exec"]).assert_says("is not a host name");
    }
    assert!(!home.path("started").exists());
}

#[test]
fn another_machines_session_is_resumed_there_in_tmux() {
    let (_sshd, mut laptop, mut server) = pair();
    let (id, folder) = ("it's $HOME; `id`", server.path("a \"folder\""));
    fs::create_dir(&folder).unwrap();
    Claude::new(&server, id).cwd(&folder).user("question");
    server.install_agent(
        "claude",
        r#"printf '%s\n' "$PWD" "$@" > "$HOME/out"; mv "$HOME/out" "$HOME/started""#,
    );
    laptop.install_agent("claude", "touch started");
    server.ok(&["resume", id, "--", "--model", "opus"]);
    sync_with(&laptop, PULL);

    let resumption = laptop.json(&["resume", id, "--", "--append-system-prompt", "a 'b' $c"]);
    let command = resumption["command"].as_str().unwrap();
    assert!(command.starts_with("ssh -t box ") && !command.contains("opus"), "{command}");
    let output = laptop.program("sh").args(["-c", command]).output().unwrap();
    assert!(output.status.success(), "{}", laptop.finished(output));
    eventually("the agent starts", || server.path("started").exists());
    let expected = [
        folder.to_str().unwrap(),
        "--resume",
        id,
        "--model",
        "opus",
        "--append-system-prompt",
        "a 'b' $c",
    ];
    assert_eq!(
        Vec::from_iter(fs::read_to_string(server.path("started")).unwrap().lines()),
        expected
    );
    assert!(!laptop.path("started").exists());
}

#[test]
fn a_forget_that_gave_no_warning_stays_here() {
    let (_sshd, laptop, server) = pair();
    Claude::new(&laptop, "s1").user("question");
    Claude::new(&server, "s1").user("question");
    assert!(!laptop.ok(&["forget", "s1"]).stderr.contains("travels"));
    sync_with(&laptop, BOTH);
    assert_eq!((laptop.list(&[]).len(), server.list(&[]).len()), (0, 1));
}

#[test]
fn a_machine_that_only_pulls_sends_no_forget_and_overrules_none() {
    let (_sshd, laptop, server) = pair();
    Claude::new(&server, "s1").user("question");
    sync_with(&laptop, PULL);
    laptop.ok(&["forget", "s1"]);
    laptop.ok(&["sync", "ssh", "box"]).assert_says("it has not been told of 1 forget");
    laptop.ok(&["forget", "--unforget", "s1"]);
    assert_eq!(sync_with(&laptop, PULL).received, [1, 1, 0]);

    server.ok(&["forget", "s1"]);
    sync_with(&laptop, PULL);
    sync_with(&laptop, BOTH);
    assert_eq!((laptop.list(&[]).len(), server.list(&[]).len()), (0, 0));
    laptop.run(&["sync", "ssh", "laptop"]).assert_says("both ends have the same archive");
}

#[test]
fn a_note_travels_and_so_does_its_edit() {
    let (_sshd, laptop, server) = pair();
    laptop.ok(&["remember", "--global", "the narwhal is on port 1"]);
    sync_with(&laptop, BOTH);
    let id = server.search(&["narwhal"]).remove(0);
    server.ok(&["remember", "--edit", &id, "the beluga is on port 2"]);
    sync_with(&laptop, BOTH);
    assert_eq!(laptop.transcript(&id), ["user: the beluga is on port 2"]);
    Remains::of(&laptop).assert_none("narwhal");
}
