//! What two dejas say to each other over SSH: lines of the export format, between lines that say
//! where a batch starts and that it is stored.
//!
//! The one that was called sends first. Each side keeps track of what the other has, and both start
//! over if they disagree about the last batch.

use std::io::{BufRead, Read, Write};

use anyhow::{Context as _, Result, bail};
use deja_adapters::SessionKey;
use serde::{Deserialize, Serialize};

use super::link::{Batch, Link, Synced};
use super::record::FORMAT_VERSION;
use super::{BATCH_BYTES, LONGEST_RECORD, refuse_newer};
use crate::common::advice::Advice;
use crate::common::files::LockTimeout;
use crate::common::wording::counted;
use crate::model::{ForgetEvent, Toggle};
use crate::refresh::Context;

/// How many lines a login script may print before deja's first line.
const MOST_NOISE: usize = 1000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Hello {
        format_version: u32,
        #[serde(default)]
        machine_id: String,
    },
    /// Where this side believes that the last sync ended.
    #[serde(rename = "place")]
    Position {
        token: Option<i64>,
        offered: Option<i64>,
    },
    /// So many records follow.
    Batch {
        token: i64,
        #[serde(rename = "verdicts")]
        events: Vec<EventRecord>,
        records: usize,
    },
    Stored,
    /// This side has no more to send.
    Over,
}

#[derive(Serialize, Deserialize)]
struct EventRecord {
    agent: String,
    key: SessionKey,
    number: Toggle,
    is_fresh: bool,
}

impl From<&ForgetEvent> for EventRecord {
    fn from(event: &ForgetEvent) -> Self {
        let ForgetEvent { agent, key, forgotten, is_unsent } = event.clone();
        Self { agent, key, number: forgotten, is_fresh: is_unsent }
    }
}

impl From<EventRecord> for ForgetEvent {
    fn from(EventRecord { agent, key, number, is_fresh }: EventRecord) -> Self {
        Self { agent, key, forgotten: number, is_unsent: is_fresh }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the connection ended early")]
pub(super) struct HungUp;

pub(super) struct Connection<'a> {
    context: Context<'a>,
    from: &'a mut dyn BufRead,
    to: &'a mut dyn Write,
}

/// The part of the deja that was called.
pub fn answer(context: Context, from: &mut dyn BufRead, to: &mut dyn Write) -> Result<()> {
    let mut connection = Connection::new(context, from, to);
    let machine = connection.greet()?;
    // A dry run has heard enough.
    if connection.from.fill_buf()?.is_empty() {
        return Ok(());
    }
    context
        .refresh(LockTimeout::Never)?
        .require_current()?
        .problems
        .iter()
        .for_each(|it| context.progress.remark(&it.to_string()));
    let mut link = connection.link(&machine)?;
    connection.send(&mut link)?;
    context.settling(|| connection.receive(&mut link))?;
    link.synced.problems.iter().for_each(|problem| context.progress.remark(problem));
    connection.say(&Line::Over)
}

impl<'a> Connection<'a> {
    pub fn new(context: Context<'a>, from: &'a mut dyn BufRead, to: &'a mut dyn Write) -> Self {
        Self { context, from, to }
    }

