//! What is known about a session, in words for people.

use std::fmt;

use deja_adapters::AGENTS;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::common::wording::{grouped, rounded};
use crate::model::Session;

/// How many colours `style.css` has for agents.
const HUES: usize = 8;

pub struct Fact {
    pub name: &'static str,
    pub value: String,
}

/// An agent by its full name, and the channel through which it was reached.
pub struct Source {
    name: String,
    /// The number of the agent's colour.
    pub hue: usize,
}

impl Source {
    pub fn agent(id: &str) -> Self {
        let place = AGENTS.iter().position(|agent| agent.id == id);
        let name = place.map_or(id, |place| AGENTS[place].name).to_owned();
        Self { name, hue: place.unwrap_or(HUES - 1) % HUES }
    }

    pub fn of(session: &Session) -> Self {
        let mut source = Self::agent(&session.agent);
        if let Some(channel) = &session.channel {
            source.name += &format!(" · {}", channel_name(channel));
        }
        source
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)
    }
}

/// `api_server` as `API server`.
pub fn channel_name(channel: &str) -> String {
    const SPELLINGS: [&str; 10] =
        ["ACP", "API", "CLI", "IDE", "MCP", "SDK", "SMS", "TUI", "VSCode", "WhatsApp"];
    let spelt =
        |word| SPELLINGS.into_iter().find(|it| it.eq_ignore_ascii_case(word)).unwrap_or(word);
    let mut name = channel.split(['_', '-']).map(spelt).collect::<Vec<_>>().join(" ");
    if let Some(initial) = name.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    name
}

pub fn local_time(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).strftime("%b %-d, %Y, %H:%M").to_string()
}

pub fn facts(session: &Session, zone: &TimeZone) -> Vec<Fact> {
    let tokens = session.tokens.map(|tokens| {
        let [input, output, cached] = [tokens.input, tokens.output, tokens.cached].map(rounded);
        format!("{input} in, {output} out, {cached} cached")
    });
    let facts = [
        ("Started", session.started.map(|time| local_time(time, zone))),
        ("Last used", session.updated.map(|time| local_time(time, zone))),
        ("Messages", Some(grouped(session.message_count.into()))),
        ("Tool calls", Some(grouped(session.tool_calls.into()))),
        ("Model", session.model.clone()),
        ("Tokens", tokens),
        ("Folder", session.cwd.clone()),
        ("Branch", session.branch.clone()),
        ("Profile", session.profile.clone()),
        ("Id", Some(session.id().to_owned())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(Fact { name, value: value? })).collect()
}
