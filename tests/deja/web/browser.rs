//! The page in a real Chromium.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{TITLES, history};
use crate::support::{Browser, Claude, Home, Key, NOTHING, Site, eventually};

#[test]
fn a_person_filters_searches_reads_renames_exports_and_forgets() {
    let home = history();
    let (site, browser) = (Site::start(&home), Browser::start());
    let stores = home.fingerprint();
    browser.open(&site.address);
    assert_eq!(browser.address(), "/");

    browser.click("#menu a[href='/sessions']");
    browser.click(".filters a[href*=telegram]");
    browser.expect(TITLES, &["Roll back the deploy"]);
    browser.click(".filters .quiet");
    browser.click(".filters a[href*=billing]");
    browser.expect(TITLES, &["Round invoices"]);
    assert_eq!(browser.address(), "/sessions?project=billing");
    browser.click(".filters .quiet");
    browser.expect("[role=status]", &["4 sessions"]);
    browser.click(".filters a[href*=shop]");
    browser.expect("[role=status]", &["3 sessions"]);

    browser.press("/");
    browser.press("TimeoutErr");
    browser.expect(".snippet mark", &["TimeoutError"]);
    browser.expect("#page:has(.snippet) .tabs [role=status]", &["1 session"]);
    browser.press("or ");
    eventually("the address follows", || {
        browser.address().starts_with("/sessions?q=TimeoutError+&project=shop")
    });
    browser.press(Key::DOWN);
    browser.press(Key::ENTER);
    browser.expect(".target details[open] mark", &["TimeoutError"]);
    browser.expect(".turn details:not([open]) summary span", &["File created"]);

    browser.press("c");
    browser.expect("#copy", &["Copied"]);
    assert_eq!(browser.evaluate("command.textContent"), home.json(&["resume", "pool"])["command"]);
    browser.press("r");
    browser.expect("#rename:has(input:focus) summary", &["Rename"]);
    browser.press(&format!("Leaky export{}", Key::ENTER));
    browser.expect("h1", &["Leaky export"]);
    assert_eq!(home.session("pool")["title"], "Leaky export");

    browser.click("#export summary");
    browser.click("a[href$='format=json']");
    browser.click("a[href$='format=md']");
    let [json, markdown] = ["claude-pool.json", "claude-pool.md"].map(|it| browser.downloaded(it));
    assert!(fs::read_to_string(markdown).unwrap().contains("The export **leaked** a connection."));
    let exported: Value = serde_json::from_slice(&fs::read(&json).unwrap()).unwrap();
    assert!(exported.to_string().contains("Leaky export"));

    browser.click("a.danger");
    browser.expect("h1", &["Forget 2 sessions?"]);
    assert_eq!(home.search(&["leaked"]), ["pool"]);
    browser.click(".destructive");
    browser.expect("h1", &["Manage the archive"]);
    assert_eq!(home.search(&["leaked"]), NOTHING);
    assert_eq!(home.fingerprint(), stores);

    let elsewhere = Home::new();
    let site = Site::start(&elsewhere);
    browser.open(&site.address);
    browser.click("#menu a[href='/manage']");
    browser.fill("#import", json.to_str().unwrap());
    browser.click("#imported.done");
    assert_eq!(elsewhere.session("pool")["title"], "Leaky export");
}

