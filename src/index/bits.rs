//! Exponential-Golomb codes, in which a small number takes few bits.
//!
//! The *order* of a code is the number of bits that even 0 takes, less one. It suits numbers of about
//! two to that power.

/// With the highest order, a code still fits the 57 bits that one unaligned load gives.
pub const HIGHEST_ORDER: u32 = 15;
pub const LARGEST: u32 = 1 << 27;

pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), pending: 0, pending_bits: 0 }
    }

    /// `value` is below [`LARGEST`].
    #[inline]
    pub fn write(&mut self, value: u32, order: u32) {
        let shifted = u64::from(value) + (1 << order);
        let width = shifted.ilog2();
        // As many zeros as it has bits beyond the order, then its leading one, then the rest of it.
        let zeros = width - order;
        self.pending |= ((shifted ^ 1 << width) << 1 | 1) << zeros << self.pending_bits;
        self.pending_bits += zeros + 1 + width;
        // Writing all eight bytes and taking some back is quicker than a loop.
        let whole = self.pending_bits / 8;
        self.bytes.extend(self.pending.to_le_bytes());
        self.bytes.truncate(self.bytes.len() - 8 + whole as usize);
        (self.pending, self.pending_bits) = (self.pending >> (8 * whole), self.pending_bits % 8);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend((self.pending_bits > 0).then_some(self.pending as u8));
        self.bytes
    }
}

pub struct BitReader {
    bytes: Vec<u8>,
    bit: usize,
}

impl BitReader {
    pub fn new(mut bytes: Vec<u8>) -> Self {
        // So that every load can take eight bytes.
        bytes.extend([0; 8]);
        Self { bytes, bit: 0 }
    }

    #[inline]
    pub fn read(&mut self, order: u32) -> u32 {
        let loaded =
            self.bytes[self.bit / 8..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
        let bits = loaded >> (self.bit % 8);
        let zeros = bits.trailing_zeros();
        let width = zeros + order;
        self.bit += (zeros + 1 + width) as usize;
        let rest = bits >> (zeros + 1) & ((1 << width) - 1);
        (rest + (1 << width) - (1 << order)) as u32
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn numbers_come_back(
            codes in prop::collection::vec((prop_oneof![0..9u32, 0..LARGEST], 0..=HIGHEST_ORDER), 0..40),
        ) {
            let mut writer = BitWriter::with_capacity(0);
            codes.iter().for_each(|&(value, order)| writer.write(value, order));
            let mut reader = BitReader::new(writer.finish());
            for (value, order) in codes {
                prop_assert_eq!(reader.read(order), value);
            }
        }
    }
}
