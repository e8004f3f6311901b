//! What an agent's summary tends to lose in a compaction: the exact commands that worked, and the
//! files that were changed.

use anyhow::Result;
use deja_adapters::Role;

use super::Corpus;
use super::command::Line;
use super::markdown::{self, Block, Section, code};
use super::purpose::Purpose;
use crate::archive::Filter;
use crate::history::History;
use crate::model::{Message, Session};
use crate::refresh::Silent;

const HEADING: &str = "# This session, before it was compacted\n\n";
/// In bytes.
const BUDGET: usize = 1500;
const COMMANDS_READ: u32 = 150;
const MOST_COMMANDS: usize = 8;
/// A longer one is left out, since a command that is cut short cannot be run.
const LONGEST_COMMAND: usize = 200;

impl History {
    /// Markdown, or `None` if the session has neither.
    pub(in crate::history) fn hand_back(&self, session: &Session) -> Result<Option<String>> {
        self.within(&Filter::default(), &Silent, |corpus| {
            let commands = self.archive.last_messages(
                session.number,
                Role::Command,
                0..u32::MAX,
                COMMANDS_READ,
            )?;
            let section = |heading, entries| Section { heading, weight: 1, entries };
            let sections = [
                section("Commands that worked", corpus.working_commands(session, &commands)?),
                section("Files changed", corpus.files(session)?),
            ];
            let body = markdown::fit(&sections, BUDGET - HEADING.len());
            Ok((!body.is_empty()).then(|| format!("{HEADING}{body}")))
        })
    }
}

impl Corpus<'_> {
    /// Those that build, test or lint come first, and then the latest.
    pub(super) fn working_commands(
        &self,
        session: &Session,
        commands: &[Message],
    ) -> Result<Vec<Block>> {
        let mut working = Vec::<Line>::new();
        for command in commands.iter().rev().take(COMMANDS_READ as usize) {
            let line = Line::new(&command.text);
            if line.text.len() <= LONGEST_COMMAND
                && !line.text.contains('\n')
                && !working.iter().any(|known| known.is_same(&line))
                && line.purposes().any(Purpose::runs_code)
                && self.succeeded(session.number, command)? == Some(true)
            {
                working.push(line);
            }
        }
        working.sort_by_cached_key(|line| !line.purposes().any(|it| it == Purpose::Check));
        let item = |line: &Line| {
            let command = code(line.text, LONGEST_COMMAND);
            Block::Item(match line.folder.filter(|&it| Some(it) != session.cwd.as_deref()) {
                Some(folder) => format!("{command} in {}", code(folder, LONGEST_COMMAND)),
                None => command,
            })
        };
        Ok(working.iter().take(MOST_COMMANDS).map(item).collect())
    }
}
