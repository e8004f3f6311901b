//! `deja ctx`.

use std::io::Write;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use serde_json::json;

use super::answer;
use super::filters::Filters;
use crate::history::History;
use crate::history::answers::{Digest, DigestQuery};
use crate::render::json;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::search::Tier;

/// Print a short Markdown digest of a session
///
/// No model writes it. It quotes the goal, the turns that match, the files changed, the commands that failed, and where the
/// session stopped.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja ctx 3f2a9c1e
  deja ctx connection pool --here --budget 4000 > context.md")]
pub(super) struct Arguments {
    /// A session's id, or words to find the best session by
    #[arg(required = true, value_name = "QUERY|ID")]
    words: Vec<String>,
    #[command(flatten)]
    size: Size,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
pub(super) struct Size {
    /// The most that the digest may take
    #[arg(long, value_name = "BYTES", default_value_t = Digest::USUAL_BUDGET)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(Digest::BUDGETS))]
    pub budget: usize,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let Arguments { words, size: Size { budget }, json, filters } = arguments;
    let (filter, offset) = (filters.after_refresh(history)?, filters.page(1).start);
    let query = DigestQuery { text: &words.join(" "), filter, offset, budget };
    let Some(digest) = history.find_digest(&query, &Bar::new())? else {
        answer::note_emptiness(
            history,
            &query.filter,
            "no session has these words or this id, which needs six characters here",
        )?;
        let nothing = json!({"tier": Tier::Exact, "total": 0, "markdown": ""});
        return if json { json::print(&nothing) } else { Ok(()) };
    };
    match digest.tier {
        Tier::Exact => {}
        Tier::Close => notice::note("a spelling was corrected to find this session"),
        Tier::Relevance => {
            notice::note("this session is the best match, though it lacks some of the words")
        }
    }
    if json {
        return json::print(&digest);
    }
    std::io::stdout().write_all(digest.markdown.as_bytes())?;
    answer::note_rest(digest.total, "session", &(offset..offset + 1));
    Ok(())
}
