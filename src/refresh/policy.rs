//! Applies the user's wishes to what is already archived: redaction rules, exclusions, deja-vu's
//! tombstones and the machine's name. Nothing is served until they hold.

use anyhow::Result;

use super::sanitise::Sanitiser;
use crate::archive::{Archive, Writer};
use crate::config::{Config, fingerprint};
use crate::index;
use crate::redact::Redactor;

const REDACTION: &str = "redaction rules";
const EXCLUSIONS: &str = "exclusions";
const TOMBSTONES: &str = "tombstones of deja-vu";
const MACHINE: &str = "name of the machine";

/// Each fact, with the value that it has once the policy is applied.
fn wanted(config: &Config) -> [(&'static str, u64); 4] {
    [
        (REDACTION, Redactor::fingerprint(&config.settings.redact_patterns)),
        (EXCLUSIONS, config.exclusions.fingerprint()),
        (TOMBSTONES, fingerprint(&config.deja_vu.tombstones)),
        (MACHINE, fingerprint(&config.machine())),
    ]
}

pub fn is_applied(config: &Config, archive: &Archive) -> Result<bool> {
    for (fact, value) in wanted(config) {
        if archive.fact(fact)? != Some(value) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn apply(config: &Config, writer: &Writer) -> Result<()> {
    index::discard_if_foreign(&config.index_folder(), writer)?;
    for (fact, value) in wanted(config) {
        if writer.fact(fact)? == Some(value) {
            continue;
        }
        match fact {
            REDACTION => {
                let sanitiser = Sanitiser::new(config)?;
                if writer.redact_again(&|text| sanitiser.text(text))? {
                    // Words that it only hides would still be in its files.
                    index::discard(&config.index_folder())?;
                }
            }
            EXCLUSIONS => writer.change_exclusions(&config.exclusions)?,
            MACHINE => {
                writer.name_this_machine(&Sanitiser::new(config)?.text(&config.machine()))?
            }
            _ => writer.follow_tombstones(&config.deja_vu.tombstones)?,
        }
        writer.set_fact(fact, Some(value))?;
    }
    writer.commit()
}
