//! The MCP server. It keeps nothing between calls: each reads the settings again, refreshes,
//! and asks [`History`].

mod arguments;
mod catalogue;
mod file_versions;
mod pending;
mod protocol;
mod reply;
mod tools;
mod transport;
mod work;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use catalogue::Call;
pub use catalogue::read_only_tools;
use pending::Pending;
use protocol::{Action, Connection, ToolCall};
use transport::Incoming;

use crate::common::crash;
use crate::config::Config;
use crate::history::History;
use crate::refresh::{Freshness, Silent, Staleness};

/// How long a call waits for what is new before it answers from what is there.
const REFRESH_DEADLINE: Duration = Duration::from_secs(3);
/// Only a new exclusion or a damaged index keeps a call waiting for another process beyond that.
const CALL_DEADLINE: Duration = Duration::from_secs(25);
/// How long calls may still take once the input has ended.
const EXIT_DEADLINE: Duration = Duration::from_secs(5);
const STILL_INDEXING: &str =
    "deja is still indexing, so this answer may be incomplete. Ask again in a moment.";

/// Serves until standard input ends.
pub fn serve(config: Config) -> Result<()> {
    refresh_in_background(config);
    let (mut connection, pending) = (Connection::default(), Arc::new(Pending::default()));
    while let Some(message) = transport::receive()? {
        match message {
            Incoming::Request { id, method, params } => match connection.handle(&method, params) {
                Ok(Action::Respond(result)) => transport::respond(&id, Ok(result))?,
                Ok(Action::CallTool(call, format)) => {
                    pending.start(id, move || format.tool_result(run_tool(call)));
                }
                Err(error) => transport::respond(&id, Err(error))?,
            },
            Incoming::Notification { method, params } if method == "notifications/cancelled" => {
                pending.cancel(&params["requestId"]);
            }
            Incoming::Invalid { id, error } => transport::respond(&id, Err(error))?,
            Incoming::Notification { .. } | Incoming::Ignored => {}
        }
    }
    // Only calls are waited for. A refresh may be cut off at any point, and the next one carries on.
    pending.finish(EXIT_DEADLINE);
    Ok(())
}

/// The text of the answer, or of the failure.
fn run_tool(ToolCall { name, arguments }: ToolCall) -> Result<String, String> {
    let work = move || answer(&Call::new(&name, arguments.unwrap_or_default())?);
    run_within(CALL_DEADLINE, work)?.map_err(|error| reply::explain(&error))
}

/// The work has a thread of its own, so that the client gets a response even if it hangs or panics.
fn run_within<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let (sender, done) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    done.recv_timeout(deadline).map_err(|error| match error {
        RecvTimeoutError::Timeout => "deja is busy indexing. Ask again in a moment.".to_owned(),
        RecvTimeoutError::Disconnected => format!("{}; {}", crash::last(), crash::HOW_TO_REPORT),
    })
}

fn answer(call: &Call) -> Result<String> {
    let history = History::open(Config::load()?)?;
    let caveat =
        match refresh_in_background(history.config().clone()).recv_timeout(REFRESH_DEADLINE) {
            Ok(freshness) => caveat(&freshness?),
            Err(_) => Some(STILL_INDEXING),
        };
    history.enforce_policy(&Silent)?;
    let answer = (call.answer)(&history, &call.arguments);
    let caveat = caveat.or((!history.losses().is_empty())
        .then_some("Part of deja's archive is damaged; `deja doctor` says more."));
    match caveat {
        Some(caveat) => {
            answer.map(|text| format!("{text}\n{caveat}")).map_err(|it| it.context(caveat))
        }
        None => answer,
    }
}

/// It goes on after its caller has stopped waiting.
fn refresh_in_background(config: Config) -> mpsc::Receiver<Result<Freshness>> {
    let (sender, freshness) = mpsc::channel();
    thread::spawn(move || {
        let refresh = |history: History| history.catch_up_within(REFRESH_DEADLINE, &Silent);
        let _ = sender.send(History::open(config).and_then(refresh));
    });
    freshness
}

fn caveat(freshness: &Freshness) -> Option<&'static str> {
    match freshness.staleness {
        Some(Staleness::Busy) => Some(STILL_INDEXING),
        _ => freshness
            .warnings()
            .next()
            .map(|_| "Some history could not be read; `deja doctor` says why."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_hangs_or_panics_still_gets_a_response() {
        let (_never_sends, blocked) = mpsc::channel::<()>();
        let hung = run_within(Duration::from_millis(1), move || blocked.recv());
        assert!(hung.unwrap_err().contains("busy"));
        assert!(run_within(CALL_DEADLINE, || panic!("a bug")).unwrap_err().contains("crashed"));
    }
}
