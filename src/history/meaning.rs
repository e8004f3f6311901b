//! Turns search by meaning on and off, and keeps its vectors current.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::History;
use crate::meaning::{self, Coverage, Effort, ModelOrigin, Setting, Vectors};
use crate::refresh::Progress;

/// The state of search by meaning.
#[derive(Default, Serialize)]
pub struct MeaningStatus {
    pub enabled: bool,
    /// The model's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(flatten)]
    pub coverage: Option<Coverage>,
}

impl History {
    /// Without a folder it keeps to the one that was given before, or else downloads the model.
    pub fn turn_meaning_on(&self, folder: Option<&Path>, progress: &dyn Progress) -> Result<()> {
        let earlier = Setting::read(&self.config).ok().flatten();
        let earlier = earlier.filter(|it| it.origin == ModelOrigin::Given).map(|it| it.folder);
        let (folder, origin) = match folder.map(|it| self.environment().resolve(it)).or(earlier) {
            Some(folder) => (folder, ModelOrigin::Given),
            None => (meaning::download(self.environment(), progress)?, ModelOrigin::Downloaded),
        };
        Setting::turn_on(&self.config, &folder, origin)
    }

    pub fn turn_meaning_off(&self, progress: &dyn Progress) -> Result<()> {
        self.context(progress)
            .settling(|| Setting::turn_off(&self.config, &self.context(progress).writer()?))
    }

    /// Makes the vectors that are missing, if search by meaning is on. Returns how many it made.
    pub fn embed(&self, effort: Effort, progress: &dyn Progress) -> Result<usize> {
        meaning::embed(self.context(progress), effort)
    }

    /// For [`Effort::Background`]: a session that changes from now on gets a higher one.
    pub fn revision(&self) -> Result<i64> {
        Ok(self.archive.position()?.revision)
    }

    pub fn meaning_status(&self) -> Result<MeaningStatus> {
        let Some(setting) = Setting::read(&self.config)? else {
            return Ok(MeaningStatus::default());
        };
        Ok(MeaningStatus {
            enabled: true,
            model: Some(setting.folder.display().to_string()),
            coverage: Some(Vectors::coverage(&self.config, &self.archive)?),
        })
    }
}
