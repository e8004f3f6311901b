//! `brief` and `recall`.

use insta::assert_snapshot;

use super::{about_the_pool, output_in, session_in};
use crate::support::Home;

const PROMPT: &str = "why does the walrus connection pool leak?";

fn recalls(home: &Home, project: &str, flags: &[&str]) -> bool {
    output_in(home, project, &[&["recall", PROMPT], flags].concat()).contains("claude:s1")
}

#[test]
fn the_brief_has_notes_sessions_commands_and_errors_that_come_back() {
    let home = Home::new();
    assert_eq!(output_in(&home, "shop", &["brief"]), "");
    for (id, day, goal) in [("s1", 1, "add a cart"), ("s2", 2, "add coupons"), ("s3", 3, "add tax")]
    {
        session_in(&home, "shop", id)
            .at(&format!("2026-03-0{day}T09:00:00Z"))
            .user(goal)
            .command("pytest -q", "ModuleNotFoundError: No module named 'walrus'", 1)
            .command("pip install walrus", "Successfully installed walrus", 0)
            .command("pytest -q", "9 passed", 0)
            .assistant("The tests pass.");
    }
    session_in(&home, "shop", "s3").at("2026-03-03T10:00:00Z").user("now round the cents");
    home.ok(&["tag", "s1", "pinned"]);
    output_in(&home, "shop", &["remember", "prices are in cents"]);
    assert_snapshot!(output_in(&home, "shop", &["brief"]), @"
    ## Notes

    - prices are in cents

    ## Pinned sessions

    - `s1` add a cart (2026-03-01). Ended: The tests pass.

    ## Recent sessions

    - `s3` add tax (2026-03-03). Unanswered: now round the cents
    - `s2` add coupons (2026-03-02). Ended: The tests pass.

    ## Commands that worked

    - `pytest -q`

    ## Errors that came back

    - `ModuleNotFoundError: No module named 'walrus'`: fixed by `pip install walrus`

    <!-- deja digest -->
    ");
    assert_eq!(output_in(&home, "blog", &["brief"]), "");
    assert_eq!(output_in(&home, "", &["brief"]), "", "the folder above is no project of theirs");
}

#[test]
fn the_brief_stays_small_however_much_there_is() {
    let home = Home::new();
    for number in 0..8 {
        let text = format!("{number} {}", "長い話 ".repeat(300));
        session_in(&home, "shop", &format!("s{number}")).user(&text).assistant(&text);
        output_in(&home, "shop", &["remember", &text]);
    }
    let brief = output_in(&home, "shop", &["brief"]);
    assert!((1000..=1600).contains(&brief.len()), "{brief}");
}

#[test]
fn recall_keeps_to_the_project_and_is_silent_for_chatter_and_other_subjects() {
    let home = Home::new();
    about_the_pool(&session_in(&home, "shop", "s1")).user("yes, commit it").assistant("Committed.");
    assert!(recalls(&home, "shop", &[]));
    assert!(!recalls(&home, "blog", &[]));
    assert!(recalls(&home, "blog", &["--all-projects"]));
    for prompt in ["yes, commit it", "draw a swimming pool for the garden page", "", "-\"("] {
        assert_eq!(output_in(&home, "shop", &["recall", "--", prompt]), "", "{prompt}");
    }
}

#[test]
fn recall_never_gives_the_calling_session_nor_more_than_two() {
    let mut home = Home::new();
    about_the_pool(&session_in(&home, "shop", "s1"));
    home.set("CLAUDE_CODE_SESSION_ID", "s1");
    assert!(!recalls(&home, "shop", &[]));
    for id in ["s2", "s3", "s4"] {
        session_in(&home, "shop", id)
            .user(&format!("{id} says that the walrus connection pool leaks"));
    }
    assert_eq!(
        home.json(&["recall", PROMPT, "--all-projects"])["hits"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn a_private_project_reaches_only_its_own_sessions() {
    let home = Home::new();
    home.write(".config/deja/deja.toml", "private_projects = ['shop']");
    about_the_pool(&session_in(&home, "shop", "s1"));
    home.ok(&["promote", "s1"]);
    assert!(output_in(&home, "shop", &["recall", PROMPT]).contains("walrus"));
    assert_eq!(output_in(&home, "blog", &["recall", PROMPT, "--all-projects"]), "");
    assert_eq!(output_in(&home, "blog", &["brief", "--project", "shop"]), "");
}
