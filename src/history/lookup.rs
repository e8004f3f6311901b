//! From what a person types to one session, and back.

use anyhow::{Result, bail};
use deja_adapters::hcom::{self, Named};
use deja_adapters::{Kind, SessionKey};

use super::History;
use crate::archive::{Field, Filter};
use crate::common::advice::Advice;
use crate::common::shell::quote;
use crate::model::{Session, Tombstone};

const SHORTEST_PRINTED_ID: usize = 8;
/// An id this short is printed whole. Hermes's are, since their start is only a date.
const LONGEST_WHOLE_ID: usize = 24;
const CANDIDATES_SHOWN: usize = 10;
const LATEST_CONSIDERED: usize = 500;

/// What may stand for a session besides its whole id.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    /// A title must be whole, since the session is to be changed or resumed.
    PrefixOrTitle,
    /// Part of a title will do too: a wrong guess harms nothing.
    ToRead,
    /// A longer prefix, so that a stray word cannot pass for an id. It finds excluded sessions too.
    ToForget,
}

/// An id as it was typed or pasted.
struct TypedId<'a> {
    agent: Option<&'a str>,
    id: &'a str,
}

impl<'a> TypedId<'a> {
    /// Its readings, likeliest first: an agent's own id may hold a colon too.
    fn readings(text: &'a str, agent: Option<&'a str>) -> impl Iterator<Item = Self> {
        let text = text.trim().trim_matches(['"', '\'', '`']);
        let qualified = text.split_once(':').and_then(|(name, id)| {
            let named = deja_adapters::agent(name).map_or(name, |agent| agent.id);
            agent.is_none_or(|agent| agent == named).then_some(Self { agent: Some(named), id })
        });
        qualified.into_iter().chain([Self { agent, id: text }]).filter(|it| !it.id.is_empty())
    }

    fn allows(&self, agent: &str) -> bool {
        self.agent.is_none_or(|wanted| wanted == agent)
    }
}

impl History {
    pub fn find(&self, text: &str, agent: Option<&str>, lookup: Lookup) -> Result<Session> {
        let mut by_prefix = Vec::new();
        for typed in TypedId::readings(text, agent) {
            let dated = typed.id.rsplit_once('@').filter(|(_, start)| start.parse::<i64>().is_ok());
            let (start, end) = dated.unwrap_or_else(|| ends(typed.id));
            let is_whole =
                |session: &Session| session.id() == typed.id || session.key.to_string() == typed.id;
            let mut found = self.archive.sessions_with_id(start, end)?;
            found.retain(|session| typed.allows(&session.agent));
            found.retain(|session| !session.excluded || lookup == Lookup::ToForget);
            if found.iter().any(is_whole) {
                found.retain(is_whole);
                return self.only(text, found);
            }
            if lookup != Lookup::ToForget || typed.id.len() >= 4 {
                by_prefix.extend(found);
            }
        }
        // Before prefixes: once `s1` is forgotten, it must not come to mean `s10`.
        if let Some(tombstone) = self.tombstones_named(text, agent, false)?.first() {
            let id = quote(&format!("{}:{}", tombstone.agent, tombstone.key));
            bail!(Advice::new(format!("session {} was forgotten", tombstone.key)).hint(format!(
                "if its agent still has it, bring it back with `deja forget --unforget {id}`"
            )));
        }
        if lookup != Lookup::ToForget
            && let Some(named) = self.find_by_name(text.trim(), agent)?
        {
            return Ok(named);
        }
        if by_prefix.is_empty() && lookup != Lookup::ToForget {
            by_prefix = self.archive.sessions_with_title(text.trim())?;
            by_prefix.retain(|session| agent.is_none_or(|agent| agent == session.agent));
        }
        if by_prefix.is_empty() && lookup == Lookup::ToRead {
            by_prefix = self.find_by_part_of_title(text.trim(), agent)?;
        }
        if by_prefix.is_empty() && lookup != Lookup::ToRead {
            self.refuse_part_of_title(text.trim(), agent, lookup)?;
        }
        // A note that was promoted from a session may have its title.
        if by_prefix.iter().any(|session| !session.is_note()) {
            by_prefix.retain(|session| !session.is_note());
        }
        self.only(text, by_prefix)
    }

