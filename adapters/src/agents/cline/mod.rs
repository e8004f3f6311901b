//! Cline and Roo Code, a fork of Cline's editor extension. Cline's CLI has used [`sessions`] since
//! version 3. Earlier versions and the editor extensions use [`tasks`].

mod results;
mod sessions;
pub(super) mod tasks;
mod transcript;
mod usage;
mod xml;

use self::tasks::WithTasks;
use crate::layout::{Layout, StoreLocation};

pub(super) static CLINE: WithTasks = WithTasks {
    current: &Layout {
        refine: sessions::with_manifests,
        resume: Some("cline --id {id}"),
        ..Layout::new(
            &[StoreLocation {
                variables: &[
                    "DEJA_CLINE_ROOT",
                    "CLINE_SESSION_DATA_DIR",
                    "CLINE_DATA_DIR/sessions",
                    "CLINE_DIR/data/sessions",
                ],
                usual: &["~/.cline/data/sessions"],
                files: &["*/*.messages.json"],
            }],
            sessions::read,
        )
    },
    tasks: Layout {
        resume: Some("cline --taskId {id}"),
        ..tasks::layout(&[
            StoreLocation {
                variables: &[
                    "DEJA_CLINE_ROOTS/tasks",
                    "CLINE_DATA_DIR/tasks",
                    "CLINE_DIR/data/tasks",
                ],
                usual: &["~/.cline/data/tasks"],
                files: tasks::FILES,
            },
            StoreLocation {
                variables: &["DEJA_CLINE_ROOTS/tasks"],
                usual: &["<editors>/globalStorage/saoudrizwan.claude-dev/tasks"],
                files: tasks::FILES,
            },
        ])
    },
};

pub(super) static ROO: Layout = Layout {
    resume: Some("roo --session-id {id}"),
    can_resume: |source| source.iter().any(|folder| folder == ".vscode-mock"),
    ..tasks::layout(&[
        StoreLocation {
            variables: &["DEJA_ROO_ROOTS/tasks"],
            usual: &["<editors>/globalStorage/rooveterinaryinc.roo-cline/tasks"],
            files: tasks::FILES,
        },
        StoreLocation {
            variables: &["DEJA_ROO_CLI_ROOT/tasks"],
            usual: &["~/.vscode-mock/global-storage/tasks"],
            files: tasks::FILES,
        },
    ])
};
