//! Damage to the archive costs only what it hits, and the backup brings even that back.

use std::fs::{self, File};

use super::{ARCHIVE, purge};
#[cfg(unix)]
use crate::support::Restriction;
use crate::support::{Claude, Home, Remains, overwrite};

const SESSIONS: usize = 12;
const TURNS: usize = 100;
const PAGE: u64 = 16_384;
const BACKUP: &str = ".local/share/deja/backup";

fn home_with_only_copies() -> Home {
    let home = Home::new();
    let session = |number| {
        let turn = |turn| {
            format!(
                r#"{{"type":"user","uuid":"{number}-{turn}","message":{{"content":"walrus {number} {turn}"}}}}"#
            ) + "\n"
        };
        let session = Claude::new(&home, &format!("s{number:02}"));
        home.write(session.path(), String::from_iter((0..TURNS).map(turn)));
        session
    };
    purge(&home, &Vec::from_iter((0..SESSIONS).map(session)));
    home
}

/// Zeroes the table's second leaf, or its only page.
fn zero_a_page(home: &Home, table: &str) {
    let root = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
    let root: u64 = rusqlite::Connection::open(home.path(ARCHIVE))
        .unwrap()
        .query_row(root, [table], |row| row.get(0))
        .unwrap();
    let bytes = fs::read(home.path(ARCHIVE)).unwrap();
    let page = &bytes[((root - 1) * PAGE) as usize..];
    let cell = usize::from(u16::from_be_bytes([page[14], page[15]]));
    let is_interior = page[0] == 5;
    let leaf = if is_interior {
        u32::from_be_bytes(page[cell..cell + 4].try_into().unwrap()).into()
    } else {
        root
    };
    overwrite(home.path(ARCHIVE), (leaf - 1) * PAGE, &[0; PAGE as usize]);
}

