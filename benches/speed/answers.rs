//! Times the answers. It first adds what the generated history lacks: in every project, edits of files
//! with common names, a failure with its fix, and now and then a credential.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::{ROUNDS, deja, median, report, run};

const SESSIONS: usize = 500;
const PROJECTS: usize = 20;
const SESSIONS_PER_SECRET: usize = 25;

pub fn report_all(home: &Path, scale: usize, queries: &[String]) {
    (0..SESSIONS * scale).for_each(|number| write_session(home, number));
    run(home, &["index"]);
    let questions: [(&str, &[&str]); 9] = [
        ("blame, a file that every project has", &["blame", "/work/project-1/src/lib.rs"]),
        ("restore, the same file", &["restore", "/work/project-1/src/lib.rs"]),
        ("restore --list", &["restore", "/work/project-1/src/lib.rs", "--list"]),
        (
            "fix, a common error",
            &["fix", "src/db.rs:9: error: connection to 10.1.1.1:5432 refused"],
        ),
        ("how, a common command", &["how", "cargo", "test"]),
        ("how, a common word", &["how", &queries[1]]),
        ("ctx", &["ctx", &queries[0]]),
        ("handoff", &["handoff", "answers-1"]),
        ("secrets", &["secrets"]),
    ];
    for (figure, arguments) in questions {
        report(figure, median((0..ROUNDS).map(|_| run(home, arguments).0)));
    }
    report_server(home, &queries[0]);
}

fn report_server(home: &Path, query: &str) {
    let start = Instant::now();
    let mut server =
        deja(home, &["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut request = |method: &str, params: Value| {
        let start = Instant::now();
        let line =
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        server.stdin.as_ref().unwrap().write_all((line + "\n").as_bytes()).unwrap();
        let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
        assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        start.elapsed()
    };
    let client = json!({"name": "benchmark", "version": "1"});
    request(
        "initialize",
        json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client}),
    );
    report("MCP, start to handshake", start.elapsed());
    let recall =
        |_| request("tools/call", json!({"name": "recall", "arguments": {"query": query}}));
    report("MCP, recall", median((0..ROUNDS).map(recall)));
    server.wait().unwrap();
}

fn write_session(home: &Path, number: usize) {
    let cwd = format!("/work/project-{}", number % PROJECTS);
    let mut prompt = format!("get test {number} to pass");
    if number.is_multiple_of(SESSIONS_PER_SECRET) {
        let mut random = fastrand::Rng::with_seed(number as u64);
        prompt.extend(" with ghp_".chars().chain((0..36).map(|_| random.alphanumeric())));
    }
    let test = json!({"command": "cargo test 2>&1 | tail"});
    let calls = [
        (
            "Bash",
            test.clone(),
            format!("src/lib.rs:{number}: error: connection to db:5432 refused"),
        ),
        (
            "Write",
            json!({"file_path": format!("{cwd}/src/lib.rs"), "content": "mod db;"}),
            "ok".into(),
        ),
        ("Bash", test, "test result: ok. 1 passed; 0 failed".into()),
    ];
    let record = |role, content| {
        json!({"type": role, "cwd": cwd, "message": {"content": content}}).to_string()
    };
    let mut lines = vec![record("user", json!(prompt))];
    for (id, (name, input, output)) in ["a", "b", "c"].into_iter().zip(calls) {
        lines.push(record(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": name, "input": input}]),
        ));
        lines.push(record(
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
        ));
    }
    let folder = home.join(".claude/projects/answers");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("answers-{number}.jsonl")), lines.join("\n") + "\n").unwrap();
}
