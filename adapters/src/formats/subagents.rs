//! Sessions that another session started.

use std::path::Path;

use super::paths::folder_name;
use crate::{Details, Kind, Parent, Relation};

impl Details {
    /// Marks the session as a subagent of the session with this id.
    pub(crate) fn set_spawner(&mut self, id: impl Into<String>) {
        self.kind = Some(Kind::Subagent);
        self.parent = Some(Parent { id: id.into(), relation: Relation::Subagent });
    }
}

/// Details that mark the session as a subagent, if the folder `levels` above `file` is named
/// `subagents`. The name of the folder above that one is the parent's id.
pub(crate) fn subagent_details(file: &Path, levels: usize, subagents: &str) -> Details {
    let mut details = Details::default();
    if folder_name(file, levels) == subagents {
        details.set_spawner(folder_name(file, levels + 1));
    }
    details
}
