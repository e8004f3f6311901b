//! Prompts and replies, written alike from all three stores so that a chat in two of them merges.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::Role;
use crate::formats::chat::TurnWriter;
use crate::formats::{injected, tags};

const INJECTED: [&str; 2] = ["<user_info>", "<system_reminder>"];

#[derive(Default)]
pub(super) struct Turns {
    /// Counts the prompts. It is the id of a prompt and of its replies, since no other id is in all stores.
    number: u64,
    /// When the latest prompt was sent, if its text says so.
    pub time: Option<Timestamp>,
}

impl Turns {
    /// Call it before the turn is opened with `time`.
    pub(super) fn note_time(&mut self, prompt: &str) {
        let head = prompt.split("<user_query>").next().unwrap_or_default();
        self.time = tags::element(head, "timestamp").and_then(parse_time).or(self.time);
    }

    pub(super) fn prompt(&mut self, text: &str, turn: &mut TurnWriter) {
        let wrapped = text.split_once("<user_query>").and_then(|(before, rest)| {
            rest.rsplit_once("</user_query>").map(|(typed, after)| (before, typed, after))
        });
        if let Some((before, typed, after)) = wrapped {
            turn.say(Role::Context, tags::without_outer(before, &["timestamp"]).trim());
            self.typed(typed.trim(), turn);
            turn.say(Role::Context, after.trim());
        } else if INJECTED.iter().any(|tag| text.trim_start().starts_with(tag)) {
            turn.say(Role::Context, text.trim());
        } else {
            for part in injected::split(Role::User, text) {
                match part.role {
                    Role::User => self.typed(&part.text, turn),
                    _ => turn.push(part),
                }
            }
        }
    }

    fn typed(&mut self, text: &str, turn: &mut TurnWriter) {
        self.number += 1;
        turn.say_with_id(self.number, Role::User, text);
    }

    pub(super) fn reply(&self, role: Role, text: &str, turn: &mut TurnWriter) {
        turn.say_with_id(self.number, role, text.trim());
    }
}

/// `Monday, Jul 6, 2026, 1:15 PM (UTC+5:30)`
fn parse_time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.trim().strip_suffix(')')?.split_once(" (UTC")?;
    let local = local.split_once(", ")?.1.replace('\u{202f}', " ");
    let local = DateTime::strptime("%b %d, %Y, %I:%M %p", local).ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let seconds = i32::from(hours).abs() * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    let offset = Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds });
    offset.ok()?.to_timestamp(local).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_names_its_offset_from_utc() {
        let parsed = |zone| parse_time(&format!("Monday, Jul 6, 2026, 1:15 PM ({zone})"));
        for (zone, utc) in [("UTC", "13:15"), ("UTC+3", "10:15"), ("UTC-3:30", "16:45")] {
            assert_eq!(parsed(zone).unwrap().to_string(), format!("2026-07-06T{utc}:00Z"));
        }
    }
}
