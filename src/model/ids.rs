//! The numbers of the archive's rows. They are never reused, never shown and never leave the archive.

macro_rules! row_id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $inner);
    };
}

row_id!(SessionNumber(u32));
row_id!(
    /// Grows with each message that is stored, in whichever session.
    MessageId(i64)
);
row_id!(SourceId(i64));
row_id!(MachineNumber(i64));
row_id!(PeerNumber(i64));

impl SessionNumber {
    /// Its place in a table that has an entry for every session.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl MachineNumber {
    pub const THIS: Self = Self(0);
}

impl SourceId {
    /// Stands for a source that the archive no longer knows. Real ones count from 1.
    pub const GONE: Self = Self(0);
}
