//! Through PostgreSQL.

use std::{fs, thread};

use serde_json::json;

use super::{Hub, Moved, add_setting, machine, sync, sync_each};
use crate::support::{
    Background, Claude, Hermes, Home, NOTHING, Remains, Terminal, eventually, sorted,
};

#[test]
fn sessions_travel_with_their_machine_and_one_new_message_moves_one() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let session = Claude::new(&laptop, "s1").user("walrus question").assistant("an answer");
    Hermes::new(&server).session("h1").say("h1", "user", "walrus on the server");
    assert!(!laptop.ok(&["list"]).stdout.contains("laptop"));
    assert_eq!(sync(&laptop), Moved { sent: [1, 2, 0], ..Moved::default() });
    assert_eq!(sync(&server), Moved { sent: [1, 1, 0], received: [1, 2, 0] });
    assert_eq!(sync(&laptop), Moved { received: [1, 1, 0], ..Moved::default() });

    assert_eq!(sorted(laptop.search(&["walrus"])), ["h1", "s1"]);
    assert_eq!(laptop.search(&["walrus", "--machine", "Server"]), ["h1"]);
    assert_eq!(server.search(&["walrus machine:server"]), ["h1"]);
    assert_eq!(laptop.session("h1")["source"], json!({"origin": "imported", "instance": "server"}));
    laptop.ok(&["list"]).assert_says("server:shop");
    Terminal::run(&laptop, &[]).wait_for("server:shop");

    let before = hub.text().len();
    session.user("one more");
    assert_eq!(sync(&laptop).sent, [1, 1, 0]);
    assert!(!hub.text()[before..].contains("an answer"));
    assert_eq!(sync(&server), Moved { received: [1, 1, 0], ..Moved::default() });
    assert_eq!(server.transcript("s1"), laptop.transcript("s1"));
    assert_eq!((sync(&laptop), sync(&server)), Default::default());
}

