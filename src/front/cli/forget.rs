//! `deja forget`.

use std::io::Write;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;

use super::report;
use crate::archive::Filter;
use crate::common::advice::Advice;
use crate::common::wording::{age, counted};
use crate::history::{ForgetPlan, ForgetSelection, History, Restored};
use crate::model::Session;
use crate::render::terminal::notice;
use crate::render::terminal::progress::Bar;
use crate::render::terminal::sessions::Printer;
use crate::render::text::clean;
use crate::render::{json, terminal};
use crate::search;
use crate::search::when;

/// How many sessions are listed before a question is asked about them.
const SESSIONS_SHOWN: usize = 20;

/// Erase sessions from deja for good; the agent keeps its own copy
///
/// A session's subagents go with it. Its forks and continuations stay. deja keeps only the id, so
/// that the session is never read again. The next sync erases it on the hub and your other machines too.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja forget 3f2a9c1e
  deja forget --project client-work --before 90d --dry-run
  deja forget --list
  deja forget --unforget 3f2a9c1e")]
pub(super) struct Arguments {
    /// Sessions, by id or the start of one
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The same as an ID
    #[arg(long, value_name = "ID")]
    session: Vec<String>,
    /// Only sessions of this agent
    #[arg(long, visible_alias = "harness")]
    agent: Option<String>,
    /// Every session of this project, by its name or folder
    #[arg(long)]
    project: Option<String>,
    /// Every session last used before then, unless it is running: 90d, 2026-01-31
    #[arg(long, value_name = "TIME")]
    before: Option<String>,
    /// Leave it on the hub and on your other machines
    #[arg(long, conflicts_with_all = ["list", "unforget"])]
    local: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// For deja-vu's scripts: a selection always takes all that it matches
    #[arg(long, hide = true)]
    all_matches: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// List the ids of forgotten sessions
    #[arg(long, conflicts_with_all = ["ids", "session", "project", "before", "unforget"])]
    list: bool,
    /// Let a forgotten session back in, if its agent still has it
    #[arg(long, value_name = "ID", conflicts_with_all = ["ids", "session", "project", "before"])]
    unforget: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a, T> {
    dry_run: bool,
    #[serde(flatten)]
    body: &'a T,
}

pub(super) fn run(history: &History, arguments: Arguments) -> Result<()> {
    let agent = arguments.agent.as_deref().map(search::known_agent).transpose()?;
    if arguments.list {
        return list(history, arguments.json);
    } else if let Some(id) = &arguments.unforget {
        report::freshness(&history.catch_up_fully(&Bar::new())?);
        return print_restored(
            &history.unforget(id, agent, arguments.dry_run, &Bar::new())?,
            &arguments,
        );
    }

    let plan = history.plan_forget(choose(history, &arguments, agent)?)?;
    let plan = if arguments.local { plan.on_this_machine_alone() } else { plan };
    if plan.travels && !plan.sessions.is_empty() {
        notice::warn(
            "the next sync that sends also erases the copies on the hub and your other machines; --local erases only this machine's",
        );
    }
    if !arguments.dry_run && !plan.sessions.is_empty() {
        if !arguments.yes && !is_confirmed(history, &arguments, &plan)? {
            bail!("nothing was forgotten");
        }
        if !history.forget(&plan, &Bar::new())? {
            notice::warn(
                "another program is still reading the archive; a later run erases the last bytes",
            );
        }
    }
    print_plan(history, &plan, &arguments)
}

fn choose(
    history: &History,
    arguments: &Arguments,
    agent: Option<&'static str>,
) -> Result<Vec<Session>> {
    let environment = history.environment();
    let ids = [&arguments.ids[..], &arguments.session].concat();
    let is_blank = |text: &String| text.trim().is_empty();
    if ids.iter().chain(&arguments.project).any(is_blank)
        || (ids.is_empty() && !is_selection(arguments))
    {
        bail!(
            Advice::new("nothing is chosen to forget")
                .hint("give an id, --project NAME or --before TIME")
        );
    }
    let before =
        arguments.before.as_deref().map(|text| when::period(text, environment)).transpose()?;
    let idle_since = before.map(|period| period.start);
    if idle_since.is_some_and(|time| {
        Timestamp::now().duration_since(time).abs() < SignedDuration::from_secs(1)
    }) {
        bail!(
            Advice::new("--before with an age of zero would forget everything")
                .hint("give an age such as 90d, or a date")
        );
    }
    let projects =
        arguments.project.iter().map(|name| search::project(name, environment)).collect();
    let filter =
        Filter { agents: agent.into_iter().collect(), projects, idle_since, ..Filter::default() };

    let selection = ForgetSelection { ids: &ids, filter, with_excluded: true };
    let (sessions, problems) = history.select_to_forget(&selection, &Bar::new())?;
    report::problems(&problems);
    Ok(sessions)
}

fn is_selection(arguments: &Arguments) -> bool {
    arguments.project.is_some() || arguments.before.is_some()
}

fn is_confirmed(history: &History, arguments: &Arguments, plan: &ForgetPlan) -> Result<bool> {
    let sessions = sessions_and_notes(plan);
    if !terminal::is_interactive() && is_selection(arguments) {
        bail!(
            Advice::new(format!("this would forget {sessions}, and needs confirmation"))
                .hint("add --dry-run to list them, or --yes to go ahead")
        );
    } else if !terminal::is_interactive()
        || (!is_selection(arguments) && plan.only_copies == 0 && !plan.travels)
    {
        return Ok(true);
    }
    let shown = &plan.sessions[..plan.sessions.len().min(SESSIONS_SHOWN)];
    Printer::new(history).rows(&mut anstream::stderr(), shown)?;
    if plan.only_copies > 0 {
        notice::warn(format_args!(
            "deja holds the only copy of {}: this cannot be undone",
            only_copies(plan)
        ));
    }
    let is_confirmed = terminal::confirm(&format!("Forget {sessions}?"))?;
    if is_confirmed {
        history.require_unchanged(plan, &Bar::new())?;
    }
    Ok(is_confirmed)
}

fn print_plan(history: &History, plan: &ForgetPlan, arguments: &Arguments) -> Result<()> {
    if arguments.json {
        notice::note("the agent's own copy is untouched");
        // Only ids: what was forgotten must not live on in a log of this output.
        let named = |sessions: &[Session]| {
            Vec::from_iter(sessions.iter().map(|it| json!({"harness": it.agent, "id": it.id()})))
        };
        let body = json!({
            "sessions": named(&plan.sessions),
            "messages": plan.messages,
            "only_copies": plan.only_copies,
            "kept": named(&plan.kept),
            "travels": plan.travels,
        });
        return json::print(&Document { dry_run: arguments.dry_run, body: &body });
    }
    let mut out = terminal::stdout();
    if plan.sessions.is_empty() {
        writeln!(out, "No session matches, so nothing was forgotten.")?;
        if arguments.before.is_some() {
            notice::note("--before spares a session that is running, or has a newer subagent");
        }
        return Ok(out.flush()?);
    } else if arguments.dry_run {
        Printer::new(history).rows(&mut out, &plan.sessions)?;
    }
    let verb = if arguments.dry_run { "Would forget" } else { "Forgot" };
    if plan.sessions.iter().all(|it| it.is_note() && !it.is_deja_vus_note()) {
        writeln!(out, "{verb} {}.", sessions_and_notes(plan))?;
        return Ok(out.flush()?);
    }
    writeln!(out, "{verb} {} ({}).", sessions_and_notes(plan), counted(plan.messages, "message"))?;
    if plan.only_copies > 0 {
        writeln!(
            out,
            "deja's is the only copy of {}, so this cannot be undone.",
            only_copies(plan)
        )?;
    }
    for kept in &plan.kept {
        let relation = kept.relation.map(|relation| relation.to_string()).unwrap_or_default();
        writeln!(out, "The {relation} {} stays, with any turns that it copied.", clean(kept.id()))?;
    }
    writeln!(out, "The agent's own copy, where there is one, is untouched.")?;
    Ok(out.flush()?)
}

/// `2 sessions and 1 note`.
fn sessions_and_notes(plan: &ForgetPlan) -> String {
    let notes = plan.sessions.iter().filter(|session| session.is_note()).count();
    let counts = [(plan.sessions.len() - notes, "session"), (notes, "note")];
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(present.map(|(count, noun)| counted(count, noun))).join(" and ")
}

fn only_copies(plan: &ForgetPlan) -> String {
    match plan.sessions.iter().any(Session::is_note) {
        true if plan.only_copies == plan.sessions.len() => sessions_and_notes(plan),
        true => format!("{} of them", plan.only_copies),
        false => counted(plan.only_copies, "session"),
    }
}

fn print_restored(restored: &Restored, arguments: &Arguments) -> Result<()> {
    if arguments.json {
        return json::print(&Document { dry_run: arguments.dry_run, body: restored });
    }
    let line = match (restored.restored, arguments.dry_run) {
        (0, true) if restored.travels => {
            "It would come back with a sync, if another machine still has it.".to_owned()
        }
        (0, false) if restored.travels => {
            "It is no longer forgotten, and comes back with a sync if another machine still has it."
                .to_owned()
        }
        (0, true) => "Nothing would come back: its agent no longer has it.".to_owned(),
        (0, false) => {
            "It is no longer forgotten, but nothing came back: its agent no longer has it."
                .to_owned()
        }
        (count, true) => format!("Would bring back {}.", counted(count, "session")),
        (count, false) => format!("Brought back {}.", counted(count, "session")),
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

fn list(history: &History, json: bool) -> Result<()> {
    let tombstones = history.tombstones()?;
    if json {
        return json::print(&json!({ "tombstones": tombstones }));
    } else if tombstones.is_empty() {
        notice::note("nothing has been forgotten");
    }
    let (mut out, zone) = (terminal::stdout(), history.time_zone());
    for tombstone in tombstones {
        writeln!(
            out,
            "{}:{}  {}",
            clean(&tombstone.agent),
            clean(&tombstone.key.to_string()),
            age(tombstone.time, &zone)
        )?;
    }
    Ok(out.flush()?)
}
