//! The registry: one module and one row for each agent.

mod claude;
mod codex;
mod deja_vu;
mod hermes;

use crate::Agent;

pub static AGENTS: &[Agent] = &[
    Agent { id: "hermes", name: "Hermes", version: 1, adapter: &hermes::Hermes },
    Agent { id: "claude", name: "Claude Code", version: 1, adapter: &claude::Claude },
    Agent { id: "codex", name: "Codex", version: 1, adapter: &codex::Codex },
    Agent { id: "deja", name: "deja-vu", version: 1, adapter: &deja_vu::Notes },
];

/// The agent with this id, in any letter case.
pub fn agent(id: &str) -> Option<&'static Agent> {
    AGENTS.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
}
