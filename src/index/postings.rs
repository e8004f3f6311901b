//! The documents of a segment that hold one word, with how often and where they do.
//!
//! A list is one stream of [codes](super::bits): for each document the gap since the last and the count, and
//! then the positions in those documents that have any.

use super::bits::{BitReader, BitWriter, HIGHEST_ORDER};

/// The orders of the codes. That for the gaps between documents is chosen for each list, and opens it.
const ORDER_OF_ORDER: u32 = 3;
const COUNT_ORDER: u32 = 0;
const POSITION_ORDER: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Posting {
    pub document: u32,
    pub count: u32,
}

/// A list that is being gathered. A segment has millions of occurrences, so most take one byte.
#[derive(Default)]
pub struct Recorder {
    /// The last document, plus one.
    next_document: u32,
    /// Varints. An odd one is the gap to another document. An even one is a position or, in a document
    /// without positions, a further occurrence.
    events: Vec<u8>,
}

impl Recorder {
    #[inline]
    pub fn add(&mut self, document: u32, position: Option<u32>) {
        if self.next_document != document + 1 {
            self.push((document - self.next_document) << 1 | 1);
            self.next_document = document + 1;
            if position.is_none() {
                return;
            }
        }
        self.push(position.unwrap_or(0) << 1);
    }

    #[inline]
    fn push(&mut self, mut event: u32) {
        while event >= 0x80 {
            self.events.push(event as u8 | 0x80);
            event >>= 7;
        }
        self.events.push(event as u8);
    }

    fn events(&self) -> impl Iterator<Item = u32> {
        let mut bytes = self.events.iter();
        std::iter::from_fn(move || {
            let (mut event, mut shift) = (0, 0);
            loop {
                let byte = *bytes.next()?;
                event |= u32::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    return Some(event);
                }
                shift += 7;
            }
        })
    }
}

/// Turns gathered lists into stored ones.
pub struct Encoder<F> {
    has_positions: F,
    /// Of the current list: a gap and a count for each document, and the step to each position from the last.
    documents: Vec<(u32, u32)>,
    steps: Vec<u32>,
}

impl<F: Fn(u32) -> bool> Encoder<F> {
    pub fn new(has_positions: F) -> Self {
        Self { has_positions, documents: Vec::new(), steps: Vec::new() }
    }

    /// The stored list, and how many documents it has.
    pub fn encode(&mut self, list: &Recorder) -> (Vec<u8>, u32) {
        let Self { has_positions, documents, steps } = self;
        documents.clear();
        let (mut next_document, mut position) = (0, None);
        for event in list.events() {
            match (event & 1, event >> 1, documents.last_mut()) {
                (0, at, Some((_, count))) => {
                    *count += 1;
                    if let Some(last) = &mut position {
                        steps.push(at - std::mem::replace(last, at));
                    }
                }
                (_, gap, _) => {
                    position = has_positions(next_document + gap).then_some(0);
                    next_document += gap + 1;
                    documents.push((gap, position.is_none().into()));
                }
            }
        }
        let widths: u32 = documents.iter().map(|(gap, _)| (gap + 1).ilog2()).sum();
        let order = (widths / documents.len() as u32).min(HIGHEST_ORDER);

        let mut bits = BitWriter::with_capacity(list.events.len() + 16);
        bits.write(order, ORDER_OF_ORDER);
        for &(gap, count) in &*documents {
            bits.write(gap, order);
            bits.write(count - 1, COUNT_ORDER);
        }
        steps.drain(..).for_each(|step| bits.write(step, POSITION_ORDER));
        (bits.finish(), documents.len() as u32)
    }
}

/// A stored list, read as far as its positions.
pub struct Postings {
    pub documents: Vec<Posting>,
    bits: BitReader,
}

impl Postings {
    pub fn decode(bytes: Vec<u8>, documents: u32) -> Self {
        let mut bits = BitReader::new(bytes);
        let (order, mut next) = (bits.read(ORDER_OF_ORDER), 0);
        let posting = |_| {
            let document = next + bits.read(order);
            next = document + 1;
            Posting { document, count: bits.read(COUNT_ORDER) + 1 }
        };
        Self { documents: (0..documents).map(posting).collect(), bits }
    }

    /// Visits every document, with its positions if it has any.
    pub fn each_with_positions(
        mut self,
        has_positions: impl Fn(u32) -> bool,
        mut visit: impl FnMut(Posting, &[u32]),
    ) {
        let mut positions = Vec::new();
        for posting in self.documents {
            positions.clear();
            if has_positions(posting.document) {
                let mut position = 0;
                positions.extend((0..posting.count).map(|_| {
                    position += self.bits.read(POSITION_ORDER);
                    position
                }));
            }
            visit(posting, &positions);
        }
    }
}
