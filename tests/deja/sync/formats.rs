//! Hubs that earlier releases wrote, and one history in each of the three forms of format 2.

use serde_json::json;

use super::{Hub, Moved, sync};
use crate::support::{Claude, Home, NOTHING, sorted};

fn hub_of_the_first_format() -> Hub {
    let hub = Hub::start();
    let dump = include_str!("../../../fixtures/hub/format-1/dump.sql");
    hub.execute(&format!("SET ROLE me; {dump}"));
    hub
}

#[test]
fn a_new_machine_gets_all_of_a_hub_of_the_first_format() {
    let hub = hub_of_the_first_format();
    let home = hub.machine("new");
    assert_eq!(sync(&home), Moved { received: [3, 7, 1], ..Moved::default() });
    assert_eq!(sorted(home.list(&["--all"])), ["cart", "deploy", "scout"]);
    assert_eq!(
        home.transcript("cart"),
        [
            "user: why is the cart total off by a cent",
            "command: make test",
            "tool: 1 failed",
            "assistant: Each line is rounded before the sum.",
        ]
    );
    assert_eq!(
        home.transcript("scout"),
        ["user: find every call of round", "assistant: There are two."]
    );
    assert_eq!(home.transcript("deploy"), ["user: roll back the deploy"]);

    let [cart, scout, deploy] = ["cart", "scout", "deploy"].map(|id| home.session(id));
    assert_eq!(cart["tags"], json!(["incident"]));
    assert_eq!(cart["messages"][1]["exit_code"], 2);
    assert_eq!([&scout["kind"], &scout["parent"]], ["subagent", "cart"]);
    assert_eq!(deploy["title"], "Friday rollback");
    assert_eq!([&cart["source"]["instance"], &deploy["source"]["instance"]], ["laptop", "server"]);
    home.ok(&["forget", "--list"]).assert_says("mistake");
}

#[test]
fn a_hub_of_the_first_format_takes_what_is_new_and_keeps_its_forget() {
    let hub = hub_of_the_first_format();
    let (one, two) = (hub.machine("one"), hub.machine("two"));
    Claude::new(&one, "fresh").user("a new question");
    Claude::new(&one, "deploy")
        .at("2026-03-02T09:08:00Z")
        .user("roll back the deploy")
        .user("again");
    Claude::new(&one, "mistake").user("walrus");
    sync(&one);
    sync(&two);
    for home in [&one, &two] {
        assert_eq!(sorted(home.list(&["--all"])), ["cart", "deploy", "fresh", "scout"]);
        assert_eq!(home.transcript("fresh"), ["user: a new question"]);
        assert_eq!(home.transcript("deploy"), ["user: roll back the deploy", "user: again"]);
        assert_eq!(home.search(&["walrus"]), NOTHING);
    }
    assert!(!hub.text().contains("walrus"));
}

#[test]
fn the_archive_export_and_hub_of_the_second_format_open_whole() {
    let archive = Home::with_fixtures(&["archive/format-2"]);
    let imported = Home::with_fixtures(&["export/format-2"]);
    imported.ok(&["import", "backup.jsonl"]);
    let hub = Hub::start();
    hub.execute(concat!("SET ROLE me; ", include_str!("../../../fixtures/hub/format-2/dump.sql")));
    let synced = hub.machine("new");
    sync(&synced);

    for home in [&archive, &imported, &synced] {
        assert_eq!(sorted(home.list(&["--all", "--deleted"])), ["cart", "scout"]);
        let cart = &home.json(&["show", "cart", "--context"])["session"];
        let messages = cart["messages"].as_array().unwrap().iter();
        assert_eq!(
            json!(Vec::from_iter(messages.map(|it| [
                &it["role"],
                &it["text"],
                &it["status"],
                &it["call"]
            ]))),
            json!([
                ["user", "why is the cart total off by a cent", null, null],
                ["context", "<system-reminder>Prices are in cents.</system-reminder>", null, null],
                ["command", "make test", "failed", null],
                ["tool", "1 failed", null, 3],
                ["edit", "-round(line)\n+line", "ok", null],
                ["tool", "The file has been updated.", null, 5],
                ["assistant", "Each line was rounded before the sum.", null, null],
            ])
        );
        assert_eq!(
            json!([cart["title"], cart["tags"], cart["lifecycle"], cart["lifecycle_note"]]),
            json!(["Cart totals", ["incident"], "rejected", "rounding the sum loses cents too"])
        );
        assert_eq!(home.session("scout")["parent"], "cart");
        let total = &home.json(&["stats", "cost"])["total"];
        let tokens = ["input", "output", "cache_write", "cache_read"].map(|kind| &total[kind]);
        assert_eq!(tokens, [4000, 8000, 16_000, 200_000]);
        let before = home.json(&["restore", "/work/shop/cart.py", "--number", "1"]);
        assert_eq!(before["text"], "import money\ntotal += round(line)\n");
        assert_eq!(home.search(&["cart total"]), ["cart"]);
    }
    for home in [&archive, &synced] {
        home.ok(&["forget", "--list"]).assert_says("mistake");
    }
}
