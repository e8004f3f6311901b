//! The notes that people wrote with deja-vu's `remember` and `promote`. They keep deja-vu's ids, so
//! that its tombstones apply to them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::formats::json::{Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::{
    Adapter, Deletion, Environment, Kind, Launch, Message, NoteState, Parent, ReadError, Reading,
    Relation, Role, Scan, Store, Target, TitleRank,
};

const VARIABLE: &str = "DEJA_NOTES_FILE";

pub(super) struct Notes;

impl Adapter for Notes {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let usual =
            || environment.xdg_folder("XDG_DATA_HOME", ".local/share").join("deja/notes.jsonl");
        vec![Store::named(VARIABLE, environment).unwrap_or_else(|| Store::usual(usual()))]
    }

    fn variables(&self) -> Vec<&'static str> {
        vec![VARIABLE]
    }

    fn scan(&self, store: &Store) -> Scan {
        Scan::file(store.root.clone())
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        let mut notebook = Notebook::default();
        jsonl::read(source, &mut notebook, reading)?;
        for (id, note) in notebook.promoted {
            reading.push(&id, note);
        }
        Ok(())
    }

    fn resume(&self, _: Target, _: &Environment) -> Option<Launch> {
        None
    }

    fn deletion(&self, _: Target, _: &Environment) -> Deletion {
        Deletion::EditSource
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Note<'a> {
    ts: Field<'a>,
    project: Text<'a>,
    text: Text<'a>,
    tags: Field<'a>,
    kind: Text<'a>,
    session: Text<'a>,
    state: Text<'a>,
    title: Text<'a>,
}

#[derive(Default)]
struct Notebook {
    /// If several notes were promoted from one session, only the last is kept.
    promoted: BTreeMap<String, Message>,
}

impl Format for Notebook {
    type Record<'a> = Note<'a>;
    type State = ();

    fn take(&mut self, note: Note, reading: &mut Reading) -> serde_json::Result<()> {
        let Some(time) = note.ts.time(reading.environment) else {
            reading.skip("a note's `ts` is not a time");
            return Ok(());
        };
        if note.text.trim().is_empty() {
            return Ok(());
        }
        let tags = note.tags.items().iter().filter_map(Field::text);
        let text = tags.fold(note.text.to_owned(), |text, tag| format!("{text} #{tag}"));
        let message = |text| Message::new(Role::User, text).at(Some(time));
        let project = note.project.given().unwrap_or("notes");
        let promoted_from = note.session.given().filter(|_| &*note.kind == "promoted");
        let id = match promoted_from {
            Some(session) => format!("deja-note-{}", session.replace(':', "-")),
            None => format!(
                "deja-{}-{project}",
                reading.environment.time_zone().to_datetime(time).date()
            ),
        };

        let details = reading.details(&id);
        // A note has a project's name in place of a folder.
        details.cwd = Some(project.to_owned());
        details.kind = Some(Kind::Note);
        let Some(session) = promoted_from else {
            reading.push(&id, message(text));
            return Ok(());
        };
        let state: NoteState = note.state.parse().unwrap_or_default();
        if let Some(title) = note.title.given() {
            details.offer_title(TitleRank::Given, &state.prefixed_to(title));
        }
        details.parent = Some(Parent { id: session.to_owned(), relation: Relation::Note });
        self.promoted.insert(id, message(state.prefixed_to(&text)));
        Ok(())
    }
}
