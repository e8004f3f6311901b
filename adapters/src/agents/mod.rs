//! The registry: one module and one row for each agent.

mod aider;
mod amazon_q;
mod amp;
mod ante;
mod antigravity;
mod auggie;
pub(crate) mod chatgpt_export;
mod claude;
pub(crate) mod claude_export;
mod clawcode;
mod cline;
mod codearts;
mod codebuddy;
mod codebuff;
mod codewhale;
mod codex;
mod commandcode;
mod continue_dev;
mod copilot;
mod cortex;
mod crush;
mod cursor;
mod deepseek;
mod deja_vu;
mod devin;
mod droid;
mod forge;
mod fx;
mod gemini;
mod goose;
mod gptme;
mod grok;
pub(crate) mod hermes;
mod jcode;
mod jetbrains;
mod junie;
mod kimi;
mod kiro;
mod kiro_ide;
mod llm;
mod mcode;
mod muse;
mod mux;
mod nanobot;
mod nanocoder;
mod omnigent;
mod openclaw;
mod opencode;
mod openhands;
mod pi;
mod picoclaw;
mod piebald;
mod poolside;
mod posit_assistant;
mod qwen;
mod qwenpaw;
mod reasonix;
mod shelley;
mod trae;
mod vibe;
mod vscode_copilot;
mod warp;
mod zed;
mod zencoder;
mod zeroclaw;
mod zerostack;

use crate::Agent;
use crate::Evidence::{OneReader, Readers, Source, Tested};

