//! The journal, for a terminal and as Markdown.

use std::io::{self, Write};

use anstyle::Style;
use anyhow::Result;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

use super::markdown::{code, escaped};
use super::terminal::sessions::Printer;
use super::terminal::style::{AGENT, FAINT, GOOD, PLAIN, PROJECT, STRONG, paint};
use super::terminal::width;
use super::text::{clean, cut};
use crate::common::wording::counted;
use crate::history::History;
use crate::history::answers::{Day, Entry, Journal, ProjectDay};

const USUAL_FILES: usize = 5;
/// The indentation and the clock times that stand before a title.
const MARGIN: usize = 17;
const LABEL_COLUMNS: usize = 7;
/// Where there is no terminal to fit.
const WIDEST_LINE: usize = 240;

pub struct JournalWriter<'a> {
    printer: Printer<'a>,
    zone: TimeZone,
    with_machine: bool,
    most_files: usize,
}

impl<'a> JournalWriter<'a> {
    pub fn new(history: &'a History, all_files: bool) -> Result<Self> {
        Ok(Self {
            printer: Printer::new(history),
            zone: history.time_zone(),
            with_machine: history.machines()?.len() > 1,
            most_files: if all_files { usize::MAX } else { USUAL_FILES },
        })
    }

    pub fn write_text(&self, journal: &Journal, out: &mut impl Write) -> Result<()> {
        for day in &journal.days {
            writeln!(out, "{}  {}", paint(STRONG, date(day)), duration(day.active_seconds))?;
            for project in &day.projects {
                let name = paint(PROJECT.bold(), clean(name(project)));
                writeln!(out, "\n  {name}  {}", duration(project.active_seconds))?;
                for entry in &project.sessions {
                    write!(out, "{}", self.entry(entry)?)?;
                }
            }
            writeln!(out)?;
        }
        Ok(total(journal).map_or(Ok(()), |total| writeln!(out, "{}", paint(STRONG, total)))?)
    }

    /// An entry that says its day and project itself.
    pub fn card(&self, day: &Day, project: &ProjectDay, entry: &Entry) -> Result<String> {
        let (name, time) = (cut(name(project), WIDEST_LINE), duration(project.active_seconds));
        let start = entry.at.map(|at| format!(" · from message {at}")).unwrap_or_default();
        Ok(format!("{} · {name} ({time} in all){start}\n{}", date(day), self.entry(entry)?))
    }

    pub fn write_markdown(&self, journal: &Journal, out: &mut impl Write) -> io::Result<()> {
        for day in &journal.days {
            writeln!(out, "## {} ({})\n", date(day), duration(day.active_seconds))?;
            for project in &day.projects {
                let time = duration(project.active_seconds);
                writeln!(out, "### {} ({time})\n", escaped(name(project)))?;
                project.sessions.iter().try_for_each(|entry| self.write_item(entry, out))?;
                writeln!(out)?;
            }
        }
        total(journal).map_or(Ok(()), |total| writeln!(out, "{total}"))
    }

    fn entry(&self, entry: &Entry) -> Result<String> {
        let room = width().unwrap_or(WIDEST_LINE).saturating_sub(MARGIN);
        let line = |label: &str, style: Style, text: &str| {
            let text = paint(style, cut(text, room.saturating_sub(LABEL_COLUMNS)));
            format!("{:MARGIN$}{}{text}\n", "", paint(FAINT, format!("{label:LABEL_COLUMNS$}")))
        };
        let session = &entry.session;
        let mut facts = vec![duration(entry.active_seconds), self.printer.id(session)?];
        facts.extend(self.with_machine.then(|| session.machine.name.clone()));
        let mut text = format!(
            "    {}  {}\n{:MARGIN$}{} {}\n",
            clock_times(entry, &self.zone),
            paint(STRONG, cut(session.headline(), room)),
            "",
            paint(AGENT, clean(&session.agent)),
            paint(FAINT, format!("· {}", clean(&facts.join(" · ")))),
        );
        text.extend(later_prompt(entry).map(|prompt| line("asked", PLAIN, prompt)));
        if self.most_files == usize::MAX {
            text.extend(entry.files.iter().map(|file| line("file", PROJECT, file)));
        } else if !entry.files.is_empty() {
            let room = room.saturating_sub(LABEL_COLUMNS);
            let mut lists = (1..=USUAL_FILES).rev().map(|most| files(entry, most, short_name));
            let list = lists.find(|list| list.width() <= room);
            text += &line("files", PROJECT, &list.unwrap_or(counted(entry.files.len(), "file")));
        }
        for commit in &entry.commit_details {
            text += &line("commit", GOOD, &commit.to_string());
        }
        for opened in &entry.pull_requests {
            let title = opened.title.as_ref().unwrap_or(&opened.url);
            text += &line("PR", GOOD, &format!("#{} {title}", opened.number));
        }
        Ok(text)
    }

    fn write_item(&self, entry: &Entry, out: &mut impl Write) -> io::Result<()> {
        let (title, agent) = (escaped(entry.session.headline()), escaped(&entry.session.agent));
        let (times, time) = (clock_times(entry, &self.zone), duration(entry.active_seconds));
        writeln!(out, "- {times} {title} ({time}, {agent})")?;
        if let Some(prompt) = later_prompt(entry) {
            writeln!(out, "  - Asked: {}", escaped(&cut(prompt, WIDEST_LINE)))?;
        }
        if !entry.files.is_empty() {
            writeln!(out, "  - Files: {}", files(entry, self.most_files, code))?;
        }
        for commit in &entry.commit_details {
            let hash = commit.hash.as_ref().map(|hash| format!(" {}", code(hash)));
            writeln!(out, "  - Commit{}: {}", hash.unwrap_or_default(), escaped(&commit.subject))?;
        }
        for opened in &entry.pull_requests {
            let title = opened.title.as_ref().map(|title| format!(": {}", escaped(title)));
            let (number, url) = (opened.number, &opened.url);
            writeln!(out, "  - Pull request [#{number}]({url}){}", title.unwrap_or_default())?;
        }
        Ok(())
    }
}

/// `09:05–11:40`.
pub fn clock_times(entry: &Entry, zone: &TimeZone) -> String {
    let [start, end] = [entry.started, entry.ended].map(|time| zone.to_datetime(time));
    let end =
        if end.date() > start.date() { "24:00".to_owned() } else { end.strftime("%R").to_string() };
    format!("{}–{end}", start.strftime("%R"))
}

/// `2h 05m`, `40m` or `<1m`.
pub fn duration(seconds: u64) -> String {
    match (seconds + 30) / 60 {
        0 => "<1m".to_owned(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes => format!("{}h {:02}m", minutes / 60, minutes % 60),
    }
}

fn date(day: &Day) -> String {
    day.date.strftime("%A %Y-%m-%d").to_string()
}

pub fn name(project: &ProjectDay) -> &str {
    project.project.as_deref().unwrap_or("(no project)")
}

fn total(journal: &Journal) -> Option<String> {
    let (days, time) = (journal.days.len(), duration(journal.active_seconds));
    (days > 1).then(|| format!("{time} on {days} days"))
}

/// On its first day, a session's title says what it was about.
pub fn later_prompt(entry: &Entry) -> Option<&str> {
    entry.prompt.as_deref().filter(|_| entry.continued)
}

fn files(entry: &Entry, most: usize, show: fn(&str) -> String) -> String {
    let shown = Vec::from_iter(entry.files.iter().take(most).map(|file| show(file))).join(", ");
    match entry.files.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn short_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_owned()
}
