//! Answers as cards: a session's row, and labelled lines beneath it.

use anstyle::Style;
use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::sessions::Printer;
use super::style::{BAD, FAINT, GOOD, PLAIN, PROJECT, STRONG, WARNING, paint};
use super::text::{clean, clean_lines, cut};
use crate::archive::{Message, Session};
use crate::history::History;
use crate::history::answers::{Blame, Exposure, Fix, Outcome, Recipe, most_telling};
use crate::search::Hit;
use crate::wording::{age, counted};

const LABEL_COLUMNS: usize = 9;
/// Where there is no terminal to fit.
const WIDEST_LINE: usize = 400;
const WIDEST_TITLE: usize = 120;
const MOST_STEPS: usize = 8;
const MOST_ATTEMPTS: usize = 4;
const MOST_DIFF_LINES: usize = 6;
const MOST_COMMAND_LINES: usize = 8;

pub struct Cards<'a> {
    printer: Printer<'a>,
    zone: TimeZone,
    /// What is left beside a label.
    columns: usize,
}

impl<'a> Cards<'a> {
    pub fn new(history: &'a History) -> Self {
        let columns = super::width().map_or(WIDEST_LINE, |it| it.saturating_sub(LABEL_COLUMNS + 3));
        Self {
            printer: Printer::new(history),
            zone: history.config.environment.time_zone(),
            columns,
        }
    }

    pub fn row(&self, session: &Session) -> Result<String> {
        let mut row = Vec::new();
        let title = session.title.as_deref().map(|title| cut(title, WIDEST_TITLE));
        self.printer.rows(&mut row, &[Session { title, ..session.clone() }])?;
        Ok(String::from_utf8(row)?)
    }

    /// For an agent, to which "you" would mean itself.
    pub fn hit(&self, hit: &Hit) -> Result<String> {
        let mut card = self.row(&hit.session)?;
        for snippet in &hit.snippets {
            card += &self.line(&snippet.role.to_string(), PLAIN, &snippet.text);
        }
        if !hit.missing.is_empty() {
            card += &self.line("lacks", WARNING, &hit.missing.join(", "));
        }
        let best = format!("{} · best is message {}", counted(hit.count, "match"), hit.at);
        Ok(card + &self.line("", FAINT, &best))
    }

    pub fn blame(&self, blame: &Blame) -> Result<String> {
        let mut card = self.row(&blame.session)? + &self.line("file", PROJECT, &blame.path);
        for prompt in &blame.snippets {
            card += &self.line("prompt", PLAIN, prompt);
        }
        let last = self.moment(blame.at, blame.time);
        Ok(card + &self.line("", FAINT, &format!("{} · {last}", counted(blame.count, "edit"))))
    }

    pub fn fix(&self, Fix { session, episode }: &Fix) -> Result<String> {
        let mut card = self.row(session)?;
        if let Some(command) = &episode.command {
            let label = if episode.outcome == Outcome::Seen { "ran" } else { "failed" };
            card += &self.line(label, STRONG, &command.text);
        }
        card += &self.line("error", BAD, &episode.line);
        let steps = most_telling(episode.steps.clone(), MOST_STEPS);
        card.extend(steps.iter().map(|step| self.step(step)));
        if let Some(success) = &episode.success {
            card += &self.line("passed", GOOD, &success.text);
        }
        let attempts = most_telling(episode.afterwards.clone(), MOST_ATTEMPTS);
        card.extend(attempts.iter().map(|step| self.step(step)));
        let verdict = match (episode.outcome, episode.steps_total - steps.len()) {
            (Outcome::Fixed, _) if steps.is_empty() => "passed with no change between".to_owned(),
            (Outcome::Fixed, 0) => "fixed".to_owned(),
            (Outcome::Fixed, more) => format!("fixed, with {}", counted(more, "more step")),
            (Outcome::Unfixed, _) => "no fix: the command never succeeded".to_owned(),
            (Outcome::Seen, _) => "no failed command to tell a fix by".to_owned(),
        };
        let seen = self.moment(episode.at, episode.time);
        Ok(card + &self.line("", FAINT, &format!("{verdict} · {seen}")))
    }

    /// The command is not cut to the terminal, since it is there to be copied.
    pub fn recipe(&self, recipe: &Recipe) -> Result<String> {
        let mut card = String::new();
        for (index, line) in clean_lines(&recipe.command).enumerate().take(MOST_COMMAND_LINES + 1) {
            let line = if index < MOST_COMMAND_LINES { &line } else { "…" };
            card += &format!("{}\n", paint(STRONG, line));
        }
        card.extend(recipe.folders.iter().map(|folder| self.line("in", PROJECT, folder)));
        let worked = match recipe.failures {
            0 => counted(recipe.successes, "time"),
            failures => format!("{} of {} times", recipe.successes, recipe.successes + failures),
        };
        let (id, last) = (self.printer.id(&recipe.session)?, self.moment(recipe.at, recipe.time));
        Ok(card
            + &self.line("worked", PLAIN, &worked)
            + &self.line("last", FAINT, &format!("{id} · {last}")))
    }

    pub fn exposure(&self, Exposure { session, secrets, unchecked }: &Exposure) -> Result<String> {
        let mut card = self.row(session)?;
        for secret in secrets {
            let found = format!(
                "{} · {} · first in message {}",
                secret.kind,
                counted(secret.count, "message"),
                secret.at
            );
            card += &self.line("held", WARNING, &found);
            card.extend(secret.files.iter().map(|file| labelled("still in", BAD, &clean(file))));
            if session.source.origin != "local" && secret.files.is_empty() {
                let machine = &session.source.instance;
                card += &self.line(
                    "",
                    FAINT,
                    &format!("run `deja secrets` on {machine} to check its files"),
                );
            } else if secret.files.is_empty() && unchecked.is_empty() {
                card += &self.line("", FAINT, "no longer in its agent's files");
            }
        }
        for file in unchecked {
            let problem = format!("cannot check {}: {}", file.path, file.cause);
            card += &labelled("", WARNING, &clean(&problem));
        }
        Ok(card)
    }

    fn step(&self, step: &Message) -> String {
        if step.role == Role::Command {
            let failure =
                step.exit_code.filter(|&code| code != 0).map(|code| format!("(exit {code}) "));
            return self.line("ran", PLAIN, &(failure.unwrap_or_default() + &step.text));
        }
        let mut lines = self.line("edited", PROJECT, step.path.as_deref().unwrap_or_default());
        let changes = step.text.lines().filter(|line| line.starts_with(['+', '-']));
        for (index, change) in changes.enumerate().take(MOST_DIFF_LINES + 1) {
            lines += &match change.starts_with('+') {
                _ if index == MOST_DIFF_LINES => self.line("", FAINT, "…"),
                true => self.line("", GOOD, change),
                false => self.line("", BAD, change),
            };
        }
        lines
    }

    fn moment(&self, at: u32, time: Option<Timestamp>) -> String {
        format!("{} · message {at}", age(time, &self.zone))
    }

    fn line(&self, label: &str, style: Style, text: &str) -> String {
        labelled(label, style, &cut(text, self.columns))
    }
}

fn labelled(label: &str, style: Style, text: &str) -> String {
    format!("  {} {}\n", paint(FAINT, format!("{label:LABEL_COLUMNS$}")), paint(style, text))
}