#[test]
fn a_late_exit_code_a_rewind_and_a_new_name_travel_without_the_rest() {
    let hub = Hub::start();
    let (mut laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let call =
        json!([{"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "make"}}]);
    let session = Claude::new(&laptop, "s1").user("build it").message("assistant", call);
    let hermes = Hermes::new(&laptop);
    hermes.session("h1").say("h1", "user", "stays").say("h1", "user", "taken back");
    sync_each([&laptop, &server]);

    let result = json!([{"type": "tool_result", "tool_use_id": "c1", "content": "Exit code 2\nno", "is_error": true}]);
    session.message("user", result);
    hermes.execute("UPDATE messages SET active = 0 WHERE content = 'taken back'");
    laptop.set("DEJA_MACHINE", "travel");
    assert_eq!(sync(&laptop).sent, [2, 3, 0]);
    sync(&server);
    assert_eq!(server.session("s1")["messages"][1]["exit_code"], 2);
    assert_eq!(server.transcript("h1"), ["user: stays", "user (inactive): taken back"]);
    assert_eq!(server.list(&["--machine", "travel"]).len(), 2);
}

#[test]
fn titles_tags_and_the_deleted_mark_travel_and_no_tag_is_lost() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let session = Claude::new(&laptop, "s1").user("question");
    laptop.ok(&["tag", "s1", "old"]);
    sync_each([&laptop, &server]);

    server.ok(&["rename", "s1", "From the server"]);
    server.ok(&["tag", "s1", "theirs", "--remove", "old"]);
    laptop.ok(&["tag", "s1", "ours"]);
    fs::remove_file(session.path()).unwrap();
    sync_each([&server, &laptop, &server]);
    for home in [&laptop, &server] {
        assert_eq!(home.session("From the server")["tags"], json!(["ours", "theirs"]));
        assert_eq!(home.deleted(), ["s1"]);
    }
}

#[test]
fn a_session_that_two_machines_read_is_one_and_is_deleted_only_when_both_lose_it() {
    let hub = Hub::start();
    let (one, two, third) = (hub.machine("one"), hub.machine("two"), hub.machine("third"));
    let (first, second) = (Hermes::new(&one), Hermes::new(&two));
    for hermes in [&first, &second] {
        hermes.session("h1").say("h1", "user", "go on");
    }
    sync_each([&one, &two]);
    // The second machine hears of these from the first before it reads them itself.
    first.say("h1", "user", "go on").say("h1", "assistant", "done");
    sync_each([&one, &two]);
    second.say("h1", "user", "go on");
    two.ok(&["index"]);
    second.say("h1", "assistant", "done");
    first.delete("h1");
    sync_each([&one, &two, &one, &third]);
    for home in [&one, &two, &third] {
        assert_eq!(home.transcript("h1"), ["user: go on", "user: go on", "assistant: done"]);
        assert_eq!(home.list(&["--machine", "two"]), ["h1"]);
        assert_eq!(home.deleted(), NOTHING);
    }
    second.delete("h1");
    sync_each([&two, &third]);
    assert_eq!(third.deleted(), ["h1"]);
}

#[test]
fn a_project_is_found_under_every_path_of_its_repository() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let clones = [
        (&laptop, "s1", "code/shop", "git@example.com:acme/shop.git"),
        (&server, "s2", "srv/checkout", "https://example.com/acme/shop"),
        (&server, "s3", "srv/other", "https://example.com/acme/other"),
    ];
    for (home, id, folder, url) in clones {
        home.write(
            format!("{folder}/.git/config"),
            format!("[remote \"origin\"]\n\turl = {url}\n"),
        );
        Claude::new(home, id).cwd(home.path(folder)).user("question");
    }
    laptop.write("fresh/.git/config", "[remote \"origin\"]\nurl = ssh://example.com/acme/other\n");
    sync_each([&server, &laptop]);
    for project in ["shop", "checkout", "~/code/shop"] {
        assert_eq!(sorted(laptop.list(&["--project", project])), ["s1", "s2"], "{project}");
    }
    assert_eq!(laptop.list(&["--project", "./fresh"]), ["s3"]);

    Claude::new(&laptop, "s4").cwd(laptop.path("code/shop/web")).user("question");
    assert_eq!(laptop.list(&["--project", "~/code/shop/web"]), ["s4"]);
    laptop
        .ok(&["forget", "--project", "checkout", "--dry-run"])
        .assert_says("Would forget 1 session");
}

#[test]
fn a_forget_erases_every_copy_and_an_offline_machine_does_not_bring_it_back() {
    let hub = Hub::start();
    let (owner, other, offline) =
        (hub.machine("owner"), hub.machine("other"), hub.machine("offline"));
    let session = Claude::new(&owner, "s1").user("walrus");
    sync_each([&owner, &other, &offline]);
    session.subagent("unseen").user("walrus errand");
    sync(&owner);

    other.ok(&["forget", "s1"]).assert_says("also erases the copies");
    hub.server.stop();
    assert_eq!(other.run(&["sync"]).code, Some(1));
    hub.server.resume();
    assert_eq!(sync(&other).sent, [0, 0, 1]);
    assert_eq!(hub.text(), "");
    session.user("more walrus");
    offline.ok(&["rename", "s1", "walrus title"]);
    for home in [&offline, &owner, &other] {
        sync(home);
        assert_eq!(hub.text(), "");
        Remains::of(home).assert_none("walrus");
    }
}

#[test]
fn a_local_forget_stays_here_and_its_unforget_fetches_the_session_again() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let session = Claude::new(&server, "s1").user("first");
    sync_each([&server, &laptop]);
    assert!(!laptop.ok(&["forget", "s1", "--local"]).stderr.contains("travels"));
    session.user("second");
    sync_each([&laptop, &server, &laptop]);
    assert_eq!((laptop.list(&[]).len(), server.list(&[]).len()), (0, 1));

    laptop.ok(&["forget", "--unforget", "s1"]).assert_says("comes back with a sync");
    assert_eq!(sync(&laptop), Moved { received: [1, 2, 0], ..Moved::default() });
    assert_eq!(laptop.transcript("s1"), ["user: first", "user: second"]);
}

#[test]
fn of_a_forget_and_an_unforget_the_one_that_is_exchanged_later_wins() {
    let hub = Hub::start();
    let (owner, other, late) = (hub.machine("owner"), hub.machine("other"), hub.machine("late"));
    Claude::new(&owner, "s1").user("question");
    sync_each([&owner, &other, &late]);
    // By the clock this is the first of the three.
    late.ok(&["forget", "s1"]);
    late.ok(&["sync", "--dry-run"]).assert_says("claude:s1  to be erased");
    other.ok(&["forget", "s1"]);
    sync(&other);
    other.ok(&["forget", "--unforget", "s1"]);
    sync_each([&other, &owner, &other]);
    assert_eq!(other.transcript("s1"), ["user: question"]);

    sync_each([&late, &owner, &other]);
    assert!([&owner, &other, &late].iter().all(|home| home.list(&[]).is_empty()));
    late.ok(&["forget", "--unforget", "s1"]);
    sync_each([&late, &owner, &late]);
    assert_eq!(late.transcript("s1"), ["user: question"]);
}

#[test]
fn only_redacted_text_leaves_and_a_better_rule_cleans_every_copy() {
    let hub = Hub::start();
    let (laptop, server, strict) =
        (hub.machine("laptop"), hub.machine("server"), hub.machine("strict"));
    let token = format!("ghp_{}", "Zq7x".repeat(9));
    Hermes::new(&laptop).session("h1").say(
        "h1",
        "user",
        &format!("{token} and walrus7 and narwhal7"),
    );
    add_setting(&strict, "redact_patterns = ['narwhal7']");
    sync_each([&laptop, &server, &strict]);
    assert!(!hub.text().contains(&token));
    Remains::of(&strict).assert_none("narwhal7");
    assert!(!hub.text().contains("narwhal7"));
    sync(&server);

    add_setting(&laptop, "redact_patterns = ['walrus7']");
    sync_each([&laptop, &server, &laptop]);
    assert!(!hub.text().contains("walrus7"));
    Remains::of(&server).assert_none("walrus7");
    sync_each([&strict, &laptop]);
    Remains::of(&strict).assert_none("walrus7");
    assert!(!hub.text().contains("walrus7") && !hub.text().contains("narwhal7"));
    assert_eq!((sync(&strict), sync(&laptop)), Default::default());
    assert!([&laptop, &server, &strict].iter().all(|home| home.transcript("h1").len() == 1));
}

#[test]
fn a_private_project_stays_and_a_dry_run_shows_the_rest_and_changes_nothing() {
    let hub = Hub::start();
    let laptop = hub.machine("laptop");
    Claude::new(&laptop, "open").user("shown");
    Claude::new(&laptop, "closed").cwd("/work/client").user("walrus");
    let placeless = [("kid", "closed", "subagent"), ("next", "kid", "continuation")].map(|(id, parent, relation)| {
        let said = json!([{"role": "user", "text": "walrus"}]);
        json!({"harness": "claude", "id": id, "parent": parent, "relation": relation, "messages": said})
    });
    laptop.write("in.json", json!(placeless).to_string());
    laptop.ok(&["import", "in.json"]);
    add_setting(&laptop, "private_projects = ['client']");
    let run = laptop.ok(&["sync", "--dry-run"]);
    run.assert_says("would send 1 session (1 message)");
    assert!(run.stdout.contains("shown") && !run.stdout.contains("walrus"));
    hub.execute("CREATE SCHEMA deja AUTHORIZATION me; REVOKE CREATE ON DATABASE history FROM me");

    sync(&laptop);
    assert!(!hub.text().contains("walrus"));
    laptop.write(super::SETTINGS, "machine = 'laptop'");
    assert_eq!(sync(&laptop).sent, [3, 3, 0]);
}

#[test]
fn machines_that_start_at_once_on_an_empty_hub_lose_nothing() {
    let hub = Hub::start();
    let homes: Vec<Home> = (0..5).map(|number| hub.machine(&format!("m{number}"))).collect();
    thread::scope(|scope| {
        for (number, home) in homes.iter().enumerate() {
            scope.spawn(move || {
                for round in 0..3 {
                    Claude::new(home, &format!("s{number}")).user(&format!("round {round}"));
                    sync(home);
                }
            });
        }
    });
    for home in &homes {
        sync(home);
        let sessions = home.json(&["list"])["sessions"].take();
        let counts = sessions.as_array().unwrap().iter().map(|it| it["message_count"].clone());
        assert_eq!(Vec::from_iter(counts), [3; 5]);
    }
}

#[test]
fn a_push_that_commits_late_is_not_skipped_and_no_search_waits_for_it() {
    let hub = Hub::start();
    let (slow, quick) = (hub.machine("slow"), hub.machine("quick"));
    sync(&quick);
    hub.execute(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
         CREATE TRIGGER stall AFTER INSERT ON deja.records FOR EACH ROW
         WHEN (NEW.session = 'claude:slow') EXECUTE FUNCTION stall()",
    );
    let mut gate = hub.server.connect("history");
    gate.batch_execute("SELECT pg_advisory_lock(7)").unwrap();
    Claude::new(&slow, "slow").user("begun first");
    let mut push = Background::start(&slow, &["sync"]);
    eventually("it stalls", || {
        !gate.query("SELECT FROM pg_locks WHERE NOT granted", &[]).unwrap().is_empty()
    });

    Claude::new(&slow, "meanwhile").user("walrus");
    assert_eq!(slow.ok(&["search", "walrus"]).stderr.matches("warning").count(), 0);
    Claude::new(&quick, "quick").user("committed first");
    sync(&quick);
    drop(gate);
    assert!(push.0.wait().unwrap().success());
    sync(&quick);
    assert_eq!(sorted(quick.list(&[])), ["quick", "slow"]);
}

#[test]
fn a_hub_that_has_lost_its_last_batches_gets_them_again() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let session = Claude::new(&laptop, "s1").user("first");
    sync(&laptop);
    session.user("second");
    sync(&laptop);
    hub.execute(
        "DELETE FROM deja.records WHERE token IN (SELECT token FROM deja.batches WHERE number > 1);
         DELETE FROM deja.batches WHERE number > 1; UPDATE deja.hub SET last_batch = 1",
    );
    assert_eq!(super::sync_with(&laptop, &["--dry-run"]).sent, [1, 2, 0]);
    Claude::new(&server, "s2").user("takes the lost number");
    sync_each([&server, &laptop, &server]);
    assert_eq!(server.transcript("s1"), ["user: first", "user: second"]);
    assert_eq!(laptop.list(&[]).len(), 2);
}

