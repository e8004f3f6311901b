//! Applies the user's settings to what is already archived. Nothing is served until they are applied.

use anyhow::{Result, bail};
use deja_adapters::{AGENTS, SHARED_READERS_VERSION};
use strum::VariantArray;

use super::exclusions;
use crate::archive::{Archive, Meta, Writer};
use crate::common::advice::Advice;
use crate::common::fingerprint;
use crate::config::Config;
use crate::redact::{RULES_VERSION, Redactor};
use crate::{deja_vu, index};

/// The settings that change stored data, in the order in which they are applied.
#[derive(Clone, Copy, Debug, VariantArray)]
enum Setting {
    Redaction,
    /// Applied with `Redaction`. A deja that is older than the archive's built-in rules can check only this.
    Patterns,
    Exclusions,
    PrivateProjects,
    DejaVuTombstones,
    MachineName,
}

impl Setting {
    /// Where the archive records it, and the hash that is there once it is applied.
    fn applied_state(self, config: &Config) -> (Meta<'static>, u64) {
        match self {
            Self::Redaction => {
                (Meta::RedactionRules, Redactor::fingerprint(&config.privacy.patterns()))
            }
            Self::Patterns => (Meta::Patterns, fingerprint(&config.privacy.patterns())),
            Self::PrivateProjects => (Meta::PrivateProjects, fingerprint(&config.private_projects)),
            Self::Exclusions => (Meta::Exclusions, config.exclusions.fingerprint()),
            Self::DejaVuTombstones => {
                (Meta::DejaVuTombstones, fingerprint(&config.deja_vu.tombstones))
            }
            Self::MachineName => (Meta::MachineName, fingerprint(&config.machine())),
        }
    }

    fn apply(self, config: &Config, writer: &Writer) -> Result<()> {
        match self {
            Self::Redaction => {
                let redactor = config.redactor()?;
                for session in writer.sessions_changed_since(0)? {
                    exclusions::judge_before_masking(writer, config, &redactor, &session)?;
                }
                // An update would only hide the masked words, which would still be in the index's files.
                if writer.redact_again(&redactor)? {
                    index::discard(&config.index_folder())
                } else {
                    Ok(())
                }
            }
            Self::Patterns => Ok(()),
            Self::Exclusions => exclusions::apply_new_rules(writer, config),
            Self::PrivateProjects => writer.reread_for_new_rules(),
            Self::DejaVuTombstones => {
                deja_vu::follow_tombstones(writer, &config.deja_vu.tombstones)
            }
            Self::MachineName => {
                writer.name_this_machine(&config.redactor()?.redact(&config.machine()))
            }
        }
    }
}

/// Grows with every release that reads or redacts differently.
fn generation() -> u64 {
    let versions =
        AGENTS.iter().map(|agent| agent.version).chain([SHARED_READERS_VERSION, RULES_VERSION]);
    versions.map(u64::from).sum()
}

fn is_from_newer_deja(archive: &Archive) -> Result<bool> {
    Ok(archive.meta(Meta::Generation)? > Some(generation()))
}

pub fn is_applied(config: &Config, archive: &Archive) -> Result<bool> {
    let has_newer_rules = is_from_newer_deja(archive)?;
    for setting in
        Setting::VARIANTS.iter().filter(|it| !(has_newer_rules && matches!(it, Setting::Redaction)))
    {
        let (key, hash) = setting.applied_state(config);
        if archive.meta(key)? != Some(hash) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn apply(config: &Config, writer: &Writer) -> Result<()> {
    if is_from_newer_deja(writer)? {
        bail!(
            Advice::new(
                "a newer deja has written to the archive, and this one's older redaction rules \
                 would store secrets again"
            )
            .hint("upgrade this deja")
        );
    }
    writer.set_meta(Meta::Generation, Some(generation()))?;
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
