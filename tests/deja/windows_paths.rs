//! Sessions that ran on Windows or macOS, whichever system deja runs on.

use serde_json::Value;

use crate::support::{Claude, Home, NOTHING, sorted};

/// Three sessions in one folder, each with its own spelling of it, and one in a folder beside it.
fn with_windows_sessions() -> Home {
    let home = Home::new();
    let session = |id, cwd, time| Claude::new(&home, id).cwd(cwd).at(time).user("walrus");
    session("plain", r"D:\Work\Shop", "2026-03-01T09:00:00Z")
        .edit(r"D:\Work\Shop\src\Pool.rs", "one");
    session("editor", r"d:\work\shop\src", "2026-03-02T09:00:00Z").edit("pool.rs", "two");
    session("verbatim", r"\\?\D:\Work\Shop", "2026-03-03T09:00:00Z").edit(r"src\Pool.rs", "three");
    session("beside", r"D:\Work\Shop2", "2026-03-04T09:00:00Z").edit(r"src\Pool.rs", "other");
    home
}

fn blamed(home: &Home, path: &str) -> Vec<String> {
    let id = |hit: &Value| hit["session"]["id"].as_str().unwrap().to_owned();
    home.json(&["blame", path]).as_array().unwrap().iter().map(id).collect()
}

#[test]
fn a_project_is_found_by_any_spelling_of_its_folder() {
    let home = with_windows_sessions();
    for folder in [r"D:\Work\Shop", "d:/work/shop/", r"\\?\D:\WORK\Shop", "/mnt/d/work/shop"] {
        let found = sorted(home.list(&["--project", folder]));
        assert_eq!(found, ["editor", "plain", "verbatim"], "{folder}");
    }
    assert_eq!(home.list(&["--project", r"work\shop2"]), ["beside"]);
    assert_eq!(home.list(&["--project", r"C:\Work\Shop"]), NOTHING);
}

#[test]
fn letter_case_tells_folders_apart_on_linux_but_not_on_macos() {
    let home = Home::new();
    Claude::new(&home, "mac").cwd("/Users/dana/Shop").user("hello");
    Claude::new(&home, "linux").cwd("/work/Shop").user("hello");
    assert_eq!(home.list(&["--project", "/Users/dana/shop"]), ["mac"]);
    assert_eq!(home.list(&["--project", "/work/shop"]), NOTHING);
}

#[test]
fn an_exclusion_hides_every_spelling() {
    for rule in ["shop", r"work\shop", r"D:\work\shop", "/mnt/d/Work/Shop", "/d/work/shop"] {
        let home = with_windows_sessions();
        home.write(".config/deja/deja.toml", format!("exclude_projects = ['{rule}']"));
        assert_eq!(home.search(&["walrus"]), ["beside"], "{rule}");
    }
}

#[test]
fn blame_and_restore_take_a_windows_path() {
    let home = with_windows_sessions();
    for path in [r"D:\Work\Shop\src\Pool.rs", r"\\?\d:\work\shop\SRC\pool.rs"] {
        assert_eq!(blamed(&home, &format!("{path}:12")), ["verbatim", "editor", "plain"], "{path}");
        assert_eq!(home.ok(&["restore", path]).stdout.trim_end(), "three", "{path}");
    }
}

#[test]
fn a_removal_in_git_bash_is_of_the_same_file() {
    let home = with_windows_sessions();
    let session = Claude::new(&home, "remover").cwd(r"D:\Work").at("2026-03-05T09:00:00Z");
    session.user("tidy up").command("rm /d/work/shop/src/pool.rs", "", 0);
    assert_eq!(blamed(&home, r"D:\Work\Shop\src\Pool.rs")[0], "remover");
}
