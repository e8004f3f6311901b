//! Every call of deja's that depends on the operating system. No other crate uses `std::os`, `rustix`
//! or `windows-sys`, so porting deja means porting this one.
//!
//! The public modules hold what all systems share. `unix/` and `windows/` each provide the rest, under
//! the same names.

pub mod fs;
pub mod process;
pub mod signals;
pub mod watch;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use system::{host_name, permissions, socket};
