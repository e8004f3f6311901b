//! A subagent's rollout can begin with a copy of its parent's, requests included. The archive looks
//! for copies in forks but not in subagents, so these requests must be left out here.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::record::Record;

/// The copy is written in one burst, and the model's first reply takes longer than this.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(1);

/// How far the copy reaches.
#[derive(Default, Serialize, Deserialize)]
pub(super) enum Inherited {
    #[default]
    Ended,
    BeforeOrdinal(u64),
    /// Older releases do not mark the end. Holds the time of the latest copied record.
    Unmarked(Option<Timestamp>),
}

impl Inherited {
    pub(super) fn has_ended(&self) -> bool {
        matches!(self, Self::Ended)
    }

    pub(super) fn advance(&mut self, record: &Record, time: Option<Timestamp>, thread: &str) {
        let is_own = match self {
            Self::Ended => return,
            Self::BeforeOrdinal(first) => record.ordinal.get().is_none_or(|it: u64| it >= *first),
            Self::Unmarked(latest) => {
                let pause = time.zip(*latest).map(|(time, latest)| time.duration_since(latest));
                *latest = time;
                let turn = record.payload.object().and_then(|it| creation_time(&it.turn_id));
                match turn.zip(creation_time(thread)) {
                    Some((turn, thread)) => turn >= thread,
                    None => pause.is_none_or(|pause| pause > LONGEST_PAUSE),
                }
            }
        };
        if is_own {
            *self = Self::Ended;
        }
    }
}

/// The start of a version 7 UUID, which sorts by time.
fn creation_time(id: &str) -> Option<&str> {
    id.split_at_checked(13).filter(|(_, rest)| rest.starts_with("-7")).map(|(time, _)| time)
}
