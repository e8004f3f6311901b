//! An on/off value that machines can change apart and still agree on, without a clock.

use serde::{Deserialize, Serialize};

/// Whether a tag is set, or a session forgotten, with how often that was undone before. Of two
/// values the greater is the later, so machines take the maximum. This is a causal-length set.
///
/// Stored formats hold it as one number, the count of changes, which is odd while it is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
pub struct Toggle {
    times_undone: u32,
    pub is_on: bool,
}

impl Toggle {
    /// Switched on, and never off.
    pub const ON: Self = Self { times_undone: 0, is_on: true };

    /// The earliest value, from this one on, that is in the wanted state.
    pub fn switched(self, on: bool) -> Self {
        match (self.is_on, on) {
            (true, false) => u32::from(self).saturating_add(1).into(),
            _ => Self { is_on: on, ..self },
        }
    }
}

impl From<u32> for Toggle {
    fn from(changes: u32) -> Self {
        Self { times_undone: changes / 2, is_on: changes % 2 == 1 }
    }
}

impl From<Toggle> for u32 {
    fn from(toggle: Toggle) -> Self {
        toggle.times_undone * 2 + u32::from(toggle.is_on)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_is_later_than_the_last_and_counts_one() {
        let mut toggle = Toggle::default();
        for (changes, on) in (1..).zip([true, false, true, false]) {
            let next = toggle.switched(on);
            assert!(next > toggle);
            assert_eq!((u32::from(next), next.is_on, next.switched(on)), (changes, on, next));
            toggle = next;
        }
    }
}
