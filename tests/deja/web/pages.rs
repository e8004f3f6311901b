//! What the pages show.

use super::history;
use crate::support::{Claude, Hermes, Home, NOTHING, Site, eventually};

#[test]
fn counters_tabs_and_sources_agree_with_the_lists_behind_them() {
    let home = history();
    let site = Site::start(&home);
    let page = site.get("/sessions");
    page.assert_says("Sessions 6 Active in store 5 Hidden 0 Deleted 1 Messages 11 Channels 4");
    page.assert_says("Chats 4 Automation 1 All 6 Deleted 1");
    page.assert_says("Agent Claude Code 2 Hermes");
    page.assert_says("Channel CLI 1 Telegram 1 Project");

    for path in ["/sessions", "/sessions?tab=all&agent=hermes", "/sessions?channel=cli&tab=deleted"]
    {
        let page = site.get(path);
        let link =
            r#"href="(/sessions[^"]*)" aria-current="false">(?:<span[^>]*>|[^<]|</span>)*<small>"#;
        let counts = page.all(&format!(r"{}(\d+)", link.replacen('(', "(?:", 1)));
        let listed = |address: &String| {
            // A second tick in one list counts what it adds.
            let adds = ["agent=", "channel="].iter().any(|key| address.matches(key).count() > 1);
            let before = if adds { site.titles(path).len() } else { 0 };
            (site.titles(&address.replace("&#38;", "&")).len() - before).to_string()
        };
        assert!(counts.len() >= 3);
        assert_eq!(Vec::from_iter(page.all(link).iter().map(listed)), counts, "{path}");
    }
}

#[test]
fn every_filter_has_its_place_in_the_address() {
    let home = history();
    let site = Site::start(&home);
    assert_eq!(site.titles("/sessions?tab=automation"), ["Check the certificates"]);
    assert_eq!(site.titles("/sessions?tab=deleted"), ["Plan the offsite"]);
    assert_eq!(site.titles("/sessions?channel=Telegram"), ["Roll back the deploy"]);
    assert_eq!(site.titles("/sessions?project=billing&since=&other=1"), ["Round invoices"]);
    assert_eq!(site.titles("/sessions?since=2026-03-02&until=2026-03-02"), ["Pool exhaustion"]);
    assert_eq!(site.titles("/sessions?q=audit"), ["Audit every query"]);
    assert_eq!(site.titles("/sessions?q=audit&tab=chats"), NOTHING);
    assert_eq!(site.titles("/sessions?q=channel:cron"), ["Check the certificates"]);
    assert_eq!(site.titles("/?agent=claude"), ["Round invoices", "Pool exhaustion"]);
}

#[test]
fn the_history_comes_twenty_to_a_page() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    for number in 1..=45 {
        let id = format!("s{number}");
        hermes.session(&id).say(&id, "user", &format!("Question {number}"));
    }
    let site = Site::start(&home);
    let pages = [1, 2, 3].map(|page| site.titles(&format!("/sessions?page={page}")));
    assert_eq!(pages.each_ref().map(Vec::len), [20, 20, 5]);
    assert_eq!(pages.concat(), Vec::from_iter((1..=45).rev().map(|it| format!("Question {it}"))));
    site.get("/sessions?q=question&page=3").assert_says("41–45 of 45");
    site.get("/sessions?page=4").assert_says("past the end");
}

#[test]
fn a_session_links_to_its_relatives_and_says_how_to_resume_it() {
    let home = history();
    let site = Site::start(&home);
    let pool = site.get("/sessions/claude:pool");
    pool.assert_says("claude --resume pool");
    pool.assert_says("exit 1");
    assert_eq!(pool.all("<ins>(.*)"), ["+SIZE = 20"]);
    assert_eq!(pool.all("<strong>(.*?)<"), ["leaked"]);
    let relatives = r#"<dd><a class="quiet" href="(.*?)""#;
    assert_eq!(site.get(&pool.all(relatives)[0]).all(relatives), ["/sessions/claude:pool"]);

    let gone = site.get("/sessions/hermes:gone");
    gone.assert_says("so it cannot be resumed");
    assert!(!gone.body.contains("Copy command"));
}

