//! Finds hundreds of keywords in one pass, by their first three bytes.
//!
//! Every process that reads a new message has to build this filter first. An equally fast
//! Aho-Corasick automaton would take far longer to build.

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
    /// Every spelling of each keyword's first three bytes, with the keyword's index. Sorted.
    prefixes: Vec<(Trigram, usize)>,
    /// A bit set of the prefixes' hashes, which rules out most positions with one look-up.
    filter: Box<[u64; 1 << (FILTER_BITS - 6)]>,
}

impl<T: Copy> Keywords<T> {
    pub fn new(keywords: Vec<Keyword<T>>) -> Self {
        let mut prefixes = Vec::new();
        for (index, keyword) in keywords.iter().enumerate() {
            prefixes.extend(keyword.prefixes().into_iter().map(|prefix| (prefix, index)));
        }
        prefixes.sort_unstable();
        prefixes.dedup();
        let mut filter = Box::new([0; _]);
        for &(prefix, _) in &prefixes {
            let (word, bit) = slot(prefix);
            filter[word] |= bit;
        }
        Self { keywords, prefixes, filter }
    }

    /// Reports the offset and payload of every keyword in `text`, from left to right.
    pub fn find(&self, text: &[u8], mut report: impl FnMut(usize, T)) {
        let mut at = 0;
        while let Some(skipped) = self.next_candidate(&text[at..]) {
            at += skipped;
            let prefix = trigram([text[at], text[at + 1], text[at + 2]]);
            let first = self.prefixes.partition_point(|entry| entry.0 < prefix);
            for &(_, index) in self.prefixes[first..].iter().take_while(|entry| entry.0 == prefix) {
                if self.keywords[index].starts(&text[at..]) {
                    report(at, self.keywords[index].payload);
                }
            }
            at += 1;
        }
    }

    /// The hot loop. It is not inlined, so that its state stays in registers.
    #[inline(never)]
    fn next_candidate(&self, text: &[u8]) -> Option<usize> {
        // Four bytes load in one instruction and three do not, so load four and shift one out.
        text.array_windows().position(|&bytes| {
            let (word, bit) = slot(u32::from_le_bytes(bytes) << 8);
            self.filter[word] & bit != 0
        })
    }
}

impl<T> Keyword<T> {
    fn prefixes(&self) -> Vec<Trigram> {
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
