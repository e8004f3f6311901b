//! What meaning adds to a search, and what it must leave alone.

use crate::support::{Claude, Codex, Home};

/// Shares no word with the session about the database.
const PARAPHRASE: &str = "postgres lookups take forever";

fn embedded_home() -> Home {
    let home = Home::new();
    Claude::new(&home, "database")
        .user("Why are our SQL queries so slow? The database needs minutes to answer.")
        .assistant("An index was missing, so every query scanned the whole table.");
    Claude::new(&home, "colours")
        .user("Make the header blue and the buttons rounder.")
        .assistant("I changed the stylesheet.");
    Codex::new(&home, "recipe").user("How long should bread dough rise?").assistant("Two hours.");
    home.embed();
    home
}

#[test]
fn a_session_without_any_of_the_words_is_found_and_labelled() {
    let home = embedded_home();
    assert_eq!(home.search(&[PARAPHRASE]), ["database"]);
    let hit = &home.json(&["search", PARAPHRASE])["hits"][0];
    assert_eq!((&hit["by_meaning"], &hit["tier"]), (&true.into(), &"relevance".into()));
    let run = home.ok(&[PARAPHRASE]);
    run.assert_says("found by meaning");
    run.assert_says("SQL queries");
}

#[test]
fn a_hit_that_has_a_word_is_not_labelled() {
    let hits = &embedded_home().json(&["search", "database"])["hits"];
    assert_eq!(hits.as_array().unwrap().len(), 1);
    assert_eq!(hits[0].get("by_meaning"), None);
}

#[test]
fn nonsense_and_other_subjects_match_nothing() {
    let home = embedded_home();
    Claude::new(&home, "names").user("qzxv9982 xqzvy blorptix");
    home.embed();
    for query in
        ["xqzvwk", "qzxv7710kk", "flurb gnarx wibblet", "penguins migrate across antarctica"]
    {
        assert_eq!(home.search(&[query]), [""; 0], "{query}");
    }
}

#[test]
fn phrases_exclusions_and_filters_stay_exact() {
    let home = embedded_home();
    let phrase = format!("\"{PARAPHRASE}\"");
    let exclusion = format!("{PARAPHRASE} -index");
    for arguments in [
        &[phrase.as_str()][..],
        &[&exclusion],
        &[PARAPHRASE, "--agent", "codex"],
        &[PARAPHRASE, "--role", "command"],
        &[PARAPHRASE, "--no-embed"],
    ] {
        assert_eq!(home.search(arguments), [""; 0], "{arguments:?}");
    }
}