#[test]
fn a_transcript_full_of_markup_runs_and_loads_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let bait = format!("http://{}/bait", listener.local_addr().unwrap());
    let markup = format!(
        "\"'></title></pre></summary><script>window.ran = 1</script>\u{202e}\u{1b}[2J \
         <img src={bait} onerror='window.ran = 1'> <svg onload='window.ran = 1'> gadget"
    );
    let markdown = format!(
        "{markup}\n\n<iframe src='{bait}'></iframe>\n<style>@import '{bait}';</style>\n\
         <meta http-equiv=refresh content='0;url={bait}'>\n\n![picture]({bait}) <{bait}> \
         [link](javascript:window.ran=1) &#x202e;\n\n```\"><script>window.ran = 1</script>\n{markup}\n```"
    );
    let home = Home::new();
    let model = json!({"role": "assistant", "model": markup, "content": markdown, "id": "a", "usage": {"input_tokens": 5}});
    (Claude::new(&home, "markup").cwd(format!("/work/{}", markup.replace('/', ""))))
        .title(&markup)
        .user(&markdown)
        .command(&markup, &markup, 1)
        .edit(&markup, &markup)
        .record(json!({"type": "assistant", "gitBranch": markup, "message": model}));
    let (site, browser) = (Site::start(&home), Browser::start());
    home.ok(&["remember", "--global", &markdown]);
    let export =
        home.write("export.html", home.ok(&["export", "markup", "--format", "html"]).stdout);

    browser.open(&site.address);
    let typed = serde_urlencoded::to_string([("q", &markup), ("project", &markup)]).unwrap();
    let paths = [
        "/",
        "/sessions",
        "/sessions?q=gadget",
        &format!("/sessions?{typed}"),
        "/sessions/claude:markup?q=script",
        "/sessions/claude:markup?raw=true&conversation=true",
        "/sessions/claude:markup/files",
        "/forget?session=claude:markup",
        "/log",
        "/cost",
        "/cost?by=project",
        "/notes",
    ];
    let pages = paths.map(|path| format!("{}{path}", site.origin));
    for page in pages.into_iter().chain([format!("file://{}", export.display())]) {
        browser.open(&page);
        let text = browser.evaluate("document.body.textContent").to_string();
        assert!(text.contains("window.ran = 1") && !text.contains('\u{202e}'), "{page}: {text}");
        // The policy would stop a script that got in, so the elements themselves are looked for.
        let foreign = "body :is(script, style, meta, iframe), img:not(.brand *), [onerror], [onload], .turn .prose a";
        browser.expect(foreign, &NOTHING);
        assert_eq!(browser.evaluate("window.ran"), Value::Null, "{page}");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn the_pages_fit_a_phone() {
    let home = history();
    Claude::new(&home, "paid").user(&"a long prompt ".repeat(50)).user("more");
    Claude::new(&home, "paid").request("claude-opus-4-6", json!({"output_tokens": 90_000_000}));
    let (site, browser) = (Site::start(&home), Browser::start());
    browser.resize(390, 800);
    browser.open(&site.address);
    let session = ["", "?q=pool", "/files", "/file?path=/work/shop/pool.py"];
    let session = session.map(|rest| format!("/sessions/claude:pool{rest}"));
    let others = ["/", "/sessions", "/log", "/cost", "/notes", "/manage"];
    for path in session.iter().map(String::as_str).chain(others) {
        browser.open(&format!("{}{path}", site.origin));
        browser.expect(".notice", &NOTHING);
        let fits = "document.documentElement.scrollWidth <= document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(fits), true, "{path} scrolls sideways");
    }
    assert_eq!(browser.find("h1").text(), "Manage the archive");
    // A PNG has its width at this offset.
    assert_eq!(browser.screenshot()[16..20], 390_u32.to_be_bytes());
}

#[test]
fn a_tag_is_added_to_the_others_and_a_bad_one_stays_in_the_form() {
    let home = history();
    home.ok(&["tag", "pool", "db"]);
    let (site, browser) = (Site::start(&home), Browser::start());
    browser.open(&site.address.replace("/?", "/sessions/claude:pool?"));
    home.ok(&["tag", "pool", "meanwhile"]);
    let add = |tag: &str| {
        browser.press("t");
        browser.expect("#tag:has(input:focus) summary", &["Tag"]);
        browser.press(&format!("{tag}{}", Key::ENTER));
    };
    add("हिन्दी");
    browser.expect("header .tag", &["#db", "#meanwhile", "#हिन्दी"]);

    home.ok(&["tag", "pool", "later"]);
    add("a<b");
    browser.expect("#tag [role=alert] code", &["a<b"]);
    assert_eq!(
        browser.evaluate("document.querySelector('[name=tags]').value"),
        "db meanwhile हिन्दी a<b"
    );
    browser.press(&format!("{}{}", Key::BACKSPACE.repeat(2), Key::ENTER));
    browser.expect("header .tag", &["#a", "#db", "#later", "#meanwhile", "#हिन्दी"]);
}

#[test]
fn every_old_session_can_be_seen_and_an_unticked_one_stays_with_its_subagent() {
    let home = Home::new();
    for number in 0..60 {
        let session = Claude::new(&home, &format!("s{number:02}"))
            .at(&format!("2026-03-02T09:{number:02}:00Z"));
        session.user(&format!("turn {number}"));
    }
    Claude::new(&home, "s59").subagent("helper").user("look into it");
    let (site, browser) = (Site::start(&home), Browser::start());
    browser.open(&site.address.replace("/?", "/forget?before=2026-04-01&"));
    browser.expect("h1", &["Forget 61 sessions?"]);
    browser.click("[aria-label='turn 59']");
    browser.expect("h1", &["Forget 59 sessions?"]);
    browser.press("]");
    browser.expect(".choices span", &["Page 2 of 2"]);
    browser.click("[aria-label='turn 0']");
    browser.expect("h1", &["Forget 58 sessions?"]);
    browser.evaluate("scrollTo(0, 0)");
    browser.click(".destructive");
    browser.expect("h1", &["Manage the archive"]);
    assert_eq!(browser.address(), "/manage?forgot=58");
    assert_eq!(home.search(&["look into it"]).len(), 1);
    assert_eq!(crate::support::sorted(home.list(&["--kind", "chat"])), ["s00", "s59"]);
}

#[test]
fn a_prompt_is_shown_as_it_was_typed() {
    let typed = "src/__init__.py gives 2*3*4 in C:\\dir\\_new\n\n[x]: y\n# not a heading\n    indented\n---";
    let home = Home::new();
    Claude::new(&home, "typed").user(typed);
    let (site, browser) = (Site::start(&home), Browser::start());
    let export =
        home.write("export.html", home.ok(&["export", "typed", "--format", "html"]).stdout);
    for page in [
        site.address.replace("/?", "/sessions/claude:typed?"),
        format!("file://{}", export.display()),
    ] {
        browser.open(&page);
        assert_eq!(browser.evaluate("document.querySelector('.user .prose').innerText"), typed);
    }
}

#[test]
fn filters_are_ticked_one_after_another_and_fold_on_a_phone() {
    let home = history();
    let (site, browser) = (Site::start(&home), Browser::start());
    browser.resize(1200, 900);
    browser.open(&site.address.replace("/?", "/sessions?tab=all&since=900w&"));
    browser.click(".filters a[href*=telegram]");
    browser.expect(TITLES, &["Roll back the deploy"]);
    browser.click(".filters a[href*=cron]");
    browser.expect(".tabs [role=status]", &["2 sessions"]);
    browser.click(".filters a[href*='project=billing']");
    browser.expect(".notice h2", &["Nothing passes these filters"]);
    assert_eq!(
        browser.address(),
        "/sessions?tab=all&channel=cron&channel=telegram&project=billing&since=900w"
    );

    browser.resize(390, 800);
    let is_shown = || browser.evaluate("document.querySelector('#since').checkVisibility()");
    eventually("the filters fold", || is_shown() == false);
    browser.click(".filters summary");
    browser.expect(".filters summary, .date", &["Filters (4)", "From", "To"]);
    assert_eq!(is_shown(), true);
}

#[test]
fn back_after_a_search_leads_to_the_list_that_was_there() {
    let home = history();
    let (site, browser) = (Site::start(&home), Browser::start());
    browser.open(&site.address.replace("/?", "/sessions?agent=hermes&"));
    browser.press("/");
    browser.press("offsite");
    browser.expect(TITLES, &["Plan the offsite"]);
    browser.evaluate("history.back()");
    browser.expect(TITLES, &["Plan the offsite", "Roll back the deploy"]);
    assert_eq!(browser.address(), "/sessions?agent=hermes");
}
