//! A folder for each task, with two files that are rewritten whole: the API history, which the
//! model saw, and the UI messages, which the user saw. The API history is read, and the UI messages
//! fill its gaps.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use super::transcript::Transcript;
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::folder_name;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Adapter, Deletion, Environment, Launch, ReadError, Reading, Scan, Store, Target};

const API_HISTORY: &str = "api_conversation_history.json";
const UI_MESSAGES: &str = "ui_messages.json";
const SUMMARY: &str = "history_item.json";

pub(in crate::agents) const FILES: &[&str] =
    &["*/api_conversation_history.json", "*/ui_messages.json"];

/// The layout for locations whose root is a `tasks` folder.
pub(in crate::agents) const fn layout(locations: &'static [StoreLocation]) -> Layout {
    Layout { refine: one_source_per_task, delete: Removal::Folder, ..Layout::new(locations, read) }
}

fn one_source_per_task(_: &Store, mut scan: Scan) -> Scan {
    // The sources are sorted, so the API history comes first and is the one that is kept.
    scan.sources.dedup_by(|view, first| {
        let is_same_task = view.path.parent() == first.path.parent();
        if is_same_task {
            first.absorb(view);
        }
        is_same_task
    });
    for source in &mut scan.sources {
        source.add_companion(&source.path.with_file_name(SUMMARY));
    }
    scan
}

pub(in crate::agents) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let beside = |name| json::side_file(source, name);
    let document = json::read_document(source)?;
    let transcript = if source.ends_with(UI_MESSAGES) {
        Transcript::from_ui_messages(&document, environment)?
    } else {
        let shown =
            Transcript::from_ui_messages(&beside(UI_MESSAGES), environment).unwrap_or_default();
        Transcript::from_api_history(&document, shown.truncated.clone(), environment)?
            .completed_by(shown)
    };

    let id = folder_name(source, 1);
    let mut chat = Chat::new(&id);
    let details = chat.details(reading);
    let summary = beside(SUMMARY);
    let summary: Summary = serde_json::from_str(&summary).unwrap_or_default();
    details.cwd =
        summary.workspace.owned().or(transcript.cwd.clone()).or_else(|| listed_cwd(source, &id));
    details.model = transcript.model.clone().or_else(|| last_model(&beside("task_metadata.json")));
    if let Some(id) = summary.parent_task_id.owned() {
        details.set_spawner(id);
    }
    transcript.write(&mut chat, reading);
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Summary<'a> {
    id: Text<'a>,
    #[serde(alias = "cwdOnTaskInitialization")]
    workspace: Text<'a>,
    parent_task_id: Text<'a>,
}

/// The working folder according to the task lists. A last resort, since it parses every task's
/// entry.
fn listed_cwd(source: &Path, id: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Index<'a> {
        entries: Vec<Summary<'a>>,
    }

    let tasks = source.ancestors().nth(2)?;
    let lists = [tasks.with_file_name("state").join("taskHistory.json"), tasks.join("_index.json")];
    lists.iter().find_map(|path| {
        let list = json::read_document(path).ok()?;
        let summaries = serde_json::from_str(&list).map(|index: Index| index.entries);
        let summaries = summaries.or_else(|_| serde_json::from_str(&list)).ok()?;
        summaries.iter().find(|summary| &*summary.id == id)?.workspace.owned()
    })
}

fn last_model(metadata: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(bound = "'de: 'a")]
    struct Metadata<'a> {
        model_usage: Field<'a, Usage>,
    }

    #[derive(Deserialize)]
    struct Usage {
        model_id: String,
    }

    let metadata: Metadata = serde_json::from_str(metadata).ok()?;
    Some(metadata.model_usage.items().last()?.object()?.model_id.clone())
}

/// An agent that has task folders besides its current format.
pub(in crate::agents) struct WithTasks {
    pub current: &'static dyn Adapter,
    pub tasks: Layout,
}

impl WithTasks {
    fn adapter(&self, source: &Path) -> &dyn Adapter {
        let is_task = source.ends_with(API_HISTORY) || source.ends_with(UI_MESSAGES);
        if is_task { &self.tasks } else { self.current }
    }
}

impl Adapter for WithTasks {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let mut stores =
            [self.current.stores(environment), self.tasks.stores(environment)].concat();
        let mut roots = HashSet::new();
        stores.retain(|store| roots.insert(store.root.clone()));
        stores
    }

    fn variables(&self) -> Vec<&'static str> {
        [self.current.variables(), self.tasks.variables()].concat()
    }

    fn scan(&self, store: &Store) -> Scan {
        match store.files {
            FILES => self.tasks.scan(store),
            // A folder from the settings may be of either kind.
            [] if store.root.is_dir() => self.current.scan(store).and(self.tasks.scan(store)),
            _ => self.current.scan(store),
        }
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        self.adapter(source).read(source, reading)
    }

    fn resume(&self, target: Target, environment: &Environment) -> Option<Launch> {
        let is_in_editor = target.store.iter().any(|folder| folder == "globalStorage");
        self.adapter(target.source).resume(target, environment).filter(|_| !is_in_editor)
    }

    fn deletion(&self, target: Target, environment: &Environment) -> Deletion {
        self.adapter(target.source).deletion(target, environment)
    }
}
