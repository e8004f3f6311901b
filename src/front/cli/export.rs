//! `deja export`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::filters::Filters;
use super::report;
use crate::archive::{Filter, Notes};
use crate::common::advice::Advice;
use crate::common::files;
use crate::common::wording::counted;
use crate::history::{History, Lookup};
use crate::model::Session;
use crate::render::export;
use crate::render::export::Format;
use crate::render::resumable::Target;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;

/// Write sessions to a file, to keep or to read
///
/// A session that is named by its id comes with its subagents. The text is redacted, as all that deja
/// keeps is.
///
/// The formats `claude` and `codex` make one session, of any agent, into a transcript that Claude Code or
/// Codex can resume. deja prints the commands that open it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja export --all -o backup.jsonl
  deja export 3f2a9c1e --format md
  deja export 3f2a9c1e --format claude -o revived.jsonl
  deja export --project shop-api --since 30d -o december.html")]
pub(super) struct Arguments {
    /// Sessions, by id, the start of one, or part of a title
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// [default: as the output's name ends, or else jsonl]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Output>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy)]
enum Output {
    Document(Format),
    Transcript(Target),
}

impl ValueEnum for Output {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Document(Format::JsonLines),
            Self::Document(Format::Json),
            Self::Document(Format::Markdown),
            Self::Document(Format::Html),
            Self::Transcript(Target::Claude),
            Self::Transcript(Target::Codex),
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Document(format) => format.to_possible_value(),
            Self::Transcript(target) => target.to_possible_value(),
        }
    }
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    match arguments.format {
        Some(Output::Transcript(target)) => write_transcript(history, &arguments, target),
        Some(Output::Document(format)) => write_document(history, arguments, Some(format)),
        None => write_document(history, arguments, None),
    }
}

fn write_transcript(history: &History, arguments: &Arguments, target: Target) -> Result<()> {
    let filter = arguments.filters.parse(history)?;
    let ([_], []) = (&arguments.ids[..], &filter.roles[..]) else {
        bail!(
            Advice::new("this format holds one whole session").hint("give one id, and no --role")
        );
    };
    let session = choose(history, arguments, filter)?.into_iter().next();
    let revival =
        history.revive(session.context("the session does not pass the filters")?, &Bar::new())?;
    let write = |out: &mut dyn Write| {
        target.write(&revival, history.environment(), &mut BufWriter::new(out))
    };
    let Some(path) = arguments.output.as_ref().filter(|path| *path != Path::new("-")) else {
        write(&mut io::stdout().lock())?;
        notice::note("save this as FILE, and open it with:");
        target
            .way_in(&revival, "FILE".as_ref(), history.environment())
            .iter()
            .for_each(notice::hint);
        return Ok(());
    };
    let path = history.writable_path(path)?;
    files::replace(&path, write).with_context(|| format!("cannot write {}", path.display()))?;
    notice::note(format_args!("wrote {}; these commands open it:", path.display()));
    let commands = target.way_in(&revival, &path, history.environment());
    Ok(commands.iter().try_for_each(|command| writeln!(io::stdout(), "{command}"))?)
}

fn write_document(history: &History, arguments: Arguments, format: Option<Format>) -> Result<()> {
    let filter = arguments.filters.parse(history)?;
    let roles = filter.roles.clone();
    let sessions = choose(history, &arguments, filter)?;
    let output = arguments.output.filter(|path| path != Path::new("-"));
    let by_name = output.as_ref().and_then(|path| format_of(path));
    let format = format.or(arguments.json.then_some(Format::Json)).or(by_name);
    let write = |out: &mut dyn io::Write| {
        export::write(
            history,
            &sessions,
            &roles,
            format.unwrap_or(Format::JsonLines),
            &mut BufWriter::new(out),
        )
    };
    if sessions.is_empty() {
        report::emptiness(history.explain_emptiness(None, &Bar::new())?);
    }
    if !roles.is_empty() && matches!(format, None | Some(Format::Json | Format::JsonLines)) {
        notice::warn("--role leaves out all other messages, so this export is no backup");
    }
    let whole = || match history.losses().is_empty() {
        true => Ok(()),
        false => Err(anyhow::anyhow!("the export lacks what is damaged; all the rest is in it")),
    };
    let Some(path) = output else { return write(&mut io::stdout().lock()).and_then(|()| whole()) };
    if sessions.is_empty() && path.is_file() {
        bail!("there is nothing to export, so {} is left as it was", path.display());
    }
    files::replace(&path, write).with_context(|| format!("cannot write {}", path.display()))?;
    notice::note(format_args!(
        "wrote {} to {}",
        counted(sessions.len(), "session"),
        path.display()
    ));
    whole()
}

fn choose(history: &History, arguments: &Arguments, mut filter: Filter) -> Result<Vec<Session>> {
    let Arguments { ids, filters, .. } = arguments;
    let is_filtered =
        filter != Filter::default() || filters.names_session() || filters.limit.is_some();
    if ids.is_empty() && !is_filtered && !filters.all {
        bail!(Advice::new("nothing is chosen to export").hint("give an id, a filter, or --all"));
    }
    report::freshness(&history.catch_up_fully(&Bar::new())?);
    filters.find_session(history, &mut filter)?;
    let page = filters.page(usize::MAX);
    if ids.is_empty() {
        let filter = Filter { notes: Notes::Included, ..filter };
        return Ok(history.list(&filter, true, page)?.sessions);
    }
    let mut named = Vec::new();
    for id in ids {
        named.push(history.find(id, filter.only_agent(), Lookup::ToRead)?);
    }
    let passing = history.passing(named, &filter)?;
    history.with_subagents(passing.into_iter().take(page.end).skip(page.start).collect())
}

fn format_of(path: &Path) -> Option<Format> {
    let extension = path.extension()?;
    Format::value_variants()
        .iter()
        .copied()
        .find(|it| extension.eq_ignore_ascii_case(it.extension()))
}
