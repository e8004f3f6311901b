//! Kills, a full disk and damaged files. `KILLS=1000` runs the first for longer.

use std::fs::{self, File};
use std::thread;
use std::time::Instant;

use fastrand::Rng;

#[cfg(unix)]
use crate::support::Restriction;
use crate::support::{Background, Claude, Home, NOTHING, Remains, overwrite, own_files, rounds};

const ARCHIVE: &str = ".local/share/deja/archive.sqlite";

/// Text that does not compress to nothing.
fn noise(rng: &mut Rng, words: usize) -> String {
    (0..words).map(|_| format!("n{:x} ", rng.u32(..))).collect()
}

/// A history in which deja holds the only copy of `kept`.
fn home_with_only_copy(home: Home) -> Home {
    let kept = Claude::new(&home, "kept").user("walrus");
    Claude::new(&home, "live").user("penguin");
    home.ok(&["index"]);
    fs::remove_file(kept.path()).unwrap();
    home.ok(&["index"]);
    home
}

#[track_caller]
fn assert_healthy(home: &Home) {
    assert_eq!(home.search(&["walrus"]), ["kept"]);
    let checkup = home.json(&["doctor"]);
    assert_eq!(
        [&checkup["archive"]["state"], &checkup["index"]["state"]],
        ["ok", "ok"],
        "{checkup}"
    );
}

#[test]
fn a_kill_at_any_point_loses_nothing_and_needs_no_repair() {
    let mut rng = Rng::with_seed(1);
    let (mut home, mut kills, mut round) = (Home::new(), 0, 0);
    while kills < rounds("KILLS", 24) {
        if round % 16 == 0 {
            home = home_with_only_copy(Home::new());
        }
        round += 1;
        let (id, word) = (format!("round-{round}"), format!("secret{round}x"));
        let session = Claude::new(&home, &id).user(&word).assistant(&noise(&mut rng, 300));
        let start = Instant::now();
        let forgets = round % 4 == 0;
        home.ok(&if round % 4 == 1 { vec!["forget", &id] } else { vec!["index"] });
        let usual_duration = start.elapsed();
        session.user(&noise(&mut rng, 300));

        let command: &[&str] = match round % 4 {
            0 => &["forget", &id],
            1 => &["forget", "--unforget", &id],
            2 => &["index", "--rebuild"],
            _ => &["index"],
        };
        let mut victim = Background::start(&home, command);
        thread::sleep(usual_duration.mul_f64(rng.f64() * if forgets { 2.5 } else { 1.2 }));
        kills += u64::from(victim.0.try_wait().unwrap().is_none());
        drop(victim);

        assert_healthy(&home);
        if home.ok(&["forget", "--list"]).stdout.contains(&format!("{id} ")) {
            assert!(round % 4 < 2, "{command:?} forgot a session");
            assert_eq!(home.search(&[&word]), NOTHING);
            Remains::of(&home).assert_none(&word);
        } else {
            assert_eq!(home.search(&[&word]), [id.as_str()], "after {command:?}");
            assert_eq!(home.transcript(&id).len(), 3, "after {command:?}");
        }
    }
}

/// A limit on the size of files fails a write as a full disk does, and needs no privilege.
#[test]
#[cfg(unix)]
fn a_full_disk_loses_nothing_and_old_answers_still_come() {
    for blocks in [80, 200, 400, 600, 800] {
        let home = home_with_only_copy(Home::new());
        let mut rng = Rng::with_seed(2);
        let growing = Claude::new(&home, "live");
        (0..10).for_each(|_| _ = growing.assistant(&noise(&mut rng, 10_000)));
        growing.user("finale");
        let cramped = |arguments: &[&str]| {
            let mut shell = home.program("sh");
            shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
            home.finished(shell.arg(env!("CARGO_BIN_EXE_deja")).args(arguments).output().unwrap())
        };
        let index = cramped(&["index"]);
        assert_eq!(index.code, Some(1), "{blocks} blocks: {index}");
        cramped(&["walrus"]).assert_says("kept");
        cramped(&["index", "--rebuild"]);

        assert_healthy(&home);
        assert_eq!(home.search(&["finale"]), ["live"]);
        assert_eq!(home.transcript("live").len(), 12);
    }
}

#[test]
fn any_index_file_that_is_cut_or_missing_is_built_again() {
    let home = home_with_only_copy(Home::new());
    for extension in ["segment", "json"] {
        for removes in [false, true] {
            for file in own_files(&home)
                .filter(|file| file.extension().is_some_and(|it| it == extension))
                .collect::<Vec<_>>()
            {
                let half = fs::metadata(&file).unwrap().len() / 2;
                if removes {
                    fs::remove_file(file)
                } else {
                    File::options().write(true).open(file).unwrap().set_len(half)
                }
                .unwrap();
            }
            Claude::new(&home, "live").user("penguin colony");
            assert_eq!(home.search(&["\"penguin colony\""]), ["live"], "{extension}");
            assert_healthy(&home);
        }
    }
}

