use deja_adapters::{Part, Usage};
use serde_json::{Value, json};

use super::transcript::*;

fn paid(id: &str, usage: Value) -> Value {
    json!({"type": "assistant", "message": {"id": id, "model": "opus", "content": "Yes.", "usage": usage}})
}

fn outputs(session: &Part) -> Vec<(&str, u64)> {
    session.requests.iter().map(|it| (it.id.as_str(), it.usage.output)).collect()
}

#[test]
fn a_reply_of_several_lines_is_one_request() {
    let usage = |output| {
        let lifetimes = json!({"ephemeral_1h_input_tokens": 20, "ephemeral_5m_input_tokens": 10});
        json!({"output_tokens": output, "cache_creation_input_tokens": 30, "cache_creation": lifetimes})
    };
    let session = session(&[user("go"), paid("m1", usage(1)), paid("m1", usage(9))]);
    let [request] = &session.requests[..] else { panic!("{:?}", session.requests) };
    assert_eq!((request.id.as_str(), request.model.as_deref()), ("m1", Some("opus")));
    assert_eq!(
        request.usage,
        Usage { output: 9, cache_write: 10, cache_write_1h: 20, ..Usage::default() }
    );
}

#[test]
fn replies_whose_ids_were_scrubbed_stay_apart_and_match_their_copies() {
    let line = |cached, output| {
        paid("REDACTED", json!({"cache_read_input_tokens": cached, "output_tokens": output}))
    };
    let records = [
        line(100, 1),
        result("t1", "early"),
        line(100, 5),
        line(200, 7),
        with(line(300, 2), json!({"requestId": "req_1"})),
        line(0, 3),
        user("again"),
        line(0, 4),
    ];
    let expected = [("u0", 5), ("u3", 7), ("req_1", 2), ("u5", 3), ("u7", 4)];
    assert_eq!(outputs(&session(&records)), expected);
    let copy = records.map(|record| with(record, json!({"forkedFrom": {"sessionId": "s0"}})));
    assert_eq!(outputs(&session(&copy)), expected);
}
