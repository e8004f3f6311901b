//! Finds the documents of a segment in which several words follow one another.

use super::Damaged;
use super::postings::{Posting, Postings};
use super::segment::Segment;

pub struct PhraseMatch {
    pub posting: Posting,
    /// The positions at which the phrase ends. Output has none: it only may have the phrase, and its count is
    /// a guess.
    pub ends: Vec<u32>,
}

/// In order. `admits` is asked of documents in order too.
pub fn find(
    segment: &Segment,
    words: &[String],
    mut admits: impl FnMut(u32) -> bool,
) -> Result<Vec<PhraseMatch>, Damaged> {
    // Each word comes with how far it stands before the last.
    let mut entries = Vec::new();
    for (word, distance) in words.iter().rev().zip(0..) {
        let Some(entry) = segment.word(word)? else { return Ok(Vec::new()) };
        entries.push((entry, distance));
    }
    entries.sort_by_key(|(entry, _)| entry.documents);
    let mut lists =
        entries.into_iter().map(|(entry, distance)| Ok((entry.postings(&segment.file)?, distance)));
    let Some((rarest, distance)) = lists.next().transpose()? else { return Ok(Vec::new()) };

    let documents = &segment.contents.documents;
    let admitted = rarest.documents.iter().copied().filter(|it| admits(it.document));
    let (mut exact, mut likely): (Vec<_>, Vec<_>) =
        admitted.partition(|it| documents.has_positions(it.document));
    segment.contents.pairs.retain(&segment.file, words, &mut likely)?;
    let mut read = vec![(rarest, distance)];
    while !(exact.is_empty() && likely.is_empty())
        && let Some((list, distance)) = lists.next().transpose()?
    {
        intersect(&mut exact, &list.documents);
        intersect(&mut likely, &list.documents);
        read.push((list, distance));
    }

    let mut found = by_positions(segment, exact, read);
    // A word may occur often without its neighbours.
    likely.iter_mut().for_each(|posting| posting.count = 1);
    found.extend(likely.into_iter().map(|posting| PhraseMatch { posting, ends: Vec::new() }));
    found.sort_by_key(|it| it.posting.document);
    Ok(found)
}

fn intersect(kept: &mut Vec<Posting>, others: &[Posting]) {
    let mut others = others.iter().map(|it| it.document).peekable();
    kept.retain(|it| {
        while others.next_if(|&other| other < it.document).is_some() {}
        others.peek() == Some(&it.document)
    });
}

/// Those of the documents, which hold every word, that have them in the right places.
fn by_positions(
    segment: &Segment,
    documents: Vec<Posting>,
    lists: Vec<(Postings, u32)>,
) -> Vec<PhraseMatch> {
    let has_positions = |document| segment.contents.documents.has_positions(document);
    let mut found = Vec::from_iter(
        documents.into_iter().map(|posting| PhraseMatch { posting, ends: Vec::new() }),
    );
    for (index, (list, distance)) in lists.into_iter().enumerate() {
        if found.is_empty() {
            break;
        }
        let mut waiting = found.iter_mut().peekable();
        list.each_with_positions(has_positions, |posting, positions| {
            let Some(it) = waiting.next_if(|it| it.posting.document == posting.document) else {
                return;
            };
            let is_here = |end: u32| {
                end.checked_sub(distance).is_some_and(|it| positions.binary_search(&it).is_ok())
            };
            match index {
                0 => it.ends.extend(positions.iter().map(|position| position + distance)),
                _ => it.ends.retain(|&end| is_here(end)),
            }
            it.posting.count = it.ends.len() as u32;
        });
        found.retain(|it| !it.ends.is_empty());
    }
    found
}