pub static AGENTS: &[Agent] = &[
    Agent::new("hermes", "Hermes", Tested, &hermes::Hermes).recording_sums(),
    Agent::new("claude", "Claude Code", Tested, &claude::Claude),
    Agent::new("codex", "Codex", Tested, &codex::Codex),
    // pi and its forks
    Agent::new("pi", "pi", Tested, &pi::PI),
    Agent::new("omp", "oh-my-pi", Tested, &pi::Omp),
    Agent::new("openclaw", "OpenClaw", Tested, &openclaw::OpenClaw),
    Agent::new("prime", "Prime Agent", Readers, &pi::PRIME),
    Agent::new("senpi", "Senpi", OneReader, &pi::SENPI),
    Agent::new("omo", "OmO", Readers, &pi::OMO),
    Agent::new("stepcode", "Step Code", Readers, &pi::STEPCODE),
    Agent::new("gjc", "gajae-code", OneReader, &pi::GJC),
    Agent::new("kimchi", "Kimchi Coding", OneReader, &pi::KIMCHI),
    Agent::new("qclaw", "QClaw", OneReader, &openclaw::QCLAW),
    Agent::new("mcode", "MiniMax Code", OneReader, &mcode::MCODE),
    Agent::new("deepseek", "DeepSeek Harness", Tested, &deepseek::DEEPSEEK),
    // OpenCode, Cline and their forks
    Agent::new("opencode", "OpenCode", Tested, &opencode::OPENCODE),
    Agent::new("kilo", "Kilo Code", Tested, &opencode::KILO),
    Agent::new("cline", "Cline", Tested, &cline::CLINE),
    Agent::new("roo", "Roo Code", Source, &cline::ROO),
    Agent::new("zcode", "ZCode", Readers, &opencode::ZCODE),
    Agent::new("mimo", "MiMo Code", Readers, &opencode::MIMO),
    Agent::new("icodemate", "ICodeMate", OneReader, &opencode::ICODEMATE),
    // Gemini, Kimi, Copilot, and forks of Claude Code and Codex
    Agent::new("gemini", "Gemini CLI", Tested, &gemini::GEMINI),
    Agent::new("qwen", "Qwen Code", Tested, &qwen::QWEN),
    Agent::new("gigacode", "GigaCode CLI", OneReader, &qwen::GIGACODE),
    Agent::new("kimi", "Kimi Code", Tested, &kimi::KIMI),
    Agent::new("kimi-work", "Kimi Work", OneReader, &kimi::KIMI_WORK),
    Agent::new("copilot", "GitHub Copilot CLI", Tested, &copilot::COPILOT).recording_sums(),
    // Agents with a database or a log of their own
    Agent::new("goose", "Goose", Tested, &goose::GOOSE).recording_sums(),
    Agent::new("crush", "Crush", Tested, &crush::Crush).recording_sums(),
    Agent::new("aider", "aider", Tested, &aider::AIDER),
    Agent::new("continue", "Continue", Tested, &continue_dev::CONTINUE).recording_sums(),
    Agent::new("llm", "llm", Tested, &llm::LLM),
    Agent::new("forge", "ForgeCode", Source, &forge::FORGE),
    Agent::new("shelley", "Shelley", Source, &shelley::SHELLEY),
    Agent::new("omnigent", "Omnigent", Tested, &omnigent::OMNIGENT).recording_sums(),
    Agent::new("piebald", "Piebald", OneReader, &piebald::PIEBALD),
    Agent::new("warp", "Warp", Source, &warp::WARP),
    // Agents that store OpenAI's chat messages
    Agent::new("vibe", "Mistral Vibe", Tested, &vibe::VIBE),
    Agent::new("openhands", "OpenHands", Tested, &openhands::OPENHANDS),
    Agent::new("gptme", "gptme", Tested, &gptme::GPTME),
    Agent::new("devin", "Devin CLI", Readers, &devin::DEVIN),
    Agent::new("reasonix", "Reasonix", Tested, &reasonix::REASONIX),
    Agent::new("nanobot", "nanobot", Tested, &nanobot::NANOBOT),
    Agent::new("picoclaw", "PicoClaw", Source, &picoclaw::PICOCLAW),
    Agent::new("zeroclaw", "ZeroClaw", Source, &zeroclaw::ZEROCLAW),
    Agent::new("nanocoder", "Nanocoder", Tested, &nanocoder::NANOCODER),
    Agent::new("zerostack", "zerostack", Source, &zerostack::ZEROSTACK).recording_sums(),
    // Editors
    Agent::new("cursor", "Cursor", Readers, &cursor::Cursor),
    Agent::new("vscode-copilot", "Copilot Chat in VS Code", Tested, &vscode_copilot::COPILOT),
    Agent::new("positron", "Positron Assistant", OneReader, &vscode_copilot::POSITRON),
    Agent::new("antigravity", "Antigravity", Tested, &antigravity::ANTIGRAVITY),
    Agent::new("zed", "Zed", Source, &zed::ZED).recording_sums(),
    Agent::new("kiro", "Kiro", Tested, &kiro::KIRO),
    Agent::new("amazon-q", "Amazon Q Developer CLI", Source, &amazon_q::AMAZON_Q),
    Agent::new("kiro-ide", "Kiro editor (older stores)", Readers, &kiro_ide::KIRO_IDE),
    Agent::new("junie", "Junie", OneReader, &junie::JUNIE),
    Agent::new("jetbrains", "JetBrains AI Assistant", OneReader, &jetbrains::JETBRAINS),
    // Agents that store Anthropic's blocks, and data exports
    Agent::new("droid", "Factory Droid", Tested, &droid::DROID).recording_sums(),
    Agent::new("amp", "Amp", Tested, &amp::AMP),
    Agent::new("cowork", "Claude Cowork", OneReader, &claude::COWORK),
    Agent::new("qoder", "Qoder CLI", Readers, &claude::QODER),
    Agent::new("iflow", "iFlow CLI", OneReader, &claude::IFLOW),
    Agent::new("openclaude", "OpenClaude", Readers, &claude::OPENCLAUDE),
    Agent::new("cherrystudio", "Cherry Studio", OneReader, &claude::CHERRY_STUDIO),
    Agent::new("codewhale", "CodeWhale", Readers, &codewhale::CODEWHALE),
    Agent::new("commandcode", "Command Code", OneReader, &commandcode::COMMAND_CODE),
    Agent::new("clawcode", "Claw Code", Source, &clawcode::CLAW_CODE),
    Agent::new("jcode", "jcode", Source, &jcode::JCODE),
    Agent::new("cortex", "Snowflake Cortex Code", OneReader, &cortex::CORTEX),
    Agent::new("qwenpaw", "QwenPaw", Tested, &qwenpaw::QWENPAW),
    Agent::new("chatgpt-export", "ChatGPT data export", OneReader, &chatgpt_export::CHATGPT_EXPORT),
    Agent::new("claude-export", "Claude.ai data export", OneReader, &claude_export::CLAUDE_EXPORT),
    // Event logs and typed parts
    Agent::new("grok", "Grok Build", Tested, &grok::GROK).recording_sums(),
    Agent::new("auggie", "Auggie", Tested, &auggie::AUGGIE),
    Agent::new("muse", "Muse Code", Readers, &muse::MUSE),
    Agent::new("trae", "Trae", Readers, &trae::TRAE),
    Agent::new("codebuddy", "CodeBuddy Code", Tested, &codebuddy::CODEBUDDY),
    Agent::new("workbuddy", "WorkBuddy", Readers, &codebuddy::WORKBUDDY),
    Agent::new("codebuff", "Codebuff", Readers, &codebuff::CODEBUFF),
    Agent::new("mux", "Mux", Source, &mux::MUX).recording_sums(),
    Agent::new("posit-assistant", "Posit Assistant", OneReader, &posit_assistant::POSIT_ASSISTANT),
    Agent::new("zencoder", "Zencoder", OneReader, &zencoder::ZENCODER),
    Agent::new("fx", "fx", OneReader, &fx::FX),
    Agent::new("ante", "Ante", Source, &ante::ANTE),
    Agent::new("poolside", "Poolside", OneReader, &poolside::POOLSIDE),
    Agent::new("codearts", "CodeArts Desktop", OneReader, &codearts::CODEARTS),
    // Notes
    Agent::new(crate::NOTES_AGENT, "Notes", Source, &deja_vu::Notes).version(2),
];

/// The agent with this id, in any letter case.
pub fn agent(id: &str) -> Option<&'static Agent> {
    AGENTS.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
}
