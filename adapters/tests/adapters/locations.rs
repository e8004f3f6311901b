//! Where stores are looked for on each system.

use std::path::PathBuf;

use deja_adapters::{AGENTS, Agent, Environment, Platform, ProtectedStore, agent};

fn machine(platform: Platform, variables: &[(&str, &str)]) -> Environment {
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    Environment { platform, variables, ..Environment::new("HOME") }
}

fn roots(agent: &Agent, environment: &Environment) -> Vec<String> {
    let stores = agent.adapter.stores(environment);
    stores.iter().map(|store| store.root.to_string_lossy().replace('\\', "/")).collect()
}

#[test]
fn each_system_has_its_usual_places() {
    let systems =
        [("linux", Platform::Linux), ("macos", Platform::MacOs), ("windows", Platform::Windows)];
    for (name, platform) in systems {
        let lines = |agent: &Agent| {
            let roots = roots(agent, &machine(platform, &[]));
            Vec::from_iter(roots.iter().map(|root| format!("{}: {root}", agent.id)))
        };
        insta::assert_snapshot!(name, Vec::from_iter(AGENTS.iter().flat_map(lines)).join("\n"));
    }
}

#[test]
fn only_windows_ignores_the_case_of_a_variables_name() {
    let variables = [("AppData", "~/roaming"), ("localappdata", "~/local"), ("Codex_Home", "~/c")];
    let places = |id, platform| roots(agent(id).unwrap(), &machine(platform, &variables));
    assert_eq!(places("hermes", Platform::Windows), ["HOME/local/hermes", "HOME/.hermes"]);
    assert_eq!(places("positron", Platform::Windows), ["HOME/roaming/Positron/User"]);
    assert_eq!(places("codex", Platform::Windows), ["HOME/c"]);
    assert_eq!(places("codex", Platform::MacOs), ["HOME/.codex"]);
}

#[test]
fn a_list_on_windows_is_split_at_semicolons() {
    let environment = machine(Platform::Windows, &[("Path", r#"~/ab:c;;"~/c;d";~/e"#)]);
    let expected = ["HOME/ab:c", "HOME/c;d", "HOME/e"].map(PathBuf::from);
    assert_eq!(environment.path_list("PATH"), expected);
}

#[test]
fn no_usual_place_on_macos_needs_consent() {
    let environment = machine(Platform::MacOs, &[]);
    let mut all = AGENTS.iter().flat_map(|agent| roots(agent, &environment));
    assert_eq!(all.find(|root| root.contains("Containers/")), None);
    assert_eq!(ProtectedStore::all(&environment)[0].agent, "warp");
}
