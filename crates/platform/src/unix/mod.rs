//! Linux and macOS.

pub mod fs;
pub mod permissions;
pub mod process;
pub mod signals;
pub mod socket;

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
