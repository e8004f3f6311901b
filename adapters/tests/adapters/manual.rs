//! Keeps the table in `docs/agents.md` true to the registry. `UPDATE_DOCS=1` writes it anew.

use std::fs;
use std::path::Path;

use deja_adapters::{AGENTS, Agent, Environment, Platform};

const HEADING: &str =
    "| agent | id | evidence | history on Linux | moved by |\n| --- | --- | --- | --- | --- |\n";
const PLACES_SHOWN: usize = 3;

fn row(agent: &Agent) -> String {
    let environment = Environment {
        platform: Platform::Linux,
        projects: vec!["PROJECT".into()],
        ..Environment::new("~")
    };
    let stores = agent.adapter.stores(&environment);
    let mut places: Vec<_> = stores
        .iter()
        .take(PLACES_SHOWN)
        .map(|store| format!("`{}`", store.root.display()))
        .collect();
    places.extend(
        (stores.len() > PLACES_SHOWN).then(|| format!("and {} more", stores.len() - PLACES_SHOWN)),
    );
    let mut listed = std::collections::HashSet::new();
    let variables = agent.adapter.variables().into_iter();
    let variables = variables
        .filter(|&name| !name.starts_with("XDG_") && listed.insert(name))
        .map(|name| format!("`{name}`"));
    let variables = variables.collect::<Vec<_>>().join(", ");
    format!(
        "| {} | `{}` | {} | {} | {variables} |\n",
        agent.name,
        agent.id,
        agent.evidence,
        places.join(", ")
    )
}

#[test]
fn the_manual_lists_every_agent() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/agents.md");
    let page = fs::read_to_string(&file).unwrap();
    let (prose, _) = page.split_once(HEADING).unwrap();
    let expected = format!("{prose}{HEADING}{}", AGENTS.iter().map(row).collect::<String>());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == expected,
        "run `UPDATE_DOCS=1 scripts/test manual`"
    );
}
