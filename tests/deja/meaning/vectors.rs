//! The vectors follow the archive.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;
use memchr::memmem;
use serde_json::Value;

use super::home_with_a_session;
use crate::support::{Background, Claude, Home, MODEL, eventually, own_files};

const DIMENSIONS: usize = 384;

fn status(home: &Home) -> Value {
    home.json(&["doctor"])["meaning"].take()
}

fn shards(home: &Home) -> Vec<PathBuf> {
    own_files(home).filter(|file| file.extension().is_some_and(|it| it == "vectors")).collect()
}

/// A shard ends with the components of its last passage.
fn last_vector(home: &Home) -> Vec<u8> {
    fs::read(&shards(home)[0]).unwrap().last_chunk::<DIMENSIONS>().unwrap().to_vec()
}

fn is_stored(home: &Home, vector: &[u8]) -> bool {
    let mut files = own_files(home).filter_map(|file| fs::read(file).ok());
    files.any(|bytes| memmem::find(&bytes, vector).is_some())
}

#[test]
fn it_is_off_until_asked_for_and_off_removes_the_vectors() {
    let home = home_with_a_session();
    home.ok(&["index"]);
    home.ok(&["doctor"]).assert_says("meaning  off");
    assert!(shards(&home).is_empty());

    assert_snapshot!(home.run(&["embed", "--model", &MODEL]), @"Embedded 1 new passage. Search by meaning is on, for 1 session.");
    home.ok(&["doctor"]).assert_says("meaning  on, with current vectors for 1 of 1 session");
    assert_snapshot!(home.run(&["embed", "--off"]), @"Search by meaning is off, and its vectors are removed.");
    home.ok(&["index"]);
    assert!(shards(&home).is_empty());
}

#[test]
fn only_new_text_is_embedded_and_never_by_a_search() {
    let home = home_with_a_session();
    home.embed();
    Claude::new(&home, "s1").user("and now it swims");
    Claude::new(&home, "s2").user("a penguin");
    home.search(&["penguin"]);
    let waiting = status(&home);
    assert_eq!([&waiting["missing"], &waiting["outdated"], &waiting["passages"]], [1, 1, 1]);
    assert_eq!(home.json(&["embed"])["passages_added"], 2);

    let copy = Claude::new(&home, "s3").path();
    let original = fs::read_to_string(Claude::new(&home, "s1").path()).unwrap();
    fs::write(copy, original.replace(r#""sessionId":"s1""#, r#""sessionId":"s3""#)).unwrap();
    let report = home.json(&["embed"]);
    assert_eq!([&report["passages_added"], &report["passages"]], [0, 5]);
}

#[test]
fn index_makes_lost_and_damaged_vectors_again() {
    let home = home_with_a_session();
    home.embed();
    let vector = last_vector(&home);
    fs::write(&shards(&home)[0], "damaged").unwrap();
    home.ok(&["doctor"]).assert_says("1 session cannot be found by meaning yet");
    home.ok(&["index"]);
    assert_eq!(last_vector(&home), vector);
    fs::remove_dir_all(home.path(".cache")).unwrap();
    home.ok(&["index"]);
    assert_eq!(last_vector(&home), vector);
}

#[test]
#[cfg(unix)]
fn forgetting_excluding_and_masking_erase_the_bytes_without_the_model() {
    let changes = [
        (&["forget", "--yes", "s2"][..], ""),
        (&["list"], "exclude_projects = ['client']"),
        (&["list"], r"redact_patterns = ['ACME-\d+']"),
    ];
    for (command, settings) in changes {
        let home = home_with_a_session();
        std::os::unix::fs::symlink(&*MODEL, home.path("model")).unwrap();
        home.ok(&["embed", "--model", "model"]);
        let kept = last_vector(&home);
        Claude::new(&home, "s2").cwd("/work/client").user("the code is ACME-4711");
        home.ok(&["index"]);
        let erased = last_vector(&home);
        assert!(is_stored(&home, &erased));

        fs::remove_file(home.path("model")).unwrap();
        home.write(".config/deja/deja.toml", settings);
        home.ok(command);
        assert!(is_stored(&home, &kept) && !is_stored(&home, &erased), "{command:?} {settings}");
    }
}

#[test]
fn a_replaced_archive_inherits_no_vectors() {
    let home = home_with_a_session();
    home.embed();
    fs::remove_dir_all(home.path(".claude")).unwrap();
    fs::remove_dir_all(home.path(".local/share/deja")).unwrap();
    Claude::new(&home, "s2").user("a penguin");
    home.ok(&["list"]);
    assert!(shards(&home).is_empty());
}

#[test]
fn a_killed_run_has_saved_the_newest_sessions_and_held_up_no_writer() {
    let mut home = Home::new();
    home.set("RAYON_NUM_THREADS", "1");
    let session = |id: &str, year| Claude::new(&home, id).at(&format!("{year}-01-01T00:00:00Z"));
    for (id, year, prompts) in [("old", 2020, 3000), ("new", 2025, 40)] {
        let session = session(id, year);
        (0..prompts).for_each(|number| drop(session.user(&format!("{id} {number}"))));
    }
    let embedding = Background::start(&home, &["embed", "--model", &MODEL]);
    eventually("a batch is saved", || !shards(&home).is_empty());
    assert_eq!(status(&home)["passages"], 40);
    home.ok(&["forget", "--yes", "old"]);
    drop(embedding);
    let report = home.json(&["embed"]);
    assert_eq!([&report["passages_added"], &report["passages"]], [0, 40]);
}

#[test]
fn the_watcher_embeds_what_is_new() {
    let home = home_with_a_session();
    home.embed();
    let before = last_vector(&home);
    let _watch = Background::start(&home, &["watch"]);
    Claude::new(&home, "s2").user("a penguin");
    eventually("the new session has a vector", || last_vector(&home) != before);
    assert_eq!(status(&home)["passages"], 2);
}
