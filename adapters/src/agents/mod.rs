//! The registry: one module and one row for each agent.

use crate::Agent;

pub static AGENTS: &[Agent] = &[];

/// The agent with this id, in any letter case.
pub fn agent(id: &str) -> Option<&'static Agent> {
    AGENTS.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
}
