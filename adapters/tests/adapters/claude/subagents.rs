//! Subagents whose turns are nested in the parent's `progress` records.

use deja_adapters::{Deletion, Earlier, Kind, Medium, Role, Target};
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
fn progress_gives_what_the_subagents_own_file_would() {
    let transcript = Transcript::new();
    let (parts, _) = transcript.read(&parent(true));
    let [nested, main] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!(
        (nested.details.kind, nested.details.cwd.as_deref()),
        (Some(Kind::Subagent), Some("/shop"))
    );
    assert_eq!(nested.details.parent.as_ref().unwrap().id, "s1");
    assert_eq!((nested.is_excerpt, nested.requests.len()), (true, 1));
    assert_eq!((main.is_excerpt, main.requests.len(), main.messages.len()), (false, 0, 2));

    let file = transcript
        .side_file("subagents/agent-a1.jsonl", &turns().map(|it| it.to_string()).join("\n"));
    let own = &transcript.home.read(&file, &Earlier::default()).unwrap().0[0];
    assert_eq!(
        (&own.id, &own.messages, &own.requests),
        (&nested.id, &nested.messages, &nested.requests)
    );
    assert_eq!(transcript.read(&parent(true)).1.held, ["s1"]);
}

#[test]
fn later_releases_nest_only_the_task_the_calls_and_their_results() {
    let (parts, _) = Transcript::new().read(&parent(false));
    let roles = Vec::from_iter(parts[0].messages.iter().map(|it| it.role));
    assert_eq!(roles, [Role::User, Role::Command, Role::Tool]);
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
