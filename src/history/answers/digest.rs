//! One session in brief, as Markdown. No model is asked: every word of it is quoted.

use std::path::Path;

use anyhow::Result;
use deja_adapters::Role;
use serde::Serialize;

use super::command::Line;
use super::error_line::ErrorLine;
use super::highlights::decisions;
use super::markdown::{self, Block, Section, code, line};
use super::{Corpus, is_assent};
use crate::archive::Filter;
use crate::history::{History, Lookup};
use crate::index::{DIGEST_MARK, DocumentKind};
use crate::model::{Message, Session};
use crate::refresh::Progress;
use crate::search::{Highlighter, Query, Tier, Words};

/// A shorter text that starts an id is more likely a word.
const SHORTEST_ID_PREFIX: usize = 6;
const MOST_MATCHES: usize = 8;
const MOST_REQUESTS: u32 = 30;
/// Further failures are listed without their error.
const FAILURES_EXPLAINED: usize = 10;
/// Failures are looked for among this many of the last commands.
const COMMANDS_READ: u32 = 500;
/// The goal is looked for among this many of the first messages.
const OPENING: u32 = 200;
/// A message whose match lies further in than this loses its start.
const LEAD: usize = 120;
const GOAL: &str = "Goal";
const ELLIPSIS: char = '…';
const LONGEST_PATH: usize = 250;
/// A folder this short is not worth a line of its own.
const SHORT_FOLDER: usize = 20;
/// Of a title, folder, command or error.
const LONGEST_NAME: usize = 120;

pub struct DigestQuery<'a> {
    /// What names a session, or words to find one by.
    pub text: &'a str,
    pub filter: Filter,
    /// How many better matches to pass over.
    pub offset: usize,
    /// In bytes.
    pub budget: usize,
}

#[derive(Serialize)]
pub struct Digest {
    /// How well the session matches the words, and how many sessions do.
    pub tier: Tier,
    pub total: usize,
    pub session: Session,
    pub markdown: String,
}

struct Failure<'a> {
    line: Line<'a>,
    command: &'a Message,
    /// Whether the same command succeeded later.
    succeeded_later: bool,
}

impl Digest {
    pub const USUAL_BUDGET: usize = 8000;
    /// The most leaves room to pass a digest as one argument of a program.
    pub const BUDGETS: std::ops::RangeInclusive<u64> = 1000..=60_000;
}

impl History {
    /// `None` if no session has that name or those words.
    pub fn find_digest(
        &self,
        query: &DigestQuery,
        progress: &dyn Progress,
    ) -> Result<Option<Digest>> {
        let (mut tier, mut total, mut words) = (Tier::Exact, 1, String::new());
        let session = match self.named_session(query.text.trim(), &query.filter)? {
            Some(named) => match self.passing(vec![named], &query.filter)?.pop() {
                Some(session) => session,
                None => return Ok(None),
            },
            None => {
                let search =
                    Query::parse(query.text, query.filter.clone(), &self.config.environment)?;
                let search =
                    Query { offset: query.offset, limit: 1, with_snippets: false, ..search };
                let mut results = self.search(&search, progress)?;
                if let Some(error) = &results.meaning_failure {
                    progress.remark(&format!("searched by words alone: {error}"));
                }
                let Some(hit) = results.hits.pop() else { return Ok(None) };
                (tier, total, words) = (hit.tier, results.length, search.text);
                hit.session
            }
        };
        let markdown = self.digest(&session, &words, query.budget, progress)?;
        Ok(Some(Digest { tier, total, session, markdown }))
    }

    fn named_session(&self, text: &str, filter: &Filter) -> Result<Option<Session>> {
        if text.contains(char::is_whitespace) {
            return Ok(None);
        }
        let agent = filter.only_agent();
        let is_long = text.len() >= SHORTEST_ID_PREFIX;
        match self.find(text, agent, Lookup::PrefixOrTitle) {
            // A title is searched for too, which shows the turns that match.
            Ok(found) if found.title().is_some_and(|it| it.eq_ignore_ascii_case(text)) => Ok(None),
            Ok(found) => {
                Ok((is_long || found.id() == text || !found.id().starts_with(text))
                    .then_some(found))
            }
            Err(ambiguous) if is_long && self.archive.sessions_with_id(text, "")?.len() > 1 => {
                Err(ambiguous)
            }
            Err(_) => Ok(None),
        }
    }

    /// At most `budget` bytes. With `words`, it quotes the turns that match them.
    pub(in crate::history) fn digest(
        &self,
        session: &Session,
        words: &str,
        budget: usize,
        progress: &dyn Progress,
    ) -> Result<String> {
        let (header, footer) = (self.header(session, budget), format!("{DIGEST_MARK}\n"));
        self.within(&Filter::default(), progress, |corpus| {
            let sections = corpus.sections(session, words)?;
            let room = budget.saturating_sub(header.len() + footer.len());
            Ok([&header[..], &markdown::fit(&sections, room), &footer].concat())
        })
    }

