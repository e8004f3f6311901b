//! What stands around a session's transcript and its files.

use anyhow::Result;
use deja_adapters::{Kind, NoteState, Relation};

use super::changes::Refusal;
use super::opening::Opening;
use super::{address, find};
use crate::archive::Filter;
use crate::front::web::pages::Link;
use crate::front::web::pages::rows::Row;
use crate::front::web::view::{Key, LIST, Tab, View};
use crate::history::{History, ResumeOptions, ResumePlan};
use crate::model::Session;
use crate::render::cost::money;
use crate::render::html::{self, Fact};

pub(super) struct About {
    pub row: Row,
    pub facts: Vec<Fact>,
    pub relatives: Vec<Relative>,
    pub plan: Result<ResumePlan, String>,
    pub tabs: [Link; 3],
    /// Where its forms lead back to.
    pub opening: Opening,
    pub refusal: Option<Refusal>,
}

pub(super) struct Relative {
    pub relation: &'static str,
    pub session: Session,
}

impl About {
    /// Without an opening, it stands around the files.
    pub fn new(history: &History, session: Session, opening: Option<&Opening>) -> Result<Self> {
        let mut facts = html::facts(&session, &history.time_zone());
        if let Some(cost) = cost(history, &session)? {
            let tokens = facts.iter().position(|fact| fact.name == "Tokens");
            facts.insert(tokens.map_or(0, |it| it + 1), Fact { name: "Cost", value: cost });
        }
        let tab = |name, conversation| {
            let there = Opening { conversation, ..opening.cloned().unwrap_or_default() }.at_start();
            Link::new(
                name,
                there.of(&session),
                opening.is_some_and(|it| it.conversation == conversation),
            )
        };
        let files = Link::new("Files", format!("{}/files", address(&session)), opening.is_none());
        Ok(Self {
            facts,
            relatives: relatives(history, &session)?,
            plan: resume_plan(history, &session),
            tabs: [tab("Everything", false), tab("Conversation", true), files],
            opening: opening.cloned().unwrap_or_default(),
            refusal: None,
            row: Row::new(history, session)?,
        })
    }

    /// The address that the form with this name is sent to.
    pub fn action(&self, form: &str) -> String {
        format!("{}/{form}{}", self.row.address, self.opening)
    }

    pub fn refusal_of(&self, form: &str) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|refusal| refusal.form == form)
    }

    /// What was typed into the form, if it was refused.
    pub fn typed_in(&self, form: &str) -> Option<String> {
        self.refusal_of(form).map(|refusal| refusal.typed.clone())
    }

    /// With a space at the end, for the next tag.
    pub fn tags_field(&self) -> String {
        let tags = || self.row.session.tags().iter().map(|tag| format!("{tag} ")).collect();
        self.typed_in("tags").unwrap_or_else(tags)
    }

    /// Those that the user saw before typing.
    pub fn shown_tags(&self) -> String {
        let earlier = self.refusal_of("tags").and_then(|refusal| refusal.other.clone());
        earlier.unwrap_or_else(|| self.row.session.tags().join(" "))
    }

    /// Each with whether it was chosen in a refused form.
    pub fn note_states(&self) -> [(&'static str, bool); 4] {
        use NoteState::{Accepted, Rejected, Stale, Superseded};
        let chosen = self.refusal_of("notes").and_then(|refusal| refusal.other.as_deref());
        [Accepted, Rejected, Superseded, Stale].map(|it| (it.label(), chosen == Some(it.label())))
    }

    pub fn title_field(&self) -> String {
        self.typed_in("title").unwrap_or(self.row.session.title().unwrap_or_default().to_owned())
    }

    pub fn tagged(&self, tag: &str) -> View {
        View::new(LIST).in_tab(Tab::All).with(Key::Tag, tag)
    }
}

/// `None` if no tokens were recorded.
fn cost(history: &History, session: &Session) -> Result<Option<String>> {
    let filter = Filter { session: Some(session.number), ..Filter::default() };
    let total = history.cost(&filter, &[], 0..0)?.total;
    let has_subagents = history.children(session)?.iter().any(|it| it.spawner().is_some());
    let scope = if has_subagents { ", with subagents" } else { "" };
    Ok((total.tokens() > 0).then(|| format!("{}{scope}", money(&total))))
}

fn relatives(history: &History, session: &Session) -> Result<Vec<Relative>> {
    let parent = session.parent.as_ref().and_then(|key| {
        let name =
            session.promoted_from().map_or(format!("{}:{key}", session.agent), |it| it.to_string());
        let session = find(history, &name).ok()?;
        Some(Relative { relation: "Parent", session })
    });
    let child = |session: Session| {
        let relation = match (session.relation, session.kind) {
            (Some(Relation::Subagent), _) | (None, Kind::Subagent) => "Subagent",
            (Some(Relation::Continuation), _) => "Continuation",
            (Some(Relation::Note), _) => "Note",
            _ => "Fork",
        };
        Relative { relation, session }
    };
    let mut relatives =
        Vec::from_iter(parent.into_iter().chain(history.children(session)?.into_iter().map(child)));
    for session in history.copies(session)? {
        if relatives.iter().all(|it| it.session.number != session.number) {
            relatives.push(Relative { relation: "Copy", session });
        }
    }
    Ok(relatives)
}

/// The command, or the reason why there is none. It is only shown, so a live session has one too.
fn resume_plan(history: &History, session: &Session) -> Result<ResumePlan, String> {
    let options = ResumeOptions { force: true, is_preview: true, ..ResumeOptions::default() };
    let mut plan =
        history.plan_resume(session.clone(), &options).map_err(|error| format!("{error:#}"))?;
    // Without its hints, which name flags of the command line.
    let obstacle = plan.runnable(history.config()).err().map(|obstacle| obstacle.to_string());
    plan.warnings.extend(obstacle);
    Ok(plan)
}
