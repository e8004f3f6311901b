//! A wrapped rollout tells each saying in more than one form, in no fixed order, and any form may
//! be missing. Equal text alone proves nothing: people do say "continue" twice.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Role;
use crate::formats::recent::Recent;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Form {
    Event,
    ResponseItem,
    CompletedItem,
    Mutation,
}

/// The sayings of the side that spoke last.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Twins {
    user_spoke_last: bool,
    sayings: Recent<Saying, 32>,
}

#[derive(Serialize, Deserialize)]
struct Saying {
    hash: u64,
    forms: Vec<Form>,
}

impl Twins {
    pub(super) fn has(&self, role: Role, text: &str) -> bool {
        let hash = hash(role, text);
        self.sayings.any(|saying| saying.hash == hash)
    }

    /// Notes a saying, and tells whether it is more than another form of a recent one.
    pub(super) fn is_new(&mut self, role: Role, text: &str, form: Form) -> bool {
        let hash = hash(role, text);
        let is_twin = |saying: &Saying| saying.hash == hash && !saying.forms.contains(&form);
        if let Some(mut twin) = self.sayings.take(is_twin) {
            twin.forms.push(form);
            self.sayings.add(twin);
            return false;
        }
        let is_user = role == Role::User;
        if is_user != self.user_spoke_last {
            *self = Self { user_spoke_last: is_user, sayings: Recent::default() };
        }
        self.sayings.add(Saying { hash, forms: vec![form] });
        true
    }
}

/// The forms join the parts of a message with different white space.
fn hash(role: Role, text: &str) -> u64 {
    let words = text.split_ascii_whitespace();
    words.fold(role as u64, |hash, word| xxh3_64_with_seed(word.as_bytes(), hash))
}
