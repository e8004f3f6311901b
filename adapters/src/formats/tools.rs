//! Classifies a tool call as a shell command, an edit or something else, and reads its result.
//! Agents copy one another's tools, so one set of names covers nearly all of them.

use serde_json::Value;

use super::{diff, json, tool_call};
use crate::{FileStates, Message, Outcome, Role, Status};

/// Tool names, in lower case, without punctuation or a prefix such as `developer__`.
const SHELLS: &[&str] = &[
    "bash",
    "builtinrunterminalcommand",
    "exec",
    "execcommand",
    "execute",
    "executebash",
    "executecommand",
    "executeshellcommand",
    "launchprocess",
    "localshell",
    "powershell",
    "runcommand",
    "runinterminal",
    "runshellcommand",
    "runterminalcmd",
    "runterminalcommand",
    "runterminalcommandv2",
    "shell",
    "shellcommand",
    "sysosshell",
    "taskshellstart",
    "terminal",
    "terminalrun",
];
const EDITORS: &[&str] = &[
    "append",
    "appendfile",
    "applydiff",
    "applypatch",
    "builtincreatenewfile",
    "create",
    "createfile",
    "createnewfile",
    "edit",
    "editexistingfile",
    "editfile",
    "editor",
    "fileeditinsert",
    "fileeditor",
    "fileeditreplacestring",
    "filewrite",
    "fswrite",
    "insertcontent",
    "multiedit",
    "multireplacefilecontent",
    "patch",
    "replace",
    "replacefilecontent",
    "replaceinfile",
    "replacestringinfile",
    "save",
    "savefile",
    "searchreplace",
    "singlefindandreplace",
    "stringreplace",
    "strreplace",
    "strreplacebasededittool",
    "strreplaceeditor",
    "strreplacefile",
    "sysosedit",
    "sysoswrite",
    "texteditor",
    "write",
    "writefile",
    "writetofile",
];

/// Names of arguments and of fields in results.
const COMMAND: &[&str] = &["command", "cmd", "script", "CommandLine"];
const PATH: &[&str] = &[
    "file_path",
    "filePath",
    "filepath",
    "path",
    "file",
    "target_file",
    "TargetFile",
    "absolutePath",
];
const CONTENT: &[&str] =
    &["content", "contents", "file_text", "file_content", "text", "CodeContent"];
const OLD: &[&str] = &[
    "old_string",
    "oldString",
    "old_str",
    "oldStr",
    "old_text",
    "oldText",
    "old",
    "before",
    "TargetContent",
    "find",
];
const NEW: &[&str] = &[
    "new_string",
    "newString",
    "new_str",
    "newStr",
    "new_text",
    "newText",
    "new",
    "after",
    "ReplacementContent",
    "replace",
];
const EDITS: &[&str] =
    &["edits", "edit", "replacements", "patches", "content", "ReplacementChunks"];
const PATCH: &[&str] = &["patch", "patchText", "input", "diff", "changes"];
const OUTPUT: &[&str] = &["output", "stdout", "stderr", "text", "content", "result", "error"];
const EXIT_CODE: &[&str] = &["exit_code", "exitCode", "returncode", "return_code"];

/// What precedes an exit code on the first or the last line of a command's output.
const EXIT_PHRASES: &[&str] = &["exit code", "exited with code", "exit status", "return code"];

/// What the first line of a result says when the call was not allowed to run.
const REFUSALS: &[&str] = &[
    // Crush
    "User denied permission",
    // Gemini CLI and Qwen Code
    "Reason: User denied execution",
    "Reason: User did not allow tool call",
    "Tool execution denied by policy",
    // Goose
    "The user has declined to run this tool",
    // gptme
    "Declined by user",
    "user chose not to run",
    // Grok Build
    "` was not executed: ",
    "Hook denied: ",
    "The user elected to avoid running",
    // Kimi
    "The tool call is rejected by the user",
    "\" was not run because",
    // OpenCode
    "The user has specified a rule which prevents you",
    "The user rejected permission to use this specific tool call",
    // Vibe
    "<user_cancellation>Tool execution skipped",
    "<user_cancellation>User cancelled the operation",
];
/// How the output starts when a command goes on in the background.
const BACKGROUND_OPENINGS: &[&str] = &[
    "Background shell started",
    "Command is running in background",
    "Command is taking longer than expected and has been moved to background",
    "Command moved to background",
];

