//! What `ps` says of processes, for macOS, which has no `/proc`.

use std::process::{Command, Stdio};

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::process::Status;

/// The start is in seconds since 1970.
pub(crate) fn status(pid: i32) -> Option<Status> {
    parse_status(&columns(pid, &["stat=", "lstart="])?)
}

pub(crate) fn terminal(pid: i32) -> Option<String> {
    parse_terminal(&columns(pid, &["tty="])?)
}

fn columns(pid: i32, names: &[&str]) -> Option<String> {
    let mut ps = Command::new("/bin/ps");
    ps.args(["-p", &pid.to_string()]).args(names.iter().flat_map(|name| ["-o", name]));
    // The date's form follows the locale and the time zone.
    ps.env_clear().env("LC_ALL", "C").env("TZ", "UTC").stdin(Stdio::null());
    String::from_utf8(ps.output().ok()?.stdout).ok()
}

/// From a line such as `S+   Mon Mar  2 09:00:00 2026`.
fn parse_status(line: &str) -> Option<Status> {
    let mut words = line.split_whitespace();
    let has_ended = words.next()?.starts_with('Z');
    let start = DateTime::strptime("%a %b %d %H:%M:%S %Y", Vec::from_iter(words).join(" ")).ok()?;
    Some(Status { has_ended, start: Offset::UTC.to_timestamp(start).ok()?.as_second() })
}

fn parse_terminal(line: &str) -> Option<String> {
    let name = line.trim();
    (name.starts_with("tty") || name.starts_with("pts/")).then(|| format!("/dev/{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_in_the_form_of_macos_are_understood() {
        let running = parse_status("S+   Mon Mar  2 09:00:00 2026    \n").unwrap();
        assert_eq!((running.has_ended, running.start), (false, 1_772_442_000));
        assert!(parse_status("Z+   Thu Mar 12 09:00:00 2026\n").unwrap().has_ended);
        assert_eq!(parse_terminal("ttys003 \n").as_deref(), Some("/dev/ttys003"));
        assert_eq!(parse_terminal("??      \n"), None);
    }

    #[test]
    fn ps_knows_a_process_until_it_has_gone() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = child.id().cast_signed();
        assert!(!status(pid).unwrap().has_ended);
        child.wait().unwrap();
        assert!(status(pid).is_none() && terminal(pid).is_none());
    }
}
