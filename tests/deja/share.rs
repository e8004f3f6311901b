//! `deja share`.

use std::fs;

use insta::assert_snapshot;

use crate::support::{Claude, Home};

fn repair(home: &Home, cwd: &str, file: &str) {
    Claude::new(home, "s1")
        .cwd(cwd)
        .user(&format!("Why does {file} leak?"))
        .command("cat notes", "private", 0)
        .edit("diary.txt", "private")
        .assistant("It never closes.");
}

#[test]
fn it_holds_the_conversation_and_says_what_it_left_out() {
    let home = Home::new();
    repair(&home, "/Users/ann/shop", "/Users/ann/shop/pool.py");
    assert_snapshot!(home.ok(&["share", "s1"]), @"
    # Why does ~/shop/pool.py leak?

    - Agent: `claude`
    - Started: `2026-03-02 09:00`
    - Folder: `~/shop`
    - Branch: `main`
    - Left out: 1 command, 1 edit, 2 tool outputs

    **user** · 2026-03-02 09:00

    > Why does ~/shop/pool.py leak?

    *1 command, 1 edit*

    **agent** · 2026-03-02 09:00

    > It never closes.
    deja: left out 1 command, 1 edit, 2 tool outputs
    deja: read it before you send it: redaction can miss a secret
    ");
    assert_eq!(home.json(&["share", "s1"])["left_out"]["commands"], 1);
}

#[test]
fn a_page_names_no_home_folder_of_any_machine() {
    let own = |home: &Home| home.path("pool.py").display().to_string();
    for (cwd, file) in [
        (r"C:\Users\ann\shop", Some(r"c:\users\ann\pool.py")),
        (r"D:\shop", Some(r"C:\Users\ann\pool.py")),
        ("/work/shop", None),
    ] {
        let home = Home::new();
        repair(&home, cwd, &file.map_or_else(|| own(&home), str::to_owned));
        home.ok(&["share", "s1", "-o", "page.html"]);
        let page = fs::read_to_string(home.path("page.html")).unwrap();
        assert!(page.starts_with("<!doctype html>") && page.contains("Why does ~"), "{page}");
        for hidden in [r"\ann", "private", "diary", "cat notes", &own(&home)] {
            assert!(!page.contains(hidden), "{hidden} in {page}");
        }
    }
}
