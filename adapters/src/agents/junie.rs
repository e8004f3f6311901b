//! Junie: JSON Lines of UI events. A block is logged again whenever it changes, so each block is
//! given the position of its first event and the content of its last.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use crate::formats::chat::Chat;
use crate::formats::diff;
use crate::formats::file_states::KnownFiles;
use crate::formats::json::{self, Field, Integer, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::paths::folder_name;
use crate::formats::raw_json::RawList;
use crate::formats::tool_call::describe_record;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Details, FileStates, Message, ReadError, Reading, Role, Status, TitleRank};

pub(super) static JUNIE: Layout = Layout {
    resume: Some("junie --session-id {id} --resume"),
    delete: Removal::Folder,
    ..Layout::new(
        &[StoreLocation {
            variables: &["DEJA_JUNIE_ROOT", "JUNIE_HOME/sessions"],
            usual: &["~/.junie/sessions"],
            files: &["*/events.jsonl"],
        }],
        read,
    )
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct IndexRow<'a> {
    session_id: Text<'a>,
    project_dir: Text<'a>,
    task_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Event<'a> {
    kind: Text<'a>,
    timestamp_ms: Field<'a>,
    prompt: Text<'a>,
    event: Field<'a, Envelope<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Envelope<'a> {
    agent_event: RawList<'a, Block<'a>>,
}

/// The fields of every kind of block, here and in JetBrains AI Assistant.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Block<'a> {
    kind: Text<'a>,
    step_id: Text<'a>,
    status: Text<'a>,
    text: Text<'a>,
    text_chunk: Text<'a>,
    result: Text<'a>,
    command: Text<'a>,
    output: Text<'a>,
    exit_code: Integer,
    files: Field<'a, File<'a>>,
    changes: Field<'a, Change<'a>>,
    name: Text<'a>,
    current_directory: Text<'a>,
    model_usage: Field<'a, Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct File<'a> {
    #[serde(alias = "relativePath")]
    path: Text<'a>,
    text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Change<'a> {
    #[serde(alias = "beforeRelativePath")]
    before_path: Text<'a>,
    #[serde(alias = "afterRelativePath")]
    after_path: Text<'a>,
    before_content: Field<'a, File<'a>>,
    after_content: Field<'a, File<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Usage<'a> {
    model: Text<'a>,
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let folder = source.parent().unwrap_or(source);
    let id = folder_name(source, 1);
    let mut timeline = Timeline::default();
    let index = json::side_file(folder, "index.jsonl");
    let rows = index.lines().rev().filter(|line| line.contains(&*id));
    let mut rows = rows.filter_map(|line| serde_json::from_str::<IndexRow>(line).ok());
    if let Some(listed) = rows.find(|row| *row.session_id == *id) {
        timeline.details.cwd = listed.project_dir.owned();
        timeline.details.offer_title(TitleRank::Given, &listed.task_name);
    }
    jsonl::read(source, &mut timeline, reading)?;
    timeline.write(&id, reading);
    Ok(())
}

/// The final state of a session, as Junie's UI would show it.
#[derive(Default)]
pub(super) struct Timeline {
    pub details: Details,
    steps: Vec<(Option<Timestamp>, Vec<Message>)>,
    position_by_id: HashMap<String, usize>,
}

impl Format for Timeline {
    type Record<'a> = Event<'a>;
    type State = ();

    fn take(&mut self, event: Event, reading: &mut Reading) -> serde_json::Result<()> {
        let time = event.timestamp_ms.time(reading.environment);
        if &*event.kind == "UserPromptEvent" {
            self.add(Message::new(Role::User, &*event.prompt).at(time));
        }
        for (block, json) in event.event.objects().flat_map(|it| it.agent_event.objects()) {
            self.update(block, json, time);
        }
        Ok(())
    }
}

impl Timeline {
    pub(super) fn add(&mut self, message: Message) {
        self.steps.push((message.time, vec![message]));
    }

    pub(super) fn update(&mut self, block: &Block, json: &str, time: Option<Timestamp>) {
        let details = &mut self.details;
        match block.kind() {
            "AgentTaskNameUpdatedEvent" => details.offer_title(TitleRank::Generated, &block.name),
            "CurrentDirectoryUpdatedEvent" if details.cwd.is_none() => {
                details.cwd = block.current_directory.owned();
            }
            "LlmResponseMetadataEvent" if details.model.is_none() => {
                details.model = block.model_usage.objects().find_map(|it| it.model.owned());
            }
            _ => {}
        }
        let Some(messages) = block.messages(json) else { return };
        let next = self.steps.len();
        let position =
            block.step_id.owned().map_or(next, |id| *self.position_by_id.entry(id).or_insert(next));
        match self.steps.get_mut(position) {
            Some((_, earlier)) => match (earlier.last_mut(), block.text_chunk.given()) {
                (Some(last), Some(chunk)) => last.text += chunk,
                _ => *earlier = messages,
            },
            None => self.steps.push((time, messages)),
        }
    }

    pub(super) fn write(mut self, id: &str, reading: &mut Reading) {
        // The result often repeats the last thing said.
        self.steps.dedup_by(|(_, next), (_, last)| {
            next == last && next.iter().all(|it| it.role == Role::Assistant)
        });
        let mut chat = Chat::new(id);
        *chat.details(reading) = self.details;
        let mut files = KnownFiles::default();
        for (position, (time, messages)) in self.steps.into_iter().enumerate() {
            let (mut turn, step) = (chat.at(time, reading), position.to_string());
            for mut message in messages {
                if let Some(path) = &message.path {
                    let FileStates { before, after } = &message.outcome.files;
                    message.outcome.files =
                        files.edit(path, &message.text, before.as_deref(), after.as_deref());
                }
                turn.push(match message.role {
                    Role::Assistant => message.with_id(&step),
                    Role::Command | Role::Tool => message.of_call(&step),
                    _ => message,
                });
            }
        }
    }
}

/// A Java class's name without its package.
pub(super) fn class(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl Block<'_> {
    fn kind(&self) -> &str {
        class(&self.kind)
    }

    fn messages(&self, json: &str) -> Option<Vec<Message>> {
        let reply = |text: &str| Some(vec![Message::new(Role::Assistant, text)]);
        match self.kind() {
            "MarkdownBlockUpdatedEvent" => reply(self.text_chunk.given().or(self.text.given())?),
            "ResultBlockUpdatedEvent" => reply(self.result.given()?),
            "TerminalBlockUpdatedEvent" => {
                // Wait for the final output, or each partial one would be archived as its own turn.
                let output = if &*self.status == "IN_PROGRESS" { "" } else { &*self.output };
                let mut command = Message::command(self.command.given()?, self.exit_code.get());
                let failure = (&*self.status == "FAILED").then_some(Status::Failed);
                command.outcome.status = command.outcome.status.or(failure);
                Some(vec![command, Message::new(Role::Tool, output)])
            }
            "ViewFilesBlockUpdatedEvent" => {
                let view = |path| Message::new(Role::Call, format!("view\npath: {path}"));
                Some(self.files.objects().filter_map(|it| it.path.given()).map(view).collect())
            }
            "FileChangesBlockUpdatedEvent" => {
                Some(self.changes.objects().filter_map(Change::edit).collect())
            }
            // The kinds of block are not documented, so one that is not read is no sign of a change.
            kind if kind.ends_with("BlockUpdatedEvent") => Some(vec![Message::context(
                describe_record(kind, &serde_json::from_str(json).ok()?)?,
            )]),
            _ => None,
        }
    }
}

impl Change<'_> {
    fn edit(&self) -> Option<Message> {
        let [before, after] = [&self.before_content, &self.after_content]
            .map(|content| content.object().map_or(content.text().unwrap_or(""), |it| &it.text));
        let path = self.after_path.given().or(self.before_path.given())?;
        let mut edit = Message::edit(path, diff::replaced(before, after));
        if self.after_content.is_set() {
            edit.outcome.files.after = Some(after.to_owned());
        }
        edit.outcome.files.before = Some(before.to_owned());
        Some(edit)
    }
}