#[test]
fn a_damaged_record_costs_itself_and_a_newer_format_stops_all() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    Claude::new(&laptop, "s1").user("question");
    Claude::new(&laptop, "s2").user("question");
    sync(&laptop);
    hub.execute(
        r#"UPDATE deja.records SET record = '{"format_version":9}' WHERE session = 'claude:s1'"#,
    );
    server.run(&["sync"]).assert_says("a session has format 9, which is newer");
    assert_eq!(server.list(&[]), NOTHING);
    hub.execute("UPDATE deja.records SET record = 'torn' WHERE session = 'claude:s1'");
    server.ok(&["sync"]).assert_says("skipped a damaged session");
    assert_eq!(server.list(&[]), ["s2"]);
    hub.execute("UPDATE deja.hub SET format = 9");
    server.run(&["sync"]).assert_says("it has format 9, from a newer deja");
}

#[test]
fn a_hub_that_cannot_be_used_says_why_and_never_shows_the_password() {
    let hub = Hub::start();
    let mut laptop = machine("laptop");
    laptop.run(&["sync"]).assert_says("there is nothing to sync with");
    let cases = [
        (hub.dsn().replace("me:", "nobody:"), "password authentication failed"),
        (hub.dsn().replace("postgresql:", "mysql:"), "not a PostgreSQL connection string"),
    ];
    for (dsn, cause) in cases {
        laptop.set("DEJA_HUB", dsn);
        let run = laptop.run(&["sync", "--json"]);
        run.assert_says(cause);
        assert!(run.code == Some(1) && !run.to_string().contains(&hub.password));
    }
    laptop.set("DEJA_HUB", hub.dsn());
    sync(&laptop);
    Remains::of(&laptop).assert_none(&hub.password);
}

