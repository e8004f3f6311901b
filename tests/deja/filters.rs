//! A command honours each filter that it accepts.

use jiff::{Timestamp, ToSpan, tz::TimeZone};

use crate::support::{Claude, Home};

const ID: &str = "3f2a9c1e-0000-4000-8000-000000000001";

fn history() -> Home {
    let home = Home::new();
    let token = format!("ghp_{}", "x7Kq9Zt2Lm".repeat(4).split_at(36).0);
    Claude::new(&home, ID)
        .user("mend the build")
        .command("make check", &format!("error: no rule to make target\n{token}"), 2)
        .edit("/work/shop/Makefile", "check:")
        .command("make check", "ok", 0);
    Claude::new(&home, "other").cwd("/work/blog").user("hello");
    home
}

fn is_found(home: &Home, command: &[&str], filter: &str) -> bool {
    home.ok(&[command, &["--json", filter]].concat()).stdout.contains(ID)
}

#[test]
fn a_filter_that_a_session_fails_keeps_it_out_of_every_answer() {
    let home = history();
    for command in [
        &["search", "make"][..],
        &["list"],
        &["last"],
        &["export"],
        &["export", ID],
        &["ctx", "make"],
        &["ctx", ID],
        &["blame", "Makefile", "--all-projects"],
        &["fix", "error: no rule to make target"],
        &["how", "make"],
        &["secrets"],
    ] {
        assert!(is_found(&home, command, "--project=shop"), "{command:?}");
        for filter in [
            "--project=blog",
            "--here",
            "--branch=next",
            "--profile=work",
            "--channel=cron",
            "--kind=automation",
            "--model=none",
            "--tag=none",
            "--machine=none",
            "--since=2026-04-01",
            "--until=2026-01-01",
            "--deleted",
            "--session=other",
            "--role=reasoning",
        ] {
            assert!(!is_found(&home, command, filter), "{command:?} {filter}");
        }
    }
}

#[test]
fn a_role_chooses_the_messages_that_an_answer_looks_in() {
    let home = history();
    for command in [&["secrets"][..], &["fix", "error: no rule to make target"]] {
        assert!(is_found(&home, command, "--role=tool"), "{command:?}");
        assert!(!is_found(&home, command, "--role=user"), "{command:?}");
    }
}

#[test]
fn a_weekday_stands_for_the_latest_such_day() {
    let home = Home::new();
    let days_ago = |days: i64| Timestamp::now() - (24 * days).hours();
    for days in [2, 3, 4, 10] {
        Claude::new(&home, &format!("d{days}")).at(&days_ago(days).to_string()).user("walrus");
    }
    let weekday = TimeZone::UTC.to_datetime(days_ago(3)).strftime("%A").to_string();
    assert_eq!(home.list(&["--since", &weekday]), ["d2", "d3"]);
    assert_eq!(home.list(&["--until", &format!("last {weekday}")]), ["d3", "d4", "d10"]);
    assert_eq!(home.search(&[&format!("walrus last {weekday}")])[0], "d3");
}