    /// Returns the id of the other machine.
    pub fn greet(&mut self) -> Result<String> {
        let own_id = self.context.archive.this_machine()?.id;
        self.say(&Line::Hello { format_version: FORMAT_VERSION, machine_id: own_id.clone() })?;
        for _ in 0..MOST_NOISE {
            let line = self.read(BATCH_BYTES)?;
            let hello =
                line.rfind(r#"{"hello":"#).map(|start| serde_json::from_str(&line[start..]));
            if let Some(Ok(Line::Hello { format_version, machine_id })) = hello {
                refuse_newer("the deja at the other end", format_version)?;
                if format_version < FORMAT_VERSION {
                    bail!(
                        Advice::new(
                            "the deja at the other end is older, and could not keep all that this \
                             one sends"
                        )
                        .hint("upgrade deja there")
                    );
                }
                if machine_id == own_id {
                    bail!(
                        Advice::new(
                            "both ends have the same archive, or one has a copy of the other's"
                        )
                        .hint(
                            "to make a copy a machine of its own, export it, move it away, and \
                             import that"
                        )
                    );
                }
                return Ok(machine_id);
            }
        }
        bail!("what answers is not deja")
    }

    /// The part of the deja that called.
    pub fn lead(&mut self, machine: &str, pushes: bool) -> Result<Synced> {
        let (context, mut link) = (self.context, self.link(machine)?);
        link.sends = pushes;
        context.settling(|| {
            self.receive(&mut link)?;
            if pushes { self.send(&mut link) } else { self.say(&Line::Over) }
        })?;
        // It comes once the other side's index has followed.
        let Line::Over = self.hear()? else { return out_of_turn() };
        let waiting = if pushes { 0 } else { context.archive.unsent_forget_events()?.len() };
        if waiting > 0 {
            let forgets = counted(waiting, "forget");
            context.progress.remark(&format!(
                "it has not been told of {forgets}; add --both to send changes too"
            ));
        }
        Ok(link.synced)
    }

    fn link(&mut self, machine: &str) -> Result<Link<'a>> {
        let mut link = Link::open(self.context, machine)?;
        let ours = link.peer;
        self.say(&Line::Position { token: ours.token, offered: ours.offered })?;
        let Line::Position { token, offered } = self.hear()? else { return out_of_turn() };
        // A batch may have arrived though its sender never heard so.
        let ours_arrived = token.is_some() && token == ours.offered;
        let theirs_arrived = offered.is_some() && offered == ours.token;
        if ours_arrived {
            link.remember(|peer| peer.token = token)?;
        } else if token != ours.token && !theirs_arrived {
            link.start_over()?;
        }
        link.remember(|peer| peer.offered = None)?;
        Ok(link)
    }

    fn send(&mut self, link: &mut Link) -> Result<()> {
        link.send(|link, Batch { token, events, parcels }| {
            link.remember(|peer| peer.offered = Some(*token))?;
            self.say(&Line::Batch {
                token: *token,
                events: events.iter().map(EventRecord::from).collect(),
                records: parcels.len(),
            })?;
            parcels.iter().try_for_each(|parcel| self.write(&parcel.record))?;
            let Line::Stored = self.hear()? else { return out_of_turn() };
            link.remember(|peer| peer.token = peer.offered.take())
        })?;
        self.say(&Line::Over)
    }

    fn receive(&mut self, link: &mut Link) -> Result<()> {
        loop {
            let (token, events, count) = match self.hear()? {
                Line::Batch { token, events, records } => (token, events, records),
                Line::Over => return Ok(()),
                _ => return out_of_turn(),
            };
            let (mut records, mut room) = (Vec::new(), BATCH_BYTES + LONGEST_RECORD);
            for _ in 0..count {
                let record = self.read(room)?;
                room = room.saturating_sub(record.len() + size_of::<String>());
                records.push(record);
            }
            link.receive(
                token,
                &Vec::from_iter(events.into_iter().map(ForgetEvent::from)),
                records,
            )?;
            self.say(&Line::Stored)?;
        }
    }

    fn say(&mut self, line: &Line) -> Result<()> {
        self.write(&serde_json::to_string(line)?)
    }

    fn write(&mut self, line: &str) -> Result<()> {
        Ok(writeln!(self.to, "{line}").and_then(|()| self.to.flush()).map_err(|_| HungUp)?)
    }

    fn hear(&mut self) -> Result<Line> {
        serde_json::from_str(&self.read(LONGEST_RECORD)?)
            .ok()
            .context("the other side's answer is garbled")
    }

    fn read(&mut self, limit: usize) -> Result<String> {
        let mut line = Vec::new();
        self.from.take(limit as u64 + 1).read_until(b'\n', &mut line)?;
        match line.last() {
            _ if line.len() > limit => bail!("the other side sent a message that is too large"),
            Some(b'\n') => Ok(String::from_utf8_lossy(&line).into_owned()),
            _ => Err(HungUp.into()),
        }
    }
}

fn out_of_turn<T>() -> Result<T> {
    bail!("the other side sent an unexpected message")
}
