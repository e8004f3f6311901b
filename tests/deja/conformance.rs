//! What must hold for every agent, tried on each of its fixtures. `adapters/tests` has their snapshots.

use std::fs;
use std::path::Path;

use deja_adapters::AGENTS;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::Home;

fn sessions(home: &Home) -> Vec<Value> {
    home.json(&["list", "--all"])["sessions"].as_array().unwrap().clone()
}

fn conforms(fixture: &str) {
    let mut home = Home::with_fixtures(&[fixture]);
    home.set("DEJA_PROJECT_ROOTS", home.path("project"));
    for line in fs::read_to_string(home.path("variables")).unwrap_or_default().lines() {
        let (name, path) = line.split_once('=').unwrap();
        home.set(name, home.path(path));
    }

    let untouched = home.fingerprint();
    assert!(home.json(&["index"])["messages_added"].as_u64() > Some(0), "{fixture} gives nothing");
    assert_eq!(home.json(&["index"])["files_read"], 0, "{fixture} is read twice");
    let before = sessions(&home);
    let agent = fixture.split('/').next().unwrap();
    assert!(
        before.iter().all(|it| it["harness"] == agent && it["deleted"] == false),
        "{fixture}: {before:#?}"
    );
    assert_eq!(
        home.json(&["index", "--rebuild"])["messages_added"],
        0,
        "{fixture} reads differently again"
    );
    assert_eq!(home.fingerprint(), untouched, "{fixture} was written to");

    let source =
        before[0]["path"].as_str().unwrap().replacen('~', home.root().to_str().unwrap(), 1);
    let sound = fs::read(&source).unwrap();
    let counts = |sessions: &[Value]| {
        Vec::from_iter(
            sessions.iter().map(|it| (it["id"].to_string(), it["message_count"].as_u64())),
        )
    };
    for damaged in [&sound[..sound.len() / 2], &[0x91; 600], &sound] {
        fs::write(&source, damaged).unwrap();
        let now = counts(&sessions(&home));
        let is_kept =
            |(id, count): &(String, _)| now.iter().any(|(other, now)| other == id && now >= count);
        assert!(counts(&before).iter().all(is_kept), "{fixture} lost turns: {now:?}");
    }
    assert!(
        sessions(&home).iter().filter(|it| it["deleted"] == false).count() >= before.len(),
        "{fixture} does not recover"
    );

    // A file that the user named proves nothing by being missing, so an export is emptied instead.
    for file in untouched.keys().filter(|path| path.is_file()) {
        if Path::new(&source) == file && agent.ends_with("-export") {
            fs::write(file, "[]")
        } else {
            fs::remove_file(file)
        }
        .unwrap();
    }
    let after = sessions(&home);
    assert!(
        after.len() >= before.len() && after.iter().all(|it| it["deleted"] == true),
        "{fixture}: {after:#?}"
    );
}

#[test]
fn every_agent_conforms() {
    let fixtures: Vec<String> =
        AGENTS.iter().flat_map(|agent| deja_fixtures::cases(agent.id).unwrap()).collect();
    let failed: Vec<_> = fixtures
        .par_iter()
        .filter(|it| std::panic::catch_unwind(|| conforms(it)).is_err())
        .collect();
    assert_eq!(json!(failed), json!([]));
}