    fn header(&self, session: &Session, budget: usize) -> String {
        let longest = LONGEST_NAME.min(budget / 16);
        let zone = self.config.environment.time_zone();
        let local = |time| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M");
        let facts = [
            Some(format!("Session: {}", code(&session.to_string(), longest))),
            Some(format!("Messages: {}", session.message_count)),
            session.cwd.as_deref().map(|cwd| format!("Folder: {}", code(cwd, longest))),
            session.branch.as_deref().map(|branch| format!("Branch: {}", code(branch, longest))),
            session.updated.map(|time| format!("Last used: {}", local(time))),
            session.is_agents_note().then(|| "A note that an agent wrote".to_owned()),
            session.warning().map(|it| {
                format!("{}: {}", it.state.label(), line(&it.attributed_reason(), 2 * longest))
            }),
            session.deleted.then(|| "Deleted in its agent".to_owned()),
        ];
        let facts: String = facts.into_iter().flatten().map(|fact| format!("- {fact}\n")).collect();
        format!("# {}\n\n{facts}\n", line(session.title().unwrap_or("Untitled"), longest))
    }
}

impl Corpus<'_> {
    fn sections(&self, session: &Session, words: &str) -> Result<Vec<Section>> {
        let last = |role, most| self.archive.last_messages(session.number, role, 0..u32::MAX, most);
        let goal = self.goal(session)?;
        let ending = self.ending(session, goal.as_ref())?;
        let is_new =
            |message: &Message| goal.iter().chain(&ending).all(|it| it.number != message.number);

        let mut matches = self.matches(session, words)?;
        // A long message is quoted elsewhere only from its start, which may lack the match.
        matches.retain(|it| is_new(it) || it.text.starts_with(ELLIPSIS));
        let mut requests =
            if words.is_empty() { last(Role::User, MOST_REQUESTS)? } else { Vec::new() };
        requests.retain(|it| it.active && is_new(it) && !is_assent(&it.text));
        let mut replies = if words.is_empty() { self.last_replies(session)? } else { Vec::new() };
        replies.retain(is_new);
        let mut closing = self.closing_replies(session, &replies)?;
        let decided = decisions(&replies, &closing);
        closing.retain(|it| !decided.iter().any(|whole| whole.text == it.text.trim()));
        let summary = last(Role::Summary, 1)?;
        let commands = last(Role::Command, COMMANDS_READ)?;

        let section = |heading, weight, entries| Section { heading, weight, entries };
        let quotes = |messages: &[Message]| messages.iter().map(quote).collect();
        requests.reverse();
        Ok(vec![
            section(GOAL, 3, quotes(goal.as_slice())),
            section("Summary of earlier turns", 3, quotes(&summary)),
            section("Later requests", 3, quotes(&requests)),
            section("Decisions and causes", 4, quotes(&decided)),
            section("Earlier replies", 2, quotes(&closing)),
            section("Turns that match", 6, quotes(&matches)),
            section("Files changed", 2, self.files(session)?),
            section("Commands that worked", 1, self.working_commands(session, &commands)?),
            section("Commands that failed", 1, self.failures(session, &commands)?),
            section("Still to do", 3, self.open_tasks(session)?),
            section("Where it stopped", 4, quotes(&ending)),
        ])
    }

    fn goal(&self, session: &Session) -> Result<Option<Message>> {
        let prompts =
            self.archive.last_messages(session.number, Role::User, 0..OPENING, OPENING)?;
        let goal = prompts.into_iter().min_by_key(|it| (is_assent(&it.text), !it.active));
        let Some(goal) = goal else { return Ok(None) };
        if !super::handoff::is_handoff(&goal.text) {
            return Ok(Some(goal));
        }
        // It began with a handoff, whose digest has the goal. An adapter may have set the digest apart as context.
        let context =
            self.archive.last_messages(session.number, Role::Context, 0..OPENING, OPENING)?;
        let handed_over = [&goal].into_iter().chain(&context).find_map(|message| {
            let (_, rest) = message.text.split_once(&format!("\n## {GOAL}\n"))?;
            rest.contains(DIGEST_MARK).then(|| rest.to_owned())
        });
        Ok(Some(Message { text: handed_over.unwrap_or(goal.text), ..goal }))
    }

    /// The last reply, the last request, and what was last done after the reply.
    fn ending(&self, session: &Session, goal: Option<&Message>) -> Result<Vec<Message>> {
        let mut ending: Vec<Message> = Vec::new();
        for role in [Role::Assistant, Role::Command, Role::Edit] {
            let after = ending.last().map_or(0, |it| it.number);
            ending.extend(self.archive.last_messages(session.number, role, after..u32::MAX, 1)?);
        }
        let request = self.prompt_before(session.number, u32::MAX)?;
        ending.extend(request.filter(|it| goal.is_none_or(|goal| goal.number != it.number)));
        ending.sort_by_key(|it| (it.role != Role::Assistant, it.role != Role::User));
        Ok(ending)
    }

    /// The best first, each from a little before its first match.
    fn matches(&self, session: &Session, words: &str) -> Result<Vec<Message>> {
        let words = Words::new(words, self.index)?;
        let mut held = words.find(self.index, self.archive, |place| {
            place.session() == session.number
                && matches!(place.kind(), DocumentKind::Message(role) if role != Role::Context)
        })?;
        held.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        let (highlighter, mut matches) = (words.highlighter(), Vec::new());
        for held in held.iter().take(MOST_MATCHES) {
            matches.extend(self.message(held.place)?.map(|it| from_match(it, &highlighter)));
        }
        Ok(matches)
    }

    pub(super) fn files(&self, session: &Session) -> Result<Vec<Block>> {
        let counts = self.archive.edit_counts(session.number)?;
        let is_common =
            |folder: &&Path| counts.iter().all(|(path, _)| Path::new(path).starts_with(folder));
        let cwd = session.cwd.as_deref().map(Path::new);
        // An agent may work in a worktree elsewhere, whose long path would crowd out the names.
        let elsewhere = (counts.first().filter(|_| counts.len() > 2 && !cwd.iter().any(is_common)))
            .and_then(|(path, _)| Path::new(path).ancestors().find(is_common))
            .filter(|folder| folder.as_os_str().len() > SHORT_FOLDER);
        let item = |(path, edits): &(String, u32)| {
            let inner = elsewhere.or(cwd).and_then(|base| Path::new(path).strip_prefix(base).ok());
            let name = code(inner.and_then(Path::to_str).unwrap_or(path), LONGEST_PATH);
            Block::Item(if *edits > 1 { format!("{name} ({edits} edits)") } else { name })
        };
        let base = elsewhere
            .map(|it| Block::Item(format!("All in {}", code(&it.to_string_lossy(), LONGEST_PATH))));
        Ok(base.into_iter().chain(counts.iter().map(item)).collect())
    }

    /// The last failure of each command. Those that never succeeded afterwards come first.
    fn failures(&self, session: &Session, commands: &[Message]) -> Result<Vec<Block>> {
        let (mut failures, mut passed) = (Vec::<Failure>::new(), Vec::new());
        for command in commands.iter().rev() {
            let line = Line::new(&command.text);
            match self.succeeded(session.number, command)? {
                Some(true) => passed.push(line),
                Some(false) if failures.iter().all(|known| !known.line.is_same(&line)) => {
                    let succeeded_later = passed.iter().any(|it| it.is_same(&line));
                    failures.push(Failure { line, command, succeeded_later });
                }
                _ => {}
            }
        }
        failures.sort_by_key(|failure| (failure.line.only_looks(), failure.succeeded_later));
        let item = |(index, Failure { line, command, succeeded_later }): (usize, &Failure)| {
            let outputs =
                (index < FAILURES_EXPLAINED).then(|| self.outputs_of(session.number, command));
            let outputs = outputs.transpose()?.unwrap_or_default();
            let cause = outputs.iter().find_map(|output| ErrorLine::pick(&output.text));
            let parts = [
                Some(code(line.text, LONGEST_NAME)),
                command.exit_code.filter(|&code| code != 0).map(|code| format!(", exit {code}")),
                cause.map(|cause| format!(": {}", code(&cause.text, LONGEST_NAME))),
                succeeded_later.then(|| " (succeeded later)".to_owned()),
            ];
            Ok(Block::Item(parts.into_iter().flatten().collect()))
        };
        failures.iter().enumerate().map(item).collect()
    }
}

fn quote(message: &Message) -> Block {
    let label = match message.role {
        Role::User => "User".to_owned(),
        Role::Assistant => "Agent".to_owned(),
        Role::Reasoning => "Agent's reasoning".to_owned(),
        Role::Summary => "Summary".to_owned(),
        Role::Command => {
            message.exit_code.map_or("Command".to_owned(), |it| format!("Command, exit {it}"))
        }
        Role::Edit => {
            format!("Edit of {}", code(message.path.as_deref().unwrap_or_default(), LONGEST_NAME))
        }
        Role::Call => "Tool call".to_owned(),
        Role::Tool => "Output".to_owned(),
        Role::Context => "Context".to_owned(),
    };
    Block::Quote { number: message.number, label, text: message.text.clone() }
}

fn from_match(message: Message, highlighter: &Highlighter) -> Message {
    let best = highlighter.best_stretch(&message.text).start;
    match best > LEAD {
        true => Message { text: format!("{ELLIPSIS}{}", &message.text[best..]), ..message },
        false => message,
    }
}
