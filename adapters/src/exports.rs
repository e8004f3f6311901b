//! Other programs' exports, for `deja import`: ChatGPT's, Claude.ai's, Hermes's and deja-vu's.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde::de::{Error, IgnoredAny};

use crate::agents::{chatgpt_export, claude_export, hermes};
use crate::formats::json::{Field, Text};
pub use crate::formats::json_list::{Item, Items};
use crate::{Details, Earlier, Environment, Message, Part, Reading, Role};

/// A whole session.
pub struct Exported {
    pub agent: String,
    pub part: Part,
    /// Its turns are not as deja would read them from the agent, so the two cannot be joined.
    pub is_rough: bool,
}

/// Takes the objects of one file, one by one.
pub struct Exports<'a> {
    environment: &'a Environment,
    hermes: hermes::export::Export<'a>,
    /// By agent and id: deja-vu writes a line for each message.
    deja_vu: BTreeMap<(String, String), Part>,
    /// The id in deja-vu's last line, and those that have lost a line.
    last_id: String,
    spoilt: HashSet<String>,
}

/// The keys that tell the programs apart.
#[derive(Deserialize)]
struct Shape {
    mapping: Option<IgnoredAny>,
    chat_messages: Option<IgnoredAny>,
    messages: Option<IgnoredAny>,
    session_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct DejaVuLine<'a> {
    harness: String,
    session_id: String,
    role: String,
    text: String,
    #[serde(default)]
    project: Text<'a>,
    #[serde(default)]
    time: Field<'a>,
}

impl<'a> Exports<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        let (hermes, deja_vu) = (hermes::export::Export::new(environment), BTreeMap::new());
        Self { environment, hermes, deja_vu, last_id: String::new(), spoilt: HashSet::new() }
    }

    /// Returns the sessions that are now complete. Others wait for [`finish`](Self::finish).
    pub fn take(&mut self, json: &str) -> serde_json::Result<Vec<Exported>> {
        let environment = self.environment;
        match serde_json::from_str(json)? {
            Shape { mapping: Some(_), .. } => gather("chatgpt-export", environment, |reading| {
                chatgpt_export::read_conversation(json, reading)
            }),
            Shape { chat_messages: Some(_), .. } => {
                gather("claude-export", environment, |reading| {
                    claude_export::read_conversation(json, reading)
                })
            }
            Shape { messages: Some(_), .. } => self.hermes.add(json).map(|()| Vec::new()),
            Shape { session_id: Some(_), .. } => self.add_line(json).map(|()| Vec::new()),
            _ => Err(Error::custom("not a session from an export that deja knows")),
        }
    }

    /// Holds back the session that a damaged line of deja-vu's was part of: the one that it names, or
    /// else the one before.
    pub fn spoil(&mut self, damaged: &str) {
        let after_key = damaged.split_once("\"session_id\"").map(|(_, rest)| rest);
        let named = after_key.and_then(|rest| rest.split_once('"')?.1.split_once('"'));
        self.spoilt.insert(named.map_or(&*self.last_id, |(id, _)| id).to_owned());
    }

    pub fn finish(self) -> serde_json::Result<Vec<Exported>> {
        let mut sessions = gather("hermes", self.environment, |reading| {
            self.hermes.read(reading).map_err(Error::custom)
        })?;
        let whole = self.deja_vu.into_iter().filter(|((_, id), _)| !self.spoilt.contains(id));
        sessions.extend(whole.map(|((agent, _), part)| Exported { agent, part, is_rough: true }));
        Ok(sessions)
    }

    fn add_line(&mut self, json: &str) -> serde_json::Result<()> {
        let line: DejaVuLine = serde_json::from_str(json)?;
        self.last_id.clone_from(&line.session_id);
        let agent = crate::agent(&line.harness).map_or(line.harness, |agent| agent.id.to_owned());
        let part = self.deja_vu.entry((agent, line.session_id)).or_insert_with_key(|(_, id)| {
            // It has a project's name in place of a folder.
            let cwd = line.project.given().map(|it| it.trim_start_matches("imported:").to_owned());
            Part {
                id: id.clone(),
                details: Details { cwd, ..Details::default() },
                ..Part::default()
            }
        });
        let role = line.role.parse().unwrap_or(Role::Tool);
        part.messages.push(Message::new(role, line.text).at(line.time.time(self.environment)));
        Ok(())
    }
}

/// Runs an adapter's reader, and puts the parts of each session together.
fn gather(
    agent: &str,
    environment: &Environment,
    read: impl FnOnce(&mut Reading) -> serde_json::Result<()>,
) -> serde_json::Result<Vec<Exported>> {
    let mut sessions = HashMap::<String, Part>::new();
    let mut deliver = |parts: Vec<Part>| {
        for part in parts {
            let whole = || Part { id: part.id.clone(), ..Part::default() };
            sessions.entry(part.id.clone()).or_insert_with(whole).extend(part);
        }
    };
    let earlier = Earlier::default();
    let mut reading = Reading::new(environment, &earlier, &mut deliver);
    read(&mut reading)?;
    let cause = reading.finish().skipped.first_cause;
    if let Some(cause) = cause.filter(|_| sessions.is_empty()) {
        return Err(Error::custom(cause));
    }
    let exported = |part| Exported { agent: agent.to_owned(), part, is_rough: false };
    Ok(sessions.into_values().map(exported).collect())
}
