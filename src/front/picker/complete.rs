//! Suggests how the last word of the line could go on.

use std::collections::HashMap;

use deja_adapters::{Kind, Role};
use strum::VariantArray;

use crate::archive::Field;
use crate::common::shell::is_unprintable;
use crate::history::History;

const FILTERS: [&str; 12] = [
    "agent:", "project:", "branch:", "tag:", "model:", "since:", "until:", "role:", "kind:",
    "machine:", "profile:", "channel:",
];
const TIMES: [&str; 6] = ["today", "yesterday", "monday", "7d", "2w", "30d"];
/// A shorter word is more likely the start of something else than of a filter's name.
const SHORTEST_NAME: usize = 3;

pub(super) struct Completion {
    /// The part of the word that a candidate replaces.
    typed: String,
    /// Best first, and never empty.
    pub candidates: Vec<String>,
    /// Otherwise it is a filter's name, and the word may as well be meant as it is.
    pub is_value: bool,
}

impl Completion {
    /// The value that equals what was typed, then those that start with it, then those that hold it.
    pub fn of_value(typed: &str, values: &[String]) -> Option<Self> {
        let wanted = typed.to_lowercase();
        let rank = |value: &String| {
            let value = value.to_lowercase();
            value.find(&wanted).map(|at| (at > 0, value != wanted))
        };
        let mut candidates = Vec::from_iter(values.iter().filter(|it| rank(it).is_some()).cloned());
        candidates.sort_by_cached_key(rank);
        let typed = typed.to_owned();
        (!candidates.is_empty()).then_some(Self { typed, candidates, is_value: true })
    }

    fn of_name(typed: &str) -> Option<Self> {
        let name =
            FILTERS.iter().find(|it| typed.len() >= SHORTEST_NAME && it.starts_with(typed))?;
        Some(Self { typed: typed.to_owned(), candidates: vec![(*name).into()], is_value: false })
    }

    /// What the best candidate would add, to be shown after the cursor.
    pub fn rest(&self) -> Option<&str> {
        let (start, rest) = self.candidates[0].split_at_checked(self.typed.len())?;
        start.eq_ignore_ascii_case(&self.typed).then_some(rest)
    }

    /// The line that it was made for, with the best candidate.
    pub fn apply(&self, line: &str) -> String {
        let start = line.strip_suffix(&self.typed).unwrap_or(line);
        [start, &self.candidates[0], if self.is_value { " " } else { "" }].concat()
    }
}

/// The values in the archive. Each field is read when it is first asked for.
#[derive(Default)]
pub(super) struct Vocabulary(HashMap<Field, Vec<String>>);

impl Vocabulary {
    pub fn values(&mut self, history: &History, field: Field) -> &[String] {
        self.0.entry(field).or_insert_with(|| {
            // The search reports an archive that cannot be read.
            let mut values = history.values(field).unwrap_or_default();
            values.retain(|it| !it.contains(|c: char| c.is_whitespace() || is_unprintable(c)));
            values
        })
    }

    pub fn complete_query(&mut self, history: &History, query: &str) -> Option<Completion> {
        if query.matches('"').count() % 2 == 1 {
            return None;
        }
        let word = last_word(query);
        let Some((name, typed)) = word.split_once(':') else { return Completion::of_name(word) };
        let fixed = match name {
            "since" | "until" => TIMES.map(String::from).to_vec(),
            "kind" => Kind::VARIANTS.iter().map(Kind::to_string).collect(),
            "role" => Role::VARIANTS.iter().map(Role::to_string).collect(),
            _ => return Completion::of_value(typed, self.values(history, name.parse().ok()?)),
        };
        Completion::of_value(typed, &fixed)
    }

    /// What to search for while a filter is half typed, so that `agent:co` does not empty the list.
    pub fn presume(&mut self, history: &History, query: &str) -> String {
        let word = last_word(query);
        // These two filters take a part of a name as it is.
        let takes_part = word.starts_with("project:") || word.starts_with("model:");
        match self.complete_query(history, query).filter(|it| it.is_value) {
            Some(it) if it.typed.is_empty() => query[..query.len() - word.len()].to_owned(),
            Some(it) if !takes_part && it.rest().is_some() => it.apply(query),
            _ => query.to_owned(),
        }
    }
}

pub(super) fn last_word(line: &str) -> &str {
    line.rsplit(char::is_whitespace).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_value_comes_before_a_start_and_a_start_before_a_middle() {
        let values = ["webshop", "Shop-API", "blog", "shop"].map(String::from);
        let whole = Completion::of_value("shop", &values).unwrap();
        assert_eq!(whole.candidates, ["shop", "Shop-API", "webshop"]);

        let start = Completion::of_value("shop-", &values).unwrap();
        assert_eq!(start.rest(), Some("API"));
        assert_eq!(start.apply("bug project:shop-"), "bug project:Shop-API ");
        assert_eq!(Completion::of_value("log", &values).unwrap().rest(), None);
        assert!(Completion::of_value("é", &values).is_none());
    }
}
