//! Phrases in output, which the index finds only likely and the archive confirms.

use crate::support::{Claude, Home, sorted};

/// It has both pairs of "pool size limit", which is all that the index can tell.
const LOOK_ALIKE: &str = "pool size is 5, the size limit is 9";

fn printing(home: &Home, id: &str, outputs: &[&str]) {
    let session = Claude::new(home, id).user(&format!("walrus {id}"));
    outputs.iter().for_each(|output| _ = session.command("make", output, 0));
}

#[test]
fn output_that_only_looks_like_a_phrase_is_no_match() {
    let home = Home::new();
    printing(&home, "false", &[LOOK_ALIKE]);
    printing(&home, "true", &[LOOK_ALIKE, "over the POOL_SIZE_LIMIT", LOOK_ALIKE]);

    let found = home.json(&["search", "\"pool size limit\""]);
    assert_eq!((&found["total"], found.get("estimated")), (&1.into(), None));
    let hit = &found["hits"][0];
    assert_eq!((&hit["count"], &hit["at"]), (&1.into(), &5.into()));
    assert_eq!(hit["snippets"], serde_json::json!(["over the POOL_SIZE_LIMIT"]));

    assert_eq!(home.search(&["pool_size_limit"]), ["true"]);
    assert_eq!(home.search(&["walrus -\"pool size limit\""]), ["false"]);
    let within = home.ok(&["search", "\"pool size limit\"", "--session", "true"]);
    assert!(!within.stdout.contains("is 5"), "{within}");
}

#[test]
fn pages_have_each_true_hit_once_and_a_total_that_is_not_confirmed_says_so() {
    let home = Home::new();
    let is_true = |number: &usize| !number.is_multiple_of(3);
    for number in 0..60 {
        let output = if is_true(&number) { "pool size limit" } else { LOOK_ALIKE };
        printing(&home, &format!("s{number:02}"), &[output]);
    }
    let query = "\"pool size limit\"";
    assert_eq!(home.json(&["search", query])["estimated"], true);
    home.ok(&["search", query]).assert_says("about ");

    let page =
        |offset: usize| home.search(&[query, "--limit", "7", "--offset", &offset.to_string()]);
    let paged = sorted((0..60).step_by(7).flat_map(page).collect());
    assert_eq!(paged, Vec::from_iter((0..60).filter(is_true).map(|it| format!("s{it:02}"))));
    let all = home.json(&["search", query, "--all"]);
    assert_eq!((&all["total"], all.get("estimated")), (&40.into(), None));
}

#[test]
fn only_output_that_has_the_words_as_typed_gets_their_boost() {
    let home = Home::new();
    printing(&home, "false", &[LOOK_ALIKE, LOOK_ALIKE, LOOK_ALIKE]);
    printing(
        &home,
        "true",
        &["make stopped early, because the pool size limit was reached at last"],
    );
    assert_eq!(home.search(&["pool size limit"]), ["true", "false"]);
}
