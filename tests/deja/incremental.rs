//! Files that are damaged, half written or changed in sly ways.

use std::fs::{self, File};
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Claude, Hermes, Home, NOTHING, own_files};

const FILE: &str = ".claude/projects/p/s1.jsonl";

fn line(text: &str) -> String {
    json!({"type": "user", "message": {"role": "user", "content": text}}).to_string()
}

fn append(home: &Home, bytes: impl AsRef<[u8]>) {
    File::options().append(true).open(home.path(FILE)).unwrap().write_all(bytes.as_ref()).unwrap();
}

#[test]
fn whole_records_are_recovered_from_between_damage() {
    let home = Home::new();
    let nuls = "\0".repeat(500);
    let cut = &line("lost")[..30];
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(line);
    home.write(FILE, format!("{a}\n{nuls}\n{b}{nuls}\n{c}{d}\n{cut}{e}\n"));
    home.ok(&["index"]).assert_says("damaged records");
    assert_eq!(home.transcript("s1"), ["user: a", "user: b", "user: c", "user: d", "user: e"]);
    assert!(home.json(&["sources"])["sources"][0]["skipped_records"].as_u64() > Some(1));
}

#[test]
fn text_that_is_not_quite_unicode_survives() {
    let home = Home::new();
    let (surrogate, separator) = (line("half X").replace('X', "\\ud83d"), line("a\u{2028}b"));
    let invalid: Vec<u8> =
        line("bad X").bytes().map(|byte| if byte == b'X' { 0xff } else { byte }).collect();
    home.write(
        FILE,
        [format!("\u{feff}{surrogate}\r\n\r\n{separator}\r\n").as_bytes(), &invalid, b"\r\n"]
            .concat(),
    );
    assert_eq!(
        home.transcript("s1"),
        ["user: half \u{fffd}", "user: a\u{2028}b", "user: bad \u{fffd}"]
    );
}

#[test]
fn a_huge_image_is_passed_over_and_an_oversized_record_costs_only_itself() {
    let home = Home::new();
    let image = |megabytes: usize| {
        let data = "QUJD".repeat(megabytes << 18);
        format!(
            r#"{{"type":"user","message":{{"content":[{{"type":"image","source":{{"data":"{data}"}}}}]}}}}"#
        )
    };
    home.write(FILE, format!("{}\n{}\n", image(60), line("walrus")));
    let nested = format!(
        r#"{{"type":"user","message":{{"content":{}1{}}}}}"#,
        "[".repeat(5000),
        "]".repeat(5000)
    );
    append(&home, format!("{}\n{nested}\n{}\n", image(129), line("penguin")));
    home.ok(&["index"]).assert_says(
        "skipped 2 damaged records in ~/.claude/projects/p/s1.jsonl (line 3: longer than 128 MiB)",
    );
    assert_eq!(home.transcript("s1"), ["user: walrus", "user: penguin"]);
    // Windows allows no command line of that length.
    #[cfg(unix)]
    home.run(&[&"long ".repeat(20_000)]).assert_says("the query is longer than 64 KiB");
}

#[test]
#[cfg(unix)]
fn pipes_and_link_loops_are_passed_over_and_a_linked_folder_is_read_once() {
    let home = Home::new();
    Claude::in_folder(&home, "elsewhere", "s2").user("walrus");
    home.write(FILE, line("penguin"));
    let projects = home.path(".claude/projects");
    assert!(home.program("mkfifo").arg(projects.join("p/pipe.jsonl")).status().unwrap().success());
    symlink(&projects, projects.join("p/loop")).unwrap();
    symlink("self.jsonl", projects.join("p/self.jsonl")).unwrap();
    symlink("gone", projects.join("p/dangling.jsonl")).unwrap();
    symlink(home.path("elsewhere"), projects.join("linked")).unwrap();
    symlink(projects.join("p"), projects.join("alias")).unwrap();
    let index = home.json(&["index"]);
    assert_eq!((&index["files_read"], &index["problems"]), (&json!(2), &json!([])));
    assert_eq!(home.transcript("s2"), ["user: walrus"]);
}

#[test]
fn a_half_written_line_counts_once_it_is_whole() {
    let home = Home::new();
    let second = line("penguin");
    home.write(FILE, format!("{}\n{}", line("walrus"), &second[..20]));
    assert_eq!(home.ok(&["index"]).stderr, "");
    append(&home, &second[20..]);
    assert_eq!(home.transcript("s1"), ["user: walrus", "user: penguin"]);
    append(&home, format!("\n{}\n", line("ocelot")));
    assert_eq!(home.transcript("s1"), ["user: walrus", "user: penguin", "user: ocelot"]);
}

