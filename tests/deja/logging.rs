//! `DEJA_LOG`.

use crate::support::{Claude, Home};

#[test]
fn the_log_says_which_files_were_read_and_why_but_none_of_their_text() {
    let mut home = Home::new();
    let session = Claude::new(&home, "s1").user("ask the walrus");
    home.set("DEJA_LOG", "debug");
    let first = home.ok(&["search", "walrus"]);
    first.assert_says("s1.jsonl, because it is new");
    first.assert_says("the search took");
    assert!(!first.stderr.contains("walrus"), "{first}");

    home.ok(&["list"]).assert_says("no file has changed");
    session.assistant("done");
    home.ok(&["list"]).assert_says("s1.jsonl, because it has changed");

    home.unset("DEJA_LOG");
    assert_eq!(home.ok(&["list"]).stderr, "");
}
