//! `deja stats cost`.

use serde_json::{Value, json};

use crate::support::{Claude, Hermes, Home};

const SETTINGS: &str = ".config/deja/deja.toml";
const SONNET: &str = "claude-sonnet-4-5";
const HAIKU: &str = "claude-haiku-4-5";

fn input(tokens: u64) -> Value {
    json!({"input_tokens": tokens, "output_tokens": 0})
}

fn history() -> Home {
    let home = Home::new();
    let cached = json!({
        "input_tokens": 1000, "output_tokens": 20_000, "cache_read_input_tokens": 100_000,
        "cache_creation_input_tokens": 60_000,
        "cache_creation": {"ephemeral_5m_input_tokens": 40_000, "ephemeral_1h_input_tokens": 20_000},
    });
    let pool = Claude::new(&home, "pool").user("Fix the pool").request(SONNET, cached);
    pool.subagent("scout").user("Look around").request(HAIKU, input(100_000));
    pool.at("2026-03-08T09:00:00Z").request(SONNET, input(100_000));
    (Claude::new(&home, "invoice").cwd("/work/billing").at("2026-04-01T09:00:00Z"))
        .user("Round invoices")
        .request(HAIKU, input(50_000))
        .request("homemade", input(7000));
    home
}

fn cost(home: &Home, arguments: &[&str]) -> Value {
    home.json(&[&["stats", "cost"], arguments].concat())
}

