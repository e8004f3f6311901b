//! Finds a session's best passage: a few messages in a row that hold much of the query.

use super::confirm::Certainty;
use super::weights::{COVERAGE_POWER, COVERAGE_WEIGHT, FURTHER_MENTIONS, NEARNESS};
use crate::index::{DocumentKey, DocumentKind};

/// One term, met in one document of a session. A term is a clause, or a pair of clauses.
#[derive(Clone, Copy)]
pub struct Mark {
    pub place: DocumentKey,
    pub term: usize,
    pub worth: f32,
    /// If not, it only helps to choose which message to show.
    pub is_scored: bool,
    pub certainty: Certainty,
}

pub struct Passage {
    pub score: f32,
    /// The best message, then one that shows more of the query.
    pub positions: Vec<u32>,
    pub matching_messages: u32,
}

impl Passage {
    /// `idfs` has an entry for every term, which is 0 for those that are not words of the query.
    /// The title counts as part of every passage.
    pub fn best(mut marks: Vec<Mark>, idfs: &[f32]) -> Self {
        let has_marks = !marks.is_empty();
        let mut in_title = vec![0f32; idfs.len()];
        for mark in marks.extract_if(.., |mark| mark.place.kind() == DocumentKind::Title) {
            if mark.is_scored {
                in_title[mark.term] = in_title[mark.term].max(mark.worth);
            }
        }
        marks.sort_unstable_by_key(|mark| (mark.place, mark.term));
        let messages: Vec<&[Mark]> = marks.chunk_by(|a, b| a.place == b.place).collect();

        let (mut best_passage, mut best_coverage) = (in_title.iter().sum::<f32>(), 0f32);
        let (mut merits, mut worths) = (Vec::with_capacity(messages.len()), Vec::new());
        let total_idf = idfs.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        for (index, message) in messages.iter().enumerate() {
            worths.clone_from(&in_title);
            add_around(&messages, index, &mut worths);
            let passage: f32 = worths.iter().sum();
            let terms = message.chunk_by(|a, b| a.term == b.term);
            let share = terms.map(|marks| idfs[marks[0].term]).sum::<f32>() / total_idf;
            let coverage = COVERAGE_WEIGHT * total_idf * share.powi(COVERAGE_POWER);
            (best_passage, best_coverage) =
                (best_passage.max(passage), best_coverage.max(coverage));
            let merit = passage + coverage + message.iter().map(|mark| mark.worth).sum::<f32>();
            let may_show =
                |mark: &Mark| matches!(mark.certainty, Certainty::Certain | Certainty::Likely);
            merits.push(if message.iter().any(may_show) { merit } else { 0.0 });
        }
        let matching =
            messages.iter().filter(|it| it.iter().any(|mark| mark.certainty != Certainty::False));
        Self {
            score: best_passage + best_coverage,
            positions: to_show(&messages, &merits),
            matching_messages: (matching.count() as u32).max(has_marks.into()),
        }
    }
}

/// Adds what each term is worth to the passage whose middle is `messages[index]`.
fn add_around(messages: &[&[Mark]], index: usize, worths: &mut [f32]) {
    let (reach, middle) = (NEARNESS.len() - 1, messages[index][0].place.position());
    let around = &messages[index.saturating_sub(reach)..messages.len().min(index + reach + 1)];
    for mark in around.iter().copied().flatten().filter(|mark| mark.is_scored) {
        let nearness =
            NEARNESS.get(mark.place.position().abs_diff(middle) as usize).unwrap_or(&0.0);
        let (old, new) = (worths[mark.term], nearness * mark.worth);
        worths[mark.term] = old.max(new) + FURTHER_MENTIONS * old.min(new);
    }
}

fn to_show(messages: &[&[Mark]], merits: &[f32]) -> Vec<u32> {
    let best_by = |merit: &dyn Fn(usize) -> f32| {
        let indices = (0..messages.len()).rev().filter(|&index| merit(index) > 0.0);
        indices.max_by(|&a, &b| merit(a).total_cmp(&merit(b)))
    };
    let Some(first) = best_by(&|index| merits[index]) else { return Vec::new() };
    let is_shown = |mark: &Mark| messages[first].iter().any(|shown| shown.term == mark.term);
    let second = best_by(&|index| match messages[index].iter().all(is_shown) {
        _ if index == first => 0.0,
        true => merits[index],
        false => merits[index] * 10.0,
    });
    [first].into_iter().chain(second).map(|index| messages[index][0].place.position()).collect()
}
