//! Sessions as rows of a list, and as hits of a search.

use std::io::Write;

use anyhow::Result;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

use super::style::{AGENT, BAD, FAINT, MATCH, PLAIN, PROJECT, STRONG, WARNING, paint};
use crate::common::wording::{age, counted, speaker};
use crate::history::History;
use crate::model::Session;
use crate::render::text::{clean, cut, fit, start_within};
use crate::search::{Hit, Snippet};

const WIDEST_PROJECT: usize = 20;
const NARROWEST_PROJECT: usize = 8;
const NARROWEST_TITLE: usize = 10;
const READABLE_TITLE: usize = 30;
const ROLE_COLUMNS: usize = 11;
const MOST_COPIES: usize = 5;

pub struct Printer<'a> {
    history: &'a History,
    zone: TimeZone,
    /// `None` in a pipe, where nothing is cut.
    width: Option<usize>,
}

impl<'a> Printer<'a> {
    pub fn new(history: &'a History) -> Self {
        Self { history, zone: history.time_zone(), width: super::width() }
    }

    pub fn id(&self, session: &Session) -> Result<String> {
        match self.width {
            Some(_) => self.history.short_id(session),
            None => self.history.whole_id(session),
        }
    }

    pub fn rows(&self, out: &mut impl Write, sessions: &[Session]) -> Result<()> {
        let widest_project = if self.width.is_some() { WIDEST_PROJECT } else { usize::MAX };
        let with_machine = self.history.machines()?.len() > 1;
        let cells = |session: &Session| {
            let project = place(session, with_machine, widest_project).unwrap_or("-".into());
            let id = clean(&self.id(session)?).into_owned();
            Ok([id, session.agent.clone(), project, age(session.updated, &self.zone)])
        };
        let rows: Vec<[String; 4]> = sessions.iter().map(cells).collect::<Result<_>>()?;
        let widest = [0, 1, 2, 3]
            .map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
        let widths = self.width.map_or(widest, |columns| narrowed(widest, columns));
        let used = columns_used(&widths);
        for (session, row) in sessions.iter().zip(rows) {
            let cells = row.iter().zip(widths).zip([FAINT, AGENT, PROJECT, FAINT]);
            for ((cell, width), style) in cells.filter(|((_, width), _)| *width > 0) {
                write!(out, "{}  ", paint(style, fit(cell, width)))?;
            }
            writeln!(out, "{}", self.headline(session, used, PLAIN))?;
        }
        Ok(())
    }

    pub fn hit(&self, out: &mut impl Write, hit: &Hit) -> Result<()> {
        let session = &hit.session;
        writeln!(out, "{}", self.headline(session, 0, STRONG))?;
        let mut facts = vec![paint(AGENT, clean(&session.agent)).to_string()];
        let place = place(session, self.history.machines()?.len() > 1, usize::MAX);
        facts.extend(place.map(|it| paint(PROJECT, it).to_string()));
        let plain = [age(session.updated, &self.zone), clean(&self.id(session)?).into_owned()];
        let matches = (hit.count > 0).then(|| counted(hit.count, "match"));
        facts.extend(plain.into_iter().chain(matches).map(|fact| paint(FAINT, fact).to_string()));
        facts.extend(hit.shortfall().map(|it| paint(WARNING, cut(&it, 46)).to_string()));
        writeln!(out, "  {}", facts.join(&paint(FAINT, " · ").to_string()))?;
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(ROLE_COLUMNS));
        if let Some(warning) = session.warning() {
            let reason = format!("{}: {}", warning.state, warning.attributed_reason());
            writeln!(
                out,
                "  {}",
                paint(WARNING, cut(&reason, room.saturating_add(ROLE_COLUMNS - 2)))
            )?;
        }
        for snippet in &hit.snippets {
            let speaker = paint(FAINT, fit(speaker(snippet.role), ROLE_COLUMNS - 3));
            writeln!(out, "  {speaker} {}", highlighted(snippet, room))?;
        }
        if let Some(copies) = self.copies(hit)? {
            writeln!(
                out,
                "  {}",
                paint(FAINT, format!("{} {}", fit("copies", ROLE_COLUMNS - 3), clean(&copies)))
            )?;
        }
        Ok(())
    }

    /// The ids of the other sessions that hold the same conversation.
    pub fn copies(&self, hit: &Hit) -> Result<Option<String>> {
        let mut ids = hit
            .copies
            .iter()
            .take(MOST_COPIES)
            .map(|it| self.id(it))
            .collect::<Result<Vec<_>>>()?;
        ids.extend(
            (hit.copies.len() > MOST_COPIES)
                .then(|| format!("and {} more", hit.copies.len() - MOST_COPIES)),
        );
        Ok((!ids.is_empty()).then(|| ids.join(", ")))
    }

    /// The title and its marks, in what is left of a line after `used` columns.
    fn headline(&self, session: &Session, used: usize, style: anstyle::Style) -> String {
        let labels = clean(&labels(session).collect::<Vec<_>>().join(" ")).into_owned();
        let marks = [
            (!labels.is_empty()).then_some((PROJECT, labels)),
            session.kind_label().map(|kind| (FAINT, kind)),
            session.warning().map(|it| (BAD, it.state.to_string())),
            session.archived.then(|| (FAINT, "hidden".to_owned())),
            session.deleted.then(|| (BAD, "deleted".to_owned())),
        ];
        let used = used + marks.iter().flatten().map(|(_, mark)| mark.width() + 3).sum::<usize>();
        let room =
            self.width.map_or(usize::MAX, |width| width.saturating_sub(used).max(NARROWEST_TITLE));
        let title = paint(style, cut(session.headline(), room)).to_string();
        marks.into_iter().flatten().fold(title, |line, (style, mark)| {
            format!("{line} {}", paint(style, format!("[{mark}]")))
        })
    }
}

