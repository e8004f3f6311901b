//! How background commands and subagents ended. Their call's result only says that they started.

use serde_json::Value;

use crate::{Outcome, Status};

/// The id of a process or delegation, and how it ended.
pub(super) type Ending<'a> = (&'a str, Outcome);

/// The endings in a notice that Hermes wrote into a `user` row. One notice may name several processes.
pub(super) fn endings_in_notice(notice: &str) -> Vec<Ending<'_>> {
    match delegation_ending(notice) {
        Some(ending) => vec![ending],
        None => notice.lines().filter_map(process_ending).collect(),
    }
}

/// The endings that the `process` tool reported. Hermes sends no notice for one that the model has seen.
pub(super) fn endings_in_result<'a>(arguments: &'a Value, result: &'a Value) -> Vec<Ending<'a>> {
    let ending = |process: &'a Value| {
        let id = process["session_id"].as_str().or(arguments["session_id"].as_str())?;
        let code = process["exit_code"].as_i64().and_then(|code| code.try_into().ok());
        match process["status"].as_str()? {
            "exited" | "already_exited" if code.is_some() => Some((id, Outcome::exited(code))),
            "killed" => Some((id, Status::Failed.into())),
            _ => None,
        }
    };
    let listed = result["processes"].as_array().into_iter().flatten();
    listed.chain([result]).filter_map(ending).collect()
}

/// Reads `[IMPORTANT: Background process proc_1 exited (exit code 2).`
fn process_ending(line: &str) -> Option<Ending<'_>> {
    let (id, rest) = line.strip_prefix("[IMPORTANT: Background process ")?.split_once(' ')?;
    let (_, code) = rest.split_once("(exit code ").filter(|_| !rest.starts_with("matched "))?;
    // A process that was lost, or failed to start, may have no code.
    let code = code.split([',', ')']).next()?.parse().ok();
    Some((id, if code.is_some() { Outcome::exited(code) } else { Status::Failed.into() }))
}

/// Reads `[ASYNC DELEGATION BATCH COMPLETE — deleg_1]`. A batch has failed if none of its tasks succeeded.
fn delegation_ending(notice: &str) -> Option<Ending<'_>> {
    const SUCCESS: [&str; 4] =
        ["\nStatus: completed", "\nStatus: success", "(status=completed", "(status=success"];
    let (heading, report) = notice.strip_prefix("[ASYNC DELEGATION")?.split_once(']')?;
    let (_, id) = heading.split_once("COMPLETE — ")?;
    let has_succeeded = SUCCESS.iter().any(|status| report.contains(status));
    Some((id, if has_succeeded { Status::Ok } else { Status::Failed }.into()))
}