    /// If `deja show` would take the text, this says why another command does not.
    fn refuse_part_of_title(&self, part: &str, agent: Option<&str>, lookup: Lookup) -> Result<()> {
        let [session] = &self.find_by_part_of_title(part, agent)?[..] else { return Ok(()) };
        let needed = if lookup == Lookup::ToForget { "its id" } else { "its id or whole title" };
        bail!(Advice::new(format!("name the session by {needed}, and not by `{part}`")).hint(
            format!("{}  {}  {}", self.whole_id(session)?, session.agent, session.headline())
        ))
    }

    /// Subagents count only if no other session fits, since their titles repeat their parent's words.
    fn find_by_part_of_title(&self, part: &str, agent: Option<&str>) -> Result<Vec<Session>> {
        if part.is_empty() {
            return Ok(Vec::new());
        }
        let (mut found, folded) =
            (self.archive.sessions_with_title_part(part)?, part.to_lowercase());
        // The stored title may hold words that a held pattern hides.
        found.retain(|session| session.headline().to_lowercase().contains(&folded));
        found.retain(|session| agent.is_none_or(|agent| agent == session.agent));
        if found.iter().any(|session| session.kind != Kind::Subagent) {
            found.retain(|session| session.kind != Kind::Subagent);
        }
        Ok(found)
    }

    /// The session that was last used here, or failing that in this project; or the last with this tag.
    pub fn latest(&self, agent: Option<&'static str>, tag: Option<String>) -> Result<Session> {
        let here = self.config.environment.current_dir.to_string_lossy().into_owned();
        let projects = Vec::from_iter(tag.is_none().then(|| self.current_project()));
        let problem = tag.as_ref().map_or_else(
            || format!("no session has run in {here}"),
            |tag| format!("no session has the tag `{tag}`"),
        );
        let prefers_here = tag.is_none();
        let filter = Filter {
            agents: agent.into_iter().collect(),
            projects,
            tags: Vec::from_iter(tag),
            kinds: vec![Kind::Chat],
            ..Filter::default()
        };
        let mut sessions = self.list(&filter, true, 0..LATEST_CONSIDERED)?.sessions;
        sessions.retain(|session| session.message_count > 0);
        let best = sessions
            .into_iter()
            .min_by_key(|it| (it.deleted, prefers_here && it.cwd.as_ref() != Some(&here)));
        Ok(best.ok_or_else(|| Advice::new(problem).hint("name one, or run `deja` to pick one"))?)
    }

    /// hcom itself is asked too, to say why a name that it knows leads nowhere.
    fn find_by_name(&self, name: &str, agent: Option<&str>) -> Result<Option<Session>> {
        let known = hcom::read(&self.config.environment).unwrap_or_default();
        let named = known.iter().find(|it| {
            it.name.eq_ignore_ascii_case(name) || it.full_name().eq_ignore_ascii_case(name)
        });
        let session = self
            .archive
            .session_named(name)?
            .filter(|it| agent.is_none_or(|agent| agent == it.agent));
        match (named.filter(|it| agent.is_none_or(|agent| agent == it.agent)), session) {
            (Some(Named { session: None, agent, .. }), _) => {
                bail!(
                    Advice::new(format!(
                        "hcom's agent {name} has no session id: {agent} never reported one"
                    ))
                    .hint("find its session with `deja search WORDS`")
                )
            }
            (Some(Named { session: Some(id), agent, .. }), None) => {
                bail!(
                    Advice::new(format!(
                        "hcom's agent {name} is the {agent} session {id}, which was not found"
                    ))
                    .hint("`deja sources` shows which stores are read")
                )
            }
            (_, session) => Ok(session),
        }
    }

