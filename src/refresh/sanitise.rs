//! Passes every string of a reading through redaction.

use std::path::Path;

use anyhow::{Context, Result};
use deja_adapters::{Details, Label, Message, Part, Role, Title};

use crate::config::Config;
use crate::redact::{Redacted, Redactor};
use crate::repository;

pub struct Sanitiser<'a> {
    redactor: Redactor,
    config: &'a Config,
}

impl<'a> Sanitiser<'a> {
    pub fn new(config: &'a Config) -> Result<Self> {
        let redactor = Redactor::new(&config.settings.redact_patterns)
            .with_context(|| format!("in {}", config.settings_file.display()))?;
        Ok(Self { redactor, config })
    }

    pub fn text(&self, text: &str) -> Redacted {
        self.redactor.redact(text)
    }

    pub fn part(&self, part: Part) -> Part<Redacted> {
        Part {
            id: part.id,
            details: self.details(part.details),
            continued: part.continued,
            messages: part.messages.into_iter().map(|message| self.message(message)).collect(),
            exit_codes: part.exit_codes,
        }
    }

    pub fn label(&self, label: Label) -> Label<Redacted> {
        Label { of: label.of, title: self.title(label.title) }
    }

    fn message(&self, message: Message) -> Message<Redacted> {
        let Message { id, role, text, time, active, exit_code, path } = message;
        let mut text = self.text(&text);
        // Cut after redaction, or a cut could leave half a secret that no rule knows.
        if role == Role::Tool {
            text = text.shortened(self.config.settings.tool_output_limit);
        }
        Message { id, role, text, time, active, exit_code, path: self.optional(path) }
    }

    fn details(&self, details: Details) -> Details<Redacted> {
        let repository = details.repository.or_else(|| {
            let root =
                repository::root(Path::new(details.cwd.as_ref()?), &self.config.environment.home);
            Some(root?.to_string_lossy().into_owned())
        });
        let remote = details.remote.or_else(|| repository::remote(Path::new(repository.as_ref()?)));
        Details {
            remote: self.optional(remote),
            title: details.title.map(|title| self.title(title)),
            cwd: self.optional(details.cwd),
            repository: self.optional(repository),
            branch: self.optional(details.branch),
            model: self.optional(details.model),
            channel: self.optional(details.channel),
            profile: self.optional(details.profile),
            kind: details.kind,
            parent: details.parent,
            archived: details.archived,
            tokens: details.tokens,
            started: details.started,
            updated: details.updated,
        }
    }

    fn title(&self, title: Title) -> Title<Redacted> {
        Title { rank: title.rank, text: self.text(&title.text) }
    }

    fn optional(&self, text: Option<String>) -> Option<Redacted> {
        text.filter(|text| !text.is_empty()).map(|text| self.text(&text))
    }
}
