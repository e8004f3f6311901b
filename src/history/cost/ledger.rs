//! Keeps each session's priced requests for as long as it does not change. Pricing half a million requests
//! takes half a second, which a front that stays must not spend on every report.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use jiff::tz::TimeZone;

use super::tally::Account;
use crate::common::fingerprint;
use crate::history::History;
use crate::model::SessionNumber;
use crate::prices::Price;

#[derive(Default)]
pub struct Ledger {
    basis: Option<Basis>,
    /// The archive's, when the accounts were last checked against it.
    revision: i64,
    /// None of them was cut to a filter's dates.
    pub(super) accounts: HashMap<SessionNumber, Arc<Account>>,
}

/// All that an account depends on, apart from its session.
#[derive(PartialEq)]
struct Basis {
    archive: i64,
    zone: TimeZone,
    prices: Vec<Price>,
    /// A hash of the machines' names, and of the patterns that mask names.
    names: u64,
}

impl Ledger {
    /// Drops the accounts that no longer hold. Call it within a snapshot.
    pub(super) fn check(&mut self, history: &History) -> Result<()> {
        let position = history.archive.position()?;
        let basis = Some(Basis {
            archive: position.archive,
            zone: history.time_zone(),
            prices: history.config.settings.prices.clone(),
            names: fingerprint(&(history.machines()?, history.config.privacy.held_patterns())),
        });
        if basis != self.basis {
            self.accounts.clear();
        } else if position.revision != self.revision {
            let revisions = HashMap::from_iter(history.archive.revisions_since(0)?);
            self.accounts
                .retain(|session, it| revisions.get(session) == Some(&it.spender.revision));
        }
        (self.basis, self.revision) = (basis, position.revision);
        Ok(())
    }
}
