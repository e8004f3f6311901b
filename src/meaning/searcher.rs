//! Compares a query with every passage.

use std::path::PathBuf;

use anyhow::Result;

use super::passages::plain;
use super::setting::Setting;
use super::shard::EmbeddedSession;
use super::store;
use super::vector::Vector;
use crate::common::logging::Timer;
use crate::config::Config;
use crate::model::SessionNumber;

/// It needs no archive, so it can run on a thread beside the search for words.
pub struct Searcher {
    setting: Setting,
    folder: PathBuf,
}

/// How near a session comes to a query.
#[derive(Clone, Copy, Debug)]
pub struct Nearest {
    pub session: SessionNumber,
    /// Of its best passage.
    pub cosine: f32,
    /// Of the message that this passage starts in, from 0.
    pub position: u32,
}

impl Searcher {
    /// `None` if search by meaning is off. It loads nothing yet.
    pub fn open(config: &Config) -> Result<Option<Self>> {
        Ok(Setting::read(config)?.map(|setting| Self { setting, folder: config.vector_folder() }))
    }

    /// Every session that has a vector, nearest first. It fails if the model cannot be used.
    pub fn nearest(&self, text: &str) -> Result<Vec<Nearest>> {
        let _timer = Timer::start("the search by meaning");
        let (model, text) = (self.setting.model()?, plain(text));
        // To the model, gibberish is close to any hash or unusual name.
        if !model.tokenizer.knows_a_word_of(&text) {
            return Ok(Vec::new());
        }
        let query = model.embed(&text)?;
        let sessions = store::shards(&self.folder).flat_map(|shard| shard.0);
        let mut nearest =
            Vec::from_iter(sessions.filter_map(|(number, it)| compare(&query, number, &it)));
        nearest.sort_by(|a, b| b.cosine.total_cmp(&a.cosine).then(a.session.cmp(&b.session)));
        Ok(nearest)
    }
}

fn compare(query: &Vector, session: SessionNumber, embedded: &EmbeddedSession) -> Option<Nearest> {
    let cosines = embedded.passages.iter().map(|it| (query.cosine(&it.vector), it.position));
    let (cosine, position) = cosines.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Nearest { session, cosine, position })
}
