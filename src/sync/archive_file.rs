//! Takes the sessions out of another archive's file, which may be damaged or of an older format.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, bail};
use tempfile::TempDir;

use super::backup::Forgotten;
use super::import::{Imported, import_records, restore_records};
use super::record::Record;
use super::refusal::Refusal;
use crate::archive::{Archive, side_file};
use crate::common::advice::Advice;
use crate::common::files::create_folder;
use crate::config::Config;
use crate::redact::Redactor;
use crate::refresh::Context;

/// How every SQLite file begins.
pub(super) const OPENING: &[u8] = b"SQLite format 3\0";

/// A copy in the scratch folder, since opening an archive may upgrade it.
pub struct ArchiveFile {
    archive: Archive,
    _folder: TempDir,
}

impl ArchiveFile {
    /// Takes the log beside the file too, which has the latest changes.
    pub fn open(config: &Config, file: &Path) -> Result<Self> {
        Self::copy(config, &mut File::open(file)?, Some(&side_file(file, "-wal")))
    }

    pub(super) fn copy(config: &Config, input: &mut dyn Read, log: Option<&Path>) -> Result<Self> {
        create_folder(&config.environment.scratch)?;
        let folder = TempDir::new_in(&config.environment.scratch)?;
        let copy = folder.path().join("archive.sqlite");
        io::copy(input, &mut File::create(&copy)?)?;
        if let Some(log) = log.filter(|log| log.exists()) {
            fs::copy(log, side_file(&copy, "-wal"))?;
        }
        match Archive::open(&copy) {
            Ok(archive) => Ok(Self { archive, _folder: folder }),
            // The archive's advice is about this machine's own file, and would name the copy.
            Err(error) if error.is::<Advice>() => bail!(why_refused(&copy)?.advice()),
            Err(error) => Err(error),
        }
    }

    /// Fails if damage has taken the list of its sessions.
    pub fn with_readable_sessions(self) -> Result<Self> {
        self.archive.readable_sessions().map(|_| self)
    }

    /// Adds its sessions, as an export of them would.
    pub fn import(&self, context: Context, imported: &mut Imported) -> Result<()> {
        import_records(context, self.records(false)?, imported)?;
        imported.excluded +=
            self.archive.readable_sessions()?.iter().filter(|it| it.excluded).count();
        self.report_losses(imported);
        Ok(())
    }

    /// Gives a new archive what this one, its predecessor, says of the machine and of what is private.
    pub fn hand_down_rules(&self, context: Context) -> Result<()> {
        context.write(|writer| {
            // Damage may have taken any of these. The backup has them too.
            self.archive
                .this_machine()
                .iter()
                .try_for_each(|it| writer.adopt_machine_id(&it.id))?;
            self.archive.privacy_rules().iter().try_for_each(|it| writer.save_privacy_rules(it))?;
            Forgotten::all(&self.archive)
                .into_iter()
                .flatten()
                .try_for_each(|it| it.restore(writer))
        })
    }

    /// Gives it the sessions, excluded ones too.
    pub fn hand_down_sessions(&self, context: Context, imported: &mut Imported) -> Result<()> {
        restore_records(context, self.records(true)?, imported)?;
        self.report_losses(imported);
        Ok(())
    }

    /// The names of the sessions that had more messages here than they have in `other`.
    pub fn sessions_longer_than_in(&self, other: &Archive) -> Result<Vec<String>> {
        let mut longer = Vec::new();
        for session in self.archive.readable_sessions()? {
            if other
                .any_session_of(&session.agent, &session.key)?
                .is_some_and(|it| it.length < session.length)
            {
                longer.push(session.to_string());
            }
        }
        Ok(longer)
    }

    fn records(&self, with_excluded: bool) -> Result<impl Iterator<Item = Result<Record>>> {
        let sessions = self.archive.readable_sessions()?.into_iter();
        let wanted = sessions.filter(move |session| with_excluded || !session.excluded);
        Ok(wanted.map(|session| {
            Record::whole(&self.archive, &session, &Redactor::BUILT_IN)?
                .with_verdicts(&self.archive, &session)
        }))
    }

    fn report_losses(&self, imported: &mut Imported) {
        let losses = self.archive.losses();
        imported.problems.extend((!losses.is_empty()).then(|| losses.summary()));
    }
}

/// A sound database is refused because it is not deja's, or else because it is too new.
fn why_refused(database: &Path) -> io::Result<Refusal> {
    // SQLite's header has the application id in its bytes 68 to 71.
    let mut header = [0; 72];
    File::open(database)?.read_exact(&mut header)?;
    Ok(if header.ends_with(b"deja") { Refusal::NewerArchive } else { Refusal::OtherDatabase })
}
