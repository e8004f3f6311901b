//! Pages that are open while an agent writes.

#[cfg(unix)]
use super::open;
use super::{TITLES, history};
use crate::support::{Claude, Hermes, Home, NOTHING};

const LAST: &str = "#transcript > :last-child .prose";
const IS_AT_END: &str = "transcript.getBoundingClientRect().bottom <= innerHeight";

#[test]
#[cfg(unix)]
fn new_messages_appear_and_are_followed_only_from_the_end() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.execute("BEGIN").session("long").command("long", "make", "built\nin two lines", 0);
    for number in 3..=199 {
        hermes.say("long", "user", &format!("turn {number}"));
    }
    hermes.execute("COMMIT");
    let (_site, browser) = open(&home, "/sessions/hermes:long");
    browser.click(".tool summary");

    hermes.say("long", "assistant", "unread");
    browser.expect(LAST, &["unread"]);
    browser.expect("#news:not([hidden])", &["New messages ↓"]);
    assert_eq!(browser.evaluate("scrollY"), 0);

    browser.click("#news");
    browser.wait_until(IS_AT_END);
    // These are past the 200 of a page.
    (0..10).for_each(|number| _ = hermes.say("long", "user", &format!("later {number}")));
    browser.expect(LAST, &["later 9"]);
    browser.wait_until(IS_AT_END);
    browser.expect("#news:not([hidden])", &NOTHING);
    browser.expect("#prompts li:last-child", &["later 9"]);
    assert_eq!(browser.texts(".turn").len(), 210);
    browser.expect(".tool [open] pre", &["built in two lines"]);

    browser.press("o");
    hermes.say("long", "user", "one more");
    browser.expect("#prompts li:last-child", &["one more"]);
    browser.expect("#prompts :focus", &["turn 3"]);
    browser.press("p");
    browser.expect("#pin button", &["Unpin"]);
    browser.expect(LAST, &["one more"]);

    home.ok(&["forget", "long", "--yes"]);
    browser.wait_until("document.title.startsWith('Not Found')");
}

#[test]
#[cfg(unix)]
fn live_comes_and_goes_by_itself() {
    let home = history();
    let running = format!(r#"{{"pid": {}, "sessionId": "pool"}}"#, std::process::id());
    let (site, browser) = open(&home, "/");
    for (path, label) in [
        ("/sessions", "[href$=pool] .live"),
        ("/log?day=2026-03-02", "[href$=pool] .live"),
        ("/sessions/claude:pool", "#heading .live"),
    ] {
        browser.open(&format!("{}{path}", site.origin));
        browser.expect(".live", &NOTHING);
        let file = home.write(".claude/sessions/1.json", &running);
        browser.expect(label, &["Live"]);
        std::fs::remove_file(file).unwrap();
        browser.expect(".live", &NOTHING);
    }
}

#[test]
#[cfg(unix)]
fn a_list_offers_what_is_new_and_does_not_move() {
    let home = history();
    let (_site, browser) = open(&home, "/sessions?agent=claude");
    Claude::new(&home, "late").at("2026-05-01T09:00:00Z").user("A latecomer");
    browser.expect("#news:not([hidden])", &["Show new activity"]);
    browser.expect(TITLES, &["Round invoices", "Pool exhaustion"]);
    browser.click("#news");
    browser.expect(TITLES, &["A latecomer", "Round invoices", "Pool exhaustion"]);
}
