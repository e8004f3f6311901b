//! `deja blame --commit` and `deja blame --pr`.

use anyhow::Result;

use super::answer;
use super::filters::Filters;
use crate::common::wording::counted;
use crate::history::History;
use crate::history::answers::{AuthorQuery, Work};
use crate::render::json;
use crate::render::terminal::cards::Cards;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

const USUAL_LIMIT: usize = 10;

#[derive(clap::Args)]
#[group(id = "work", multiple = false, conflicts_with = "path")]
pub(super) struct Arguments {
    /// List the sessions that made this commit, in place of a file. --all adds those that mention it
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// The same for a pull request: its number, or its address
    #[arg(long, value_name = "N")]
    pr: Option<String>,
}

impl Arguments {
    pub fn named(&self) -> Option<Work<'_>> {
        self.commit.as_deref().map(Work::Commit).or(self.pr.as_deref().map(Work::PullRequest))
    }
}

pub(super) fn run(
    history: &History,
    work: Work,
    filters: &Filters,
    in_any_project: bool,
    json: bool,
) -> Result<()> {
    let (filter, page) = (filters.after_refresh(history)?, filters.page(USUAL_LIMIT));
    let query = AuthorQuery { work, in_any_project, with_mentions: filters.all, filter, page };
    let authors = history.authors(&query, &Bar::new())?;
    let subject = &authors.subject;
    if let Some(obstacle) = &subject.obstacle {
        notice::warn(format_args!("cannot compare its changed lines: {obstacle}"));
    } else if subject.is_merge {
        notice::note("this is a merge commit, so all the commits that it merged count");
    }
    if authors.makers == 0 {
        answer::note_emptiness(
            history,
            &query.filter,
            &format!("no session made {}", subject.name),
        )?;
        if subject.is_within_repository {
            notice::note("--all-projects also looks at sessions outside this repository");
        }
    }
    if json {
        return json::print_bare(&authors.hits);
    }
    let cards = Cards::new(history);
    answer::print_cards(authors.hits.iter().map(|hit| cards.author(hit)))?;
    answer::note_rest(authors.total, "session", &query.page);
    if authors.mentions > 0 && !query.with_mentions {
        let sessions = counted(authors.mentions, "session");
        notice::note(format_args!("--all adds {sessions} that only mentioned it"));
    }
    let first = authors.hits.first();
    first.map_or(Ok(()), |first| answer::note_way_in(history, &first.session, first.at))
}
