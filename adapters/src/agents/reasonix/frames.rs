//! The event log of Reasonix 1.x. Each frame is `RX4F`, two sizes and a compressed JSON record. An
//! event is applied only after the record that ends its batch.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Transcript, describe};
use crate::formats::chat::Chat;
use crate::formats::json::{self, Field, MAX_RECORD_BYTES, RawWithId, Text};
use crate::formats::jsonl;
use crate::formats::paths::folder_name;
use crate::{ReadError, Reading, Role, TitleRank};

pub(super) const EVENTS: &str = "events.frames";
pub(super) const HEADER: &str = "header.json";

pub(super) fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let folder = source.parent().unwrap_or(source);
    let history = replay(source, &folder.with_file_name(".content-v1").join("objects"), reading)?;

    let mut chat = Chat::new(&folder_name(source, 1));
    for side_file in [HEADER, "manifest.json"] {
        describe(&mut chat, &folder.join(side_file), reading)?;
    }
    let details = chat.details(reading);
    details.offer_title(TitleRank::Given, &history.title);
    details.model = history.model;
    let mut transcript = Transcript { chat, time: None, active: true };
    let mut summaries = history.summaries.into_iter().peekable();
    for (position, Entry { message, time, active }) in history.messages.into_iter().enumerate() {
        (transcript.time, transcript.active) = (time, active);
        jsonl::read_embedded(message.json.get(), &mut transcript, reading);
        while let Some((_, summary)) = summaries.next_if(|(after, _)| *after <= position + 1) {
            transcript.chat.at(time, reading).say(Role::Summary, &summary);
        }
    }
    Ok(())
}

fn replay(source: &Path, objects: &Path, reading: &mut Reading) -> Result<History, ReadError> {
    let mut input = BufReader::new(File::open(source)?);
    let (mut history, mut batch, mut time) = (History::default(), Vec::new(), None);
    loop {
        let frame = match next_frame(&mut input) {
            Ok(frame) => frame,
            // The last frame may still be being written.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(history),
            Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
            Err(_) => {
                reading.skip("a frame is corrupt");
                return Ok(history);
            }
        };
        match serde_json::from_str::<Record>(&json::repair(&frame)) {
            Ok(record) if &*record.record_type == "batch/begin" => {
                batch.clear();
                time = record.created_at.time(reading.environment);
            }
            Ok(record) if &*record.record_type == "batch/end" => {
                for event in batch.drain(..) {
                    history
                        .apply(&event, time, objects)
                        .unwrap_or_else(|error| reading.skip(error));
                }
            }
            Ok(record) => batch.extend(record.event),
            Err(error) => reading.skip(json::cause(&error)),
        }
    }
}

fn next_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = [[0; 4]; 3];
    input.read_exact(header.as_flattened_mut())?;
    let [magic, compressed, raw] = header;
    let [compressed, raw] = [compressed, raw].map(u32::from_be_bytes);
    if &magic != b"RX4F" || u64::from(compressed.max(raw)) > MAX_RECORD_BYTES {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut frame = vec![0; compressed as usize];
    input.read_exact(&mut frame)?;
    zstd::bulk::decompress(&frame, raw as usize)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Record<'a> {
    record_type: Text<'a>,
    created_at: Field<'a>,
    event: Option<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    kind: String,
    /// JSON in base64. A large payload is in the file that `payload_ref` names instead.
    payload: Option<String>,
    payload_ref: Option<Object>,
}

#[derive(Deserialize)]
struct Object {
    digest: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    message: Option<RawWithId>,
    messages: Option<Vec<RawWithId>>,
    message_ids: Vec<String>,
    title: String,
    model_ref: Option<String>,
}

impl Event {
    fn payload(&self, objects: &Path) -> Result<Payload, ReadError> {
        let invalid = || ReadError::Format("an event has no valid payload".to_owned());
        let bytes = match &self.payload_ref {
            Some(Object { digest })
                if digest.len() == 64 && digest.bytes().all(|it| it.is_ascii_hexdigit()) =>
            {
                json::read_file(&objects.join(&digest[..2]).join(&digest[2..4]).join(digest))?
            }
            _ => self.payload.as_ref().and_then(|payload| BASE64_STANDARD.decode(payload).ok()),
        };
        Ok(serde_json::from_str(&json::repair(&bytes.ok_or_else(invalid)?))?)
    }
}

#[derive(Default)]
struct History {
    messages: Vec<Entry>,
    /// Each with the number of messages before it.
    summaries: Vec<(usize, String)>,
    title: String,
    model: Option<String>,
}

struct Entry {
    message: RawWithId,
    time: Option<Timestamp>,
    active: bool,
}

impl History {
    fn upsert(&mut self, message: RawWithId, time: Option<Timestamp>) {
        match self
            .messages
            .iter_mut()
            .rfind(|it| it.message.id == message.id && !message.id.is_empty())
        {
            Some(known) => (known.message, known.active) = (message, true),
            None => self.messages.push(Entry { message, time, active: true }),
        }
    }

    fn apply(
        &mut self,
        event: &Event,
        time: Option<Timestamp>,
        objects: &Path,
    ) -> Result<(), ReadError> {
        let payload = || event.payload(objects);
        match &*event.kind {
            "message/complete" => {
                self.messages.extend(payload()?.message.map(|message| Entry {
                    message,
                    time,
                    active: true,
                }));
            }
            "message/upsert" => payload()?.message.into_iter().for_each(|it| self.upsert(it, time)),
            "message/retract" => {
                let retracted = payload()?.message_ids;
                self.messages
                    .iter_mut()
                    .for_each(|it| it.active &= !retracted.contains(&it.message.id));
            }
            "history/replace" | "legacy/import" => {
                let messages = payload()?.messages.unwrap_or_default();
                self.messages.iter_mut().for_each(|it| it.active = false);
                messages.into_iter().for_each(|it| self.upsert(it, time));
            }
            // A compaction changes only what the model is sent.
            "model/context-replace" => {
                let sent = payload()?.messages.unwrap_or_default();
                let summary = sent
                    .iter()
                    .rev()
                    .find_map(|it| summary_in(json::value(it.json.get())["content"].as_str()?));
                self.summaries.extend(summary.map(|summary| (self.messages.len(), summary)));
                self.summaries.dedup_by(|later, earlier| later.1 == earlier.1);
            }
            "session/title" => self.title = payload()?.title,
            "session/config" => self.model = payload()?.model_ref.or(self.model.take()),
            _ => {}
        }
        Ok(())
    }
}

fn summary_in(content: &str) -> Option<String> {
    Some(
        content
            .strip_prefix("<compaction-summary>")?
            .trim_end()
            .trim_end_matches("</compaction-summary>")
            .trim()
            .to_owned(),
    )
}
