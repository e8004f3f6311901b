//! What only some agents need: ids that repeat, and stores within projects.

use std::fs;

use deja_adapters::AGENTS;

use crate::support::{Claude, Home, NOTHING, Site, sh_or_cmd, sorted};

fn write_aider(home: &Home, folder: &str) {
    let log = format!(
        "\n# aider chat started at 2026-03-02 09:00:00\n\n#### walrus in {folder}  \n\nNoted.\n"
    );
    home.write(format!("{folder}/.aider.chat.history.md"), log);
}

fn write_goose(home: &Home, folder: &str, created: u32, text: &str) {
    fs::create_dir_all(home.path(folder)).unwrap();
    let database = rusqlite::Connection::open(home.path(folder).join("sessions.db")).unwrap();
    let sql = format!(
        r#"CREATE TABLE sessions (id, created_at); CREATE TABLE messages (id, session_id, role, content_json, created_timestamp);
           INSERT INTO sessions VALUES ('20260302_1', '2026-03-02 0{created}:00:00');
           INSERT INTO messages VALUES (1, '20260302_1', 'user', '[{{"type":"text","text":"{text}"}}]', 1772409600 + 3600 * {created})"#
    );
    database.execute_batch(&sql).unwrap();
}

#[test]
fn stores_in_projects_are_found_without_crawling_the_home_folder() {
    let mut home = Home::new();
    for folder in ["known", "code/team/app", "code/node_modules/x", "unrelated", "current"] {
        write_aider(&home, folder);
    }
    Claude::new(&home, "s1").cwd(home.path("known")).user("hello");
    home.set("DEJA_PROJECT_ROOTS", std::env::join_paths(["/nowhere", "~/code"]).unwrap());
    assert!(
        home.deja(&["index"]).current_dir(home.path("current")).output().unwrap().status.success()
    );
    assert_eq!(home.json(&["index"])["files_read"], 0);
    let hits = home.json(&["search", "walrus"])["hits"].take();
    let folders = hits
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["session"]["cwd"].as_str().unwrap().to_owned());
    assert_eq!(sorted(folders.collect()), ["~/code/team/app", "~/current", "~/known"]);

    fs::remove_dir_all(home.path("current")).unwrap();
    assert_eq!(home.deleted().len(), 1);
}

#[test]
fn an_id_that_repeats_between_stores_names_two_sessions() {
    let home = Home::new();
    write_goose(&home, ".local/share/goose/sessions", 1, "walrus");
    assert_eq!(home.transcript("20260302_1"), ["user: walrus"]);
    home.ok(&["resume", "20260302_1"])
        .assert_says(sh_or_cmd("--session-id 20260302_1\n", "--session-id '20260302_1'\n"));
    Site::start(&home).get("/sessions/goose:20260302_1").assert_says("walrus");

    write_goose(&home, "laptop", 2, "penguin");
    home.write(".config/deja/deja.toml", "roots = [{ agent = 'goose', path = '~/laptop' }]");
    let listed = home.ok(&["list"]).stdout;
    let ids: Vec<&str> = listed.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(ids, ["goose:20260302_1@1772416800", "goose:20260302_1@1772413200"]);
    home.run(&["forget", "20260302_1"]).assert_says("could be any of 2 sessions");

    home.ok(&["forget", ids[1]]);
    assert_eq!(home.search(&["walrus"]), NOTHING);
    assert_eq!(home.transcript("20260302_1"), ["user: penguin"]);
    home.ok(&["forget", "--unforget", ids[1]]);
    assert_eq!(home.transcript(ids[1]), ["user: walrus"]);
}

#[test]
fn deja_vus_tombstones_apply_under_its_own_spellings() {
    let home = Home::with_fixtures(
        &deja_fixtures::cases("cline").unwrap().iter().map(String::as_str).collect::<Vec<_>>(),
    );
    write_goose(&home, ".local/share/goose/sessions", 1, "walrus");
    let has = |id: &str| home.list(&["--all"]).iter().any(|listed| listed == id);
    assert!(has("1790000000000") && has("20260302_1"));
    home.write(".config/deja/tombstones", "cline:cline-task-1790000000000\ngoose:20260302_1\n");
    home.ok(&["index", "--rebuild"]);
    assert!(!has("1790000000000") && !has("20260302_1"));
}

#[test]
fn sources_can_list_every_agent_with_its_evidence() {
    let home = Home::new();
    Claude::new(&home, "s1").user("hello");
    let agents = home.json(&["sources", "--all"])["agents"].take();
    assert_eq!(agents.as_array().unwrap().len(), AGENTS.len());
    assert_eq!(
        [&agents[1]["harness"], &agents[1]["evidence"], &agents[1]["stores"][0]["path"]],
        ["claude", "tested", "~/.claude"]
    );
    assert_eq!(agents[0]["stores"], serde_json::json!([]));
    assert_eq!(home.ok(&["sources"]).stdout.lines().count(), 1);
}
