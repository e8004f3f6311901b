//! Every call of deja's that depends on the operating system. No other crate uses `std::os` or
//! `rustix`, so porting deja means porting this one.

pub mod fs;
pub mod permissions;
pub mod process;
pub mod signals;
pub mod socket;
pub mod watch;

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
