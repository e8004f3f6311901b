//! The commands that start a new session with a given first prompt.

use crate::Launch;

/// Each agent's id, and the words that come before the prompt.
const COMMANDS: &[(&str, &str)] = &[
    ("antigravity", "agy --prompt-interactive"),
    ("claude", "claude"),
    ("codex", "codex"),
    ("copilot", "copilot --interactive"),
    ("cursor", "cursor-agent"),
    ("gemini", "gemini --prompt-interactive"),
    // Without `--tui`, Hermes exits after the first answer.
    ("hermes", "hermes chat --tui --query"),
    ("kilo", "kilo --prompt"),
    ("omp", "omp"),
    ("opencode", "opencode --prompt"),
    ("pi", "pi"),
    ("qwen", "qwen --prompt-interactive"),
];

impl Launch {
    /// The prompt is passed as one argument. It must start with a word, or the agent could take it
    /// for a flag.
    pub fn with_first_prompt(agent: &str, prompt: &str) -> Option<Self> {
        let (_, command) = COMMANDS.iter().find(|(id, _)| *id == agent)?;
        Some(Self::new(command.split(' ').chain([prompt])))
    }

    /// The ids of the agents that take a first prompt.
    pub fn promptable_agents() -> impl Iterator<Item = &'static str> {
        COMMANDS.iter().map(|(id, _)| *id)
    }
}
