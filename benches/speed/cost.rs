//! Times the reports of costs. It first adds what the generated history lacks: requests with their tokens,
//! over the last hundred days.

use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::{ROUNDS, median, report, run};

const SESSIONS: usize = 300;
const REQUESTS: usize = 100;
const DAYS: usize = 100;
const MODELS: [&str; 3] = ["claude-opus-4-6", "claude-sonnet-4-5", "claude-haiku-4-5"];

pub fn report_all(home: &Path, scale: usize) {
    (0..SESSIONS * scale).for_each(|number| write_session(home, number));
    run(home, &["index"]);
    let questions: [(&str, &[&str]); 3] = [
        ("stats cost", &["stats", "cost"]),
        ("stats cost, by session and model", &["stats", "cost", "--by", "session,model"]),
        // A refresh in the background would slow whatever is timed next.
        ("statusline", &["statusline", "--no-refresh"]),
    ];
    for (figure, arguments) in questions {
        report(figure, median((0..ROUNDS).map(|_| run(home, arguments).0)));
    }
}

fn write_session(home: &Path, number: usize) {
    let time = Timestamp::now() - SignedDuration::from_hours(24 * (number % DAYS) as i64);
    let record = |role, message| {
        let record =
            json!({"type": role, "cwd": "/work/cost", "timestamp": time, "message": message});
        format!("{record}\n")
    };
    let replies = (0..REQUESTS).map(|request| {
        let usage = json!({
            "input_tokens": 5, "output_tokens": 300,
            "cache_creation_input_tokens": 3000, "cache_read_input_tokens": 3000 * request,
        });
        let (id, model) = (format!("{number}-{request}"), MODELS[number % MODELS.len()]);
        record("assistant", json!({"id": id, "model": model, "usage": usage, "content": "Done"}))
    });
    let prompt = record("user", json!({"content": format!("task {number}")}));
    let folder = home.join(".claude/projects/cost");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("cost-{number}.jsonl")), prompt + &String::from_iter(replies))
        .unwrap();
}