/// The messages for one tool call: a command, one or more edits, or a generic call.
pub(crate) fn messages(tool: &str, arguments: &Value) -> Vec<Message> {
    let decoded = arguments
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(&json::repair(text.as_bytes())).ok());
    let arguments = decoded.as_ref().filter(|it| it.is_object()).unwrap_or(arguments);
    let known = match bare_name(tool).as_str() {
        name if SHELLS.contains(&name) => {
            command(arguments).map(|line| vec![Message::command(line, None)])
        }
        name if EDITORS.contains(&name) => edits(name, arguments),
        _ => None,
    };
    known.unwrap_or_else(|| vec![Message::new(Role::Call, tool_call::describe(tool, arguments))])
}

/// A tool's name as the lists above spell it.
fn bare_name(tool: &str) -> String {
    let name = tool.rsplit_once("__").map_or(tool, |(_, name)| name);
    let name = name.rsplit_once(['.', ':']).map_or(name, |(_, name)| name);
    name.to_ascii_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "")
}

fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| object.get(name).filter(|value| !value.is_null()))
}

fn text<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| object.get(name)?.as_str())
}

fn command(arguments: &Value) -> Option<String> {
    let line = match field(arguments, COMMAND).unwrap_or(arguments) {
        Value::Array(words) => {
            match &words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
                [_shell, "-c" | "-lc", line] => (*line).to_owned(),
                words => words.join(" "),
            }
        }
        line => line.as_str()?.to_owned(),
    };
    (!line.trim().is_empty()).then_some(line)
}

/// `None` for a call that changes nothing, as when an editor only views a file.
fn edits(tool: &str, arguments: &Value) -> Option<Vec<Message>> {
    let patch = text(arguments, PATCH).or(arguments.as_str());
    if let Some(edits) = patch.map(diff::patch_edits).filter(|edits| !edits.is_empty()) {
        return Some(edits);
    }
    let changes = match field(arguments, EDITS) {
        Some(Value::Array(changes)) => &changes[..],
        Some(change @ Value::Object(_)) => std::slice::from_ref(change),
        _ => std::slice::from_ref(arguments),
    };
    let path = text(arguments, PATH)?;
    let is_insertion = is_insertion(tool, arguments);
    let replacement = |change| {
        let (old, new) = (text(change, OLD).unwrap_or_default(), text(change, NEW)?);
        match old.is_empty() {
            true if new.is_empty() => None,
            true if is_insertion => Some(diff::inserted(new)),
            _ => Some(diff::replaced(old, new)),
        }
    };
    let replacements: Vec<String> = changes.iter().filter_map(replacement).collect();
    let body = match replacements.is_empty() {
        true => {
            let content = text(arguments, CONTENT);
            let blocks = content.or(patch).and_then(diff::search_replace_blocks);
            match (blocks, content) {
                (Some(blocks), _) => blocks,
                (None, Some(content)) if is_insertion => diff::inserted(content),
                (None, Some(content)) => return Some(vec![diff::written(path, content)]),
                (None, None) => patch?.to_owned(),
            }
        }
        false => replacements.join("\n@@\n"),
    };
    Some(vec![Message::edit(path, body)])
}

/// Whether the call's text is added to the file, and does not replace it.
fn is_insertion(tool: &str, arguments: &Value) -> bool {
    let mut verbs = text(arguments, &["command", "mode"]).into_iter().chain([tool]);
    verbs.any(|verb| verb.contains("append") || verb.contains("insert"))
        || field(arguments, &["insert_line"]).is_some()
        || arguments["append"] == true
}

/// The result of a tool call.
#[derive(Default)]
pub(crate) struct CallResult {
    pub output: String,
    pub exit_code: Option<i32>,
    /// Whether the agent reported an error, if it reports that at all. With `Some(false)`, a
    /// command that states no exit code is taken to have exited with 0.
    pub failed: Option<bool>,
    /// The tool returned as usual, which does not say that a command succeeded.
    pub completed: bool,
    /// Set where the agent states it, for a call that has no exit code: it was refused or still runs.
    pub status: Option<Status>,
    /// What an edit's file held, as far as the agent recorded it.
    pub files: FileStates,
}

