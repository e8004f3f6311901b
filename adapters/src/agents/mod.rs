//! The registry: one module and one row for each agent.

mod claude;
mod codex;
mod copilot;
mod deja_vu;
mod gemini;
mod hermes;
mod kimi;
mod qwen;

use crate::Agent;
use crate::Evidence::{OneReader, Readers, Source, Tested};

pub static AGENTS: &[Agent] = &[
    Agent::new("hermes", "Hermes", Tested, &hermes::Hermes),
    Agent::new("claude", "Claude Code", Tested, &claude::Claude),
    Agent::new("codex", "Codex", Tested, &codex::Codex),
    // pi and its forks
    // OpenCode, Cline and their forks
    // Gemini, Kimi, Copilot, and forks of Claude Code and Codex
    Agent::new("gemini", "Gemini CLI", Tested, &gemini::GEMINI),
    Agent::new("qwen", "Qwen Code", Tested, &qwen::QWEN),
    Agent::new("gigacode", "GigaCode CLI", OneReader, &qwen::GIGACODE),
    Agent::new("kimi", "Kimi Code", Tested, &kimi::KIMI),
    Agent::new("kimi-work", "Kimi Work", OneReader, &kimi::KIMI_WORK),
    Agent::new("copilot", "GitHub Copilot CLI", Tested, &copilot::COPILOT),
    // Agents with a database or a log of their own
    // Agents that store OpenAI's chat messages
    // Editors
    // Agents that store Anthropic's blocks, and data exports
    // Event logs and typed parts
    // Notes
    Agent::new("deja", "deja-vu", Source, &deja_vu::Notes),
];

/// The agent with this id, in any letter case.
pub fn agent(id: &str) -> Option<&'static Agent> {
    AGENTS.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
}
