//! Tagging, forgetting and importing.

use serde_json::json;

use super::history;
use crate::support::{Claude, Hermes, Home, Reply, Site, sorted};

/// Confirms what a page proposes to forget.
fn confirm(site: &Site, path: &str, page: &Reply) -> Reply {
    site.post(path, &format!("seal={}", page.all(r#"name="seal" value="(\d+)""#)[0]))
}

#[test]
fn the_tags_become_those_in_the_field() {
    let home = history();
    let site = Site::start(&home);
    let retag = |tags: &str| site.post("/sessions/claude:pool/tags", &format!("tags={tags}"));
    retag("db+urgent");
    retag("%23DB,+later");
    assert_eq!(home.session("pool")["tags"], json!(["db", "later"]));
    assert_eq!(site.titles("/sessions?tag=later"), ["Pool exhaustion"]);
    retag("a%3Cb").assert_says("is not a tag");
    retag("");
    assert_eq!(home.session("pool")["tags"], json!([]));
}

#[test]
fn old_sessions_are_forgotten_after_a_look_at_them() {
    let home = history();
    let site = Site::start(&home);
    let (path, stores) = ("/forget?before=2026-04-01", home.fingerprint());
    let page = site.get(path);
    page.assert_says("Forget 5 sessions?");
    page.assert_says("deja holds the only copy of 1 session");
    assert_eq!(home.list(&["--all"]).len(), 6);

    site.get(confirm(&site, path, &page).header("location")).assert_says("Forgot 5 sessions");
    assert_eq!(home.list(&["--all"]), ["invoice"]);
    assert_eq!(home.fingerprint(), stores);
}

#[test]
fn nothing_is_forgotten_that_was_not_confirmed() {
    let home = history();
    let site = Site::start(&home);
    let path = "/forget?before=2026-04-01";
    let page = site.get(path);
    Claude::new(&home, "unseen").user("Restored from a backup");
    assert_eq!(confirm(&site, path, &page).status, 409);
    assert_eq!(["/forget", "/forget?before="].map(|path| site.get(path).status), [400, 400]);
    assert_eq!(home.list(&["--all"]).len(), 7);
}

#[test]
fn an_empty_session_is_spared_while_it_runs_or_if_its_subagent_spoke() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.session("idle").session("running").session("boss");
    hermes.session("helper").say("helper", "user", "Look into it").execute(
        r#"UPDATE sessions SET parent_session_id = 'boss', source = 'subagent',
           model_config = '{"_delegate_from": "boss"}' WHERE id = 'helper'"#,
    );
    let running = json!([{"session_id": "running", "pid": std::process::id()}]);
    home.write(".hermes/runtime/active_sessions.json", running.to_string());
    let site = Site::start(&home);
    site.get("/manage").assert_says("1 session ended without a message");
    confirm(&site, "/forget?empty=true", &site.get("/forget?empty=true"));
    assert_eq!(sorted(home.list(&["--all"])), ["boss", "helper", "running"]);
}

#[test]
fn a_file_that_is_no_export_is_refused_however_large() {
    let home = history();
    let site = Site::start(&home);
    let reply = site.post("/import", &"no export\n".repeat(500_000));
    assert_eq!(reply.status, 400, "{}", reply.text());
    reply.assert_says("Line 1");
    let reply = site.post("/import?name=backup.jsonl", "");
    assert_eq!(reply.status, 400);
    reply.assert_says("Nothing was imported from backup.jsonl");
    reply.assert_says("file is empty");
    assert_eq!(home.list(&["--all"]).len(), 6);
}

#[test]
fn another_machine_s_sessions_bring_a_filter_with_them() {
    let (home, desk) = (history(), Home::new());
    desk.write(".config/deja/deja.toml", "machine = 'desk'");
    Claude::new(&desk, "far").user("From afar");
    let site = Site::start(&home);
    assert!(!site.get("/sessions").body.contains("machine="));

    let reply = site.post("/import", &format!("{}{{\n", desk.ok(&["export", "--all"]).stdout));
    reply.assert_says("Imported 1 session");
    reply.assert_says("Line 3: it is cut short");
    assert!(site.get("/sessions").body.contains("machine=desk"));
    assert_eq!(site.titles("/sessions?machine=desk"), ["From afar"]);
    site.get("/sessions/claude:far").assert_says("on desk");
}

#[test]
fn a_forget_that_would_travel_says_so() {
    let home = history();
    let (site, path) = (Site::start(&home), "/forget?session=claude:invoice");
    let before = site.get(path);
    assert!(!before.body.contains("other machines"));
    home.write(".config/deja/deja.toml", "hosts = ['desk.invalid']");
    site.get(path).assert_says("on your other machines");
    assert_eq!(confirm(&site, path, &before).status, 409);
}

#[test]
fn a_second_click_on_forget_gets_the_answer_of_the_first() {
    let home = history();
    let (site, path) = (Site::start(&home), "/forget?before=2026-04-01");
    let page = site.get(path);
    let led_to = std::thread::scope(|scope| {
        let click = || scope.spawn(|| confirm(&site, path, &page).header("location").to_owned());
        [click(), click()].map(|it| it.join().unwrap())
    });
    assert_eq!(led_to, ["/manage?forgot=5"; 2]);
}
