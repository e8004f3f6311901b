//! Replies lose no text, and an import that brings nothing says why.

use serde_json::json;

use crate::support::{Browser, Claude, Home, NOTHING, Site};

#[test]
fn a_reply_keeps_its_text_and_its_code_is_highlighted() {
    let line = r"src/__init__.py gives 2*3*4 in C:\Users\me\.config\_x &lt;";
    let reply = format!("{line}\n\n1. **one**\n1. two\n\n```python\nreturn 'a needle'  # why\n```");
    let home = Home::new();
    Claude::new(&home, "s1").user("Explain").assistant(&reply).assistant("Nothing to format.");
    let (site, browser) = (Site::start(&home), Browser::start());
    let expect_reply = || {
        browser.expect(".assistant .prose > p", &[line, "Nothing to format."]);
        browser.expect(".prose li", &["1. one", "1. two"]);
        browser.expect(".prose .language", &["python"]);
        browser.expect(".prose pre code", &["return 'a needle' # why"]);
        browser.expect(".code-keyword, .code-comment", &["return", "# why"]);
        let colours = "new Set([...document.querySelectorAll('pre code, pre code span')]
            .map(element => getComputedStyle(element).color)).size";
        assert_eq!(browser.evaluate(colours), 4);
    };

    browser.open(&site.address.replace("/?", "/sessions/claude:s1?q=needle&"));
    expect_reply();
    browser.expect(".turn mark", &["needle"]);
    browser.expect(".raw-text", &NOTHING);

    for command in ["export", "share"] {
        home.ok(&[command, "s1", "-o", "out.html"]);
        browser.open(&format!("file://{}", home.path("out.html").display()));
        expect_reply();
        browser.expect(".raw-text", &["Raw text"]);
        browser.click(".raw-text summary");
        assert_eq!(
            browser.evaluate("document.querySelector('.raw-text pre').innerText"),
            json!(reply)
        );
    }
}

#[test]
fn an_import_that_brings_nothing_says_why() {
    let home = Home::new();
    Claude::new(&home, "kept").user("Stay");
    Claude::new(&home, "gone").user("Go");
    let [kept, gone] = ["kept", "gone"].map(|id| home.ok(&["export", id]).stdout);
    home.ok(&["forget", "gone"]);
    let (site, browser) = (Site::start(&home), Browser::start());
    browser.open(&site.address.replace("/?", "/manage?"));
    let cases = [
        ("blank.jsonl", "\n\n", "The file is empty"),
        ("none.json", "[]", "The file holds no sessions"),
        ("paper.pdf", "%PDF-1.7", "The file is a PDF document"),
        ("package.json", r#"{"name":"shop"}"#, "The file is JSON, but not an export"),
        ("half.jsonl", &kept[..100], "The file is cut short"),
        ("gone.jsonl", &gone, "1 session left out as forgotten"),
    ];
    for (name, contents, cause) in cases {
        browser.fill("#import", home.write(name, contents).to_str().unwrap());
        browser.expect("#imported.caution h2", &[&format!("Nothing was imported from {name}")]);
        let report = browser.find("#imported").text();
        assert!(report.contains(cause), "{report}");
    }
    browser.fill("#import", home.write("kept.jsonl", &kept).to_str().unwrap());
    browser.expect(
        "#imported.done :is(h2, p)",
        &["Nothing in kept.jsonl is new", "1 session already here"],
    );
}
