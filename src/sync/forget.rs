//! Forgets and unforgets that hold on every machine.
//!
//! Of two events for one session, the one with the greater [`Toggle`] is the later. An event gets its
//! final value when it first meets a peer, so the order is that of the syncs and no clock matters.
//! Subagents need no events: each machine forgets them with their parent.

use anyhow::Result;
use deja_adapters::SessionKey;

use crate::archive::Writer;
use crate::model::{ForgetEvent, Session, Toggle, Tombstone};

pub fn forget_everywhere(writer: &Writer, session: &Session) -> Result<()> {
    let Session { agent, key, .. } = session;
    writer.forget(session)?;
    if writer.tombstone(agent, key)?.is_some_and(|tombstone| tombstone.parent.is_none()) {
        writer.mark_tombstone_synced(agent, key)?;
        add_event(writer, last_event(writer, agent, key)?, true)?;
    }
    Ok(())
}

/// Removes the tombstone here and, if the forget was meant for every machine, everywhere.
pub fn unforget_everywhere(writer: &Writer, tombstone: Tombstone) -> Result<()> {
    let last = last_event(writer, &tombstone.agent, &tombstone.key)?;
    if last.is_unsent || !last.forgotten.is_on {
        // The peers never heard of the forget. They believe that we have the session, and would not send it.
        writer.reset_all_peers()?;
    }
    if last.forgotten.is_on {
        add_event(writer, last, false)?;
    }
    writer.unforget(tombstone)
}

/// The state that holds once `event` has met one that peers already have.
pub(super) fn order_after(event: &ForgetEvent, sent: Toggle) -> Toggle {
    event.forgotten.max(if event.is_unsent { sent.switched(event.forgotten.is_on) } else { sent })
}

/// Our event after meeting theirs. `we_send` says whether ours will reach the peer in this sync.
fn resolve(ours: &ForgetEvent, theirs: &ForgetEvent, we_send: bool) -> ForgetEvent {
    let (forgotten, is_unsent) =
        match (ours.is_unsent, ours.forgotten.is_on, theirs.forgotten.is_on) {
            // An unforget that never leaves this machine must not block their forget for ever.
            (true, false, true) if !we_send => {
                (theirs.forgotten.max(ours.forgotten.switched(true)), false)
            }
            (true, ..) => (order_after(ours, theirs.forgotten), true),
            (false, ..) => (order_after(theirs, ours.forgotten), false),
        };
    ForgetEvent { forgotten, is_unsent, ..ours.clone() }
}

/// Follows a peer's event, unless ours is the later. Returns whether the session's state changed.
pub(super) fn receive_event(writer: &Writer, theirs: &ForgetEvent, we_send: bool) -> Result<bool> {
    let ForgetEvent { agent, key, .. } = theirs;
    let ours = last_event(writer, agent, key)?;
    let resolved = resolve(&ours, theirs, we_send);
    if resolved.forgotten == ours.forgotten {
        return Ok(false);
    }
    log::debug!(
        "{agent}:{key} is {} by a peer",
        if resolved.forgotten.is_on { "forgotten" } else { "unforgotten" }
    );
    writer.save_forget_event(&resolved)?;
    let (tombstone, stored) = (writer.tombstone(agent, key)?, writer.any_session_of(agent, key)?);
    if resolved.forgotten.is_on {
        // A tombstone from `forget --local` stays the user's own, and outlasts any unforget elsewhere.
        if tombstone.is_none_or(|it| it.parent.is_some()) {
            writer.add_tombstone(agent, key, None)?;
            writer.mark_tombstone_synced(agent, key)?;
        }
        stored.iter().try_for_each(|session| writer.forget(session))?;
    } else {
        tombstone.filter(|it| it.is_synced).map_or(Ok(()), |it| writer.unforget(it))?;
        // If it is still here, we missed the forget. The peers did not, so they need it again.
        for session in writer.with_subagents(Vec::from_iter(stored))? {
            writer.share_again(session.number)?;
        }
    }
    Ok(resolved.forgotten.is_on != ours.forgotten.is_on)
}

fn last_event(writer: &Writer, agent: &str, key: &SessionKey) -> Result<ForgetEvent> {
    let none = || ForgetEvent {
        agent: agent.to_owned(),
        key: key.clone(),
        forgotten: Toggle::default(),
        is_unsent: false,
    };
    Ok(writer.forget_event(agent, key)?.unwrap_or_else(none))
}

fn add_event(writer: &Writer, last: ForgetEvent, forgets: bool) -> Result<()> {
    writer.save_forget_event(&ForgetEvent {
        forgotten: last.forgotten.switched(forgets),
        is_unsent: true,
        ..last
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(changes: u32, is_unsent: bool) -> ForgetEvent {
        ForgetEvent {
            agent: "codex".into(),
            key: "s1".into(),
            forgotten: changes.into(),
            is_unsent,
        }
    }

    #[test]
    fn of_two_sent_events_the_later_wins() {
        assert_eq!(resolve(&event(1, false), &event(2, false), true), event(2, false));
        assert_eq!(resolve(&event(3, false), &event(2, false), true), event(3, false));
    }

    #[test]
    fn an_unsent_forget_comes_after_all_that_it_missed() {
        assert_eq!(resolve(&event(1, true), &event(4, false), true), event(5, true));
        assert_eq!(resolve(&event(4, false), &event(1, true), true), event(5, false));
    }

    #[test]
    fn an_unforget_that_is_never_sent_yields_to_a_forget() {
        assert_eq!(resolve(&event(2, true), &event(1, false), true), event(2, true));
        assert_eq!(resolve(&event(2, true), &event(1, false), false), event(3, false));
    }
}
