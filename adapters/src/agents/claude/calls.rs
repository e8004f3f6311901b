//! Links results to their calls, and follows calls that go on in the background until they end.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::edits;
use super::record::{Record, is_unique};
use super::tool_result::ToolResult;
use super::tools::CallKind;
use crate::formats::file_states::KnownFiles;
use crate::formats::recent::Recent;
use crate::formats::tags::element;
use crate::{Outcome, Status};

/// The tags in which the end of a task is announced. The last two are from early 2.1.
const NOTICE_TAGS: [&str; 3] =
    ["<task-notification>", "<bash-notification>", "<agent-notification>"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls {
    open: Recent<OpenCall, 64>,
    /// A hash of each background task's id, with the link of the call that started it.
    tasks: Recent<(u64, String), 64>,
    files: KnownFiles,
    /// How many calls had no id of their own.
    unnamed: u64,
}

/// A call that has no result yet.
#[derive(Serialize, Deserialize)]
struct OpenCall {
    /// Hashes of its id and of its record's uuid.
    id: u64,
    record: u64,
    link: String,
    kind: CallKind,
}

/// How a call ended.
pub(super) struct Ending {
    /// The call's [`Message::call_id`](crate::Message::call_id).
    pub link: String,
    pub outcome: Outcome,
}

fn hash(id: &str) -> u64 {
    xxh3_64(id.as_bytes())
}

impl Calls {
    /// Returns the call's link: its id, unless other calls may have the same.
    pub(super) fn start(&mut self, id: &str, kind: CallKind, record: &Record) -> String {
        let link = if is_unique(id) {
            id.to_owned()
        } else {
            self.unnamed += 1;
            format!("#{}", self.unnamed)
        };
        self.open.add(OpenCall {
            id: hash(id),
            record: hash(&record.uuid),
            link: link.clone(),
            kind,
        });
        link
    }

    /// Also returns the plain output.
    pub(super) fn finish<'a>(&mut self, id: &str, result: &ToolResult<'a>) -> (Ending, &'a str) {
        let (link, kind) = match self.take_open(id, result.record) {
            Some(call) => (call.link, call.kind),
            None => (id.to_owned(), CallKind::Other),
        };
        let (mut outcome, output) = result.outcome(kind);
        match (outcome.status, kind, result.details()) {
            (Some(Status::Ok), CallKind::Edit(diff), Some(details)) => {
                outcome.files = edits::file_states(details, diff, &mut self.files);
            }
            (Some(Status::Running), ..) => {
                if let Some(task) = result.background_task(kind) {
                    self.tasks.add((hash(task), link.clone()));
                }
            }
            _ => {}
        }
        (Ending { link, outcome }, output)
    }

    fn take_open(&mut self, id: &str, result: &Record) -> Option<OpenCall> {
        let id_hash = hash(id);
        if is_unique(id) {
            return self.open.take(|call| call.id == id_hash);
        }
        let record = hash(result.call_record.given().unwrap_or(&result.parent_uuid));
        (self.open.take_oldest(|call| call.id == id_hash && call.record == record))
            .or_else(|| self.open.take_oldest(|call| call.id == id_hash))
    }

    /// The background calls whose end a notice announces.
    pub(super) fn ended_by_notice(&mut self, text: &str) -> Vec<Ending> {
        let Some(tag) = NOTICE_TAGS.into_iter().find(|tag| text.contains(tag)) else {
            return Vec::new();
        };
        let ending = |notice: &str| {
            // A subagent's report follows the header, and may quote anything.
            let header = notice.split("<result>").next()?;
            let summary = element(header, "summary").unwrap_or_default();
            let code = (summary.rsplit_once("exit code "))
                .and_then(|(_, code)| code.trim_end_matches([')', '.']).parse().ok());
            let outcome = task_outcome(element(header, "status")?, code)?;
            let task =
                ["task-id", "shell-id", "agent-id"].iter().find_map(|it| element(header, it));
            let link = (task.and_then(|task| self.take_task(task))).or_else(|| {
                element(header, "tool-use-id").filter(|id| is_unique(id)).map(str::to_owned)
            })?;
            Some(Ending { link, outcome })
        };
        text.split(tag).skip(1).filter_map(ending).collect()
    }

    /// The background call whose end is shown by a tool that looks at tasks or stops them.
    pub(super) fn ended_by_result(&mut self, result: &ToolResult) -> Option<Ending> {
        let (task, outcome) = if result.output.starts_with("<retrieval_status>") {
            let header = result.output.split("<output>").next()?;
            let code = element(header, "exit_code").and_then(|code| code.parse().ok());
            (element(header, "task_id")?, task_outcome(element(header, "status")?, code)?)
        } else {
            let details = result.details()?;
            match details.stopped_task.given().or(details.stopped_shell.given()) {
                Some(task) if details.message.starts_with("Successfully") => {
                    (task, Status::Failed.into())
                }
                _ => (
                    details.shell_id.given()?,
                    task_outcome(&details.status, details.exit_code.get())?,
                ),
            }
        };
        Some(Ending { link: self.take_task(task)?, outcome })
    }

    fn take_task(&mut self, task: &str) -> Option<String> {
        let task = hash(task);
        Some(self.tasks.take(|(known, _)| *known == task)?.1)
    }
}

/// `None` while the task runs.
fn task_outcome(status: &str, exit_code: Option<i32>) -> Option<Outcome> {
    let status = match status {
        "completed" => exit_code.map_or(Status::Ok, Status::of_exit_code),
        "failed" | "killed" | "stopped" => Status::Failed,
        _ => return None,
    };
    Some(Outcome { exit_code, ..status.into() })
}
