//! Time at work: the stretches between messages, without the breaks.

use jiff::{SignedDuration, Timestamp};

use crate::search::when::Period;

/// A longer silence is a break, and none of it counts.
pub(super) const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(15);

/// Periods in order, none of which overlap.
#[derive(Clone, Default)]
pub(super) struct Stretches(pub Vec<Period>);

impl Stretches {
    /// The times must be in order.
    pub fn between(times: impl IntoIterator<Item = Timestamp>) -> Self {
        Self::joined(times.into_iter().map(|time| time..time), LONGEST_PAUSE)
    }

    /// Time that several of them cover counts once.
    pub fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut periods = Vec::from_iter(all.into_iter().flat_map(|it| it.0.iter().cloned()));
        periods.sort_by_key(|period| period.start);
        Self::joined(periods, SignedDuration::ZERO)
    }

    pub fn within(&self, limits: &Period) -> Self {
        let first = self.0.partition_point(|period| period.end < limits.start);
        let inside = self.0[first..].iter().take_while(|period| period.start < limits.end);
        Self(inside.map(|it| it.start.max(limits.start)..it.end.min(limits.end)).collect())
    }

    /// From the start of the first to the end of the last.
    pub fn span(&self) -> Option<Period> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    pub fn seconds(&self) -> u64 {
        let lengths = self.0.iter().map(|period| period.end.duration_since(period.start));
        lengths.sum::<SignedDuration>().as_secs().unsigned_abs()
    }

    fn joined(periods: impl IntoIterator<Item = Period>, longest_gap: SignedDuration) -> Self {
        let mut joined = Vec::<Period>::new();
        for period in periods {
            match joined.last_mut() {
                Some(last) if period.start.duration_since(last.end) <= longest_gap => {
                    last.end = last.end.max(period.end);
                }
                _ => joined.push(period),
            }
        }
        Self(joined)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn minute(number: i64) -> Timestamp {
        Timestamp::from_second(60 * number).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_minute_in_which_any_session_was_active_counts_once(
            sessions in prop::collection::vec(prop::collection::btree_set(0..200i64, 0..15), 0..4),
            midnight in 0..200i64,
        ) {
            let is_active = |now: &i64| sessions.iter().any(|times| {
                let around = times.range(..=now).next_back().zip(times.range(now + 1..).next());
                around.is_some_and(|(before, after)| after - before <= LONGEST_PAUSE.as_mins())
            });
            let each = Vec::from_iter(sessions.iter().map(|it| Stretches::between(it.iter().copied().map(minute))));
            for day in [0..midnight, midnight..200] {
                let counted = Stretches::union(&each).within(&(minute(day.start)..minute(day.end)));
                prop_assert_eq!(counted.seconds(), 60 * day.filter(is_active).count() as u64);
            }
        }
    }
}
