//! A session as the steps that a model's API takes, so that an agent can resume it from a new transcript.

use anyhow::{Result, bail};
use deja_adapters::Role;
use jiff::Timestamp;

use super::answers::{Digest, quoted};
use super::{History, ResumeOptions, Sequence};
use crate::common::advice::Advice;
use crate::model::{Message, Session};
use crate::refresh::Progress;

/// About 100,000 tokens. What lies further back is in the transcript, but the model gets a summary of it.
const CONTEXT_BYTES: usize = 400_000;

pub struct Revival {
    pub session: Session,
    /// A new UUID. Under the old id, deja would take the new transcript for a rewrite of the old one.
    pub id: String,
    /// Where to start the agent.
    pub folder: String,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub time: Timestamp,
    pub action: Action,
}

pub enum Action {
    Prompt(String),
    Reply(String),
    /// An API refuses a call without its result, so the two are one step.
    Call {
        call: Message,
        output: String,
    },
    /// It stands for all that comes before it.
    Summary(String),
}

impl History {
    pub fn revive(&self, session: Session, progress: &dyn Progress) -> Result<Revival> {
        self.require_no_held_pattern()?;
        let mut steps = self.steps(&session)?;
        if !steps.iter().any(|step| matches!(step.action, Action::Prompt(_) | Action::Summary(_))) {
            bail!(Advice::new(format!(
                "{} has no prompt, so there is nothing to resume",
                session.id()
            )));
        }
        if let Some(index) = start_of_context(&steps) {
            let digest = quoted(&self.digest(&session, "", 2 * Digest::USUAL_BUDGET, progress)?);
            let summary =
                format!("This session is too long to be given whole. Its digest:\n\n{digest}");
            steps.insert(index, Step { time: steps[index].time, action: Action::Summary(summary) });
        }
        let folder = match self.folder(&session, &ResumeOptions::default())? {
            (Some(folder), None) => folder,
            _ => self.environment().current_dir.to_string_lossy().into_owned(),
        };
        Ok(Revival { session, id: new_uuid()?, folder, steps })
    }

    /// Reasoning is left out: a provider takes back only what it has signed.
    fn steps(&self, session: &Session) -> Result<Vec<Step>> {
        let (mut steps, mut has_active) = (Vec::<Step>::new(), false);
        let mut time = session.started.unwrap_or_else(Timestamp::now);
        for message in self.outline(session, Sequence::Reading)?.messages(..) {
            let message = message?;
            // An inactive message among active ones was rewound. Those before them were compacted.
            has_active |= message.active;
            if (has_active && !message.active)
                || (message.text.trim().is_empty() && !message.role.is_call())
            {
                continue;
            }
            time = time.max(message.time.unwrap_or(time));
            let action = match message.role {
                Role::User => Action::Prompt(message.text),
                Role::Assistant => Action::Reply(message.text),
                Role::Summary => Action::Summary(message.text),
                Role::Command | Role::Edit | Role::Call => {
                    Action::Call { call: message, output: String::new() }
                }
                Role::Tool => {
                    if let Some(Step { action: Action::Call { output, .. }, .. }) = steps.last_mut()
                    {
                        output.extend((!output.is_empty()).then_some('\n'));
                        *output += &message.text;
                    }
                    continue;
                }
                Role::Reasoning | Role::Context => continue,
            };
            steps.push(Step { time, action });
        }
        Ok(steps)
    }
}

/// The first step that the model has room for, unless it has room for all since the last summary.
fn start_of_context(steps: &[Step]) -> Option<usize> {
    let mut bytes = 0;
    for (index, step) in steps.iter().enumerate().rev() {
        bytes += match &step.action {
            Action::Summary(_) => return None,
            Action::Prompt(text) | Action::Reply(text) => text.len(),
            Action::Call { call, output } => call.text.len() + output.len(),
        };
        if bytes > CONTEXT_BYTES {
            return Some((index + 1).min(steps.len() - 1));
        }
    }
    None
}

pub fn new_uuid() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}
