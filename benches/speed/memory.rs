//! Times the hooks as an agent calls them, in the project that has the most sessions.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::{ROUNDS, deja, median, report};

pub fn report_all(home: &Path, queries: &[String]) {
    let folder = busiest_folder(home);
    let call = |session: usize, mut event: Value| {
        (event["session_id"], event["cwd"]) = (json!(format!("bench-{session}")), json!(folder));
        let mut hook = deja(home, &["hook-memory", "claude", "--no-refresh"]);
        let start = Instant::now();
        let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        hook.stdin.as_mut().unwrap().write_all(event.to_string().as_bytes()).unwrap();
        let output = hook.wait_with_output().unwrap().stdout;
        (start.elapsed(), output)
    };
    let start = |session| {
        let (time, brief) = call(session, json!({"hook_event_name": "SessionStart"}));
        assert!(!brief.is_empty(), "the hook gave no brief");
        time
    };
    report("hook, the brief", median((0..ROUNDS).map(start)));
    let prompt = |text: &String| {
        let event = json!({"hook_event_name": "UserPromptSubmit", "prompt": text});
        median((0..ROUNDS).map(|session| call(session, event.clone()).0))
    };
    report("hook, slowest prompt", queries.iter().map(prompt).max().unwrap());
}

fn busiest_folder(home: &Path) -> String {
    let list =
        deja(home, &["list", "--json", "-n", "1000"]).stdout(Stdio::piped()).output().unwrap();
    let list: Value = serde_json::from_slice(&list.stdout).unwrap();
    let mut counts = HashMap::<&str, usize>::new();
    for folder in list["sessions"].as_array().unwrap().iter().filter_map(|it| it["cwd"].as_str()) {
        *counts.entry(folder).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(folder, count)| (count, folder)).unwrap().0.to_owned()
}
