//! The agent's arguments for a resume: those given now, and those inherited from its last launch.

use anyhow::Result;
use deja_adapters::hcom::Named;
use deja_adapters::{Argument, Flags, Launch};
use deja_platform::process::Process;

use super::{ResumeOptions, ResumePlan};
use crate::history::History;
use crate::model::Session;
use crate::redact::Redactor;

/// Parts of the names of flags whose value is a credential, whatever it looks like.
const CREDENTIAL_NAMES: [&str; 6] = ["key", "token", "secret", "password", "credential", "header"];

impl History {
    /// Adds them to `launch`, and returns those that the next resume should inherit.
    pub(super) fn add_arguments(
        &self,
        launch: &mut Launch,
        session: &Session,
        hcom: Option<&Named>,
        options: &ResumeOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let by_deja =
            self.archive.last_launch(session)?.map(|launch| (launch.time, launch.arguments));
        let by_hcom = hcom.map(|named| (named.time, named.arguments.clone()));
        let latest = by_hcom
            .into_iter()
            .chain(by_deja)
            .filter(|_| !options.fresh)
            .max_by_key(|(time, _)| *time);

        let (flags, redactor) = (Flags::of(&session.agent), self.config.redactor()?);
        let new = flags.parse(&options.arguments);
        let mut inherited = flags.inherit(&latest.unwrap_or_default().1, &new);
        for secret in inherited.extract_if(.., |argument| is_credential(argument, &redactor)) {
            warnings.push(format!(
                "it was launched with {}, a credential; give it again after `--`",
                secret.name()
            ));
        }
        for unguarded in inherited.iter().filter(|argument| argument.turns_approvals_off()) {
            warnings.push(format!(
                "it inherits {}, which turns approvals off; --fresh drops that",
                unguarded.words.join(" ")
            ));
        }
        launch.extend(&inherited, &new);
        let lasting = new
            .into_iter()
            .filter(|argument| argument.is_inheritable() && !is_credential(argument, &redactor));
        Ok(inherited.into_iter().chain(lasting).flat_map(|argument| argument.words).collect())
    }

    /// Keeps the arguments for the next resume. `process` is the agent's, if deja is to become it.
    pub fn remember_launch(&self, plan: &ResumePlan, process: Option<Process>) -> Result<()> {
        // A fork is another session.
        if plan.is_fork || (process.is_none() && !plan.has_new_arguments) {
            return Ok(());
        }
        let redactor = self.config.redactor()?;
        let words: Vec<_> =
            plan.lasting_arguments.iter().map(|word| redactor.redact(word)).collect();
        self.archive.record_launch(&plan.session, &words, process)
    }
}

fn is_credential(argument: &Argument, redactor: &Redactor) -> bool {
    let name = argument.name().to_lowercase();
    let line = argument.words.join(" ");
    let is_named =
        name.split(['-', '_']).any(|part| CREDENTIAL_NAMES.iter().any(|it| part.ends_with(it)))
            && !name.ends_with("-env");
    is_named || redactor.would_change(&line)
}