#[test]
fn the_watcher_syncs_as_it_goes() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    Claude::new(&server, "s0").user("from the server");
    sync(&server);
    let session = Claude::new(&laptop, "s1").user("before");
    let _watch = Background::start(&laptop, &["watch"]);
    eventually("it pushes", || hub.text().contains("before"));
    session.user("afterwards");
    eventually("it pushes what is new", || hub.text().contains("afterwards"));
    assert_eq!(sorted(laptop.list(&[])), ["s0", "s1"]);
}

#[test]
fn a_new_pattern_cleans_titles_and_paths_too_and_never_hides_an_id() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let session = Claude::in_folder(&laptop, ".claude/projects/walrus7", "sess7").user("question");
    laptop.ok(&["rename", "sess7", "rotate walrus7"]);
    sync_each([&laptop, &server]);
    add_setting(&laptop, "redact_patterns = ['walrus7']");
    add_setting(&server, "redact_patterns = ['sess7']");
    session.user("more");
    sync_each([&laptop, &server, &laptop]);
    assert!(!hub.text().contains("walrus7"));
    Remains::of(&server).assert_none("walrus7");
    assert_eq!(server.search(&["question more"]), ["sess7"]);
    laptop.ok(&["forget", "sess7"]);
    sync_each([&laptop, &server]);
    assert_eq!(server.list(&[]), NOTHING);
}

