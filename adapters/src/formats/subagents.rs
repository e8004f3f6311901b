//! Sessions that another session started.

use std::path::Path;

use super::paths::folder_name;
use crate::{Details, Kind, Parent, Relation};

impl Details {
    pub(crate) fn set_spawner(&mut self, id: impl Into<String>) {
        self.kind = Some(Kind::Subagent);
        self.parent = Some(Parent { id: id.into(), relation: Relation::Subagent });
    }
}

/// What the path tells if it is `<parent>/<subagents>/..`, with `subagents` lying `levels` above.
pub(crate) fn subagent_details(file: &Path, levels: usize, subagents: &str) -> Details {
    let mut details = Details::default();
    if folder_name(file, levels) == subagents {
        details.set_spawner(folder_name(file, levels + 1));
    }
    details
}
