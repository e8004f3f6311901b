//! Subagents whose turns are nested in the parent's `progress` records.

use deja_adapters::{Deletion, Medium, Role, Target};
use serde_json::{Value, json};

use super::transcript::*;

/// The subagent's task, a remark, a call and its result.
fn turns() -> [Value; 4] {
    let mut call = bash("t2", "ls");
    call["message"]["id"] = json!("m2");
    call["message"]["usage"] = json!({"output_tokens": 7});
    let mut uuids = ["v1", "v2", "v3", "v4"].into_iter();
    [user("List the files"), reply("I will look."), call, result("t2", "a.rs")]
        .map(|turn| with(turn, json!({"uuid": uuids.next(), "timestamp": time(9)})))
}

/// `listed` says whether each record also lists all turns so far, as early releases did.
fn parent(listed: bool) -> Vec<Value> {
    let turns = turns();
    let progress = [0, 2, 3].map(|index| {
        let list = if listed { &turns[..=index] } else { &[] };
        let data = json!({"type": "agent_progress", "agentId": "a1", "message": turns[index], "normalizedMessages": list});
        json!({"type": "progress", "data": data})
    });
    [vec![user("go"), call("t1", "Task", json!({}))], progress.into()].concat()
}

#[test]
fn progress_adds_a_subagents_turns_to_the_session_unless_it_has_a_file() {
    let transcript = Transcript::new();
    let roles_and_requests = || {
        let (parts, _) = transcript.read(&parent(true));
        let [main] = &parts[..] else { panic!("{parts:?}") };
        (Vec::from_iter(main.messages.iter().map(|it| it.role)), main.requests.len())
    };
    let own = [Role::User, Role::Call];
    let nested = [Role::Context, Role::Assistant, Role::Command, Role::Tool];
    assert_eq!(roles_and_requests(), ([&own[..], &nested].concat(), 1));
    transcript.side_file("subagents/agent-a1.jsonl", "");
    assert_eq!(roles_and_requests(), (own.into(), 0));
}

#[test]
fn later_releases_nest_only_the_task_the_calls_and_their_results() {
    let (parts, _) = Transcript::new().read(&parent(false));
    let roles = Vec::from_iter(parts[0].messages.iter().map(|it| it.role));
    assert_eq!(roles[2..], [Role::Context, Role::Command, Role::Tool]);
}

#[test]
fn deleting_a_nested_subagent_does_not_take_its_parents_file() {
    let Transcript { home, path } = Transcript::new();
    let deletion = |id| {
        let target =
            Target { id, store: &home.environment.home, source: &path, medium: Medium::Disk };
        home.agent.adapter.deletion(target, &home.environment)
    };
    assert_eq!([deletion("s1"), deletion("a1")], [Deletion::RemoveSource, Deletion::EditSource]);
}