#[test]
fn machines_in_two_zones_that_read_one_store_double_nothing() {
    let hub = Hub::start();
    let [west, mut east, mut late] = ["west", "east", "late"].map(|name| hub.machine(name));
    east.set("TZ", "JST-9");
    late.set("TZ", "IST-5:30");
    let write = |home| {
        let hermes = Hermes::new(home);
        hermes.session("h1").say("h1", "user", "go on").say("h1", "user", "go on");
        hermes.execute("UPDATE messages SET timestamp = datetime(timestamp, 'unixepoch')");
    };
    write(&west);
    write(&east);
    sync_each([&west, &east, &late]);
    write(&late);
    sync_each([&late, &west, &east]);
    assert_ne!(
        west.session("h1")["messages"][0]["time"],
        east.session("h1")["messages"][0]["time"]
    );
    for home in [&west, &east, &late] {
        assert_eq!(home.transcript("h1"), ["user: go on"; 2]);
    }
}

#[test]
fn a_turn_that_its_machine_reads_anew_is_replaced_everywhere() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    Claude::new(&laptop, "s1").command("make", &"a line of output\n".repeat(5000), 0).user("next");
    sync_each([&laptop, &server]);
    add_setting(&laptop, "tool_output_limit = 200000");
    sync_each([&laptop, &server, &laptop]);
    assert_eq!(laptop.transcript("s1").len(), 3);
    assert!(server.transcript("s1") == laptop.transcript("s1"));
}

#[test]
fn a_subagent_that_went_with_its_project_comes_back_with_its_parent() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    Claude::new(&laptop, "s1").user("question").subagent("sub").user("errand");
    sync_each([&laptop, &server]);
    server.ok(&["forget", "--project", "shop", "--yes"]);
    sync_each([&server, &laptop]);
    server.ok(&["forget", "--unforget", "s1"]);
    sync_each([&server, &laptop, &server]);
    assert_eq!(sorted(server.list(&["--all"])), ["s1", "sub"]);
}

#[test]
fn the_log_says_what_a_sync_decided_without_text_or_password() {
    let hub = Hub::start();
    let (mut laptop, mut server) = (hub.machine("laptop"), hub.machine("server"));
    Claude::new(&laptop, "s1").user("ask the walrus");
    for (home, decision) in
        [(&mut laptop, "sending claude:s1"), (&mut server, "received claude:s1")]
    {
        home.set("DEJA_LOG", "trace");
        let run = home.ok(&["sync"]);
        run.assert_says(decision);
        assert!(!run.stderr.contains("walrus") && !run.stderr.contains(&hub.password), "{run}");
    }
}
