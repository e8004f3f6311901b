use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Command};
use std::{env, io};

use windows_sys::Win32::Foundation::{
    FILETIME, HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, GetProcessTimes, OpenProcess,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, TerminateProcess,
    WaitForSingleObject,
};
use windows_sys::core::BOOL;

use super::check;
use crate::process::{HeldLock, Status};

/// As deja's first argument, it has deja stand in for the `env` of Unix. It is no flag, since the
/// agents' `mcp add` would take that for one of its own.
const ENV_WORD: &str = "run-with-variables";

fn open(pid: i32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: The call takes no pointer.
    let process = unsafe { OpenProcess(access, 0, pid.cast_unsigned()) };
    if process.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: The handle is open, and nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(process) })
}

fn ends_within(process: &OwnedHandle, milliseconds: u32) -> bool {
    // SAFETY: The handle is open for as long as it is borrowed.
    unsafe { WaitForSingleObject(process.as_raw_handle(), milliseconds) == WAIT_OBJECT_0 }
}

/// A process that cannot be asked about is another user's, so no agent of this one.
pub(crate) fn exists(pid: i32) -> bool {
    open(pid, PROCESS_QUERY_LIMITED_INFORMATION).is_ok()
}

/// The start is in steps of 100 ns since 1601.
pub(crate) fn status(pid: i32) -> Option<Status> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE).ok()?;
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: The handle is open, and each pointer is to a local.
    check(unsafe {
        GetProcessTimes(process.as_raw_handle(), &mut start, &mut end, &mut kernel, &mut user)
    })
    .ok()?;
    let start = i64::from(start.dwHighDateTime) << 32 | i64::from(start.dwLowDateTime);
    Some(Status { has_ended: ends_within(&process, 0), start })
}

pub(crate) fn terminal(_pid: i32) -> Option<String> {
    None
}

pub(crate) fn kill(pid: i32) -> io::Result<()> {
    let process = open(pid, PROCESS_TERMINATE | PROCESS_SYNCHRONIZE)?;
    // SAFETY: The handle is open.
    check(unsafe { TerminateProcess(process.as_raw_handle(), 1) })?;
    // Until it has ended, it keeps its files and locks.
    if ends_within(&process, 10_000) { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
}

pub(crate) fn listed_lock_on(_: &Path) -> io::Result<Option<HeldLock>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Windows cannot replace a process, so this one waits for the command and exits with its code. Ctrl-C
/// reaches both, and is left to the command. Returns only on failure.
pub fn replace_with(command: &mut Command, _name: &str) -> io::Error {
    extern "system" fn is_handled(event: u32) -> BOOL {
        matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
    }
    // SAFETY: The handler touches no state. A null one would be inherited, and deafen the command too.
    unsafe { SetConsoleCtrlHandler(Some(is_handled), 1) };
    match command.status() {
        Ok(status) => process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Starts a program that has no console window, and outlives deja's.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // The program would inherit deja's own pipes as well, and whoever reads them would wait for its end.
    for stream in
        [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
    {
        // SAFETY: It only changes a flag, and fails harmlessly if deja has no such stream.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW).spawn()
}

/// Whether `cmd.exe` runs it, as with the shims that npm installs. [`Command`] escapes the arguments
/// for that, but refuses one with a line break.
pub fn is_batch_file(program: &Path) -> bool {
    let extension = program.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("cmd") || extension.eq_ignore_ascii_case("bat")
}

/// The words to put before `NAME=value... program argument...` to run that as a command. Windows has
/// no `env`, and `cmd /c` would interpret the words, so the program `deja` does it.
pub fn env_command(deja: &str) -> Vec<String> {
    vec![deja.to_owned(), ENV_WORD.to_owned()]
}

/// If this process was started through [`env_command`], it runs that program and returns only an error.
pub fn act_as_env_if_asked() -> io::Result<()> {
    let mut words = env::args_os().skip(1).peekable();
    if words.next_if(|word| word == ENV_WORD).is_none() {
        return Ok(());
    }
    let mut variables = Vec::new();
    let program = loop {
        let word = words.next().ok_or_else(|| io::Error::other("no program is named"))?;
        // A program's path may hold `=` too, but only after a separator.
        match word.to_str().and_then(|word| word.split_once('=')) {
            Some((name, value)) if !name.contains(['\\', '/']) => {
                variables.push((name.to_owned(), value.to_owned()));
            }
            _ => break word,
        }
    };
    let error = replace_with(Command::new(&program).args(words).envs(variables), "");
    Err(io::Error::new(error.kind(), format!("cannot start {}: {error}", program.display())))
}
