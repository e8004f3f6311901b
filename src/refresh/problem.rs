//! What the user should be warned of.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use deja_adapters::Skipped;

use crate::common::wording::counted;
use crate::config::Config;

/// History that could not be read, or a setting that waits for the user.
#[derive(Clone, Debug)]
pub enum Problem {
    MissingRoot {
        root: PathBuf,
        named_by: &'static str,
    },
    Unreadable {
        path: PathBuf,
        cause: String,
    },
    Damaged {
        path: PathBuf,
        skipped: Skipped,
    },
    HeldPattern {
        pattern: String,
    },
    UnseenSettings {
        file: PathBuf,
    },
    /// The archive was lost, and has got these sessions back from the backup.
    Restored {
        sessions: usize,
    },
}

impl Problem {
    pub fn of_settings(config: &Config) -> Vec<Self> {
        let files =
            BTreeSet::from_iter(config.privacy.unseen().filter_map(|rule| rule.file.clone()));
        let held =
            config.privacy.held_patterns().into_iter().map(|pattern| Self::HeldPattern { pattern });
        held.chain(files.into_iter().map(|file| Self::UnseenSettings { file })).collect()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MissingRoot { root, named_by } => {
                write!(out, "{named_by} names {}, which does not exist", root.display())
            }
            Self::HeldPattern { pattern } => write!(
                out,
                "the redaction pattern `{pattern}` would mask much of the archive for good, so it only hides text for now; correct it, or run `deja index --apply-settings`"
            ),
            Self::UnseenSettings { file } => write!(
                out,
                "the privacy settings of {} still apply, though deja is not reading that file; `deja index --apply-settings` ends them",
                file.display()
            ),
            Self::Restored { sessions } => write!(
                out,
                "the archive was emptied or replaced; {} that only deja held came back from its backup, and what was forgotten stays so",
                counted(*sessions, "session")
            ),
            Self::Unreadable { path, cause } => {
                write!(out, "cannot read {}: {cause}", path.display())
            }
            Self::Damaged { path, skipped: Skipped { count, first_cause } } => {
                let records = if *count == 1 { "record" } else { "records" };
                write!(out, "skipped {count} damaged {records} in {}", path.display())?;
                first_cause.iter().try_for_each(|cause| write!(out, " ({cause})"))
            }
        }
    }
}

impl serde::Serialize for Problem {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
