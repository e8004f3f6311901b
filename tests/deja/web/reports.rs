//! The costs and the journal.

use serde_json::json;

#[cfg(unix)]
use super::open;
use super::{TITLES, history};
#[cfg(unix)]
use crate::support::Key;
use crate::support::{Claude, Home, Site};

const PRICES: &str = "[[prices]]\nmodel = ['big', 'big-mini']\ninput = 0\noutput = 1";

/// At a dollar for a million tokens.
fn spend(session: &Claude, day: &str, model: &str, dollars: u64) {
    session
        .at(&format!("2026-03-{day}T09:00:00Z"))
        .request(model, json!({"output_tokens": dollars * 1_000_000}));
}

fn spenders() -> Home {
    let home = Home::new();
    home.write(".config/deja/deja.toml", PRICES);
    let pool = Claude::new(&home, "pool").user("Pool");
    spend(&pool, "02", "big", 8);
    spend(&pool, "03", "big-mini", 1);
    spend(&pool.subagent("audit").user("Audit"), "03", "big", 2);
    spend(&Claude::new(&home, "bill").cwd("/work/billing").user("Bill"), "03", "big", 4);
    home
}

#[test]
#[cfg(unix)]
fn each_part_of_the_costs_leads_to_its_sessions() {
    let home = spenders();
    let (site, browser) = open(&home, "/cost");
    assert_eq!(home.json(&["stats", "cost"])["total"]["cost"], 15.0);
    browser.expect("#total", &["$15.00"]);
    browser.expect(".legend tr", &["big 14M tokens $14.00", "big-mini 1.0M tokens $1.00"]);
    browser.expect(".rows :is(strong, b)", &["Pool", "$11.00", "Bill", "$4.00"]);

    browser.click(".stacked a[href*='%22big%22'][href*='since=2026-03-03']");
    browser.expect("#total", &["$6.00"]);
    browser.expect(".rows :is(strong, b)", &["Bill", "$4.00", "Pool", "$2.00"]);

    browser.fill(".switch a[href*='by=project']", Key::ENTER);
    browser.expect(".legend a", &["billing", "shop"]);
    browser.click(".legend a[href*=shop]");
    browser.expect(TITLES, &["Pool"]);
    browser.click(".rows a");
    browser.wait_until("details.innerText.includes('$11.00, with subagents')");

    let captions = |path| site.get(path).all(r"(?s)<a class=.hue.*?<title>(.*?)</title>");
    assert_eq!(captions("/cost?by=agent&per=week"), ["week of Mar 2, 2026, Claude Code: $15.00"]);
    assert_eq!(captions("/cost?per=month&until=2026-03-02"), ["Mar 2026, big: $8.00"]);
}

#[test]
#[cfg(unix)]
fn the_models_that_share_a_colour_lead_to_just_their_sessions() {
    let home = Home::new();
    home.write(".config/deja/deja.toml", PRICES.replace("'big'", "'big*'"));
    for dollars in 1..=9 {
        let name = format!("big{dollars}");
        spend(&Claude::new(&home, &name).user(&name), "02", &name, dollars);
    }
    let (_site, browser) = open(&home, "/cost");
    browser.expect(".legend tr:last-child", &["2 other models 3.0M tokens $3.00"]);
    browser.click(".stacked .hue-8");
    browser.expect(TITLES, &["big2", "big1"]);
}

#[test]
fn costs_follow_new_requests_prices_and_forgets() {
    let home = spenders();
    let site = Site::start(&home);
    let total = |path| site.get(path).all(r#"id="total">(.*?)<"#).concat();
    assert_eq!([total("/cost?since=2026-03-03"), total("/cost")], ["$7.00", "$15.00"]);
    assert_eq!(total("/cost?until=2026-03-02"), "$8.00");
    spend(&Claude::new(&home, "bill").cwd("/work/billing"), "04", "big", 5);
    home.ok(&["index"]);
    assert_eq!(total("/cost"), "$20.00");
    assert_eq!(site.titles("/cost?page=99"), ["Pool", "Bill"]);
    home.write(".config/deja/deja.toml", PRICES.replace("output = 1", "output = 2"));
    assert_eq!(total("/cost"), "$40.00");
    home.ok(&["forget", "bill", "--yes"]);
    assert_eq!(total("/cost"), "$22.00");
    site.get("/cost?agent=codex").assert_says("Nothing passes these filters");
    Site::start(&history()).get("/cost").assert_says("No tokens were recorded");
}

#[test]
fn a_crowded_day_shows_its_latest_sessions_and_leads_to_the_rest() {
    let home = Home::new();
    for number in 0..201 {
        Claude::new(&home, &format!("s{number}")).user(&format!("task {number}"));
    }
    let site = Site::start(&home);
    assert_eq!(site.titles("/log").len(), 200);
    let list = site.get("/log").all(r#"href="([^"]*)">201 sessions"#).concat();
    site.get(&list.replace("&#38;", "&")).assert_says("of 201");
}

#[test]
#[cfg(unix)]
fn the_journal_shows_a_day_by_project_with_its_commits() {
    let home = history();
    (Claude::new(&home, "ship").cwd("/work/billing").at("2026-03-02T12:00:00Z").user("Ship it"))
        .at("2026-03-02T12:10:00Z")
        .command(
            "git commit -m 'Round half up'",
            "[main 76608be] Round half up\n 1 file changed",
            0,
        );
    Claude::new(&home, "old").at("2024-01-05T12:00:00Z").user("Long ago");
    let (site, browser) = open(&home, "/log");
    browser.expect("h1", &["Wednesday, April 1, 2026"]);
    browser.expect(".entry strong", &["Round invoices"]);
    assert_eq!(browser.texts(".calendar a").len(), 3);

    browser.click(".calendar [href$='2026-03-02']");
    browser
        .expect(".project h2, .entry strong", &["shop", "Pool exhaustion", "billing", "Ship it"]);
    browser.expect(".commit", &["76608be Round half up"]);
    let bar = "document.querySelector('.entry:has(.commit) rect').getAttribute('x')";
    assert_eq!(browser.evaluate(bar), "50.00%");

    browser.press("[");
    browser.expect(".entry strong", &["Long ago"]);
    assert_eq!(browser.texts(".calendar [aria-current=true]").len(), 1);
    browser.press("j");
    browser.press(Key::ENTER);
    browser.expect("#heading h1", &["Long ago"]);

    assert_eq!(site.titles("/log?day=2026-03-02&project=billing"), ["Ship it"]);
    site.get("/log?day=2026-03-03").assert_says("No session was active on this day");
    let statuses =
        ["soon", "0001-01-01", "9999-12-31"].map(|day| site.get(&format!("/log?day={day}")).status);
    assert!(statuses.iter().all(|&status| status < 500), "{statuses:?}");
}