fn exported_turns(home: &Home) -> usize {
    home.run(&["export", "--all"]).stdout.matches(r#""text":"walrus"#).count()
}

#[test]
fn reading_searching_and_exporting_go_past_a_damaged_page_and_name_what_is_missing() {
    let home = home_with_only_copies();
    zero_a_page(&home, "messages");
    fs::remove_dir_all(home.path(".cache")).unwrap();
    assert!(home.search(&["walrus", "--all"]).len() >= SESSIONS - 3);

    let export = home.run(&["export", "--all", "-o", "all.jsonl"]);
    assert_eq!(export.code, Some(1));
    let named = export.stderr.split_once("are missing (").unwrap().1;
    let show = home.ok(&["show", &named[..3]]);
    show.assert_says("this message is damaged");
    show.assert_says("deja doctor --rescue");
    let turns =
        fs::read_to_string(home.path("all.jsonl")).unwrap().matches(r#""text":"walrus"#).count();
    assert!((SESSIONS * TURNS * 2 / 3..SESSIONS * TURNS).contains(&turns), "{turns}");
}

#[test]
fn a_rescue_makes_the_archive_whole_and_keeps_the_damaged_file() {
    for table in ["messages", "sessions", "blocks", "facts", "tombstones"] {
        let home = home_with_only_copies();
        Claude::new(&home, "gone").user("ocelot");
        Claude::new(&home, "live").user("penguin");
        home.ok(&["forget", "gone"]);
        let whole = home.transcript("s05");
        zero_a_page(&home, table);
        let damaged = fs::read(home.path(ARCHIVE)).unwrap();

        let rescue = home.json(&["doctor", "--rescue"]);
        assert!(
            fs::read(rescue["kept"].as_str().unwrap().replace('~', home.root().to_str().unwrap()))
                .unwrap()
                == damaged
        );
        assert_eq!(
            (&rescue["sessions"], &rescue["incomplete"]),
            (&(SESSIONS + 1).into(), &serde_json::json!([])),
            "{table}"
        );
        assert_eq!(
            (exported_turns(&home), home.transcript("s05")),
            (SESSIONS * TURNS, whole),
            "{table}"
        );
        assert_eq!(home.deleted().len(), SESSIONS);
        assert_eq!(home.search(&["penguin"]), ["live"]);
        home.ok(&["doctor"]).assert_says("`deja forget` does not erase from it");
        home.run(&["doctor", "--rescue"]).assert_says("the archive is sound");
    }
}

#[test]
fn without_a_backup_a_rescue_names_the_sessions_that_lost_messages() {
    let home = home_with_only_copies();
    fs::remove_dir_all(home.path(BACKUP)).unwrap();
    zero_a_page(&home, "messages");
    let readable = exported_turns(&home);
    fs::remove_dir_all(home.path(BACKUP)).unwrap();
    home.ok(&["doctor", "--rescue"]).assert_says("has lost some messages");
    assert_eq!(exported_turns(&home), readable);
}

#[test]
fn a_file_that_is_cut_short_gives_what_is_left() {
    let home = home_with_only_copies();
    let file = File::options().write(true).open(home.path(ARCHIVE)).unwrap();
    file.set_len(file.metadata().unwrap().len() - PAGE).unwrap();
    Claude::new(&home, "new").user("penguin");
    assert!(exported_turns(&home) > SESSIONS * TURNS / 2);
    home.ok(&["list"]).assert_says("deja doctor --rescue");
    home.ok(&["doctor", "--rescue"]);
    assert_eq!(exported_turns(&home), SESSIONS * TURNS);
}

#[test]
fn a_changed_text_is_not_passed_off_as_the_original() {
    let home = Home::new();
    purge(&home, &[Claude::new(&home, "s1").user("what do I owe").assistant("pay 100 euros")]);
    let mut bytes = fs::read(home.path(ARCHIVE)).unwrap();
    let at = memchr::memmem::find(&bytes, b"pay 100").unwrap();
    bytes[at + 4] = b'5';
    home.write(ARCHIVE, bytes);
    assert_eq!(
        home.transcript("s1"),
        ["user: what do I owe", "assistant: [this message is damaged in deja's archive]"]
    );
    home.ok(&["doctor", "--rescue"]);
    assert_eq!(home.transcript("s1"), ["user: what do I owe", "assistant: pay 100 euros"]);
}

#[test]
fn an_emptied_archive_is_noticed_and_gets_back_what_only_deja_held() {
    let home = Home::new();
    purge(
        &home,
        &[Claude::new(&home, "s1").user("walrus"), Claude::new(&home, "s2").user("ocelot")],
    );
    home.ok(&["tag", "s1", "keep"]);
    home.ok(&["forget", "s2"]);
    Remains::of(&home).assert_none("ocelot");
    home.write(ARCHIVE, "");
    home.ok(&["list"]).assert_says("the archive was emptied or replaced; 1 session");
    assert_eq!(home.search(&["walrus", "--tag", "keep", "--deleted"]), ["s1"]);
    assert_eq!(home.ok(&["list"]).stderr, "");
}

#[test]
#[cfg(unix)]
fn an_archive_that_cannot_be_written_to_can_be_exported() {
    let home = Home::unprivileged();
    purge(&home, &[Claude::new(&home, "s1").user("walrus")]);
    Claude::new(&home, "new").user("penguin");
    let _read_only = Restriction::read_only(home.path(".local/share/deja"));
    let export = home.ok(&["export", "--all"]);
    export.assert_says(r#""text":"walrus""#);
    export.assert_says("may be stale");
}

#[test]
fn import_takes_an_archive_file_of_either_format() {
    let (old, home) = (Home::with_fixtures(&["archive/format-1"]), Home::new());
    let (file, first_format) = (old.path(ARCHIVE), fs::read(old.path(ARCHIVE)).unwrap());
    home.ok(&["import", file.to_str().unwrap()]).assert_says("Imported 14 sessions");
    assert!(fs::read(&file).unwrap() == first_format);
    Claude::new(&old, "new").user("walrus");
    old.ok(&["index"]);
    home.ok(&["import", file.to_str().unwrap()]).assert_says("(1 new message)");
}
