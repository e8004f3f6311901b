//! Agents that write Claude Code's transcripts in a `projects` folder of their own.

use std::mem;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::layout::{self, Owner};
use super::transcript;
use crate::formats::json::{self, Field, Text};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Parent, ReadError, Reading, Relation, Scan, Source, Store, TitleRank};

pub(crate) static OPENCLAUDE: Layout = fork(
    &[StoreLocation {
        variables: &["OPENCLAUDE_CONFIG_DIR/projects"],
        usual: &["~/.openclaude/projects"],
        files: &[],
    }],
    transcript::read,
);

pub(crate) static IFLOW: Layout = fork(
    &[StoreLocation { variables: &[], usual: &["~/.iflow/projects"], files: &[] }],
    transcript::read_streamed,
);

pub(crate) static CHERRY_STUDIO: Layout = Layout {
    delete: Removal::InAgent,
    ..fork(
        &[StoreLocation {
            variables: &["DEJA_CHERRYSTUDIO_ROOTS"],
            usual: &[
                "<config>/CherryStudio/Data/Agents/.claude/projects",
                "<config>/CherryStudio/.claude/projects",
            ],
            files: &[],
        }],
        transcript::read_streamed,
    )
};

pub(crate) static QODER: Layout = Layout {
    refine: scan_qoder,
    ..fork(
        &[StoreLocation {
            variables: &["DEJA_QODER_ROOT/projects"],
            usual: &[
                "~/.qoder/projects",
                "~/.qoderwork/projects",
                "<config>/Qoder/SharedClientCache/cli/projects",
            ],
            files: &[],
        }],
        read_qoder,
    )
};

/// Each task is a file `local_<uuid>.json` beside a folder of that name, which is Claude Code's home.
pub(crate) static COWORK: Layout = Layout {
    refine: scan_cowork,
    ..Layout::new(
        &[StoreLocation {
            variables: &[],
            usual: &[
                "<config>/Claude/local-agent-mode-sessions",
                "<localappdata>/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/local-agent-mode-sessions",
            ],
            files: &["*/*/local_*.json"],
        }],
        read_cowork,
    )
};

const fn fork(
    places: &'static [StoreLocation],
    read: fn(&Path, &mut Reading) -> Result<(), ReadError>,
) -> Layout {
    Layout {
        refine: |store, _| layout::scan(&store.root),
        delete: Removal::File,
        ..Layout::new(places, read)
    }
}

fn qoder_side_file(transcript: &Path) -> PathBuf {
    transcript.with_file_name(format!("{}-session.json", stem(transcript)))
}

fn scan_qoder(store: &Store, _: Scan) -> Scan {
    let mut scan = layout::scan(&store.root);
    for source in &mut scan.sources {
        source.add_companion(&qoder_side_file(&source.path));
    }
    scan
}

fn read_qoder(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound = "'de: 'a")]
    struct About<'a> {
        title: Text<'a>,
        working_dir: Text<'a>,
        parent_session_id: Text<'a>,
        fork_from: Text<'a>,
    }

    let mut session = transcript::read_session(path, None, reading)?;
    let text = json::read_document(&qoder_side_file(path)).unwrap_or_default();
    let about: About = serde_json::from_str(&text).unwrap_or_default();
    let details = session.details(reading);
    details.offer_title(TitleRank::Given, &about.title);
    update(&mut details.cwd, &about.working_dir);
    if let Some(id) = about.fork_from.owned() {
        details.parent = Some(Parent { id, relation: Relation::Fork });
    } else if let Some(id) = about.parent_session_id.owned() {
        details.set_spawner(id);
    }
    Ok(())
}

/// Goes from the tasks straight to their transcripts, past the files that they produced.
fn scan_cowork(_: &Store, mut tasks: Scan) -> Scan {
    let transcripts = |task: Source| {
        let mut scan = layout::scan(&task.path.with_extension("").join(".claude/projects"));
        scan.sources.iter_mut().for_each(|transcript| transcript.absorb(&task));
        scan
    };
    mem::take(&mut tasks.sources).into_iter().map(transcripts).fold(tasks, Scan::and)
}

fn read_cowork(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
    struct Task<'a> {
        title: Text<'a>,
        user_selected_folders: Field<'a>,
    }

    let mut session = transcript::read_session(path, None, reading)?;
    let home = path.ancestors().find(|folder| folder.ends_with(".claude")).and_then(Path::parent);
    let text = home.and_then(|home| json::read_document(&home.with_added_extension("json")).ok());
    let task: Task =
        text.as_deref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let details = session.details(reading);
    if let Some(Owner::Session(_)) = Owner::of(path) {
        details.offer_title(TitleRank::Given, &task.title);
    }
    // The transcript's own folder may lie in a virtual machine.
    let folder = task.user_selected_folders.items().first().and_then(Field::text);
    update(&mut details.cwd, folder.unwrap_or_default());
    Ok(())
}
