//! Paging, counts, typed filters and the keyboard's place, in a real Chromium.

use serde_json::json;

#[cfg(unix)]
use super::open;
use super::{TITLES, history};
#[cfg(unix)]
use crate::support::Key;
use crate::support::{Claude, Hermes, Home, sorted};

const STATUS: &str = ".tabs [role=status]";

#[test]
#[cfg(unix)]
fn paging_meets_each_session_once_while_an_agent_writes() {
    for path in ["/sessions", "/sessions?q=question", "/sessions?q=question&sort=date"] {
        let home = Home::new();
        let hermes = Hermes::new(&home);
        for number in 10..60 {
            let id = format!("s{number}");
            hermes.session(&id).say(&id, "user", &format!("Question {number}"));
        }
        let (site, browser) = open(&home, path);
        let mut met = browser.texts(TITLES);
        for (first, unseen) in [(21, "s25"), (41, "s12")] {
            hermes.say(unseen, "user", "Question, question, question");
            let new = format!("new{unseen}");
            hermes.session(&new).say(&new, "user", "Question");
            home.ok(&["index"]);
            browser.press("]");
            browser.wait_until(&format!(
                "document.querySelector({STATUS:?}).innerText.startsWith('{first}')"
            ));
            met.extend(browser.texts(TITLES));
        }
        met.retain(|title| title != "Question");
        assert_eq!(
            sorted(met),
            Vec::from_iter((10..60).map(|it| format!("Question {it}"))),
            "{path}"
        );
        // An order that is no longer remembered leaves the page its offset.
        site.get("/sessions?page=3&order=1").assert_says("41–52 of 52");
    }
}

#[test]
#[cfg(unix)]
fn a_bar_counts_the_sessions_that_it_opens() {
    let home = Home::new();
    let usage = || json!({"output_tokens": 10});
    Claude::new(&home, "large").user("Large").request("gpt-5", usage());
    Claude::new(&home, "small").user("Small").request("gpt-5-mini", usage());
    (Claude::new(&home, "both").user("Both").request("gpt-5", usage()))
        .at("2026-03-09T09:00:00Z")
        .request("gpt-5-mini", usage());
    let (site, browser) = open(&home, "/");
    for overview in ["/", "/?since=2026-03-05", "/?model=mini"] {
        let overview = format!("{}{overview}", site.origin);
        browser.open(&overview);
        let bars = "[...document.querySelectorAll('.uses a')].map(it => [it.href, it.children[1].innerText])";
        let bars: Vec<[String; 2]> = serde_json::from_value(browser.evaluate(bars)).unwrap();
        assert!(bars.len() >= 3);
        for [address, count] in bars {
            browser.open(&address);
            assert_eq!(browser.texts(TITLES).len().to_string(), count, "{address}");
        }
    }
    assert_eq!(sorted(home.list(&["--model", "\"GPT-5\""])), ["both", "large"]);
    assert_eq!(home.list(&["--model", "gpt-5"]).len(), 3);
}

#[test]
#[cfg(unix)]
fn the_count_over_a_sentence_s_hits_is_that_of_the_rows() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    for number in 0..30 {
        let (id, rest) = (format!("s{number}"), if number < 6 { "after midnight" } else { "" });
        hermes.session(&id).say(&id, "user", &format!("{number}: export leaks connections {rest}"));
    }
    let (_site, browser) =
        open(&home, "/sessions?q=why+the+export+leaks+connections+after+midnight+");
    browser.expect(STATUS, &["20 sessions"]);
    assert_eq!(browser.texts(TITLES).len(), 20);
    browser.expect(".remark", &["Every word is in 6 of these; the others lack some."]);
}

#[test]
#[cfg(unix)]
fn a_typed_filter_is_ticked_in_the_sidebar_and_can_be_lifted_there() {
    let home = history();
    let (_site, browser) = open(&home, "/sessions?tab=chats");
    let ticked = ".filters [aria-current=true] span";
    browser.press("/");
    browser.press("kind:automation agent:hermes the");
    browser.expect(TITLES, &["Check the certificates"]);
    browser.expect(ticked, &["Hermes", "automation"]);
    browser.expect(".tabs [aria-current=true]", &["All"]);

    browser.click(".filters a[aria-current=true]:not([href*=kind])");
    browser.expect(ticked, &["Hermes"]);
    browser.expect(STATUS, &["2 sessions"]);
    assert_eq!(browser.evaluate("search.value"), "the");
}

#[test]
#[cfg(unix)]
fn the_keyboard_keeps_its_place() {
    let home = history();
    let (_site, browser) = open(&home, "/sessions");
    browser.press("/");
    browser.press(&format!("offsite{}", Key::DOWN));
    browser.expect(".rows :focus strong", &["Plan the offsite"]);

    browser.press("/");
    browser.press(&format!("invoices{}", Key::ENTER));
    browser.expect(TITLES, &["Round invoices"]);
    browser.press(Key::DOWN);
    browser.expect(".rows :focus strong", &["Round invoices"]);

    browser.press(Key::ENTER);
    browser.expect("h1", &["Round invoices"]);
    browser.press("p");
    browser.expect("#pin :focus", &["Unpin"]);
    browser.evaluate("history.go(-2)");
    browser.expect(".rows :focus strong", &["Round invoices"]);

    browser.fill(".filters a[href*=telegram]", Key::ENTER);
    browser.expect(".filters [aria-current=true]:focus", &["Telegram"]);
}
