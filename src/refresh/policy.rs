//! Applies the user's settings to what is already archived. Nothing is served until they are applied.

use anyhow::Result;
use strum::VariantArray;

use super::exclusions;
use crate::archive::{Archive, Meta, Writer};
use crate::common::fingerprint;
use crate::config::Config;
use crate::redact::Redactor;
use crate::{deja_vu, index};

/// The settings that change stored data, in the order in which they are applied.
#[derive(Clone, Copy, Debug, VariantArray)]
enum Setting {
    Redaction,
    Exclusions,
    DejaVuTombstones,
    MachineName,
}

impl Setting {
    /// Where the archive records it, and the hash that is there once it is applied.
    fn applied_state(self, config: &Config) -> (Meta<'static>, u64) {
        match self {
            Self::Redaction => {
                (Meta::RedactionRules, Redactor::fingerprint(&config.settings.redact_patterns))
            }
            Self::Exclusions => (Meta::Exclusions, config.exclusions.fingerprint()),
            Self::DejaVuTombstones => {
                (Meta::DejaVuTombstones, fingerprint(&config.deja_vu.tombstones))
            }
            Self::MachineName => (Meta::MachineName, fingerprint(&config.machine())),
        }
    }

    fn apply(self, config: &Config, writer: &Writer) -> Result<()> {
        match self {
            Self::Redaction => match writer.redact_again(&config.redactor()?)? {
                // An update would only hide the masked words, which would still be in the index's files.
                true => index::discard(&config.index_folder()),
                false => Ok(()),
            },
            Self::Exclusions => exclusions::apply_new_rules(writer, &config.exclusions),
            Self::DejaVuTombstones => {
                deja_vu::follow_tombstones(writer, &config.deja_vu.tombstones)
            }
            Self::MachineName => {
                writer.name_this_machine(&config.redactor()?.redact(&config.machine()))
            }
        }
    }
}

pub fn is_applied(config: &Config, archive: &Archive) -> Result<bool> {
    for setting in Setting::VARIANTS {
        let (key, hash) = setting.applied_state(config);
        if archive.meta(key)? != Some(hash) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn apply(config: &Config, writer: &Writer) -> Result<()> {
    index::discard_if_foreign(&config.index_folder(), writer)?;
    for setting in Setting::VARIANTS {
        let (key, hash) = setting.applied_state(config);
        if writer.meta(key)? != Some(hash) {
            log::debug!("applying the setting {setting:?}, which has changed");
            setting.apply(config, writer)?;
            writer.set_meta(key, Some(hash))?;
        }
    }
    writer.commit()
}
