//! A session's conversation, made fit to hand to someone else.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use deja_adapters::{Relation, Role};
use serde::Serialize;

use super::home_folders::{HomeFolders, usual_homes};
use super::{History, Outline, Passage, Sequence};
use crate::common::wording::counted;
use crate::model::Session;

pub struct SharedSession {
    /// Only the details that are meant to be shown.
    pub session: Session,
    /// Its runs of tool calls name no files.
    pub passages: Vec<Passage>,
    pub left_out: LeftOut,
}

/// How many messages of each role are not shared, and how many subagents.
#[derive(Serialize)]
pub struct LeftOut {
    commands: usize,
    edits: usize,
    other_calls: usize,
    outputs: usize,
    reasoning: usize,
    summaries: usize,
    context: usize,
    subagents: usize,
}

impl History {
    pub fn share(&self, session: &Session) -> Result<SharedSession> {
        self.require_no_held_pattern()?;
        let homes = self.home_folders(session)?;
        let outline = self.outline(session, Sequence::Reading)?.conversation();
        let mut passages = outline.passages(..).collect::<Result<Vec<_>>>()?;
        for passage in &mut passages {
            match passage {
                Passage::Message(message) => homes.hide(&mut message.text),
                Passage::ToolRun(run) => run.files.clear(),
            }
        }
        let hidden = |text: Option<&str>| {
            let mut text = text?.to_owned();
            homes.hide(&mut text);
            Some(text)
        };
        let shown = Session {
            agent: session.agent.clone(),
            own_title: hidden(session.title()),
            cwd: hidden(session.cwd.as_deref()),
            branch: session.branch.clone(),
            model: session.model.clone(),
            started: session.started,
            ..Session::default()
        };
        let left_out = LeftOut::of(&outline, &self.children(session)?);
        Ok(SharedSession { session: shown, passages, left_out })
    }

    /// This machine's, and that of the machine on which the session ran. No agent records the latter,
    /// so it is told from the session's paths.
    fn home_folders(&self, session: &Session) -> Result<HomeFolders> {
        let own = self.environment().home.to_string_lossy();
        let mut homes = Vec::from_iter(session.folders().flat_map(usual_homes));
        let is_foreign = !session.is_local() || session.folders().any(|it| !it.starts_with('/'));
        let most_named = match homes.is_empty() && is_foreign {
            true => self.most_named_home(session)?,
            false => None,
        };
        homes.extend(most_named.as_deref());
        homes.extend(session.path.iter().flat_map(|path| usual_homes(path)));
        homes.extend(home_of_store(session));
        homes.push(&own);
        HomeFolders::new(homes)
    }

    fn most_named_home(&self, session: &Session) -> Result<Option<String>> {
        let mut counts = BTreeMap::<String, usize>::new();
        for message in self.outline(session, Sequence::Stored)?.with_context(true).messages(..) {
            let message = message?;
            for home in message.path.iter().chain([&message.text]).flat_map(|it| usual_homes(it)) {
                *counts.entry(home.to_owned()).or_default() += 1;
            }
        }
        Ok(counts.into_iter().max_by_key(|&(_, count)| count).map(|(home, _)| home))
    }
}

/// `/srv/ann`, for a transcript in `/srv/ann/.codex`. Some agents keep such a folder in the project.
fn home_of_store(session: &Session) -> Option<&str> {
    let path = session.path.as_deref()?;
    let store = |separator| path.split_once(&format!("{separator}.{}{separator}", session.agent));
    let (home, _) = store('/').or_else(|| store('\\'))?;
    session.folders().all(|folder| folder != home).then_some(home)
}

impl LeftOut {
    fn of(outline: &Outline, children: &[Session]) -> Self {
        Self {
            commands: outline.count(Role::Command),
            edits: outline.count(Role::Edit),
            other_calls: outline.count(Role::Call),
            outputs: outline.count(Role::Tool),
            reasoning: outline.count(Role::Reasoning),
            summaries: outline.count(Role::Summary),
            context: outline.count(Role::Context),
            subagents: children.iter().filter(|it| it.relation == Some(Relation::Subagent)).count(),
        }
    }
}

/// `2 commands, 1 edit, 2 outputs`, or `nothing`.
impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.commands, "command"),
            (self.edits, "edit"),
            (self.other_calls, "other tool call"),
            (self.outputs, "tool output"),
            (self.reasoning, "reasoning step"),
            (self.summaries, "summary message"),
            (self.context, "injected message"),
            (self.subagents, "subagent"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let list = Vec::from_iter(counts.map(|(count, noun)| counted(count, noun))).join(", ");
        out.write_str(if list.is_empty() { "nothing" } else { &list })
    }
}
