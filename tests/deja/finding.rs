//! What a query finds: code, other languages, typos, and the query's own syntax.

use serde_json::json;

#[cfg(unix)]
use crate::support::Terminal;
use crate::support::{Claude, Codex, Home, NOTHING, sorted};

/// A session `s0`, `s1`... for each prompt.
fn home_saying(prompts: &[&str]) -> Home {
    let home = Home::new();
    for (number, prompt) in prompts.iter().enumerate() {
        Claude::new(&home, &format!("s{number}")).user(prompt);
    }
    home
}

fn tiers(home: &Home, query: &str) -> Vec<String> {
    let hits = home.json(&["search", "--", query])["hits"].take();
    let line = |hit: &serde_json::Value| {
        format!("{} {}", hit["session"]["id"], hit["tier"]).replace('"', "")
    };
    hits.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn pasted_text_is_never_a_syntax_error_and_is_found() {
    let pasted = [
        "foo-bar",
        "a.b",
        "std::fs",
        "C++",
        "--force",
        "src/x.rs:12",
        "AND",
        "(",
        "*",
        "%",
        "\"",
        "10.0.0.1",
        "-rf",
        "E0599",
    ];
    let prompts = pasted.map(|text| format!("see {text} here"));
    let home = home_saying(&prompts.each_ref().map(String::as_str));
    for (number, text) in pasted.iter().enumerate() {
        assert_eq!(home.search(&["--", text]).first(), Some(&format!("s{number}")), "{text}");
    }
}

#[test]
fn a_literal_outranks_the_same_words_scattered() {
    let home = home_saying(&[
        "swap the std lib for mem pools, std mem pools swap",
        "use the force in C",
        "pool the connection",
    ]);
    Claude::new(&home, "literal").user("now a longer one").command(
        "cat a.rs",
        "std::mem::swap(a, b); // C++ has git push --force",
        0,
    );
    Claude::new(&home, "phrase").user("and here is the connection pool, in a longer prompt");
    assert_eq!(home.search(&["std::mem::swap"]), ["literal", "s0"]);
    assert_eq!(home.search(&["C++"]), ["literal"]);
    assert_eq!(home.search(&["--", "--force"]), ["literal"]);
    assert_eq!(home.search(&["connection pool"]), ["phrase", "s2"]);
}

#[test]
fn identifiers_are_found_whole_and_by_their_parts() {
    let home = home_saying(&[
        "call getUserProfileName",
        "then please call getUserProfile for me",
        "commit 8f31c0a9e2b74d6c5a1f0e9d8c7b6a5f4e3d2c1b",
    ]);
    Claude::new(&home, "output").command("env", "MAX_POOL_SIZE is unset", 0);
    assert_eq!(sorted(home.search(&["user profile"])), ["s0", "s1"]);
    assert_eq!(home.search(&["getUserProfile"]), ["s1", "s0"]);
    assert_eq!(tiers(&home, "max_pool_size"), ["output exact"]);
    assert_eq!(tiers(&home, "8f31c0a"), ["s2 exact"]);
}

#[test]
fn scripts_without_spaces_are_found_down_to_one_character() {
    let prompts = [
        "我们昨晚修改youer服务端了",
        "今晚吃什么",
        "データベースの接続プール",
        "데이터베이스를 연결합니다",
    ];
    let home = home_saying(&prompts);
    for query in
        ["昨晚", "晚", "youer", "修改youer", "接続", "プール", "데이터베이스", "연결", "端"]
    {
        let holding = prompts.iter().enumerate().filter(|(_, prompt)| prompt.contains(query));
        let expected: Vec<_> = holding.map(|(number, _)| format!("s{number} exact")).collect();
        assert_eq!(sorted(tiers(&home, query)), expected, "{query}");
    }
}

#[test]
fn case_accents_and_word_forms_do_not_matter() {
    let mut home =
        home_saying(&["İİİ le cafe\u{301} ferme", "ПРИВЕТ Straße", "we migrated and wrote it"]);
    for (query, id) in [
        ("café", "s0"),
        ("CAFE", "s0"),
        ("привет", "s1"),
        ("strasse", "s1"),
        ("migrations", "s2"),
        ("writing", "s2"),
    ] {
        assert_eq!(tiers(&home, query), [format!("{id} exact")], "{query}");
    }
    home.set("CLICOLOR_FORCE", "1");
    home.ok(&["café"]).assert_says("İİİ le \u{1b}[1m\u{1b}[31mcafe\u{301}\u{1b}[0m ferme");
}

#[test]
fn a_slip_is_corrected_and_said_and_nonsense_finds_nothing() {
    let mut home = home_saying(&["the recursion limit in kubernetes", "something else"]);
    for query in ["recursoin limit", "recursin", "kuberntees", "kubrenetis", "limit kuber"] {
        assert_eq!(tiers(&home, query), ["s0 close"], "{query}");
    }
    assert_eq!(
        home.json(&["search", "recursoin"])["corrections"],
        json!([{"typed": "recursoin", "corrected": "recursion"}])
    );
    assert_eq!(home.search(&["xqzvbnwk"]), NOTHING);
    home.set("CLICOLOR_FORCE", "1");
    home.ok(&["recursoin"]).assert_says("also searched for `recursion`");
    home.ok(&["recursoin"]).assert_says("\u{1b}[31mrecursion");
}

#[test]
fn a_hash_is_found_whichever_side_has_the_longer_form() {
    let whole = "8f31c0a9d2e47b6615aa03c4f19e8d7b2c5a6e01";
    let home = home_saying(&[&format!("revert {whole}"), "see 8f31c0a for that", "see 8f31c0b"]);
    assert_eq!(sorted(home.search(&["8f31c0a"])), ["s0", "s1"]);
    assert_eq!(sorted(home.search(&[whole])), ["s0", "s1"]);
}

#[test]
fn an_adjective_finds_its_adverb() {
    let home = home_saying(&["the page loads slowly", "a slow query"]);
    assert_eq!(sorted(tiers(&home, "slow")), ["s0 exact", "s1 exact"]);
    assert_eq!(sorted(tiers(&home, "slowly")), ["s0 exact", "s1 exact"]);
}

#[test]
fn a_vague_word_is_asked_for_only_if_a_session_has_it_with_the_others() {
    let home = home_saying(&["the migration fails twice", "a bug in the parser"]);
    assert_eq!(tiers(&home, "migration bug"), ["s0 exact"]);
    assert!(!home.ok(&["migration bug"]).stderr.contains("no session has every word"));
    Claude::new(&home, "both").user("a bug in that migration");
    assert_eq!(tiers(&home, "migration bug"), ["both exact"]);
}

#[test]
fn exclusions_alone_list_the_other_sessions_by_date() {
    let home = home_saying(&["walrus in docker"]);
    Claude::new(&home, "older").at("2020-01-01T00:00:00Z").user("walrus at home");
    Claude::new(&home, "newer").at("2021-01-01T00:00:00Z").user("penguin");
    assert_eq!(home.search(&["--", "-docker"]), ["newer", "older"]);
    assert_eq!(home.search(&["--", "-docker -\"at home\""]), ["newer"]);
}

#[test]
fn no_match_says_what_was_not_searched() {
    let home = Home::new();
    let output = format!("{0}walrus\n{0}", "compiling a file\n".repeat(20_000));
    Claude::new(&home, "s0")
        .user("<system-reminder>ocelot</system-reminder>")
        .user("build")
        .command("make", &output, 0);
    home.ok(&["walrus"]).assert_says("the middle of 1 long output");
    home.ok(&["ocelot"]).assert_says("add `role:context` to find 1 session");
}

#[test]
#[cfg(unix)]
fn the_best_hit_stays_on_a_small_screen() {
    let prompts = Vec::from_iter((0..20).map(|number| format!("walrus number {number}")));
    let home = home_saying(&Vec::from_iter(prompts.iter().map(String::as_str)));
    Claude::new(&home, "best").user("a walrus").title("Walrus at the top");
    home.ok(&["index"]);
    let mut terminal = Terminal::with_columns(80, &home, &["walrus"]);
    let screen = terminal.wait_for("read the first with").exits_with(0).screen();
    assert!(
        screen.starts_with("Walrus at the top") && screen.contains("21 sessions in all"),
        "{screen}"
    );
}

#[test]
fn the_nearest_sessions_say_what_they_lack() {
    let home = home_saying(&["walrus penguin ocelot", "walrus penguin penguin", "lemur"]);
    assert_eq!(tiers(&home, "walrus penguin ocelot"), ["s0 exact", "s1 relevance"]);
    assert_eq!(home.json(&["search", "walrus penguin ocelot"])["total"], 1);
    let nearest = home.ok(&["lemur giraffe"]);
    nearest.assert_says("no session has every word");
    nearest.assert_says("lacks giraffe");
    assert_eq!(home.json(&["search", "lemur giraffe"])["tier"], "relevance");
}

#[test]
fn a_phrase_is_as_typed_and_never_spans_turns() {
    let home = home_saying(&["it raises an exception", "raise an exception"]);
    Claude::new(&home, "split").user("it raises an").assistant("exception");
    assert_eq!(home.search(&["\"raises an exception\""]), ["s0"]);
    assert_eq!(sorted(home.search(&["raises exception"])), ["s0", "s1", "split"]);
}

#[test]
fn words_can_be_excluded_and_filters_typed() {
    let home = home_saying(&["walrus in docker", "walrus at home"]);
    Codex::new(&home, "c0").cwd("/work/billing").user("walrus").command("make", "error E0599", 1);
    assert_eq!(sorted(home.search(&["walrus", "-docker"])), ["c0", "s1"]);
    assert_eq!(sorted(home.search(&["-\"at home\" walrus"])), ["c0", "s0"]);
    home.ok(&["walrus -docker"]).assert_says("sessions with `docker` are left out");
    assert_eq!(home.search(&["walrus -docker: -home=1"]).len(), 3);
    assert_eq!(home.search(&["walrus agent:codex"]), ["c0"]);
    assert_eq!(home.search(&["project:bill walrus"]), ["c0"]);
    assert_eq!(home.search(&["--re", r"E0\d{3}$"]), ["c0"]);
    assert_eq!(home.search(&["--re", r"E0\d{3}", "--role", "user"]), NOTHING);
}

#[test]
fn a_word_at_the_end_of_a_huge_output_is_found_and_shown() {
    let home = Home::new();
    Claude::new(&home, "s0").user("build it").command(
        "make",
        &format!("{}error: walrus", "compiling a file\n".repeat(20_000)),
        2,
    );
    Claude::new(&home, "s0").subagent("a0").user("penguin");
    let hit = home.json(&["search", "walrus"])["hits"][0].take();
    assert_eq!((&hit["snippets"], &hit["at"]), (&json!(["…error: walrus"]), &json!(3)));
    home.ok(&["show", "s0", "--at", "3"]).assert_says("bytes left out");
    assert_eq!(home.search(&["penguin"]), ["a0"]);
}

#[test]
fn words_that_start_with_a_command_do_nothing_by_accident() {
    let home = home_saying(&["index out of range", "forget password flow"]);
    assert_eq!(home.run(&["index", "out", "of", "range"]).code, Some(1));
    assert_eq!(home.run(&["forget", "password", "flow"]).code, Some(1));
    home.ok(&["index out of range"]).assert_says("s0");
    home.ok(&["--", "forget", "password", "flow"]).assert_says("s1");
    assert_eq!(home.search(&["forget", "password", "flow"]), ["s1"]);
}

#[test]
fn an_empty_result_says_why() {
    let home = Home::new();
    home.ok(&["walrus"]).assert_says("found no agent's history");
    home.write(".hermes/state.db", "not a database, and long enough to have a header ".repeat(9));
    home.ok(&["walrus"]).assert_says("no session could be read");
    Claude::new(&home, "s0").user("walrus");
    home.ok(&["walrus", "--agent", "codex"]).assert_says("without them there would be 1 session");
    home.ok(&["penguin"]).assert_says("no match in 1 session");
}

#[test]
fn a_repeated_filter_means_any_of_its_values() {
    let home = Home::new();
    for name in ["api", "web", "docs"] {
        Claude::new(&home, name).cwd(format!("/work/{name}")).user("walrus");
        home.ok(&["tag", name, &format!("on-{name}")]);
    }
    for filters in [
        &["--project", "api", "--project", "web"][..],
        &["project:api", "--project", "web"],
        &["--tag", "on-api", "--tag", "#ON-WEB"],
        &["tag:on-api tag:on-web kind:chat kind:subagent"],
    ] {
        assert_eq!(
            sorted(home.search(&[&["walrus"], filters].concat())),
            ["api", "web"],
            "{filters:?}"
        );
    }
    assert_eq!(home.list(&["--project", "api", "--project", "web", "--tag", "on-web"]), ["web"]);
}
