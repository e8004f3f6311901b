//! Answers as cards: a session's row, and labelled lines beneath it.

use anstyle::Style;
use anyhow::Result;
use deja_adapters::Role;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::sessions::Printer;
use super::style::{BAD, FAINT, GOOD, PLAIN, PROJECT, STRONG, WARNING, diff_style, paint};
use crate::common::wording::{age, counted};
use crate::history::History;
use crate::history::answers::{
    Author, Blame, Exposure, Fix, FixStatus, Involvement, KnownCommand, Remedy, Sign,
    most_relevant, without_documents,
};
use crate::model::{Message, Session};
use crate::render::text::{clean, clean_lines, cut, ending};
use crate::search::Hit;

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
        Self { printer: Printer::new(history), zone: history.time_zone(), columns }
    }

    pub fn row(&self, session: &Session) -> Result<String> {
        let mut row = Vec::new();
        let own_title = session.title().map(|title| cut(title, WIDEST_TITLE));
        self.printer.rows(&mut row, &[Session { own_title, ..session.clone() }])?;
        Ok(String::from_utf8(row)?)
    }

    /// For an agent, to which "you" would mean itself.
    pub fn hit(&self, hit: &Hit) -> Result<String> {
        let mut card = self.row(&hit.session)?;
        let warning = hit.session.warning();
        card.extend(
            warning.map(|it| self.line(&it.state.to_string(), WARNING, &it.attributed_reason())),
        );
        for snippet in &hit.snippets {
            card += &self.line(&snippet.role.to_string(), PLAIN, &snippet.text);
        }
        card.extend(self.printer.copies(hit)?.map(|copies| self.line("copies", FAINT, &copies)));
        if hit.by_meaning {
            let found = format!("found by meaning, at message {}", hit.at);
            return Ok(card + &self.line("", WARNING, &found));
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
        if let Some(reason) = &blame.reason {
            let reason = Vec::from_iter(reason.split_whitespace()).join(" ");
            let lines = textwrap::wrap(&reason, self.columns.max(1));
            for (index, line) in lines.iter().enumerate() {
                card += &self.line(if index == 0 { "reason" } else { "" }, PLAIN, line);
            }
        }
        for (index, line) in blame.edit.iter().flat_map(|edit| edit.lines()).enumerate() {
            let label = if index == 0 { "edit" } else { "" };
            card += &self.line(label, diff_style(line), &line.replace('\t', "    "));
        }
        if blame.count > 0 {
            let last = self.moment(blame.at, blame.time);
            card += &self.line("", FAINT, &format!("{} · {last}", counted(blame.count, "edit")));
        }
        if let Some(removal) = &blame.removal {
            let label = if removal.moved_to.is_some() { "moved" } else { "removed" };
            card += &self.line(label, WARNING, &removal.command);
            card += &self.line("", FAINT, &self.moment(removal.at, removal.time));
        }
        Ok(card)
    }

    pub fn author(&self, author: &Author) -> Result<String> {
        let mut card = self.row(&author.session)?;
        let is_in_prompt =
            matches!(author.evidence[0].sign, Sign::Mentioned { role: Role::User, .. });
        let prompt = author.prompt.iter().filter(|_| !is_in_prompt);
        card.extend(prompt.map(|prompt| self.line("prompt", PLAIN, prompt)));
        card.extend(author.evidence.iter().take(MOST_STEPS).map(|it| self.sign(&it.sign)));
        let verdict = match author.relation {
            Involvement::Made => "made it",
            Involvement::Mentioned => "only mentioned it",
        };
        let moment = self.moment(author.at, author.time);
        Ok(card + &self.line("", FAINT, &format!("{verdict} · {moment}")))
    }

    pub fn fix(&self, Fix { session, episode }: &Fix) -> Result<String> {
        let mut card = self.row(session)?;
        if let Some(command) = &episode.command {
            let label = if episode.outcome == FixStatus::Seen { "ran" } else { "failed" };
            card += &self.line(label, STRONG, &without_documents(&command.text));
        }
        card += &self.line("error", BAD, &episode.line);
        let steps = most_relevant(episode.steps.clone(), MOST_STEPS);
        card.extend(steps.iter().map(|step| self.step(step)));
        if let Some(success) = &episode.success {
            card += &self.line("passed", GOOD, &without_documents(&success.text));
        }
        let attempts = most_relevant(episode.afterwards.clone(), MOST_ATTEMPTS);
        card.extend(attempts.iter().map(|step| self.step(step)));
        let summary = match (episode.outcome, episode.remedy) {
            (FixStatus::Fixed, Some(Remedy::Retry)) => "passed with no change between",
            (FixStatus::Fixed, Some(Remedy::Correction)) => "fixed by changing the command",
            (FixStatus::Fixed, Some(Remedy::Unclear)) => "passed, but no step is clearly the fix",
            (FixStatus::Fixed, _) => "fixed",
            (FixStatus::Unfixed, Some(_)) => "this error went away, but the command still failed",
            (FixStatus::Unfixed, None) => "no fix: the command never succeeded",
            (FixStatus::Seen, _) => "only pasted or read, so deja cannot tell what fixed it",
        };
        let summary = match episode.steps_total.saturating_sub(steps.len()) {
            0 => summary.to_owned(),
            others => format!("{summary} · {} not shown", counted(others, "other step")),
        };
        let seen = self.moment(episode.at, episode.time);
        Ok(card + &self.line("", FAINT, &format!("{summary} · {seen}")))
    }

    /// The command is not cut to the terminal, since it is there to be copied.
    pub fn known_command(&self, known: &KnownCommand) -> Result<String> {
        let mut card = String::new();
        for (index, line) in clean_lines(&known.command).enumerate().take(MOST_COMMAND_LINES + 1) {
            let line = if index < MOST_COMMAND_LINES { &line } else { "…" };
            card += &format!("{}\n", paint(STRONG, line));
        }
        card.extend(known.folders.iter().map(|folder| self.line("in", PROJECT, folder)));
        let worked = match known.failures {
            0 => counted(known.successes, "time"),
            failures => format!("{} of {} times", known.successes, known.successes + failures),
        };
        let (id, last) = (self.printer.id(&known.session)?, self.moment(known.at, known.time));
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
            card += &match secret.sure {
                true => self.line("held", WARNING, &found),
                false => self.line("maybe", PLAIN, &found),
            };
            if !secret.names.is_empty() {
                let names = Vec::from_iter(secret.names.iter().map(String::as_str));
                card += &labelled("named", PLAIN, &clean(&names.join(", ")));
            }
            card.extend(secret.files.iter().map(|file| labelled("still in", BAD, &clean(file))));
            if !session.is_local() && secret.files.is_empty() {
                let machine = &session.machine.name;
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

    fn sign(&self, sign: &Sign) -> String {
        match sign {
            Sign::Lines { lines, total_lines, files } => {
                let total = counted(*total_lines, "changed line");
                let files = Vec::from_iter(files.iter().map(String::as_str)).join(", ");
                self.line("wrote", GOOD, &format!("{lines} of {total}, in {files}"))
            }
            Sign::Committed(commit) => self.line("committed", GOOD, &commit.to_string()),
            Sign::Rewritten(commit) => {
                self.line("committed", GOOD, &format!("an earlier form, {commit}"))
            }
            Sign::Opened(opened) => self.line("opened", GOOD, &opened.url),
            Sign::Mentioned { text, .. } => self.line("mention", WARNING, text),
        }
    }

    fn step(&self, step: &Message) -> String {
        if step.role == Role::Command {
            let failure =
                ending(step).filter(|_| step.has_failed()).map(|ending| format!("({ending}) "));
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