/// The widths of a row's id, agent, project and date that leave room for a title. To keep the title
/// readable, the project narrows and then goes, and then the agent. The id always stays.
fn narrowed([id, agent, project, date]: [usize; 4], columns: usize) -> [usize; 4] {
    let spare = columns.saturating_sub(columns_used(&[id, agent, date]) + READABLE_TITLE + 2);
    let layouts = [
        ([id, agent, project.min(spare.max(NARROWEST_PROJECT)), date], READABLE_TITLE),
        ([id, agent, 0, date], READABLE_TITLE),
        ([id, 0, 0, date], NARROWEST_TITLE),
    ];
    let fitting =
        layouts.into_iter().find(|(widths, title)| columns_used(widths) + title <= columns);
    fitting.map_or([id, 0, 0, 0], |(widths, _)| widths)
}

fn columns_used(widths: &[usize]) -> usize {
    widths.iter().filter(|&&width| width > 0).map(|width| width + 2).sum()
}

/// `project`, or `machine:project` as ssh would have it, each part cut to `columns`.
pub fn place(session: &Session, with_machine: bool, columns: usize) -> Option<String> {
    let project = session.project.as_deref().map(|project| cut(project, columns));
    match with_machine {
        true => {
            Some(format!("{}:{}", cut(&session.machine.name, columns), project.unwrap_or_default()))
        }
        false => project,
    }
}

/// `@name` for each of hcom's names, and `#tag` for each tag.
pub fn labels(session: &Session) -> impl Iterator<Item = String> {
    let names = session.names.iter().map(|name| format!("@{name}"));
    names.chain(session.tags().into_iter().map(|tag| format!("#{tag}")))
}

/// The snippet within `columns`, starting later if its first match would not show otherwise.
pub(super) fn highlighted(snippet: &Snippet, columns: usize) -> String {
    let text = &snippet.text;
    let first = snippet.highlights.first().cloned().unwrap_or_default();
    let start = if text[..first.end].width() < columns { 0 } else { first.start };
    let mut line = if start > 0 { "…".to_owned() } else { String::new() };
    let end = start + start_within(&text[start..], columns.saturating_sub(1 + line.width())).len();
    let mut cursor = start;
    for span in snippet.highlights.iter().filter(|span| span.start < end) {
        let marked = &text[span.start..span.end.min(end)];
        line += &format!("{}{}", clean(&text[cursor..span.start]), paint(MATCH, clean(marked)));
        cursor = span.start + marked.len();
    }
    line + &clean(&text[cursor..end]) + if end < text.len() { "…" } else { "" }
}