#[test]
fn a_rewrite_is_not_taken_for_an_append() {
    let home = Home::new();
    let path = home.write(FILE, line("walrus") + "\n");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    for (text, word) in
        [(line("ocelot"), "ocelot"), (line("lemurs") + "\n" + &line("more"), "lemurs")]
    {
        home.ok(&["index"]);
        home.write(FILE, text + "\n");
        File::open(&path).unwrap().set_modified(modified).unwrap();
        assert_eq!(home.search(&[word]), ["s1"]);
    }
}

#[test]
fn rows_that_change_in_place_or_come_late_are_picked_up() {
    let home = Home::new();
    let (busy, quiet) = (Hermes::new(&home), Hermes::profile(&home, "quiet"));
    quiet.session("s2").say("s2", "user", "calm");
    busy.session("s1").at("2026-03-02T10:00:00Z").say("s1", "user", "walrus");
    home.ok(&["index"]);
    busy.execute("UPDATE messages SET content = 'ocelot'");
    assert_eq!(home.search(&["ocelot"]), ["s1"]);
    busy.at("2026-03-02T10:00:00Z")
        .say("s1", "user", "twin")
        .at("2020-01-01T00:00:00Z")
        .say("s1", "user", "ancient");
    quiet.say("s2", "user", "stirs");
    assert_eq!(home.search(&["twin", "ancient"]), ["s1"]);
    assert_eq!(home.search(&["stirs"]), ["s2"]);

    drop(busy);
    fs::remove_file(home.path(".hermes/state.db")).unwrap();
    Hermes::new(&home).session("s3").say("s3", "user", "restored");
    assert_eq!(home.search(&["restored"]), ["s3"]);
    assert_eq!(home.deleted(), ["s1"]);
}

#[test]
fn one_new_message_is_all_that_is_stored_and_no_change_writes_nothing() {
    let home = Home::new();
    home.write(
        FILE,
        (0..2000).map(|number| line(&format!("turn {number}")) + "\n").collect::<String>(),
    );
    home.ok(&["index"]);
    let state = || {
        Vec::from_iter(
            own_files(&home)
                .filter(|it| it.is_file())
                .map(|it| (it.metadata().unwrap().modified().unwrap(), it)),
        )
    };
    let before = state();
    assert_eq!(home.search(&["walrus"]), NOTHING);
    assert_eq!(state(), before);

    append(&home, line("walrus") + "\n");
    assert_eq!(home.json(&["index"])["messages_added"], 1);
    let segments =
        before.iter().filter(|(_, file)| file.extension().is_some_and(|it| it == "segment"));
    assert!(segments.clone().count() > 0 && segments.into_iter().all(|it| state().contains(it)));
}

#[test]
fn a_file_that_can_never_be_parsed_is_not_read_again_until_it_changes() {
    let home = Home::new();
    home.write(FILE, "not JSON\n");
    home.write(".hermes/state.db", "not a database, and long enough to have a header ".repeat(9));
    assert_eq!(home.json(&["index"])["files_read"], 2);
    assert_eq!(home.json(&["index"])["files_read"], 0);
    append(&home, line("walrus") + "\n");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
}

#[test]
fn many_small_updates_leave_few_segments_and_the_same_answers_as_a_new_index() {
    let home = Home::new();
    let sessions = ["a", "b", "c"].map(|id| Claude::new(&home, id));
    for round in 0..24 {
        sessions[round % 3].user(&format!("walrus {round}")).command("make", "no rule to make", 2);
        if round % 5 == 0 {
            sessions[0].title(&format!("title{round}"));
        }
        home.ok(&["index"]);
    }
    let segments =
        own_files(&home).filter(|file| file.extension().is_some_and(|it| it == "segment"));
    assert!(segments.count() < 8);
    let answers = || {
        ["walrus", "\"no rule\"", "\"title20\"", "\"title15\""].map(|it| home.json(&["search", it]))
    };
    let updated = answers();
    assert_eq!(updated.each_ref().map(|it| it["total"].as_u64().unwrap()), [3, 3, 1, 0]);
    fs::remove_dir_all(home.path(".cache")).unwrap();
    assert_eq!(answers(), updated);
}

#[test]
fn the_index_of_the_first_release_is_removed() {
    let home = Home::new();
    let old = home.write(".cache/deja/tantivy/words.term", "walrus");
    Claude::new(&home, "s1").user("walrus");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    assert!(!old.exists());
}
