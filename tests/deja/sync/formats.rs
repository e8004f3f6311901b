//! Hubs that earlier releases wrote.

use serde_json::json;

use super::{Hub, Moved, sync};
use crate::support::{Claude, NOTHING, sorted};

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
