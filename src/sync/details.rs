//! Joins two machines' versions of a session's details: all of it but its messages.
//!
//! No clock decides, because machines' clocks differ. Each part has a count that grows with every
//! change, and the higher count wins. So machines agree in the end, in whatever order they sync.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::record::Header;
use crate::model::Session;
use crate::redact::MARKER;

/// If an agent on this machine holds the session, what that agent says is kept.
pub(super) fn join(ours: &Session, theirs: &Session, is_held_here: bool) -> Session {
    let ours_wins = is_held_here || rank(ours) >= rank(theirs);
    let (winner, other) = if ours_wins { (ours, theirs) } else { (theirs, ours) };
    let mut joined = Session {
        number: ours.number,
        version: ours.version.max(theirs.version),
        ..winner.clone()
    };
    if is_held_here && theirs.deleted && recency(theirs) >= recency(ours) {
        // Without a higher version, the other machines would go on showing it as deleted.
        joined.version = joined.version.saturating_add(1);
    }

    // Any machine may add to the times, and to the user's title and tags.
    joined.has_requests |= other.has_requests;
    joined.extend_times(other.started.into_iter().chain(other.updated));
    if own_title_rank(other) > own_title_rank(&joined) {
        (joined.renames, joined.own_title) = (other.renames, other.own_title.clone());
    }
    for (tag, &state) in &other.tag_states {
        let known = joined.tag_states.entry(tag.clone()).or_default();
        *known = state.max(*known);
    }
    joined
}

/// Of two versions, the greater is the later reading of what the agent recorded.
pub(super) fn recency(session: &Session) -> (u32, Option<Timestamp>, &str) {
    // An agent's own export has no version, so only its time tells a newer one.
    (session.version, session.updated.filter(|_| session.version == 0), &session.machine.id)
}

/// Differs when anything differs that another machine could not work out for itself.
pub(super) fn digest(session: &Session) -> i64 {
    xxh3_64(canonical(session).as_bytes()).cast_signed()
}

/// How many secrets are masked in it.
pub(super) fn markers(session: &Session) -> usize {
    canonical(session).matches(MARKER).count()
}

/// Whether storing `joined` would change anything. A machine's name is stored apart, and no name of
/// hcom's is ever removed.
pub(super) fn differs(stored: &Session, joined: &Session) -> bool {
    let mut joined = joined.clone();
    (joined.machine.name, joined.machine.renames) =
        (stored.machine.name.clone(), stored.machine.renames);
    if joined.names.iter().all(|name| stored.names.contains(name)) {
        joined.names.clone_from(&stored.names);
    }
    canonical(stored) != canonical(&joined)
}

/// The record's header, without what each machine derives for itself. Every release must give the
/// same text for the same session, or two releases could break a tie differently and never agree.
fn canonical(session: &Session) -> String {
    let mut header = Header::from(session);
    (header.title, header.message_count, header.tool_calls, header.source.origin) =
        (None, 0, 0, "");
    header.ledger.context_count = 0;
    // The sum leaves out copied requests, so it depends on which other sessions a machine has.
    header.tokens.take_if(|_| session.has_requests);
    header.ledger.has_requests = false;
    serde_json::to_string(&header).expect("a header has only strings as keys")
}

/// [`recency`] with every tie broken: first for the better redacted version, then by the text.
fn rank(session: &Session) -> impl Ord {
    let mut from_agent = session.clone();
    (from_agent.own_title, from_agent.renames, from_agent.tag_states) = Default::default();
    (from_agent.started, from_agent.updated) = Default::default();
    (recency(session), markers(&from_agent), canonical(&from_agent))
}

/// If you renamed it on two machines between syncs, the one that has renamed it more often wins.
fn own_title_rank(session: &Session) -> (u32, Option<(usize, &str)>) {
    (
        session.renames,
        session.own_title.as_deref().map(|title| (title.matches(MARKER).count(), title)),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::Machine;

    prop_compose! {
        fn session()(
            version in 1..3u32, machine in "[ab]", deleted: bool, branch in "[xy]", updated in 0..3i64,
            renames in 0..3u32, own_title in proptest::option::of("[tu]"),
            tag_states in proptest::collection::btree_map("[pq]", (1..5u32).prop_map_into(), 0..3),
        ) -> Session {
            let (updated, branch) = (Timestamp::from_second(updated).ok(), Some(branch));
            let machine = Machine { id: machine, ..Machine::default() };
            Session { version, machine, deleted, branch, started: updated, updated, renames, own_title, tag_states, ..Session::default() }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn versions_join_to_the_same_in_any_order(a in session(), b in session(), c in session()) {
            let all = join(&join(&a, &b, false), &c, false);
            prop_assert_eq!(&all, &join(&c, &join(&b, &a, false), false));
            prop_assert_eq!(&all, &join(&all, &b, false));
        }

        #[test]
        fn a_header_carries_all_of_a_session(session in session()) {
            let json = serde_json::to_string(&Header::from(&session)).unwrap();
            prop_assert_eq!(Session::from(serde_json::from_str::<Header>(&json).unwrap()), session);
        }
    }

    #[test]
    fn an_agent_that_still_has_the_session_outranks_a_deletion_elsewhere() {
        let ours = Session { version: 3, ..Session::default() };
        let theirs = Session { version: 5, deleted: true, ..Session::default() };
        assert!(join(&ours, &theirs, false).deleted);
        let held = join(&ours, &theirs, true);
        assert!(!join(&theirs, &held, false).deleted);
    }
}