    /// The latest sessions whose id, or `agent:id`, starts with `typed`, each with that id in full.
    pub fn complete_id(&self, typed: &str, limit: usize) -> Result<Vec<(String, Session)>> {
        let qualified =
            typed.split_once(':').and_then(|(name, id)| Some((deja_adapters::agent(name)?.id, id)));
        let (agent, start) = qualified.map_or((None, typed), |(agent, id)| (Some(agent), id));
        let sessions = if start.is_empty() {
            let filter = Filter { agents: Vec::from_iter(agent), ..Filter::default() };
            self.list(&filter, false, 0..limit)?.sessions
        } else {
            self.archive.latest_with_id(start, agent, limit)?
        };
        let with_id = |session: Session| {
            let id = if agent.is_some() { session.to_string() } else { self.whole_id(&session)? };
            Ok((id, session))
        };
        sessions.into_iter().map(with_id).collect()
    }

    /// What a filter on this field could be given, the most recently used first.
    pub fn values(&self, field: Field) -> Result<Vec<String>> {
        self.archive.values(field)
    }

    /// The shortest form of the id that is safe to print: it names this session alone.
    pub fn short_id(&self, session: &Session) -> Result<String> {
        let neighbours = self.archive.neighbouring_keys(session)?;
        if needs_agent(session, &neighbours) {
            return Ok(session.to_string());
        }
        let shared = |other: &SessionKey| {
            other.as_stored().bytes().zip(session.id().bytes()).take_while(|(a, b)| a == b).count()
        };
        let needed = neighbours.iter().map(shared).max().unwrap_or(0) + 1;
        let is_short = session.id().len() <= LONGEST_WHOLE_ID
            || !session.id().starts_with(|it: char| it.is_ascii_hexdigit());
        let length = if is_short || session.id().contains('_') {
            usize::MAX
        } else {
            needed.max(SHORTEST_PRINTED_ID)
        };
        Ok(session.id()[..session.id().ceil_char_boundary(length)].to_owned())
    }

    /// The whole id, with the agent's name where the id alone would not do.
    pub fn whole_id(&self, session: &Session) -> Result<String> {
        let neighbours = self.archive.neighbouring_keys(session)?;
        Ok(if needs_agent(session, &neighbours) {
            session.to_string()
        } else {
            session.id().to_owned()
        })
    }

    /// The tombstones with this id or, failing that and if `or_prefix`, with ids that start with it.
    pub(super) fn tombstones_named(
        &self,
        text: &str,
        agent: Option<&str>,
        or_prefix: bool,
    ) -> Result<Vec<Tombstone>> {
        let all = self.archive.tombstones()?;
        let named = |fits: fn(&str, &str) -> bool| -> Vec<Tombstone> {
            let is_named = |it: &&Tombstone| {
                TypedId::readings(text, agent)
                    .any(|typed| typed.allows(&it.agent) && fits(&it.key.to_string(), typed.id))
            };
            all.iter().filter(is_named).cloned().collect()
        };
        let exact = named(|id, typed| {
            id.strip_prefix(typed).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        });
        Ok(if exact.is_empty() && or_prefix {
            named(|id, typed| {
                let (start, end) = ends(typed);
                id.starts_with(start) && id.ends_with(end)
            })
        } else {
            exact
        })
    }

    fn only(&self, text: &str, mut found: Vec<Session>) -> Result<Session> {
        if found.len() == 1 {
            return Ok(found.remove(0));
        } else if found.is_empty() {
            bail!(
                Advice::new(format!("no session is called `{text}`"))
                    .hint("`deja list` shows recent sessions, and `deja search WORDS` finds one")
            );
        }
        let mut advice = Advice::new(format!("`{text}` could be any of {} sessions", found.len()));
        for session in found.iter().take(CANDIDATES_SHOWN) {
            let title = session.title().unwrap_or_default();
            advice =
                advice.hint(format!("{}  {}  {title}", self.whole_id(session)?, session.agent));
        }
        Err(advice.into())
    }
}

/// Whether the id alone would name another session too, or pass for a flag.
fn needs_agent(session: &Session, neighbours: &[SessionKey]) -> bool {
    neighbours.iter().any(|key| key.id() == session.id()) || session.id().starts_with('-')
}

/// What a shortened id says of the whole one's start and end. deja-vu shortens in the middle.
fn ends(shortened: &str) -> (&str, &str) {
    shortened.split_once('…').unwrap_or((shortened, ""))
}
