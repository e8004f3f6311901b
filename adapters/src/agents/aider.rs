//! aider: one Markdown file in each project, to which every launch appends a heading. Lines that
//! start with `#### ` are the user's, those with `> ` are aider's, and the rest are the model's.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::{diff, json, marks, openai, time};
use crate::layout::{Layout, Removal, StoreLocation};
use crate::{Message, ReadError, Reading, Request, Role, Status, dated_id, own_id};

pub(super) static AIDER: Layout = Layout {
    resume: Some("aider --restore-chat-history"),
    delete: Removal::Edit,
    ..Layout::new(
        &[
            StoreLocation {
                variables: &[],
                usual: &["<projects>/.aider.chat.history.md", "~/.aider.chat.history.md"],
                files: &[],
            },
            StoreLocation { variables: &["AIDER_CHAT_HISTORY_FILE"], usual: &[], files: &[] },
            StoreLocation {
                variables: &["DEJA_AIDER_ROOTS"],
                usual: &[],
                files: &[
                    ".aider.chat.history.md",
                    "*/.aider.chat.history.md",
                    "*/*/.aider.chat.history.md",
                ],
            },
        ],
        read,
    )
};

const HEADING: &str = "\n# aider chat started at ";
/// aider ends the `#### ` and `> ` lines that it writes with this. A heading or a quotation in the
/// model's answer does not end so.
const LINE_BREAK: &str = "  ";

fn read(source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
    let too_large = || ReadError::Format("too large, or not a regular file".to_owned());
    let bytes = json::read_file(source)?.ok_or_else(too_large)?;
    let history = format!("\n{}", String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
    let mut ids = Ids::new(source, reading.earlier.marks.keys());
    let launches = history.split(HEADING).skip(1).zip(1..).map(|(launch, ordinal)| {
        let (started, log) = launch.split_once('\n').unwrap_or((launch, ""));
        (ids.assign(ordinal, started.trim()), log.trim_end(), (started, log))
    });
    marks::read_changed(launches, reading, |id, (started, log), reading| {
        let started = time::from_text(started, reading.environment);
        let mut chat = Chat::new(id);
        let mut turn = chat.at(started, reading);
        turn.details().cwd = source.parent().map(|it| it.to_string_lossy().into_owned());
        write(&sections(log), &mut turn);
        Ok(())
    })
}

/// aider's sessions have no ids, so they get the ones that deja-vu uses, and its tombstones apply:
/// a hash of the path and the session's position in the file. The start time is added, so that a
/// new session does not get an old one's id after the file is cleared. A session that was read
/// before keeps its id when earlier ones are removed from the file.
struct Ids<'a> {
    file: String,
    /// The ids from the last read that no session has been given yet, by start time.
    unclaimed_by_date: HashMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Ids<'a> {
    fn new(source: &Path, known: impl Iterator<Item = &'a String>) -> Self {
        let hash = sha1_smol::Sha1::from(source.as_os_str().as_encoded_bytes()).digest();
        let file = format!("{:.12}", hash.to_string());
        let mut unclaimed_by_date = HashMap::<_, BTreeSet<_>>::new();
        for id in known {
            unclaimed_by_date.entry(date_of(id)).or_default().insert(id.as_str());
        }
        Self { file, unclaimed_by_date }
    }

    fn assign(&mut self, ordinal: usize, started: &str) -> String {
        // As if in UTC, so that an id does not depend on the reader's time zone.
        let started = started.parse::<DateTime>().and_then(|it| TimeZone::UTC.to_timestamp(it));
        let id = dated_id(&format!("aider-{}-{ordinal}", self.file), started.ok());
        let known = self.unclaimed_by_date.get_mut(date_of(&id));
        let known = known.and_then(|known| known.take(id.as_str()).or_else(|| known.pop_first()));
        known.map_or(id, str::to_owned)
    }
}

fn date_of(id: &str) -> &str {
    &id[own_id(id).len()..]
}

#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    Aider,
    Model,
}

/// Each prompt, notice and answer, without its markers.
fn sections(log: &str) -> Vec<(Author, String)> {
    // An editor may have removed the trailing spaces from every line.
    let has_breaks = log.lines().any(|line| line.ends_with(LINE_BREAK));
    let mut sections: Vec<(Author, String)> = Vec::new();
    let (mut previous, mut in_notice) = (Author::Model, false);
    for line in log.lines() {
        let is_marked = !has_breaks || line.ends_with(LINE_BREAK);
        // An answer starts after a blank line. A notice of several lines has `>` only on the first,
        // and the trailing spaces only on the last.
        let may_be_notice =
            is_marked || previous != Author::Model || line.starts_with("> Tokens: ");
        let (author, text) = match (line.strip_prefix("####"), line.strip_prefix('>')) {
            (Some(typed), _) if is_marked && !typed.starts_with('#') => (Author::User, typed),
            _ if in_notice => (Author::Aider, line),
            (_, Some(notice)) if may_be_notice => (Author::Aider, notice),
            _ => (Author::Model, line),
        };
        let text = match author {
            Author::Model => text,
            _ => text.strip_prefix(' ').unwrap_or(text).trim_end(),
        };
        match sections.last_mut() {
            Some((last, section)) if *last == author && (author != Author::Aider || in_notice) => {
                section.extend(["\n", text]);
            }
            _ => sections.push((author, text.to_owned())),
        }
        (previous, in_notice) = (author, author == Author::Aider && !is_marked);
    }
    sections.retain(|(_, text)| !text.trim().is_empty());
    sections
}

