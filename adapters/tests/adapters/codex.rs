use std::fs;
use std::path::Path;

use deja_adapters::{Deletion, Earlier, Launch, Target};

use crate::support::Home;

#[test]
fn the_file_name_stands_in_for_a_damaged_header() {
    let home = Home::empty("codex");
    let id = "0199a213-81c0-7800-8aa1-bbab2a035a53";
    let path = home.environment.home.join(format!("rollout-2026-03-02T09-00-00-{id}.jsonl"));
    let prompt = r#"{"type":"event_msg","payload":{"type":"user_message","message":"Hello"}}"#;
    fs::write(&path, format!("{{\"type\":\"session_me\n{prompt}\n")).unwrap();
    let (sessions, report) = home.read(&path, &Earlier::default()).unwrap();
    assert_eq!((sessions[0].id.as_str(), report.skipped.count), (id, 1));
}

#[test]
fn commands_select_the_home_that_holds_the_thread() {
    let Home { environment, agent, .. } = &Home::empty("codex");
    let usual = environment.home.join(".codex");
    let target = Target {
        medium: deja_adapters::Medium::Disk,
        id: "t1",
        store: &usual,
        source: Path::new("rollout-t1.jsonl"),
    };
    let resume = |target| agent.adapter.resume(target, environment);
    let (plain, second) = (Launch::new(["codex", "resume", "t1"]), Path::new("/second"));

    assert_eq!(resume(target), Some(plain.clone()));
    let elsewhere = Target { store: second, ..target };
    assert_eq!(resume(elsewhere), Some(plain.with_path("CODEX_HOME", second)));
    assert_eq!(resume(Target { source: Path::new("rollout-t1.json"), ..target }), None);
    let delete = Deletion::Command(Launch::new(["codex", "delete", "t1"]));
    assert_eq!(agent.adapter.deletion(target, environment), delete);
}
