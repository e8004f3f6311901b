//! Whether a profile deletes its old sessions.

use std::path::Path;

use serde_json::Value;

use super::settings::Settings;
use crate::formats::sqlite::{Database, Table};
use crate::{Environment, Purge};

const USUAL_DAYS: u64 = 90;

pub(super) fn of(database: &Path, environment: &Environment) -> Option<Purge> {
    let settings = Settings::mentioning("sessions", database.parent()?, environment);
    let prunes = settings.get("/sessions/auto_prune").and_then(Value::as_bool);
    prunes.unwrap_or_else(|| prunes_by_default(database, environment)).then(|| Purge {
        days: settings
            .get("/sessions/retention_days")
            .and_then(Value::as_u64)
            .unwrap_or(USUAL_DAYS),
        remedy: format!("set `sessions.auto_prune: false` in {}", settings.file.display()),
    })
}

/// Releases after 0.19 prune by default. They are recognised by a column that they added.
fn prunes_by_default(database: &Path, environment: &Environment) -> bool {
    let sessions = Database::open(database, environment)
        .and_then(|mut database| database.read(|connection| Table::find(connection, "sessions")));
    sessions.is_ok_and(|table| table.is_some_and(|table| table.has("last_activity_at")))
}
