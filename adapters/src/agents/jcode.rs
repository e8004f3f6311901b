//! jcode: a JSON snapshot of each session, and a journal of what was added since.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use crate::formats::anthropic::{Content, Usage, speaker, without_reminders};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, Text};
use crate::formats::jsonl::{self, Format};
use crate::formats::lazy_session::update;
use crate::formats::paths::stem;
use crate::layout::{Layout, Removal, StoreLocation, without_side_files};
use crate::{Parent, ReadError, Reading, Relation, Role, TitleRank};

pub(super) static JCODE: Layout = Layout {
    companions: &["{stem}.journal.jsonl"],
    refine: without_side_files,
    resume: Some("jcode --resume {id}"),
    delete: Removal::File,
    ..Layout::new(
        &[StoreLocation {
            variables: &["JCODE_HOME/sessions"],
            usual: &["~/.jcode/sessions"],
            files: &["*.json"],
        }],
        read,
    )
};

/// A snapshot, or a line of the journal, which has the snapshot's other fields in `meta`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    meta: Field<'a, Record<'a>>,
    parent_id: Text<'a>,
    title: Text<'a>,
    custom_title: Text<'a>,
    working_dir: Text<'a>,
    model: Text<'a>,
    created_at: Field<'a>,
    updated_at: Field<'a>,
    #[serde(alias = "append_messages")]
    messages: Field<'a, RawMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RawMessage<'a> {
    id: Text<'a>,
    role: Text<'a>,
    /// Set on what the system or a background task wrote.
    display_role: Text<'a>,
    timestamp: Field<'a>,
    content: Content<'a>,
    token_usage: Field<'a, Usage>,
}

fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let mut session = Session { chat: Chat::new(&stem(path)), seen: HashSet::new() };
    session.take(serde_json::from_str(&json::read_document(path)?)?, reading)?;
    let journal = path.with_extension("journal.jsonl");
    if journal.is_file() { jsonl::read(&journal, &mut session, reading) } else { Ok(()) }
}

struct Session {
    chat: Chat,
    /// The journal may repeat the end of the snapshot.
    seen: HashSet<String>,
}

impl Format for Session {
    type Record<'a> = Record<'a>;
    type State = ();

    fn take(&mut self, record: Record, reading: &mut Reading) -> serde_json::Result<()> {
        let environment = reading.environment;
        let meta = record.meta.object().unwrap_or(&record);
        let details = self.chat.details(reading);
        details.offer_title(TitleRank::Generated, &meta.title);
        details.offer_title(TitleRank::Given, &meta.custom_title);
        update(&mut details.model, &meta.model);
        details.cwd = details.cwd.take().or(meta.working_dir.owned());
        details.started = details.started.or(meta.created_at.time(environment));
        details.updated = details.updated.max(meta.updated_at.time(environment));
        if let Some(id) = meta.parent_id.owned() {
            details.parent = Some(Parent { id, relation: Relation::Fork });
        }

        for message in record.messages.objects() {
            let is_new = message.id.owned().is_none_or(|id| self.seen.insert(id));
            let role = speaker(&message.role)
                .filter(|_| message.display_role.is_empty())
                .unwrap_or(Role::Context);
            if is_new {
                let mut turn = self.chat.at(message.timestamp.time(environment), reading);
                turn.add_tokens(message.token_usage.object().map(Usage::usage).unwrap_or_default());
                if let Err(error) = turn.blocks(role, &message.content, without_reminders) {
                    reading.skip(json::cause(&error));
                }
            }
        }
        Ok(())
    }
}
