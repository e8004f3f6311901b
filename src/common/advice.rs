//! Errors that name the next step.

/// What went wrong, and what to do about it. Each front decides how to show the hints.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct Advice {
    problem: String,
    pub hints: Vec<String>,
}

impl Advice {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), hints: Vec::new() }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}
