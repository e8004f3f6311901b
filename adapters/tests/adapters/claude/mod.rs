mod calls;
mod prompts;
mod requests;
mod subagents;
mod transcript;

use std::fs;

use deja_adapters::{Launch, Source, Store, Target};

use crate::support::Home;

const PROJECT: &str = ".claude/projects/-home-dev-work-my-app";

#[test]
fn a_new_title_in_a_side_file_changes_the_stamp() {
    let home = Home::with("claude/current");
    let stamp = || {
        let sources = home.agent.adapter.scan(&stores(&home)[0]).sources;
        let is_main = |source: &&Source| source.path.ends_with("main.jsonl");
        sources.iter().find(is_main).unwrap().stamp
    };
    let before = stamp();
    let side_file = home.environment.home.join(PROJECT).join("main/custom-title.json");
    fs::write(side_file, r#"{"customTitle":"Another name"}"#).unwrap();
    assert_ne!(stamp(), before);
    assert!(home.snapshot().contains("Another name"));
}

#[test]
fn the_most_specific_variable_names_the_store() {
    let mut home = Home::empty("claude");
    let roots = |home: &Home| stores(home).into_iter().map(|store| store.root).collect::<Vec<_>>();
    let usual = [".claude", ".config/claude"].map(|root| home.environment.home.join(root));
    assert_eq!(roots(&home), usual);
    for (variable, root) in [("CLAUDE_CONFIG_DIR", "/second"), ("DEJA_CLAUDE_ROOT", "/copy")] {
        home.environment.variables.insert(variable.into(), root.into());
        assert_eq!(roots(&home), [home.environment.home.join(root)]);
    }
}

#[test]
fn resume_selects_the_home_that_holds_the_session() {
    let mut home = Home::empty("claude");
    let resume = |home: &Home, root: &str, id| {
        let store = home.environment.home.join(root);
        let target = Target {
            medium: deja_adapters::Medium::Disk,
            id,
            store: &store,
            source: &store.join("projects/app/s1.jsonl"),
        };
        home.agent.adapter.resume(target, &home.environment)
    };
    let plain = Launch::new(["claude", "--resume", "s1"]);
    let folder = home.environment.home.clone();
    let within = |root| Some(plain.clone().with_path("CLAUDE_CONFIG_DIR", &folder.join(root)));

    assert_eq!(resume(&home, ".claude", "s1"), Some(plain.clone()));
    assert_eq!(resume(&home, ".claude", "a-sidechain"), None);
    assert_eq!(resume(&home, "second", "s1"), within("second"));
    home.environment.variables.insert("CLAUDE_CONFIG_DIR".into(), "~/second".into());
    assert_eq!(resume(&home, ".claude", "s1"), within(".claude"));
}

fn stores(home: &Home) -> Vec<Store> {
    home.agent.adapter.stores(&home.environment)
}
