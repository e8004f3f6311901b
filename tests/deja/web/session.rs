//! What a session's page offers, and the notes.

use std::fs;

use serde_json::json;

use super::history;
#[cfg(unix)]
use super::open;
#[cfg(unix)]
use crate::support::Key;
use crate::support::{Claude, Hermes, Home, NOTHING};

const TARGET: &str = ".target .prose";

fn long_session() -> Home {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.execute("BEGIN").session("long");
    for number in 1..=450 {
        let word = if [5, 250, 440].contains(&number) { "needle" } else { "hay" };
        hermes.say(
            "long",
            if number % 5 == 0 { "user" } else { "assistant" },
            &format!("{word} {number}"),
        );
    }
    hermes.execute("COMMIT");
    home
}

#[test]
#[cfg(unix)]
fn find_steps_through_every_match_and_shows_where_they_lie() {
    let home = long_session();
    let (site, browser) = open(&home, "/sessions/hermes:long");
    browser.press("f");
    browser.press(&format!("needle{}", Key::ENTER));
    browser.click("#stepper svg a[href$='at=5']");
    for (key, place, text) in [("n", 2, 250), ("n", 3, 440), ("n", 1, 5), ("N", 3, 440)] {
        browser.press(key);
        browser.expect(TARGET, &[&format!("needle {text}")]);
        browser.expect("#stepper [role=status]", &[&format!("{place} of 3 matches")]);
    }
    let page = site.get("/sessions/hermes:long?q=needle&page=2");
    assert_eq!(page.all(r#"<rect x="(.*?)%""#), ["0.89", "55.33", "97.56"]);
    assert_eq!(page.all(r#"at=(\d+)" data-key="[nN]""#), ["5", "250"]);
    assert_eq!(site.get("/sessions/hermes:long?q=since:never").status, 200);
    site.get("/sessions/hermes:long?at=-1").assert_says("has a wrong parameter");
    site.get("/sessions/hermes:long?q=zeppelin").assert_says("0 matches");
}

#[test]
#[cfg(unix)]
fn the_outline_jumps_to_a_prompt_and_a_change_keeps_the_place() {
    let home = long_session();
    let (_site, browser) = open(&home, "/sessions/hermes:long");
    assert_eq!(browser.texts("#prompts a").len(), 90);
    browser.press("o");
    browser.press(Key::DOWN);
    browser.expect("#prompts :focus", &["hay 10"]);
    browser.press(Key::ENTER);
    browser.expect(":target .prose", &["hay 10"]);
    browser.click("#prompts [href$='at=300']");
    browser.expect(TARGET, &["hay 300"]);

    browser.press("t");
    browser.expect("#tag:has(input:focus) summary", &["Tag"]);
    browser.press(&format!("farm{}", Key::ENTER));
    browser.expect("header .tag", &["#farm"]);
    browser.expect(TARGET, &["hay 300"]);
    browser.expect("summary:focus", &["Tag"]);
}

#[test]
#[cfg(unix)]
fn a_session_shows_its_conversation_alone_or_its_context_too() {
    let home = history();
    let reminder =
        json!({"role": "user", "content": "<system-reminder>Mind the gap</system-reminder>"});
    Claude::new(&home, "pool").record(json!({"type": "user", "isMeta": true, "message": reminder}));
    let (_site, browser) = open(&home, "/sessions/claude:pool");
    browser.expect(".context", &NOTHING);
    browser.click(".tabs a[href*=conversation]");
    browser.expect(
        "#transcript :is(.prose, .run)",
        &[
            "Checkout fails at night",
            "1 command, 1 edit (1 failed)",
            "The export leaked a connection.",
        ],
    );
    browser.click(".tabs .ticks a[href*=raw]");
    browser.expect(".assistant .prose", &["The export **leaked** a connection."]);
    browser.click(".tabs .ticks a[href*=context]");
    browser.wait_until("!!document.querySelector('.context')?.innerText.includes('Mind the gap')");
    browser.click(".run a");
    browser.expect(".target pre", &["pytest -q"]);
}

#[test]
#[cfg(unix)]
fn a_changed_file_has_versions_to_view_and_download() {
    let home = Home::new();
    Claude::new(&home, "pool").user("Grow it").edit("pool.rs", "SIZE = 20");
    let second = "\nSIZE = 40 # <b>\n";
    Claude::new(&home, "pool").at("2026-03-02T10:00:00Z").edit("/work/shop/pool.rs", second);
    Claude::new(&home, "other")
        .at("2026-03-03T10:00:00Z")
        .user("More")
        .edit("pool.rs", "SIZE = 80");
    let (site, browser) = open(&home, "/sessions/claude:pool");
    browser.click(".tabs a[href$=files]");
    browser.expect(".files a", &["pool.rs 2 edits"]);
    browser.click(".files a");
    browser.expect(".versions td:first-child", &["Version 2", "Version 1"]);
    assert_eq!(browser.evaluate("document.querySelector('.contents').textContent"), second);
    browser.press("d");
    assert_eq!(fs::read_to_string(browser.downloaded("pool.rs")).unwrap(), second);

    browser.click(".versions [href*='version=1']");
    browser.expect(".contents", &["SIZE = 20"]);
    browser.click(".switch [href*='all=true']");
    browser.expect(".contents", &["SIZE = 80"]);
    browser.click(".versions [href*='claude:other']");
    browser.expect("h1", &["More"]);

    let path = "/sessions/claude:pool/file?path=";
    assert_eq!(site.get(&format!("{path}/work/shop/other.rs")).status, 404);
    site.get(&format!("{path}/work/shop/pool.rs&version=9")).assert_says("has no such version");
}

#[test]
#[cfg(unix)]
fn a_session_links_to_its_copies_and_forks() {
    let home = Home::with_fixtures(&["claude/forks"]);
    let original = Claude::new(&home, "original").user("Count the beans").assistant("Seven");
    let copy = fs::read_to_string(original.path()).unwrap().replace(":\"original\"", ":\"twin\"");
    fs::write(original.path().with_file_name("twin.jsonl"), copy).unwrap();
    let (site, browser) = open(&home, "/sessions/claude:branched");
    assert_eq!(browser.texts("#relatives dt")[0], "Parent");
    browser.click("#relatives a");
    browser.expect("#relatives dt:has(+ dd [href$=branched])", &["Fork"]);
    browser.open(&format!("{}/sessions/claude:original", site.origin));
    browser.expect("#relatives :is(dt, [href$=twin])", &["Copy", "Count the beans"]);
}

#[test]
#[cfg(unix)]
fn notes_are_kept_edited_pinned_and_made_from_a_session() {
    let home = history();
    let (site, browser) = open(&home, "/notes");
    let notes = ".note .prose";
    browser.fill("#new-note textarea", "cap at 2*3*4\nand no more");
    browser.click("#new-note option[value=billing]");
    browser.click("#new-note button");
    browser.expect(".note .meta > :first-child", &["For billing"]);
    let kept = || home.json(&["remember", "--list", "--project", "billing"])["notes"].clone();
    assert_eq!(kept()[0]["text"], "cap at 2*3*4\nand no more");

    browser.click(".note summary");
    browser.expect(".note:has(textarea:focus) summary", &["Edit"]);
    browser.press("!");
    browser.click(".note .editor button");
    browser.expect(notes, &["cap at 2*3*4 and no more!"]);
    browser.click(".note [name=pinned]");
    browser.expect(".note .tag", &["#pinned"]);

    browser.open(&format!("{}/sessions/claude:pool", site.origin));
    browser.press("a");
    browser.expect("#note:has(textarea:focus) summary", &["Add a note"]);
    browser.press("it deadlocks");
    browser.click("#note option:nth-child(2)");
    browser.click("#note button");
    browser.expect("#heading > p:last-child", &["Rejected: it deadlocks"]);
    browser.press("p");
    browser.expect("header .tag", &["#pinned"]);
    browser.click("#menu [href='/sessions']");
    browser.expect(".rows li:first-child strong", &["Pool exhaustion"]);
    browser.click("#menu [href='/notes']");
    browser.expect(notes, &["cap at 2*3*4 and no more!", "Rejected: it deadlocks"]);

    let long = "x".repeat(20_000);
    let refused = site.post("/sessions/claude:pool/notes", &format!("state=Rejected&text={long}"));
    assert_eq!(refused.all("<option selected>(.*?)<"), ["Rejected"]);
    assert_eq!(site.get("/sessions/claude:pool/notes").header("location"), "/sessions/claude:pool");
    let refused = site.post("/notes", &format!("text={long}"));
    assert_eq!((refused.status, refused.body.contains(&long)), (400, true));
    refused.assert_says("at most 16 KiB");
}
