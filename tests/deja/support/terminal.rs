use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::Home;

const ROWS: NonZeroU16 = NonZeroU16::new(60).unwrap();
const USUAL_COLUMNS: u16 = 120;
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// deja in a pseudo-terminal, and the screen that a person would see.
pub struct Terminal {
    deja: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    received: Vec<u8>,
    emulator: vt100::Parser,
    device: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn run(home: &Home, arguments: &[&str]) -> Self {
        Self::with_columns(USUAL_COLUMNS, home, arguments)
    }

    pub fn with_columns(columns: u16, home: &Home, arguments: &[&str]) -> Self {
        Self::start(columns, &home.deja(arguments))
    }

    /// Any program, such as a shell.
    pub fn of(command: &Command) -> Self {
        Self::start(USUAL_COLUMNS, command)
    }

    fn start(columns: u16, command: &Command) -> Self {
        let size = PtySize { rows: ROWS.get(), cols: columns, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).unwrap();
        let deja = pty.slave.spawn_command(for_terminal(command)).unwrap();

        let mut reader = pty.master.try_clone_reader().unwrap();
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        });
        Self {
            deja,
            keyboard: pty.master.take_writer().unwrap(),
            output,
            received: Vec::new(),
            emulator: vt100::Parser::new(ROWS, columns.try_into().unwrap(), 0),
            device: pty.master,
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !self.screen().contains(text) {
            assert!(self.receive(deadline), "deja ended without `{text}`:\n{}", self.screen());
        }
        self
    }

    #[track_caller]
    pub fn wait_until_gone(&mut self, text: &str) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while self.screen().contains(text) {
            assert!(self.receive(deadline), "deja ended with `{text}`:\n{}", self.screen());
        }
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.device.resize(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        let pid = Pid::from_raw(self.deja.process_id().unwrap().cast_signed()).unwrap();
        kill_process(pid, signal).unwrap();
        self
    }

    /// The screen, the cursor, pasting and line editing are as a shell expects them.
    #[track_caller]
    pub fn assert_restored(&self) {
        let screen = self.emulator.screen();
        assert_eq!(
            [screen.alternate_screen(), screen.hide_cursor(), screen.bracketed_paste()],
            [false; 3]
        );
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert!(format!("{:?}", self.device.get_termios().unwrap().local_flags).contains("ICANON"));
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn exits_with(&mut self, code: u32) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while self.receive(deadline) {}
        assert_eq!(self.deja.wait().unwrap().exit_code(), code, "{}", self.screen());
        self
    }

    pub fn screen(&self) -> String {
        self.emulator.screen().contents()
    }

    /// The screen without the welcome that follows a first run's answer.
    pub fn answer(&self) -> String {
        let screen = self.screen();
        screen.split("\ndeja found ").next().unwrap().trim().to_owned()
    }

    /// All that was sent to the terminal, escape sequences included.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&self.received).into_owned()
    }

    /// The cell in which `text` first starts.
    #[track_caller]
    pub fn cell_at(&self, text: &str) -> &vt100::Cell {
        let screen = self.emulator.screen();
        let cells = (0..ROWS.get()).flat_map(|row| {
            (0..).map_while(move |column| Some((row, column, screen.cell(row, column)?)))
        });
        let mut matches = cells.filter(|&(row, column, cell)| {
            cell.has_contents()
                && screen.contents_between(row, column, row + 1, 0).starts_with(text)
        });
        let Some((.., cell)) = matches.next() else { panic!("no `{text}` in:\n{}", self.screen()) };
        cell
    }

    /// Draws the next output. Returns `false` once there can be no more.
    #[track_caller]
    fn receive(&mut self, deadline: Instant) -> bool {
        match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(bytes) => {
                self.emulator.process(&bytes);
                self.received.extend(bytes);
                true
            }
            Err(RecvTimeoutError::Disconnected) => false,
            Err(RecvTimeoutError::Timeout) => panic!("deja is stuck at:\n{}", self.screen()),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.deja.try_wait() {
            let _ = self.deja.kill();
        }
    }
}

fn for_terminal(original: &Command) -> CommandBuilder {
    let mut command = CommandBuilder::new(original.get_program());
    command.args(original.get_args());
    command.cwd(original.get_current_dir().unwrap());
    command.env_clear();
    command.env("TERM", "xterm-256color");
    // `less` may be missing, and would wait for a key.
    command.env("PAGER", "cat");
    for (name, value) in original.get_envs() {
        command.env(name, value.unwrap_or_default());
    }
    command
}
