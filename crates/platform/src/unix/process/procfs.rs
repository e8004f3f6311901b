//! What Linux says of processes in `/proc`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use crate::process::{HeldLock, Process, Status};

/// The start is in clock ticks since boot.
pub(crate) fn status(pid: i32) -> Option<Status> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The fields follow the program's name, which may itself hold spaces and brackets.
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    Some(Status { has_ended: fields.next()? == "Z", start: fields.nth(18)?.parse().ok()? })
}

pub(crate) fn terminal(pid: i32) -> Option<String> {
    let input = fs::read_link(format!("/proc/{pid}/fd/0")).ok()?.to_str()?.to_owned();
    (input.starts_with("/dev/pts/") || input.starts_with("/dev/tty")).then_some(input)
}

/// It takes no lock, which could make the owner wait. Fails if the list cannot be read.
pub(crate) fn listed_lock_on(file: &Path) -> io::Result<Option<HeldLock>> {
    let locks = fs::read_to_string("/proc/locks")?;
    let inode = format!(":{}", fs::metadata(file)?.ino());
    Ok(locks.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, _, pid, file, ..] if file.ends_with(&inode) => {
            let pid = pid.parse().ok().filter(|&pid| pid > 0);
            Some(HeldLock { owner: pid.map(|pid| Process { pid, start: None }) })
        }
        _ => None,
    }))
}
