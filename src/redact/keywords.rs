//! Finds hundreds of keywords in one pass, by their first three bytes.
//!
//! Every process that reads a new message builds this, and an Aho-Corasick automaton that searches
//! as fast takes far longer to build than this filter.

const FILTER_BITS: u32 = 18;

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Exact,
    Any,
}

/// A word of two or more ASCII characters, and what to report when it is found.
pub struct Keyword<T> {
    pub word: &'static str,
    pub case: Case,
    pub payload: T,
}

type Trigram = u32;

pub struct Keywords<T> {
    keywords: Vec<Keyword<T>>,
    /// Each way in which a keyword can start, with its index; sorted.
    openings: Vec<(Trigram, usize)>,
    /// One bit for the hash of each opening.
    filter: Box<[u64; 1 << (FILTER_BITS - 6)]>,
}

impl<T: Copy> Keywords<T> {
    pub fn new(keywords: Vec<Keyword<T>>) -> Self {
        let mut openings = Vec::new();
        for (index, keyword) in keywords.iter().enumerate() {
            openings.extend(keyword.openings().into_iter().map(|opening| (opening, index)));
        }
        openings.sort_unstable();
        openings.dedup();
        let mut filter = Box::new([0; _]);
        for &(opening, _) in &openings {
            let (word, bit) = slot(opening);
            filter[word] |= bit;
        }
        Self { keywords, openings, filter }
    }

    /// Reports the offset and payload of every keyword in `text`, from left to right.
    pub fn find(&self, text: &[u8], mut report: impl FnMut(usize, T)) {
        let mut at = 0;
        while let Some(skipped) = self.next_candidate(&text[at..]) {
            at += skipped;
            let opening = trigram([text[at], text[at + 1], text[at + 2]]);
            let first = self.openings.partition_point(|entry| entry.0 < opening);
            for &(_, index) in self.openings[first..].iter().take_while(|entry| entry.0 == opening)
            {
                if self.keywords[index].starts(&text[at..]) {
                    report(at, self.keywords[index].payload);
                }
            }
            at += 1;
        }
    }

    /// The hot loop: out of line, it keeps its state in registers.
    #[inline(never)]
    fn next_candidate(&self, text: &[u8]) -> Option<usize> {
        // Four bytes are one load; three are not.
        text.array_windows().position(|&bytes| {
            let (word, bit) = slot(u32::from_le_bytes(bytes) << 8);
            self.filter[word] & bit != 0
        })
    }
}

impl<T> Keyword<T> {
    fn openings(&self) -> Vec<Trigram> {
        let spell = |bytes: [u8; 3], capitals: u8| {
            trigram(std::array::from_fn(|i| match capitals >> i & 1 {
                0 => bytes[i].to_ascii_lowercase(),
                _ => bytes[i].to_ascii_uppercase(),
            }))
        };
        match (self.word.as_bytes(), self.case) {
            (&[a, b, c, ..], Case::Exact) => vec![trigram([a, b, c])],
            (&[a, b, c, ..], Case::Any) => (0..8).map(|bits| spell([a, b, c], bits)).collect(),
            (&[a, b], Case::Exact) => (b'0'..=b'z').map(|c| trigram([a, b, c])).collect(),
            _ => unreachable!("the keyword `{}` is too short", self.word),
        }
    }

    fn starts(&self, text: &[u8]) -> bool {
        text.get(..self.word.len()).is_some_and(|start| match self.case {
            Case::Exact => start == self.word.as_bytes(),
            Case::Any => start.eq_ignore_ascii_case(self.word.as_bytes()),
        })
    }
}

fn trigram([a, b, c]: [u8; 3]) -> Trigram {
    u32::from_le_bytes([0, a, b, c])
}

fn slot(trigram: Trigram) -> (usize, u64) {
    let hash = trigram.wrapping_mul(0x9E37_79B1) >> (u32::BITS - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}
