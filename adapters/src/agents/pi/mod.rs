//! pi and its forks: a JSON Lines file for each session, `<project>/<time>_<id>.jsonl`, with a
//! `session` header and then one entry a line.

mod conversation;
mod omp;
mod record;
mod transcript;

use std::path::Path;

pub(super) use self::conversation::{Conversation, Entry};
pub(super) use self::omp::Omp;
pub(super) use self::record::{AgentMessage, SessionEntry};
pub(super) use self::transcript::{Transcript, add_to_tree};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{ReadError, Reading, Scan, Store};

const PROJECTS: &[&str] = &["*.jsonl", "*/*.jsonl"];
/// Subagents lie in a folder that is named after their session's file.
const WITH_SUBAGENTS: &[&str] = &["**/*.jsonl"];

pub(super) static PI: Layout = Layout {
    refine: without_omp,
    ..family(
        &[
            StoreLocation {
                variables: &["DEJA_PI_ROOT", "PI_CODING_AGENT_DIR/sessions"],
                usual: &["~/.pi/agent/sessions"],
                files: PROJECTS,
            },
            StoreLocation {
                variables: &["PI_CODING_AGENT_SESSION_DIR"],
                usual: &[],
                files: PROJECTS,
            },
        ],
        Some("pi --session {id}"),
    )
};

pub(super) static PRIME: Layout = family(
    &[
        StoreLocation {
            variables: &[
                "DEJA_PRIME_ROOT",
                "PRIME_AGENT_SESSION_DIR",
                "PRIME_AGENT_CODING_AGENT_SESSION_DIR",
                "PRIME_AGENT_CODING_AGENT_DIR/sessions",
            ],
            usual: &["~/.prime/agent/sessions"],
            files: &["*.jsonl"],
        },
        StoreLocation {
            variables: &["PRIME_AGENT_CODING_AGENT_DIR/session-artifacts"],
            usual: &["~/.prime/agent/session-artifacts"],
            // Ids are hexadecimal, unlike `semantic-edges.jsonl`.
            files: &["**/sub-*/[0-9a-f]*.jsonl"],
        },
    ],
    Some("prime-agent --resume {id}"),
);

pub(super) static SENPI: Layout = family(
    &[StoreLocation {
        variables: &["DEJA_SENPI_ROOT", "SENPI_CODING_AGENT_DIR/sessions"],
        usual: &["~/.senpi/agent/sessions"],
        files: PROJECTS,
    }],
    Some("senpi --session {id}"),
);

pub(super) static OMO: Layout = family(
    &[StoreLocation {
        variables: &[],
        usual: &["~/.omo/agent/sessions", "~/.omo/sessions"],
        files: PROJECTS,
    }],
    Some("omo --session {id}"),
);

pub(super) static STEPCODE: Layout = family(
    &[StoreLocation {
        variables: &["STEP_CODING_AGENT_DIR/sessions"],
        usual: &["~/.stepcode/agent/sessions"],
        files: PROJECTS,
    }],
    None,
);

pub(super) static GJC: Layout = family(
    &[StoreLocation {
        variables: &["DEJA_GJC_ROOT", "GJC_CODING_AGENT_DIR/sessions"],
        usual: &["~/.gjc/agent/sessions"],
        files: WITH_SUBAGENTS,
    }],
    Some("gjc --resume {id}"),
);

pub(super) static KIMCHI: Layout = family(
    &[StoreLocation {
        variables: &["DEJA_KIMCHI_ROOT", "KIMCHI_CODING_AGENT_DIR/sessions"],
        usual: &["<xdg-config>/kimchi/harness/sessions"],
        files: WITH_SUBAGENTS,
    }],
    Some("kimchi --session {id}"),
);

const fn family(locations: &'static [StoreLocation], resume: Option<&'static str>) -> Layout {
    Layout { resume, delete: Removal::File, ..Layout::new(locations, read) }
}

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    Transcript::of_file(source).read(source, reading)
}

/// Drops omp's sessions, since omp also uses `PI_CODING_AGENT_DIR`. Its project folders start with
/// one dash, and pi's with two.
fn without_omp(store: &Store, mut scan: Scan) -> Scan {
    let is_omps = |path: &Path| {
        let below = path.strip_prefix(&store.root).unwrap_or(path).to_string_lossy();
        below.starts_with('-') && !below.starts_with("--")
    };
    if store.named_by.is_none() {
        scan.sources.retain(|source| !is_omps(&source.path));
    }
    scan
}
