//! Keeps the table in `docs/agents.md` true to the registry. `UPDATE_DOCS=1` writes it anew.

use std::fs;
use std::path::Path;

use deja_adapters::{AGENTS, Agent, Environment, Platform};

const HEADING: &str = "\
| agent | id | evidence | history on Linux | on macOS and Windows | moved by |
| --- | --- | --- | --- | --- | --- |
";

fn places(agent: &Agent, platform: Platform) -> Vec<String> {
    let environment =
        Environment { platform, projects: vec!["PROJECT".into()], ..Environment::new("~") };
    let written = |root: &Path| {
        let path = root.to_string_lossy().replace('\\', "/");
        let path = path.replace("~/AppData/Roaming", "%APPDATA%");
        let path = path.replace("~/AppData/Local", "%LOCALAPPDATA%");
        format!("`{}`", if path.starts_with('%') { path.replace('/', "\\") } else { path })
    };
    agent.adapter.stores(&environment).iter().map(|store| written(&store.root)).collect()
}

/// The first few places, and how many more there are.
fn shortened(mut places: Vec<String>, shown: usize) -> String {
    let left_out = places.len().saturating_sub(shown);
    places.truncate(shown);
    places.extend((left_out > 0).then(|| format!("and {left_out} more")));
    places.join(", ")
}

fn row(agent: &Agent) -> String {
    let on_linux = places(agent, Platform::Linux);
    let elsewhere = [Platform::MacOs, Platform::Windows].map(|platform| {
        let own = places(agent, platform).into_iter().filter(|it| !on_linux.contains(it));
        shortened(own.collect(), 1)
    });
    let elsewhere = Vec::from_iter(elsewhere.into_iter().filter(|it| !it.is_empty())).join("; ");
    let mut listed = std::collections::HashSet::new();
    let variables = agent.adapter.variables().into_iter();
    let variables = variables
        .filter(|&name| !name.starts_with("XDG_") && listed.insert(name))
        .map(|name| format!("`{name}`"));
    let variables = variables.collect::<Vec<_>>().join(", ");
    format!(
        "| {} | `{}` | {} | {} | {elsewhere} | {variables} |\n",
        agent.name,
        agent.id,
        agent.evidence,
        shortened(on_linux, 3)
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
