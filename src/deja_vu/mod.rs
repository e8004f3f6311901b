//! For people who come from deja-vu: its exclusions and forgets hold here, and its hooks do no harm.

pub mod commands;
mod settings;
mod tombstones;

pub use settings::DejaVu;
pub use tombstones::follow_tombstones;
