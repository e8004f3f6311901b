//! Writes commands for a person to paste into a shell.

mod posix;
mod powershell;

use std::path::Path;

use deja_adapters::{Launch, Platform};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Posix,
    PowerShell,
}

impl Shell {
    /// The shell of the system that deja runs on.
    pub const LOCAL: Self = Self::of(Platform::CURRENT);

    pub const fn of(platform: Platform) -> Self {
        match platform {
            Platform::Windows => Self::PowerShell,
            Platform::Linux | Platform::MacOs => Self::Posix,
        }
    }

    /// One argument, which the shell takes as text whatever it holds.
    pub fn quote(self, word: &str) -> String {
        match self {
            Self::Posix => posix::quote(word),
            Self::PowerShell => powershell::quote(word),
        }
    }

    /// Runs a program, in `folder` if one is given.
    pub fn command_line(self, launch: &Launch, folder: Option<&str>) -> String {
        match self {
            Self::Posix => posix::command_line(launch, folder),
            Self::PowerShell => powershell::command_line(launch, folder),
        }
    }

    /// Runs a program with these arguments.
    pub fn words(self, argv: &[String]) -> String {
        self.command_line(&Launch { argv: argv.to_vec(), env: Vec::new() }, None)
    }

    pub fn remove_file(self, file: &Path) -> String {
        self.on_path("rm", "Remove-Item -LiteralPath", file)
    }

    pub fn remove_folder(self, folder: &Path) -> String {
        self.on_path("rm -r", "Remove-Item -Recurse -LiteralPath", folder)
    }

    pub fn create_folder(self, folder: &Path) -> String {
        self.on_path("mkdir -p", "New-Item -ItemType Directory -Force -Path", folder)
    }

    pub fn copy_file(self, from: &Path, to: &Path) -> String {
        let start = self.on_path("cp", "Copy-Item -LiteralPath", from);
        format!("{start} {}", self.quote(&to.to_string_lossy()))
    }

    /// Lets the user write to a folder and to all in it.
    pub fn make_writable(self, folder: &Path) -> String {
        let folder = self.quote(&folder.to_string_lossy());
        match self {
            Self::Posix => format!("chmod -R u+w {folder}"),
            Self::PowerShell => {
                format!(r#"icacls {folder} /t /grant "${{env:USERNAME}}:(OI)(CI)F""#)
            }
        }
    }

    fn on_path(self, posix: &str, powershell: &str, path: &Path) -> String {
        let command = if self == Self::Posix { posix } else { powershell };
        format!("{command} {}", self.quote(&path.to_string_lossy()))
    }
}

/// One argument for [the local shell](Shell::LOCAL).
pub fn quote(word: &str) -> String {
    Shell::LOCAL.quote(word)
}

/// A control character, or one that changes the direction of the text around it.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
