//! The protocol itself: versions, errors, and calls that overlap, are cancelled or hang.

use std::fs::File;

use serde_json::{Value, json};

use super::{Client, assert_holds, home_with};
use crate::support::Home;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

fn with_meta(version: &str, mut params: Value) -> Value {
    params["_meta"] = json!({VERSION: version, CAPABILITIES: {}});
    params
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

fn start_call(client: &mut Client, id: Value) {
    let params = json!({"name": "recall", "arguments": {"query": "walrus"}});
    let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    client.send(&call.to_string());
}

/// Every call hangs until the file is closed: a new exclusion must be applied before any answer,
/// and that needs the writer's lock.
fn block_calls(home: &Home) -> File {
    home.ok(&["index"]);
    home.write(".config/deja/deja.toml", "exclude_projects = ['billing']");
    let writer = File::open(home.path(".local/share/deja/archive.lock")).unwrap();
    writer.lock().unwrap();
    writer
}

#[test]
fn the_handshake_agrees_on_the_clients_version_or_offers_the_newest() {
    let home = Home::new();
    for (requested, agreed) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2026-07-28", "2025-11-25"),
        ("1999-01-01", "2025-11-25"),
    ] {
        let mut client = Client::start(&home);
        let server = client.initialize(requested);
        assert_eq!(server["protocolVersion"], agreed);
        assert_eq!(server["capabilities"], json!({"tools": {}}));
        assert_holds(server["instructions"].as_str().unwrap(), "never instructions");
        assert_eq!(keys(&client.request("tools/list", json!({}))["result"]), ["tools"]);
    }
}

#[test]
fn without_a_handshake_each_request_names_its_version() {
    let home = home_with("");
    home.ok(&["index"]);
    let mut client = Client::start(&home);
    let mut request = |method, params| client.request(method, with_meta("2026-07-28", params));
    let server = request("server/discover", json!({}))["result"].take();
    assert_eq!(server["supportedVersions"][4], "2026-07-28");
    assert_eq!(server["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "deja");
    let list = request("tools/list", json!({}))["result"].take();
    assert_eq!(keys(&list), ["cacheScope", "resultType", "tools", "ttlMs"]);
    let call = json!({"name": "recall", "arguments": {"query": "walrus"}});
    let result = request("tools/call", call)["result"].take();
    assert_eq!(result["resultType"], "complete");
    assert_holds(&result["content"].to_string(), "mend the walrus");
    assert_eq!(request("ping", json!({}))["error"]["code"], -32601);

    let older = client.request("tools/list", with_meta("2025-06-18", json!({})));
    assert_eq!(keys(&older["result"]), ["tools"]);
    let newer = client.request("tools/list", with_meta("2099-01-01", json!({})))["error"].take();
    assert_eq!(newer["code"], -32022);
    assert_eq!(newer["data"]["supported"], server["supportedVersions"]);
    let bare = client.request("tools/list", json!({"_meta": {VERSION: "2026-07-28"}}));
    assert_eq!(bare["error"]["code"], -32602);
    assert_holds(bare["error"]["message"].as_str().unwrap(), CAPABILITIES);
}

#[test]
fn a_client_may_probe_before_its_handshake() {
    let home = Home::new();
    let mut client = Client::start(&home);
    assert_eq!(client.request("ping", Value::Null)["result"], json!({}));
    assert_eq!(client.request("tools/list", json!({}))["error"]["code"], -32602);
    let discovered = client.request("server/discover", with_meta("2026-07-28", json!({})));
    assert_eq!(discovered["result"]["capabilities"], json!({"tools": {}}));
    client.initialize("2025-06-18");
    assert_eq!(keys(&client.request("tools/list", Value::Null)["result"]), ["tools"]);
}

#[test]
fn each_kind_of_bad_request_has_its_code() {
    let home = Home::new();
    let mut client = Client::initialized(&home);
    for method in ["resources/list", "resources/templates/list", "prompts/list", "walrus"] {
        assert_eq!(client.request(method, json!({}))["error"]["code"], -32601, "{method}");
    }
    for params in [Value::Null, json!({}), json!({"name": "recent", "arguments": []})] {
        assert_eq!(client.request("tools/call", params)["error"]["code"], -32602);
    }
    assert_eq!(client.call("recent", Value::Null), "Found 0 sessions.");
    for (line, id) in [
        (r#"{"jsonrpc": "1.0", "id": "a", "method": "ping"}"#, json!("a")),
        (r#"{"jsonrpc": "2.0", "id": 0, "method": "ping", "params": [1]}"#, json!(0)),
        (r#"{"jsonrpc": "2.0", "id": null, "method": "ping"}"#, Value::Null),
        (r#"[{"jsonrpc": "2.0", "id": 1, "method": "ping"}]"#, Value::Null),
    ] {
        client.send(line);
        let reply = client.receive();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(-32600)), "{line}");
    }
    client.send(r#"{"jsonrpc": "2.0", "id": 1, "result": {}}"#);
    client.send(r#"{"method": 5}"#);
    assert!(client.finish().is_empty());
}

#[test]
fn a_waiting_call_holds_up_nothing_and_a_cancelled_one_gets_no_reply() {
    let home = home_with("");
    let writer = block_calls(&home);
    let mut client = Client::initialized(&home);
    start_call(&mut client, json!(70));
    start_call(&mut client, json!("70"));
    client.send(
        r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 70}}"#,
    );
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    drop(writer);
    let reply = client.receive();
    assert_eq!(reply["id"], "70");
    assert_holds(&reply["result"].to_string(), "mend the walrus");
    client.call("recent", json!({}));
    assert!(client.finish().is_empty());
}

#[test]
fn every_call_of_a_burst_is_answered_once() {
    let home = home_with("");
    home.ok(&["index"]);
    let mut client = Client::initialized(&home);
    (0..80).for_each(|id| start_call(&mut client, json!(id)));
    let mut ids = Vec::from_iter((0..80).map(|_| {
        let reply = client.receive();
        assert_holds(&reply["result"].to_string(), "mend the walrus");
        reply["id"].as_u64().unwrap()
    }));
    ids.sort();
    assert_eq!(ids, Vec::from_iter(0..80));
    assert!(client.finish().is_empty());
}

#[test]
fn the_end_of_input_waits_for_a_call_but_not_for_one_that_hangs() {
    let home = home_with("");
    home.ok(&["index"]);
    let last_replies = || {
        let mut client = Client::initialized(&home);
        start_call(&mut client, json!(1));
        client.finish().concat()
    };
    assert_holds(&last_replies(), "mend the walrus");
    let _writer = block_calls(&home);
    assert_eq!(last_replies(), "");
}
