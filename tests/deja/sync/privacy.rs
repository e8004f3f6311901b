//! One machine's settings must neither destroy another's text nor let out its own.

use std::fs;

use super::{Hub, SETTINGS, add_setting, sync, sync_each};
use crate::support::{Claude, Home, Remains};

const PLAN: &str = "user: the only copy of this walrus plan";

#[test]
fn a_broad_pattern_is_not_sent_while_it_is_held_and_not_taken_over_once_it_is_applied() {
    let hub = Hub::start();
    let (one, two) = (hub.machine("one"), hub.machine("two"));
    let session = Claude::new(&one, "s1").user(PLAN.trim_start_matches("user: "));
    sync(&one);
    fs::remove_file(session.path()).unwrap();
    sync_each([&one, &two]);

    add_setting(&two, r"redact_patterns = ['\S+']");
    two.run(&["sync"]).assert_says("nothing can be exported, shared or synced");
    two.ok(&["index", "--apply-settings", "--yes"]);
    sync(&two);
    one.ok(&["sync"]).assert_says("another machine has masked much of 1 session");
    assert_eq!(one.transcript("s1"), [PLAN]);
    assert_eq!(one.session("s1")["project"], "shop");
}

#[test]
fn a_project_stays_private_when_its_name_is_masked_and_its_settings_are_out_of_sight() {
    let hub = Hub::start();
    let home = hub.machine("one");
    add_setting(&home, "private_projects = ['ac*']\nredact_patterns = ['acme|globex']");
    Claude::new(&home, "private").cwd("/work/acme").user("merger");
    Claude::new(&home, "open").cwd("/work/globex").user("penguin");
    sync(&home);
    fs::remove_file(home.path(SETTINGS)).unwrap();
    Claude::new(&home, "later").cwd("/work/acme").user("merger with globex");
    sync(&home);
    assert!(hub.text().contains("penguin") && !hub.text().contains("merger"));
    Remains::of(&home).assert_none("with globex");
}

#[test]
fn a_project_is_private_behind_the_link_that_its_rule_names() {
    let hub = Hub::start();
    let home = hub.machine("one");
    home.write("disk/diary/file", "");
    let real = home.path("disk/diary");
    std::os::unix::fs::symlink(&real, home.path("diary")).unwrap();
    add_setting(&home, "private_projects = ['~/diary']");
    Claude::new(&home, "private").cwd(&real).user("merger");
    Claude::new(&home, "open").user("penguin");
    sync(&home);
    assert!(hub.text().contains("penguin") && !hub.text().contains("merger"));
}

#[test]
fn a_note_is_as_private_as_the_folder_in_which_it_is_written() {
    let hub = Hub::start();
    let mut home = hub.machine("one");
    add_setting(&home, "private_projects = ['~/mono/secret']\nexclude_projects = ['~/mono/nda']");
    for file in ["mono/.git/HEAD", "mono/secret/file", "mono/nda/file", "mono/open/file"] {
        home.write(file, "");
    }
    let remember = |home: &Home, folder, arguments: &[&str]| {
        let mut deja = home.deja(&[&["remember"], arguments].concat());
        home.finished(deja.current_dir(home.path(folder)).output().unwrap())
    };
    remember(&home, "mono/open", &["penguin"]).assert_says("Kept as");
    remember(&home, "mono/secret", &["merger one"]).assert_says("Kept as");
    remember(&home, "mono", &["--project", "./secret", "merger two"]).assert_says("Kept as");
    remember(&home, "mono/nda", &["narwhal"]).assert_says("exclude this project");

    home.set("CLAUDE_CODE_SESSION_ID", "s1");
    remember(&home, "mono/secret", &["--project", "shop", "merger three"]).assert_says("Kept as");
    remember(&home, "mono/nda", &["--project", "shop", "narwhal"]).assert_says("exclude this");
    sync(&home);
    assert!(hub.text().contains("penguin") && !hub.text().contains("merger"), "{}", hub.text());
    Remains::of(&home).assert_none("narwhal");
}

#[test]
fn a_note_is_private_behind_the_link_that_its_rule_names() {
    let hub = Hub::start();
    let home = hub.machine("one");
    add_setting(&home, "private_projects = ['~/mono/secret']\nexclude_projects = ['~/mono/nda']");
    for file in [".git/HEAD", "secret/file", "nda/file", "open/file"] {
        home.write(format!("disk/mono/{file}"), "");
    }
    std::os::unix::fs::symlink(home.path("disk/mono"), home.path("mono")).unwrap();
    let remember = |folder, text| {
        let mut deja = home.deja(&["remember", text]);
        home.finished(deja.current_dir(home.path(folder)).output().unwrap())
    };
    remember("mono/open", "penguin").assert_says("Kept as");
    remember("mono/secret", "merger").assert_says("Kept as");
    sync(&home);
    assert!(hub.text().contains("penguin") && !hub.text().contains("merger"));
    remember("mono/nda", "narwhal").assert_says("exclude this project");
}

#[test]
fn a_secret_that_a_private_project_leaves_on_the_hub_is_reported() {
    let hub = Hub::start();
    let home = hub.machine("one");
    Claude::new(&home, "s1").cwd("/work/acme").user("the code is ZORK-12345678");
    sync(&home);
    add_setting(&home, "private_projects = ['acme']\nredact_patterns = ['ZORK-[0-9]+']");
    home.ok(&["sync"]).assert_says("claude:s1 is private now");
    home.ok(&["forget", "s1"]);
    sync(&home);
    assert!(!hub.text().contains("ZORK"));
}

const MASKED_AND_PRIVATE: &str = "private_projects = ['ac*']\nredact_patterns = ['acme']";

#[test]
fn notes_and_imports_of_a_private_project_stay_private_when_its_name_is_masked() {
    let hub = Hub::start();
    let home = hub.machine("one");
    add_setting(&home, MASKED_AND_PRIVATE);
    Claude::new(&home, "open").user("penguin");
    Claude::new(&home, "private").cwd("/work/acme").user("merger");
    let note = home.json(&["remember", "--project", "/work/acme", "merger one"]);
    home.ok(&["remember", "--edit", note["note"]["session"]["id"].as_str().unwrap(), "merger two"]);
    home.ok(&["promote", "private"]);

    let (plain, alike) = (Home::new(), Home::new());
    Claude::new(&plain, "exported").cwd("/work/acme").user("merger three");
    home.write("export.jsonl", plain.ok(&["export", "--all"]).stdout);
    alike.write(SETTINGS, MASKED_AND_PRIVATE);
    Claude::new(&alike, "archived").cwd("/work/acme").user("merger four");
    alike.ok(&["index"]);
    let archive = alike.path(".local/share/deja/archive.sqlite");
    home.ok(&["import", "export.jsonl", archive.to_str().unwrap()]);

    assert_eq!(home.search(&["merger"]).len(), 5);
    sync(&home);
    assert!(hub.text().contains("penguin") && !hub.text().contains("merger"), "{}", hub.text());
}
