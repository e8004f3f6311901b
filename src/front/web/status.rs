//! What an open page polls, to learn that it is out of date.

use anyhow::Result;
use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};

use super::pages::Failure;
use super::refresher::{RefreshState, Refresher};
use super::with_history;
use crate::history::History;
use crate::model::SessionNumber;

#[derive(Deserialize)]
pub(super) struct Subject {
    /// Without it, the whole archive.
    session: Option<u32>,
}

#[derive(Serialize)]
pub(super) struct Status {
    #[serde(rename = "edition")]
    version: String,
    /// The numbers of the sessions that are open in a running program.
    live: Vec<u32>,
}

/// Differs between two moments at which a list would.
pub(super) fn version(history: &History, refresh_state: &RefreshState) -> Result<String> {
    Ok(format!("{:x}{}", history.fingerprint()?, refresh_state.progress.map_or(0, |it| it + 1)))
}

/// Differs between two moments at which the session's page would.
pub(super) fn version_of(
    history: &History,
    session: SessionNumber,
    is_live: bool,
) -> Result<String> {
    Ok(format!("{}-{is_live}", history.revision_of(session)?.unwrap_or_default()))
}

pub(super) async fn show(
    State(refresher): State<Refresher>,
    Query(Subject { session }): Query<Subject>,
) -> Result<Json<Status>, Failure> {
    let refresh_state = refresher.refreshed().await;
    with_history(move |history| {
        let mut live = Vec::from_iter(history.live_sessions()?.into_keys().map(|it| it.0));
        live.sort_unstable();
        let version = match session {
            Some(number) => version_of(history, SessionNumber(number), live.contains(&number))?,
            None => version(history, &refresh_state)?,
        };
        Ok(Json(Status { version, live }))
    })
    .await
}
