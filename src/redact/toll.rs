//! Tells a pattern that masks some secrets from one that would destroy ordinary text.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{Redactor, marker};

/// A few different words, a few times, are a secret and its repeats, however little else there is.
const FEW_DIFFERENT: usize = 5;
const FEW_TIMES: u64 = 200;

/// How many words masking takes from some texts.
#[derive(Default)]
pub struct Toll {
    pub words: u64,
    pub masked: u64,
    /// The first few different ones.
    pub examples: BTreeSet<String>,
    hidden_examples: usize,
}

impl Toll {
    pub fn add(&mut self, before: &str, after: &str) {
        self.words += before.split_whitespace().count() as u64;
        if before == after {
            return;
        }
        let kept = HashSet::from_iter(after.split_whitespace());
        for word in before.split_whitespace().filter(|word| !kept.contains(word)) {
            self.masked += 1;
            if self.examples.len() <= FEW_DIFFERENT {
                self.examples.insert(word.to_owned());
            }
        }
    }

    /// Counts what the user's patterns alone would take from this text.
    pub fn add_masking(&mut self, text: &str, redactor: &Redactor) {
        let masked = marker::mask(text, redactor.custom_secrets(text).collect());
        self.add(text, masked.as_deref().unwrap_or(text));
    }

    /// Adds the toll of text whose words must not be shown.
    pub fn add_hidden(&mut self, hidden: &Self) {
        (self.words, self.masked) = (self.words + hidden.words, self.masked + hidden.masked);
        self.hidden_examples += hidden.examples.len();
    }

    /// For an archive that has too little text to show it yet.
    pub fn of_ordinary_text(redactor: &Redactor) -> Self {
        let mut toll = Self::default();
        toll.add_masking("Please find out why the build fails on Mondays, and then tell me what you would change.", redactor);
        toll
    }

    pub fn percent(&self) -> f64 {
        100.0 * self.masked as f64 / self.words.max(1) as f64
    }

    /// Whether it is more than a secret would take.
    pub fn is_heavy(&self) -> bool {
        let different = self.examples.len() + self.hidden_examples;
        let is_many = different > FEW_DIFFERENT || self.masked > FEW_TIMES;
        (is_many && self.percent() > 1.0) || (different > 2 && self.percent() > 75.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_heavy(pattern: &str, text: &str) -> bool {
        let mut toll = Toll::default();
        toll.add_masking(text, &Redactor::new(&[pattern.to_owned()]).unwrap());
        toll.is_heavy()
    }

    #[test]
    fn only_a_pattern_that_takes_ordinary_words_is_heavy() {
        let prose = "the pool is too small for the load that we see on Mondays ";
        assert!(is_heavy(r"KEY=|\S+", "yes, that works"));
        assert!(is_heavy("o", prose));
        assert!(is_heavy(r"\bthe\b", &prose.repeat(200)));
        assert!(!is_heavy(r"ACME-\d", "use ACME-1, not ACME-2"));
        let keys = String::from_iter((0..9).map(|number| format!("ACME-{number} ")));
        assert!(!is_heavy(r"ACME-\d", &(prose.repeat(200) + &keys)));
    }
}
