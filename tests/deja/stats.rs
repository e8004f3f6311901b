//! `deja stats`.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Claude, Hermes, Home};

fn history() -> Home {
    let home = Home::new();
    let reply = json!({
        "role": "assistant", "id": "m1", "model": "claude-sonnet-4-5", "content": "Done",
        "usage": {"input_tokens": 1200, "output_tokens": 300, "cache_read_input_tokens": 50_000},
    });
    (Claude::new(&home, "pool").user("Fix the pool").command("pytest", "ok", 0))
        .at("2026-03-04T09:00:00Z")
        .record(json!({"type": "assistant", "message": reply}));
    Claude::new(&home, "invoice").cwd("/work/billing").user("Round invoices");
    let hermes = Hermes::new(&home);
    hermes.session("gone").say("gone", "user", "Plan the offsite");
    hermes.session("old").execute("UPDATE sessions SET archived = 1 WHERE id = 'old'");
    home.ok(&["index"]);
    hermes.delete("gone");
    home
}

fn sum(rows: &Value, key: &str) -> Value {
    json!(rows.as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>())
}

#[test]
fn the_figures_come_with_small_charts() {
    let run = history().ok(&["stats", "--since", "2026-02-25"]);
    let months = regex::regex!("By month.*\n.*");
    insta::assert_snapshot!(months.replace(&run.stdout, "[the last twelve months]"), @r"
    Sessions  4  2 active in store · 1 hidden · 1 deleted
    Messages  6  1 tool call · 2 channels over all agents
    Tokens    52K  1.2K in · 300 out · 50K cached, where recorded
    Longest   Fix the pool  4 messages · pool
    Busiest   2026-03-02  5 messages

    By day    ▁▁▁▁▁█▁▃
              2026-02-25 to 2026-03-04

    [the last twelve months]

    Agent              sessions  messages    tokens
    claude                    2         5       52K  ■■■■■■■■■■■■■■■■■■■■
    hermes                    2         1         -  ■■■■■■■■■■■■■■■■■■■■

    Channel            sessions  messages    tokens
    cli                       2         1         -  ■■■■■■■■■■■■■■■■■■■■

    Project            sessions  messages    tokens
    shop                      3         5       52K  ■■■■■■■■■■■■■■■■■■■■
    billing                   1         1         -  ■■■■■■■

    Model              sessions  messages    tokens
    claude-sonnet-4-5         1         4       52K  ■■■■■■■■■■■■■■■■■■■■
    ");
}

#[test]
fn the_document_has_deja_vu_s_keys() {
    let home = history();
    let now = Timestamp::now();
    Claude::new(&home, "new").at(&now.to_string()).user("Just now");
    let stats = home.json(&["stats"]);
    let tokens = json!({"input": 1200, "output": 300, "cached": 50_000});
    assert_eq!(
        [&stats["total_sessions"], &stats["total_messages"], &stats["preserved_sessions"]],
        [5, 7, 1]
    );
    assert_eq!(
        stats["harnesses"],
        json!([
            {"harness": "claude", "sessions": 3, "messages": 6, "tokens": tokens},
            {"harness": "hermes", "sessions": 2, "messages": 1},
        ])
    );
    assert_eq!(stats["tokens"], tokens);
    assert_eq!(
        stats["top_projects"][1],
        json!({"project": "billing", "sessions": 1, "messages": 1})
    );
    assert_eq!(stats["busiest_day"], json!({"date": "2026-03-02", "messages": 5}));
    assert_eq!(
        stats["date_range"],
        json!({"start": "2026-03-02", "end": now.strftime("%F").to_string()})
    );
    assert_eq!(
        stats["monthly"][11],
        json!({"month": now.strftime("%Y-%m").to_string(), "messages": 1})
    );
    assert_eq!(stats["sparkline"].as_str().unwrap().chars().count(), 12);
    assert_eq!(
        [&stats["longest_session"]["id"], &stats["longest_session"]["messages"]],
        [&json!("pool"), &json!(4)]
    );
}

#[test]
fn the_counts_agree_with_every_other_command() {
    let home = Home::with_fixtures(&["demo", "aider/current", "cursor/transcripts"]);
    let filters: [&[&str]; 5] = [
        &[],
        &["--agent", "hermes"],
        &["--kind", "subagent"],
        &["--project", "shop-api"],
        &["--since", "2026-11-01"],
    ];
    for filter in filters {
        let stats = home.json(&[&["stats"], filter].concat());
        let listed = home.json(&[&["list", "--all"], filter].concat());
        assert_eq!(stats["total_sessions"], listed["total"], "{filter:?}");
        assert_eq!(
            stats["total_messages"],
            sum(&listed["sessions"], "message_count"),
            "{filter:?}"
        );
        assert_eq!(stats["total_messages"], sum(&stats["harnesses"], "messages"), "{filter:?}");
        assert_eq!(stats["total_messages"], sum(&stats["daily"], "messages"), "{filter:?}");
    }
    for command in ["sources", "index"] {
        assert_eq!(home.json(&["stats"])["total_sessions"], home.json(&[command])["sessions"]);
    }
}

#[test]
fn a_role_counts_only_its_own_messages() {
    let stats = history().json(&["stats", "--role", "assistant,command"]);
    assert_eq!([&stats["total_sessions"], &stats["total_messages"]], [1, 2]);
    let days =
        stats["daily"].as_array().unwrap().iter().map(|day| json!([day["date"], day["messages"]]));
    assert_eq!(Value::from_iter(days), json!([["2026-03-02", 1], ["2026-03-04", 1]]));
}

#[test]
fn days_are_local_across_a_clock_change() {
    let mut home = Home::new();
    home.set("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    let session = Claude::new(&home, "night");
    for time in [
        "2026-03-28T22:59:00Z",
        "2026-03-28T23:00:00Z",
        "2026-03-29T21:59:00Z",
        "2026-03-29T22:00:00Z",
    ] {
        session.at(time).user(time);
    }
    let day = |day, messages| json!({"date": format!("2026-03-{day}"), "messages": messages});
    assert_eq!(home.json(&["stats"])["daily"], json!([day(28, 1), day(29, 2), day(30, 1)]));
}

#[test]
fn an_empty_history_gives_a_document_of_the_same_shape() {
    let keys = |stats: Value| {
        Vec::from_iter(stats.as_object().unwrap().keys().filter(|key| *key != "tokens").cloned())
    };
    let home = Home::new();
    assert_eq!(keys(home.json(&["stats"])), keys(history().json(&["stats"])));
    home.ok(&["stats"]).assert_says("found no agent's history");
    history().ok(&["stats", "--tag", "none"]).assert_says("nothing passes the filters");
}

#[test]
fn an_excluded_project_stops_counting_at_once() {
    let home = history();
    home.write(".config/deja/deja.toml", "exclude_projects = ['billing']");
    let stats = home.json(&["stats"]);
    assert_eq!([&stats["total_sessions"], &sum(&stats["daily"], "messages")], [3, 5]);
    assert!(!stats.to_string().contains("billing"));
}

#[test]
fn names_cannot_act_on_the_terminal() {
    let mut home = Home::new();
    home.set("CLICOLOR_FORCE", "1");
    Claude::new(&home, "odd").cwd("/work/a\u{1b}[2J\u{202e}tail").user("c\u{1b}[2J\rd");
    for arguments in [&["stats"][..], &["stats", "--json"]] {
        let shown = home.ok(arguments).stdout;
        assert!(shown.contains("tail") && !shown.contains("\u{1b}[2J"), "{shown}");
        assert!(!shown.contains(['\r', '\u{202e}']), "{shown}");
    }
}

#[test]
fn a_limit_shortens_the_lists_and_not_the_totals() {
    let home = history();
    let stats = home.json(&["stats", "--limit", "1"]);
    assert_eq!([&stats["total_sessions"], &sum(&stats["top_projects"], "sessions")], [4, 3]);
    home.ok(&["stats", "--limit", "1"]).assert_says("and 1 more; --all lists them");
}
