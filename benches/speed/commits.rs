//! Times the journal, and the search for the session that made a commit.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use crate::{DEJA, ROUNDS, median, report, run};

const FILES: [&str; 4] = ["src/lib.rs", "src/pool.rs", "tests/pool.rs", "README.md"];
const TIME: &str = "2026-11-02T10:00:00Z";

pub fn report_all(home: &Path) {
    let repository = home.join("project-1");
    write_commit(home, &repository);
    run(home, &["index"]);
    for (figure, when) in [("log, a day", "2026-06-02"), ("log, a month", "2026-06")] {
        report(figure, median((0..ROUNDS).map(|_| run(home, &["log", when]).0)));
    }
    let questions: [(&str, &[&str]); 3] = [
        ("blame --commit", &["--commit", "HEAD"]),
        ("blame --commit, in all projects", &["--commit", "HEAD", "--all-projects"]),
        ("blame --pr", &["--pr", "7"]),
    ];
    for (figure, arguments) in questions {
        let time = |_| {
            let start = Instant::now();
            let hits = output(home, &repository, DEJA, &[&["blame"], arguments].concat());
            assert!(hits.contains("pool-writer"), "{figure}");
            start.elapsed()
        };
        report(figure, median((0..ROUNDS).map(time)));
    }
}

/// A commit of 400 lines, and the session that wrote them.
fn write_commit(home: &Path, repository: &Path) {
    let record = |role: &str, content: Value| json!({"type": role, "cwd": repository, "timestamp": TIME, "message": {"content": content}});
    let mut transcript = format!("{}\n", record("user", json!("add a pool")));
    for (number, name) in FILES.iter().enumerate() {
        let text: String = (0..100).map(|line| format!("let limit_{number} = {line};\n")).collect();
        let path = repository.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &text).unwrap();
        let input = json!({"file_path": path, "content": text});
        let call = json!([{"type": "tool_use", "id": name, "name": "Write", "input": input}]);
        transcript += &format!("{}\n", record("assistant", call));
    }
    fs::write(home.join(".claude/projects/answers/pool-writer.jsonl"), transcript).unwrap();
    let commit = "-c user.name=Dana -c user.email=dana@example.com commit -m (#7)";
    for arguments in ["init", "add --all", commit] {
        output(home, repository, "git", &Vec::from_iter(arguments.split(' ')));
    }
}

fn output(home: &Path, folder: &Path, program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("PATH", std::env::var_os("PATH").unwrap());
    command.envs([("GIT_AUTHOR_DATE", TIME), ("GIT_COMMITTER_DATE", TIME)]);
    let output = command.args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
