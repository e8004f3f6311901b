//! `sessions/<uuid>.jsonl`, with the keys in `sessions.json` beside it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use super::{SessionInfo, database, started};
use crate::agents::pi::SessionEntry;
use crate::formats::json::{self, Field, Text};
use crate::formats::paths::name;
use crate::{Environment, ReadError, Reading, dated_id};

const MAX_HEADER_BYTES: u64 = 64 << 10;

type Index<'a> = BTreeMap<String, Field<'a, IndexEntry<'a>>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct IndexEntry<'a> {
    session_id: Text<'a>,
    label: Text<'a>,
    display_name: Text<'a>,
    last_channel: Text<'a>,
    spawned_by: Text<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrajectoryEvent {
    session_key: String,
}

/// `sessions.json` is not in `companions`: it changes with every turn of any session, so all
/// sessions would be read again each time.
pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let environment = reading.environment;
    let header = first_line(source).unwrap_or_default();
    let stem = name(source).split('.').next().unwrap_or_default();
    let uuid =
        serde_json::from_str::<SessionEntry>(&header).ok().and_then(|header| header.id.owned());
    let uuid = uuid.as_deref().unwrap_or(stem);
    // OpenClaw keeps a file after importing it into the database. Read only the database's copy.
    if source.ancestors().nth(2).is_some_and(|agent| database::holds(agent, uuid, environment)) {
        return Ok(());
    }
    let info =
        info_from_index(source, uuid, environment).or_else(|| info_from_trajectory(source, stem));
    let id = match &info {
        Some(info) => dated_id(&info.key, started(&header, environment)),
        None => uuid.to_owned(),
    };
    let info = info.unwrap_or_default();
    let mut transcript = info.transcript(&id, reading);
    transcript.read(source, reading)?;
    // Set the details again, because restoring a bookmark discards those set before.
    info.describe(transcript.chat().details(reading));
    Ok(())
}

fn info_from_index(source: &Path, uuid: &str, environment: &Environment) -> Option<SessionInfo> {
    let document = json::read_document(&source.with_file_name("sessions.json")).ok()?;
    let index: Index = serde_json::from_str(&document).ok()?;
    let (key, entry) = index.iter().find_map(|(key, entry)| {
        Some((key, entry.object().filter(|entry| &*entry.session_id == uuid)?))
    })?;
    let start_of = |key: &str| {
        let uuid = index.get(key)?.object()?.session_id.given().filter(|it| !it.contains('/'))?;
        started(&first_line(&source.with_file_name(format!("{uuid}.jsonl")))?, environment)
    };
    Some(SessionInfo {
        key: key.clone(),
        title: entry.label.owned().or(entry.display_name.owned()),
        channel: entry.last_channel.owned(),
        archived: None,
        spawned_by: entry.spawned_by.given().map(|key| dated_id(key, start_of(key))),
    })
}

/// After a reset, only the trajectory file still records a transcript's key.
fn info_from_trajectory(source: &Path, stem: &str) -> Option<SessionInfo> {
    let line = first_line(&source.with_file_name(format!("{stem}.trajectory.jsonl")))?;
    let event: TrajectoryEvent = serde_json::from_str(&line).ok()?;
    Some(SessionInfo { key: event.session_key, ..SessionInfo::default() })
}

fn first_line(path: &Path) -> Option<String> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let line = BufReader::new(file.take(MAX_HEADER_BYTES)).split(b'\n').next()?.ok()?;
    Some(json::repair(&line).into_owned())
}
