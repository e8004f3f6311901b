//! Trae: the rollouts of its CLI, which is a fork of Codex, and the chats that its editor kept in
//! `state.vscdb` before it began to encrypt them.

use std::path::Path;

use serde::Deserialize;

use super::codex;
use crate::formats::chat::Chat;
use crate::formats::json::{Field, Text};
use crate::formats::lazy_session::update;
use crate::formats::sqlite::Database;
use crate::formats::vscode;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Role};

const EDITOR_STATE: &str = "state.vscdb";
const CHATS_KEY: &str = "memento/icube-ai-agent-storage";

pub(super) static TRAE: Layout = Layout {
    refine: |_, mut scan| {
        scan.prefer_uncompressed();
        scan
    },
    resume: Some("traex resume {id}"),
    can_resume: is_rollout,
    delete: Removal::File,
    ..Layout::new(
        &[
            StoreLocation {
                variables: &["DEJA_TRAE_ROOT", "TRAECLI_HOME", "TRAE_HOME/cli"],
                usual: &["~/.trae/cli"],
                files: &[
                    "sessions/**/rollout-*.jsonl",
                    "sessions/**/rollout-*.jsonl.zst",
                    "archived_sessions/**/rollout-*.jsonl",
                    "archived_sessions/**/rollout-*.jsonl.zst",
                ],
            },
            StoreLocation {
                variables: &[],
                usual: &[
                    "<config>/Trae/User",
                    "<config>/Trae CN/User",
                    "<config>/TRAE SOLO CN/User",
                ],
                files: &["workspaceStorage/*/state.vscdb", "globalStorage/state.vscdb"],
            },
        ],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Chats<'a> {
    list: Field<'a, Session<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Session<'a> {
    session_id: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    messages: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RawMessage<'a> {
    role: Text<'a>,
    content: Text<'a>,
    timestamp: Field<'a>,
    model: Text<'a>,
    agent_task_content: Field<'a, Task<'a>>,
}

/// A task, its guideline or an item of its plan.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Task<'a> {
    content: Text<'a>,
    text: Text<'a>,
    proposal: Text<'a>,
    guideline: Field<'a, Task<'a>>,
    plan_items: Field<'a, Task<'a>>,
}

fn is_rollout(source: &Path) -> bool {
    !source.ends_with(EDITOR_STATE)
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    if is_rollout(source) {
        return codex::read_trae_rollout(source, reading);
    }
    let environment = reading.environment;
    let Some(chats) = vscode::item(&mut Database::open(source, environment)?, CHATS_KEY)? else {
        return Ok(());
    };
    let chats: Chats = serde_json::from_str(&chats)?;
    let cwd = vscode::project(source);
    for session in chats.list.objects().filter(|session| !session.session_id.is_empty()) {
        let mut chat = Chat::new(&session.session_id);
        let details = chat.details(reading);
        details.cwd.clone_from(&cwd);
        details.started = session.created_at.time(environment);
        details.updated = session.updated_at.time(environment);
        for message in session.messages.objects() {
            let mut turn = chat.at(message.timestamp.time(environment), reading);
            update(&mut turn.details().model, &message.model);
            match &*message.role {
                "user" => turn.say(Role::User, &message.content),
                "assistant" => turn.say(Role::Assistant, &message.reply().unwrap_or_default()),
                _ => {}
            }
        }
    }
    Ok(())
}

impl RawMessage<'_> {
    fn reply(&self) -> Option<String> {
        self.content.owned().or_else(|| self.agent_task_content.object().map(Task::reply))
    }
}

impl Task<'_> {
    fn reply(&self) -> String {
        let plan = || {
            let items = self.guideline.objects().flat_map(|it| it.plan_items.objects());
            items.filter_map(|item| item.content.given()).collect::<Vec<_>>().join("\n")
        };
        [&self.content, &self.text, &self.proposal]
            .into_iter()
            .find_map(Text::owned)
            .unwrap_or_else(plan)
    }
}
