//! The tools that tell what was done: the journal, and who made a commit.

use anyhow::Result;

use super::arguments::Arguments;
use super::reply::Page;
use super::tools::{filter, page};
use crate::history::History;
use crate::history::answers::{AuthorQuery, JournalQuery, Work};
use crate::refresh::Silent;
use crate::render::journal::{JournalWriter, duration};
use crate::render::terminal::cards::Cards;

pub(super) fn log(history: &History, arguments: &Arguments) -> Result<String> {
    let (when, page) = (arguments.text("when"), page(arguments, 20)?);
    let filter = filter(history, arguments)?;
    let query =
        JournalQuery { when: when.as_deref(), filter, everything: false, page: 0..usize::MAX };
    let (journal, writer) =
        (history.journal(&query, &Silent)?, JournalWriter::new(history, false)?);
    let projects = journal.days.iter().flat_map(|day| day.projects.iter().map(move |it| (day, it)));
    let entries = projects
        .flat_map(|(day, project)| project.sessions.iter().map(move |it| (day, project, it)));
    let remarks = vec![format!("the active time is {} in all", duration(journal.active_seconds))];
    let total = entries.clone().count();
    let shown = entries.take(page.end).skip(page.start);
    Page { noun: "session", offset: page.start, total, remarks }
        .reply(shown.map(|(day, project, entry)| writer.card(day, project, entry)))
}

pub(super) fn blame_commit(history: &History, arguments: &Arguments) -> Result<String> {
    let (page, cards) = (page(arguments, 10)?, Cards::new(history));
    let query = AuthorQuery {
        work: Work::guess(&arguments.subject),
        in_any_project: false,
        with_mentions: true,
        filter: filter(history, arguments)?,
        page: page.clone(),
    };
    let authors = history.authors(&query, &Silent)?;
    // git's complaints may quote the repository, so they must not stand outside the frame.
    let remarks = [
        (authors.makers == 0).then_some("no session made it"),
        authors.subject.obstacle.is_some().then_some("its changed lines could not be read here"),
    ];
    let remarks = remarks.into_iter().flatten().map(str::to_owned).collect();
    Page { noun: "session", offset: page.start, total: authors.total, remarks }
        .reply(authors.hits.iter().map(|hit| cards.author(hit)))
}