#[test]
fn doctor_finds_a_flipped_byte_in_the_index() {
    let home = home_with_only_copy(Home::new());
    let postings =
        own_files(&home).find(|file| file.extension().is_some_and(|it| it == "segment")).unwrap();
    overwrite(postings, 9, &[0x55]);
    assert_eq!(home.json(&["doctor"])["index"]["state"], "damaged");
    home.ok(&["index", "--rebuild"]);
    assert_healthy(&home);
}

#[test]
#[cfg(unix)]
fn a_read_only_index_answers_from_what_it_has_and_is_not_called_healthy() {
    let home = home_with_only_copy(Home::unprivileged());
    let _restriction = Restriction::read_only(home.path(".cache/deja/index"));
    Claude::new(&home, "new").user("walrus");
    home.ok(&["walrus"]).assert_says("may be stale");
    assert_eq!(home.search(&["walrus"]), ["kept"]);
    assert_eq!(home.json(&["doctor"])["index"]["state"], "read-only");
}

#[test]
fn a_damaged_archive_is_reported_and_never_overwritten() {
    for (offset, length) in [(0, 100), (16_384, 200_000)] {
        let home = home_with_only_copy(Home::new());
        overwrite(home.path(ARCHIVE), offset, &vec![0x55; length]);
        let damaged = fs::read(home.path(ARCHIVE)).unwrap();
        Claude::new(&home, "new").user("walrus");
        for command in
            [&["walrus"][..], &["index"], &["index", "--rebuild"], &["forget", "live"], &["doctor"]]
        {
            let run = home.run(command);
            assert_eq!(run.code, Some(1), "{command:?}: {run}");
            run.assert_says("the archive is damaged");
        }
        assert!(fs::read(home.path(ARCHIVE)).unwrap() == damaged);
    }
}

#[test]
fn an_archive_restored_from_a_backup_gets_an_index_of_its_own() {
    let home = home_with_only_copy(Home::new());
    let backup = fs::read(home.path(ARCHIVE)).unwrap();
    let lost = Claude::new(&home, "lost").user("ocelot");
    home.ok(&["index"]);
    fs::remove_file(lost.path()).unwrap();
    home.write(ARCHIVE, backup);
    Claude::new(&home, "new").user("lemur");
    assert_eq!(home.search(&["lemur"]), ["new"]);
    assert_eq!(home.search(&["ocelot"]), NOTHING);
}

#[test]
fn files_of_a_newer_deja_are_refused_and_left_alone() {
    let home = home_with_only_copy(Home::new());
    let meta = home.path(".cache/deja/index/manifest.json");
    let newer = fs::read_to_string(&meta).unwrap().replace(r#""format":"#, r#""format":99"#);
    fs::write(&meta, &newer).unwrap();
    home.run(&["walrus"]).assert_says("index was written by a newer deja");
    assert_eq!(fs::read_to_string(&meta).unwrap(), newer);

    rusqlite::Connection::open(home.path(ARCHIVE))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    home.run(&["walrus"]).assert_says("archive.sqlite was written by a newer deja");
}

#[test]
fn an_archive_of_the_first_format_opens_whole() {
    let home = Home::with_fixtures(&["archive/format-1"]);
    assert_eq!(home.list(&["--all", "--deleted"]).len(), 14);
    assert_eq!(home.search(&["migration"]).len(), 3);
    let transcript = home.transcript("3c1a494d");
    assert!(
        transcript[0].starts_with("user: test_backfill_order_totals fails about one run in five")
    );
    assert_eq!(transcript.len(), 13);
    assert_eq!(home.session("3c1a494d")["tokens"]["output"], 635);
    assert_eq!(home.json(&["forget", "--list"])["tombstones"].as_array().unwrap().len(), 1);
    assert_eq!(home.json(&["doctor"])["archive"]["state"], "ok");
}

/// The archive was made from the demo's stores.
#[test]
fn sessions_of_the_first_format_are_read_again_without_doubling_a_turn() {
    let (home, fresh) =
        (Home::with_fixtures(&["archive/format-1", "demo"]), Home::with_fixtures(&["demo"]));
    let ids = home.list(&["--all"]);
    assert_eq!((ids.len(), home.deleted().len()), (14, 0));
    for id in ids {
        assert_eq!(home.transcript(&id), fresh.transcript(&id), "{id}");
    }
}

#[test]
fn a_kill_during_the_upgrade_is_harmless() {
    let upgraded = Home::with_fixtures(&["archive/format-1"]);
    let start = Instant::now();
    upgraded.ok(&["index"]);
    let (usual_duration, whole) = (start.elapsed(), upgraded.ok(&["export", "--all"]).stdout);
    for eighths in 1..6 {
        let home = Home::with_fixtures(&["archive/format-1"]);
        let victim = Background::start(&home, &["index"]);
        thread::sleep(usual_duration * eighths / 8);
        drop(victim);
        assert!(home.ok(&["export", "--all"]).stdout == whole);
    }
}