/// Each row as the values of its keys, and its cost.
fn rows(home: &Home, keys: &str, filters: &[&str]) -> Value {
    let report = cost(home, &[&["--by", keys], filters].concat());
    let brief = |row: &Value| {
        let cell = |key| row[key].get("id").unwrap_or(&row[key]).clone();
        Value::from_iter(keys.split(',').chain(["cost"]).map(cell))
    };
    report["rows"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn the_table_has_a_chart_and_says_what_it_lacks() {
    insta::assert_snapshot!(history().ok(&["stats", "cost", "--by", "day,model"]), @r"
    day         model              input  output  cache write  cache read      cost
    2026-03-02  claude-sonnet-4-5   1.0K     20K          60K        100K     $0.60  ■■■■■■■■■■■■■■■■■■■■
                claude-haiku-4-5    100K       0            0           0     $0.10  ■■■■
    2026-03-08  claude-sonnet-4-5   100K       0            0           0     $0.30  ■■■■■■■■■■
    2026-04-01  claude-haiku-4-5     50K       0            0           0     $0.05  ■■
                homemade            7.0K       0            0           0  unpriced
    Total                           258K     20K          60K        100K    $1.05+
    At API list prices. A subscription is billed differently.
    deja: unpriced, and so left out of the cost: homemade
    hint: to give a model a price, add `[[prices]]` to ~/.config/deja/deja.toml
    ");
}

#[test]
fn every_kind_of_token_has_its_own_rate() {
    let spend = json!({
        "input": 1000, "output": 20_000, "cache_write": 60_000, "cache_read": 100_000, "cost": 0.603,
    });
    let mut row = spend.clone();
    row["day"] = json!("2026-03-02");
    assert_eq!(
        cost(&history(), &["--until", "2026-03-02", "--model", "sonnet"]),
        json!({"schema_version": 2, "currency": "USD", "unpriced": [], "total": spend, "rows": [row]})
    );
}

#[test]
fn times_run_forward_and_otherwise_the_dearest_is_first() {
    let mut home = history();
    home.set("DEJA_MACHINE", "laptop");
    assert_eq!(rows(&home, "week", &[]), json!([["2026-03-02", 1.003], ["2026-03-30", 0.05]]));
    assert_eq!(rows(&home, "month", &[]), json!([["2026-03", 1.003], ["2026-04", 0.05]]));
    assert_eq!(rows(&home, "project", &[]), json!([["shop", 1.003], ["billing", 0.05]]));
    assert_eq!(rows(&home, "agent,machine", &[]), json!([["claude", "laptop", 1.053]]));
    assert_eq!(
        rows(&home, "model,month", &[]),
        json!([
            [SONNET, "2026-03", 0.903],
            [HAIKU, "2026-03", 0.1],
            [HAIKU, "2026-04", 0.05],
            ["homemade", "2026-04", null],
        ])
    );
}

#[test]
fn a_session_includes_its_subagents() {
    let home = history();
    assert_eq!(rows(&home, "session", &[]), json!([["pool", 1.003], ["invoice", 0.05]]));
    assert_eq!(cost(&home, &["--session", "pool"])["total"]["cost"], 1.003);
    assert_eq!(rows(&home, "session", &["--kind", "subagent"]), json!([["pool", 0.1]]));
}

#[test]
fn any_grouping_adds_up_to_the_tokens_of_stats() {
    let home = Home::with_fixtures(&["demo"]);
    let (total, tokens) =
        (cost(&home, &[])["total"].take(), home.json(&["stats"])["tokens"].take());
    assert!(total["cost"].as_f64().unwrap() > 0.0);
    assert_eq!([&total["output"], &total["cache_read"]], [&tokens["output"], &tokens["cached"]]);
    let mut keys = ["day", "week", "month", "model", "agent", "project", "session", "machine"];
    let mut random = fastrand::Rng::with_seed(1);
    for count in 1..=keys.len() {
        random.shuffle(&mut keys);
        let report = cost(&home, &["--by", &keys[..count].join(",")]);
        assert_eq!(report["total"], total);
        for figure in ["input", "output", "cache_write", "cache_read", "cost"] {
            let rows = report["rows"].as_array().unwrap();
            let sum: f64 = rows.iter().filter_map(|row| row[figure].as_f64()).sum();
            assert!((sum - total[figure].as_f64().unwrap()).abs() < 1e-6, "{figure} by {keys:?}");
        }
    }
}

#[test]
fn a_limit_keeps_the_latest_or_the_dearest_and_the_whole_total() {
    let home = history();
    assert_eq!(rows(&home, "day", &["-n", "1"]), json!([["2026-04-01", 0.05]]));
    assert_eq!(rows(&home, "day", &["-n", "1", "--offset", "1"]), json!([["2026-03-08", 0.3]]));
    assert_eq!(rows(&home, "model", &["-n", "1"]), json!([[SONNET, 0.903]]));
    assert_eq!(rows(&home, "day", &["--offset", "9"]), json!([]));
    home.ok(&["stats", "cost", "-n", "1"]).assert_says("cost\n2 more");
    assert_eq!(cost(&home, &["-n", "1"])["total"]["cost"], 1.053);
}

#[test]
fn days_are_local_and_dates_choose_single_requests() {
    let mut home = history();
    home.set("TZ", "HST10");
    let days = json!([["2026-03-07", 0.3], ["2026-03-31", 0.05]]);
    assert_eq!(rows(&home, "day", &["--since", "2026-03-07"]), days);
}

#[test]
fn a_copied_request_is_paid_for_once() {
    let home = history();
    let original = std::fs::read_to_string(Claude::new(&home, "invoice").path()).unwrap();
    let copy = Claude::new(&home, "copy");
    home.write(copy.path(), original.replace(r#""sessionId":"invoice""#, r#""sessionId":"copy""#));
    copy.at("2026-04-02T09:00:00Z").request(HAIKU, input(10_000));
    assert_eq!(rows(&home, "month", &["--since", "2026-04"]), json!([["2026-04", 0.06]]));
}

#[test]
fn only_a_single_request_pays_the_rate_for_long_prompts() {
    let home = Home::new();
    Claude::new(&home, "long").user("Read it all").request(SONNET, input(500_000));
    let hermes = Hermes::new(&home);
    hermes.session("sum").say("sum", "user", "Many short questions");
    hermes.execute(&format!("UPDATE sessions SET model = '{SONNET}', input_tokens = 500000"));
    assert_eq!(rows(&home, "agent", &[]), json!([["claude", 3.0], ["hermes", 1.5]]));
}

#[test]
fn the_agent_s_own_cost_counts_only_where_there_is_no_price() {
    let home = Home::new();
    let hermes = Hermes::new(&home);
    hermes.execute("ALTER TABLE sessions ADD COLUMN estimated_cost_usd REAL");
    for (id, model, cost) in [("a", HAIKU, 9.0), ("b", "homemade", 0.25), ("c", "local", 0.0)] {
        hermes.session(id).say(id, "user", id).execute(&format!(
            "UPDATE sessions SET (model, input_tokens, estimated_cost_usd) = ('{model}', 1000, {cost})
             WHERE id = '{id}'"
        ));
    }
    let expected = json!([["homemade", 0.25], [HAIKU, 0.001], ["local", null]]);
    assert_eq!(rows(&home, "model", &[]), expected);
    let report = cost(&home, &[]);
    assert_eq!(report["unpriced"], json!(["local"]));
    assert_eq!(report["total"]["unpriced_tokens"], 1000);
}

#[test]
fn settings_add_and_override_prices() {
    let home = history();
    home.write(
        SETTINGS,
        "[[prices]]\nmodel = 'HomeMade'\nhours = ['22:00', '09:30']\ninput = 0\noutput = 0\n
         [[prices]]\nmodel = ['claude-*-4-5']\nsince = 2026-03-08\ninput = 10\noutput = 50\n
         [[prices]]\nmodel = '*sonnet*'\nsince = '2026-03-08'\nabove = 99999\ninput = 20.5\noutput = 50",
    );
    let days = json!([["2026-03-02", 0.703], ["2026-03-08", 2.05], ["2026-04-01", 0.5]]);
    assert_eq!(rows(&home, "day", &[]), days);
    assert_eq!(cost(&home, &[])["unpriced"], json!([]));
}

#[test]
fn a_wrong_price_is_an_error_that_names_its_line() {
    let home = Home::new();
    for (line, words) in [
        ("cache_read = -1", "a price is from 0"),
        ("cache_read = nan", "a price is from 0"),
        ("since = 'soon'", "a date such as"),
        ("cached = 1", "unknown field `cached`"),
    ] {
        home.write(SETTINGS, format!("[[prices]]\nmodel = 'a'\ninput = 1\noutput = 1\n{line}"));
        let run = home.run(&["stats", "cost"]);
        ["line 5", words, "[exit 1]"].iter().for_each(|words| run.assert_says(words));
    }
}

#[test]
fn a_title_stays_text_in_a_spreadsheet_and_on_a_terminal() {
    let mut home = history();
    home.set("CLICOLOR_FORCE", "1");
    Claude::new(&home, "invoice").title("=HYPERLINK(\"x\",\u{1b}[2J1)");
    insta::assert_snapshot!(home.ok(&["stats", "cost", "--by", "session", "--csv"]).stdout, @r#"
    session,title,input,output,cache_write,cache_read,cost,unpriced_tokens
    claude:pool,Fix the pool,201000,20000,60000,100000,1.003000,0
    claude:invoice,"'=HYPERLINK(""x"",1)",57000,0,0,0,0.050000,7000
    "#);
    assert!(!home.ok(&["stats", "cost", "--by", "session"]).stdout.contains("\u{1b}[2J"));
}

#[test]
fn an_excluded_project_stops_counting_at_once() {
    let home = history();
    home.ok(&["index"]);
    home.write(SETTINGS, "exclude_projects = ['billing']");
    assert_eq!(rows(&home, "project", &[]), json!([["shop", 1.003]]));
    assert_eq!(cost(&home, &[])["unpriced"], json!([]));
}

#[test]
fn an_empty_report_says_why() {
    let home = Home::new();
    home.ok(&["stats", "cost"]).assert_says("found no agent's history");
    assert_eq!(cost(&home, &[])["total"]["cost"], 0.0);
    Claude::new(&home, "short").user("Hello");
    home.ok(&["stats", "cost"]).assert_says("found no recorded tokens in 1 session");
    home.run(&["stats", "cost", "--by", "year"]).assert_says("possible values: day, week");
    home.run(&["stats", "cost", "--csv", "--json"]).assert_says("either --csv or --json");
}

#[test]
fn a_search_for_cost_names_the_command() {
    let home = Home::new();
    Claude::new(&home, "plan").user("What does the plan cost?");
    let run = home.ok(&["cost"]);
    assert!(run.stdout.contains("plan") && run.stderr.contains("hint: `deja stats cost`"), "{run}");
    for search in [["search", "cost"], ["plan", "cost"]] {
        assert!(!home.ok(&search).stderr.contains("deja stats"));
    }
}
