//! `session_index.jsonl`, which gains a line whenever a thread is named.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::formats::json::Text;
use crate::formats::jsonl::{self, Format};
use crate::{Label, Labelled, ReadError, Reading, Title, TitleRank};

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut titles = LatestTitles::default();
    jsonl::read(path, &mut titles, reading)?;
    for (id, text) in titles.0 {
        let title = Title { rank: TitleRank::Given, text };
        reading.label(Label { of: Labelled::Session(id), title });
    }
    Ok(())
}

/// Leaves no bookmark, so that a thread restored after its line was read still gets its title.
#[derive(Default)]
struct LatestTitles(BTreeMap<String, String>);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Naming<'a> {
    id: Text<'a>,
    thread_name: Text<'a>,
}

impl Format for LatestTitles {
    type Record<'a> = Naming<'a>;
    type State = ();

    fn take(&mut self, naming: Naming, _: &mut Reading) -> serde_json::Result<()> {
        let name = naming.thread_name.trim();
        if !name.is_empty() {
            self.0.insert(naming.id.to_owned(), name.to_owned());
        }
        Ok(())
    }
}