#[test]
fn a_long_session_opens_on_the_page_of_the_match() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.execute("BEGIN").session("long");
    for number in 1..=10_000 {
        hermes.say(
            "long",
            "user",
            &format!("turn {}", if number == 7777 { "needle" } else { "hay" }),
        );
    }
    hermes.execute("COMMIT");
    let site = Site::start(&home);
    let hit = site.get("/sessions?q=needle").all(r#"href="(/sessions/hermes[^"]*)""#);
    assert_eq!(hit, ["/sessions/hermes:long?q=needle&#38;at=7777"]);
    for path in ["/sessions/hermes:long?q=needle&at=7777", "/sessions/hermes:long?q=needle"] {
        let page = site.get(path);
        assert_eq!(page.all("(<article)").len(), 200);
        assert_eq!(
            page.all(r#"(?s) target".*?<p class="verbatim">(.*?)</p>"#),
            ["turn <mark>needle</mark>"]
        );
    }
    for place in ["at=0", "at=4000000000", "page=0", "page=4000000000"] {
        assert_eq!(
            site.get(&format!("/sessions/hermes:long?{place}")).all("(<article)").len(),
            200
        );
    }
}

#[test]
fn a_huge_message_is_whole_only_at_its_own_address() {
    let home = Home::new();
    Claude::new(&home, "big").user(&format!("{}finale", "many words ".repeat(20_000)));
    let site = Site::start(&home);
    let page = site.get("/sessions/claude:big");
    page.assert_says("Show all of it");
    assert!(!page.body.contains("finale"));
    site.get("/sessions/claude:big?at=1").assert_says("finale");
}

#[test]
fn an_id_of_any_characters_has_an_address() {
    let home = Home::new();
    let id = "../a b?c#d%2F\"é";
    Hermes::new(&home).session(id).say(id, "user", "Odd one");
    let site = Site::start(&home);
    let address = site.get("/sessions").all(r#"href="(/sessions/hermes[^"]*)""#).remove(0);
    site.get(&address).assert_says("Odd one");
    assert_eq!(
        site.get(&format!("{address}/export?format=md")).header("content-disposition"),
        "attachment; filename=\"hermes----a-b-c-d-2F--.md\""
    );
}

#[test]
fn an_empty_page_says_why() {
    let home = Home::new();
    let site = Site::start(&home);
    site.get("/").assert_says("history was found on this machine");
    site.get("/sessions?tab=deleted").assert_says("No deleted sessions");

    let home = history();
    let site = Site::start(&home);
    site.get("/sessions?q=zeppelin").assert_says("No match in 6 sessions");
    site.get("/sessions?q=invoices&agent=hermes").assert_says("there would be 1 session");
    site.get("/sessions?q=agent:cl").assert_says("There is no agent cl");
    let statuses =
        ["/?since=soon", "/sessions/claude:poo", "/nowhere"].map(|it| site.get(it).status);
    assert_eq!(statuses, [400, 404, 404]);
}

#[test]
fn what_happens_after_the_start_shows() {
    let home = history();
    let site = Site::start(&home);
    let edition = site.get("/status").body;
    Claude::new(&home, "late").user("A latecomer");
    eventually("it is taken in", || site.titles("/sessions?q=latecomer") == ["A latecomer"]);
    assert_ne!(site.get("/status").body, edition);

    let running = format!(r#"{{"pid": {}, "sessionId": "late"}}"#, std::process::id());
    home.write(".claude/sessions/1.json", running);
    site.get("/sessions").assert_says("A latecomer Live");
}

#[test]
fn an_exclusion_holds_from_the_next_request() {
    let home = history();
    let site = Site::start(&home);
    site.get("/").assert_says("billing");
    home.write(".config/deja/deja.toml", "exclude_projects = ['billing']");
    for path in [
        "/",
        "/log",
        "/cost",
        "/notes",
        "/sessions?tab=all",
        "/sessions?q=round",
        "/forget?before=2027-01-01",
    ] {
        let page = site.request("GET", path, &[("cookie", &site.cookie), ("deja-redraw", "1")], "");
        assert_eq!(page.status, 200);
        assert!(!page.body.contains("billing") && !page.body.contains("invoice"), "{path}");
    }
    assert_eq!(site.get("/sessions/claude:invoice").status, 404);
}

#[test]
fn a_store_that_cannot_be_read_is_named() {
    let home = history();
    home.write(".hermes/profiles/work/state.db", "not a database, whatever its name may say");
    let site = Site::start(&home);
    let name = "profiles/work/state.db".replace('/', std::path::MAIN_SEPARATOR_STR);
    eventually("a warning shows", || site.get("/").text().contains(&name));
    site.get("/").assert_says("Pool exhaustion");
}

#[test]
fn a_day_of_the_chart_is_a_local_one_and_leads_to_its_sessions() {
    let mut home = Home::new();
    home.set("TZ", "NPT-5:45");
    Claude::new(&home, "eve").at("2026-03-02T18:14:00Z").user("Before midnight");
    Claude::new(&home, "morn").at("2026-03-02T18:15:00Z").user("After midnight");
    let site = Site::start(&home);
    let days = site.get("/").all(r#"href="([^"]*)" tabindex="-1""#);
    let listed = Vec::from_iter(days.iter().map(|day| site.titles(&day.replace("&#38;", "&"))));
    assert_eq!(listed, [["Before midnight"], ["After midnight"]]);
}
