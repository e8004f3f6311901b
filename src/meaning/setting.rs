//! Whether search by meaning is on, and where its model is. `deja embed` writes this, not the user.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::model::{Model, ModelFiles};
use super::store::Vectors;
use crate::archive::Writer;
use crate::common::advice::Advice;
use crate::common::files;
use crate::config::Config;

/// The model that this process last loaded, and the stamp of its files.
static LOADED: Mutex<Option<(u64, Arc<Model>)>> = Mutex::new(None);

#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    pub folder: PathBuf,
    pub origin: ModelOrigin,
    /// Of the files when they were verified. While it holds, a search need not verify them again.
    stamp: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelOrigin {
    Downloaded,
    /// The user has named the folder.
    Given,
}

impl Setting {
    /// `None` if search by meaning is off.
    pub fn read(config: &Config) -> Result<Option<Self>> {
        let file = config.meaning_file();
        let damaged =
            || Advice::new(format!("{} is damaged", file.display())).hint("run `deja embed`");
        let text = files::read_if_present(&file)?;
        Ok(text.map(|text| serde_json::from_str(&text).map_err(|_| damaged())).transpose()?)
    }

    /// Changes nothing unless the folder holds the right model.
    pub fn turn_on(config: &Config, folder: &Path, origin: ModelOrigin) -> Result<()> {
        let mut setting = Self { folder: snapshot_in(folder), origin, stamp: None };
        setting.model()?;
        setting.stamp = Some(ModelFiles::find(&setting.folder)?.stamp());
        let file = config.meaning_file();
        files::replace(&file, |out| Ok(serde_json::to_writer(out, &setting)?))
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// Also removes the vectors. The model stays, since other programs share its folder.
    pub fn turn_off(config: &Config, writer: &Writer) -> Result<()> {
        Vectors::discard(config, writer)?;
        let file = config.meaning_file();
        if file.exists() {
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        Ok(())
    }

    /// Fails if the model cannot be used.
    pub fn check(&self) -> Result<()> {
        self.model().map(drop)
    }

    /// A process loads it once, unless its files change.
    pub(super) fn model(&self) -> Result<Arc<Model>> {
        let load = || {
            let files = ModelFiles::find(&self.folder)?;
            let stamp = files.stamp();
            let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some((_, model)) = loaded.as_ref().filter(|(known, _)| *known == stamp) {
                return Ok(model.clone());
            }
            let model = Arc::new(Model::load(&files)?);
            if self.stamp != Some(stamp) {
                model.verify()?;
            }
            *loaded = Some((stamp, model.clone()));
            anyhow::Ok(model)
        };
        load().map_err(|error| self.advice(&error).into())
    }

    fn advice(&self, error: &anyhow::Error) -> Advice {
        let advice =
            Advice::new(format!("cannot use the model in {}: {error:#}", self.folder.display()));
        match self.origin {
            ModelOrigin::Downloaded => advice.hint("run `deja embed` to download it again"),
            ModelOrigin::Given => advice
                .hint("give `deja embed --model` a copy of Hugging Face's Xenova/all-MiniLM-L6-v2")
                .hint("or let deja download that: `deja embed --off`, then `deja embed`"),
        }
    }
}

/// In Hugging Face's cache, a repository's folder has the files further down, once for each revision.
fn snapshot_in(folder: &Path) -> PathBuf {
    let snapshots = fs::read_dir(folder.join("snapshots")).into_iter().flatten().flatten();
    let usable = snapshots.map(|entry| entry.path()).filter(|it| ModelFiles::find(it).is_ok());
    usable.max().unwrap_or_else(|| folder.to_owned())
}