fn write(sections: &[(Author, String)], turn: &mut TurnWriter) {
    let (mut last_prompt, mut diffs) = ("", HashMap::new());
    let mut in_banner = true;
    for (author, text) in sections {
        let text = text.trim();
        let (first_word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        in_banner &= *author != Author::User;
        match (author, first_word) {
            (Author::Model, _) if in_banner => turn.say(Role::Context, text),
            (Author::Model, _) => {
                turn.say(Role::Assistant, text);
                (last_prompt, diffs) = ("", proposed_diffs(text));
            }
            (Author::User, "/run" | "/test") | (Author::Aider, "Running") => {
                turn.command(rest, "", None);
            }
            (Author::User, "/git") => turn.command(&text[1..], "", None),
            (Author::User, _) if text.starts_with('!') => turn.command(text[1..].trim(), "", None),
            (Author::User, "/ask" | "/code" | "/architect") => {
                turn.say(Role::User, rest);
                // aider logs the prompt a second time, without the slash command.
                last_prompt = rest.trim();
            }
            (Author::User, _) if [last_prompt, "<blank>"].contains(&text) => {}
            (Author::User, _) => turn.say(Role::User, text),
            (Author::Aider, _) => {
                let after = |prefix| text.strip_prefix(prefix);
                if let Some(path) = after("Applied edit to ") {
                    let hunks = diffs.remove(path).unwrap_or_default();
                    let edit = Message::edit(path, hunks.join("\n@@\n"));
                    turn.push(Message { outcome: Status::Ok.into(), ..edit });
                } else if let Some(report) = after("Tokens: ") {
                    turn.add_request(request(report));
                } else {
                    if let Some(model) =
                        ["Model: ", "Main model: ", "Models: "].into_iter().find_map(after)
                    {
                        turn.details().model = model.split([' ', ',']).next().map(str::to_owned);
                    }
                    turn.say(Role::Context, text);
                }
            }
        }
    }
}

/// From `Tokens: 2.4k sent, 1.0k cache hit, 13 received. Cost: $0.01 message, $0.02 session.` Counts
/// from 1,000 on are rounded.
fn request(report: &str) -> Request {
    let before = |label| report.split_once(label)?.0.rsplit([' ', '$']).next();
    let count = |text: &str| match text.strip_suffix('k') {
        Some(thousands) => Some((thousands.parse::<f64>().ok()? * 1e3).round() as u64),
        None => text.parse().ok(),
    };
    let counts = [" sent", " received", " cache hit", " cache write"]
        .map(|label| before(label).and_then(count).unwrap_or(0));
    let cost = before(" message").and_then(|dollars| dollars.parse().ok());
    Request { usage: openai::usage(counts), cost, ..Request::default() }
}

/// The search and replace blocks of an answer, by the file named above each.
fn proposed_diffs(answer: &str) -> HashMap<&str, Vec<String>> {
    let mut diffs = HashMap::<_, Vec<_>>::new();
    let (mut lines, mut path) = (answer.lines(), "");
    while let Some(line) = lines.next() {
        if line.starts_with("<<<<<<< ") {
            let inside = lines.by_ref().take_while(|it| !it.starts_with(">>>>>>> "));
            let block = [line].into_iter().chain(inside).collect::<Vec<_>>().join("\n");
            diffs.entry(path).or_default().extend(diff::search_replace_block(&block));
        } else if !line.starts_with("```") && !line.trim().is_empty() {
            path = line.trim_matches([' ', '`', '*', ':']);
        }
    }
    diffs
}

#[cfg(test)]
mod tests {
    use super::*;

    const MONDAY: &str = "2026-03-02 09:00:00";
    const TUESDAY: &str = "2026-03-03 09:00:00";

    #[test]
    fn an_id_stays_with_its_session_when_earlier_ones_are_cut_out() {
        let source = Path::new("abc");
        let mut ids = Ids::new(source, [].iter());
        let known = [ids.assign(1, MONDAY), ids.assign(2, TUESDAY)];
        assert_eq!(own_id(&known[1]), "aider-a9993e364706-2");
        assert_eq!(Ids::new(source, known.iter()).assign(1, TUESDAY), known[1]);
        assert!(!known.contains(&Ids::new(source, known.iter()).assign(1, "2026-03-04 09:00:00")));
    }
}