impl CallResult {
    pub(crate) fn text(output: &str) -> Self {
        Self { output: output.to_owned(), ..Self::default() }
    }

    /// For an agent that marks a failure only by starting its text with `Error`.
    pub(crate) fn by_opening(output: &str) -> Self {
        let failed = output.starts_with("Error");
        Self::text(output).failed(failed.then_some(true)).completed(!failed)
    }

    /// A string, a list of text blocks, or an object such as `{"output": .., "exitCode": ..}`.
    pub(crate) fn value(result: &Value) -> Self {
        let exit_code =
            field(result, EXIT_CODE).and_then(Value::as_i64).and_then(|code| code.try_into().ok());
        Self { output: output(result), exit_code, ..Self::default() }
    }

    pub(crate) fn failed(self, failed: Option<bool>) -> Self {
        Self { failed, ..self }
    }

    pub(crate) fn exit_code(self, exit_code: Option<i32>) -> Self {
        Self { exit_code: exit_code.or(self.exit_code), ..self }
    }

    /// For an agent that reports a command as completed however it exited.
    pub(crate) fn completed(self, completed: bool) -> Self {
        Self { completed, ..self }
    }

    pub(crate) fn refused(self, is_refused: bool) -> Self {
        Self { status: is_refused.then_some(Status::Refused).or(self.status), ..self }
    }

    pub(crate) fn running(self, is_running: bool) -> Self {
        Self { status: is_running.then_some(Status::Running).or(self.status), ..self }
    }

    /// A new file held `""` before.
    pub(crate) fn files(self, before: Option<&str>, after: Option<&str>) -> Self {
        let [before, after] = [before, after].map(|content| content.map(str::to_owned));
        Self { files: FileStates { before, after }, ..self }
    }

    pub(super) fn outcome(&self, is_command: bool) -> Outcome {
        if let Some(status) = self.status.or_else(|| self.status_in_output(is_command)) {
            return status.into();
        }
        let exit_code = self.command_exit_code().filter(|_| is_command);
        let failed = self.failed.or((self.completed && !is_command).then_some(false));
        let reported = failed.map(|failed| if failed { Status::Failed } else { Status::Ok });
        Outcome {
            status: exit_code.map(Status::of_exit_code).or(reported),
            exit_code,
            ..Outcome::default()
        }
    }

    fn status_in_output(&self, is_command: bool) -> Option<Status> {
        let line = self.output.trim_start().lines().next().filter(|_| self.exit_code.is_none())?;
        if is_command && BACKGROUND_OPENINGS.iter().any(|opening| line.starts_with(opening)) {
            return Some(Status::Running);
        }
        let has_run = self.completed || self.failed == Some(false);
        let is_refusal = !has_run && REFUSALS.iter().any(|it| line.contains(it));
        is_refusal.then_some(Status::Refused)
    }

    fn command_exit_code(&self) -> Option<i32> {
        let mut lines = self.output.trim().lines();
        let stated =
            || [lines.next_back(), lines.next()].into_iter().flatten().find_map(exit_code_in);
        self.exit_code.or_else(stated).or((self.failed == Some(false)).then_some(0))
    }
}

fn output(result: &Value) -> String {
    let joined = |parts: &mut dyn Iterator<Item = &Value>| {
        parts.map(output).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n")
    };
    match result {
        Value::String(text) => text.clone(),
        Value::Array(parts) => joined(&mut parts.iter()),
        _ if field(result, OUTPUT).is_some() => {
            joined(&mut OUTPUT.iter().filter_map(|name| result.get(name)))
        }
        _ if result.get("type").is_some_and(|kind| kind == "image") => String::new(),
        _ => tool_call::describe("", result).trim_start().to_owned(),
    }
}

/// The code in a line such as `Exit code: 2` or `[Command exited with code 2]`.
pub(crate) fn exit_code_in(line: &str) -> Option<i32> {
    let line = Some(line).filter(|line| line.len() < 80)?.to_ascii_lowercase();
    let (_, rest) = EXIT_PHRASES.iter().find_map(|phrase| line.split_once(phrase))?;
    let number = rest
        .trim_start_matches([':', '=', ' '])
        .split(|letter: char| letter != '-' && !letter.is_ascii_digit())
        .next()?;
    number.parse().ok()
}
