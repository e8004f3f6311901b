//! `grok.db` of the community CLI: a row for each message, in the AI SDK's parts.

use std::path::Path;

use serde::Deserialize;

use crate::formats::ai_sdk::{Parts, speaker};
use crate::formats::json;
use crate::formats::records::{self, Record};
use crate::formats::sqlite::Database;
use crate::{ReadError, Reading, Role, TitleRank};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Body<'a> {
    content: Parts<'a>,
}

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let mut database = Database::open(path, environment)?;
    let messages = database.require("messages", &["session_id", "seq", "role", "message_json"])?;
    let list = format!(
        "SELECT {}, extent FROM sessions JOIN {} ON owner = id",
        database.require("sessions", &["id"])?.columns("id, title, cwd_last"),
        records::extents("messages", "session_id", "message_json"),
    );
    let transcript = format!(
        "SELECT {} FROM messages WHERE session_id = ? ORDER BY seq",
        messages.columns("role, message_json, created_at"),
    );
    let sessions = database.records(&list, &[])?;
    records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
        let [id, title, cwd] = session.texts();
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, title);
        details.offer_cwd(cwd);
        for row in database.records(&transcript, &[id])? {
            let ([role, body], [_, _, time]) = (row.texts(), row.cells());
            let body = json::repair(body.as_bytes());
            let Some(Body { content }) = records::parse(&body, reading) else { continue };
            if let Some(role) = speaker(role).or(chat.has_begun().then_some(Role::Context)) {
                content.write(&mut chat.at(time.time(environment), reading), role, str::trim);
            }
        }
        Ok(())
    })
}
