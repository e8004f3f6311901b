//! Windows. The standard library has no calls for access lists, file ids or other processes, so this is
//! the one module of deja with `unsafe` code.
#![allow(unsafe_code)]

pub mod fs;
pub mod permissions;
pub mod process;
mod security;
pub mod signals;
pub mod socket;
mod sqlite;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;

use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::core::BOOL;

pub fn host_name() -> String {
    let mut name = [0; 256];
    let mut length = name.len() as u32;
    // SAFETY: `length` is the size of the buffer.
    let found =
        unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &mut length) };
    check(found).map_or("localhost".into(), |()| String::from_utf16_lossy(&name[..length as usize]))
}

/// For a call that returns zero on failure.
fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// As UTF-16 with a final zero.
fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}
