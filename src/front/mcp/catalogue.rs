//! The tools and their parameters. Every agent's context holds this list, so it is kept short.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::{file_versions, tools, work};
use crate::common::advice::Advice;
use crate::history::History;
use crate::history::answers::shortened;

type Answer = fn(&History, &Arguments) -> Result<String>;

struct Listed {
    name: &'static str,
    /// What later versions of deja-vu call it, as a mode of their one tool.
    modes: &'static [&'static str],
    description: &'static str,
    /// The one parameter that it needs.
    subject: Option<Parameter>,
    options: &'static [Parameter],
    answer: Answer,
}

/// Its name, its type and its description.
#[derive(Clone, Copy)]
struct Parameter(&'static str, &'static str, &'static str);

const HARNESS: Parameter = Parameter("harness", "string", "Only this agent, e.g. claude");
const PROJECT: Parameter = Parameter("project", "string", "Name or folder; . for the current one");
const SINCE: Parameter = Parameter("since", "string", "e.g. 12h, 30d, 2026-03-02");
const LIMIT: Parameter = Parameter("limit", "integer", "Most results");
const OFFSET: Parameter = Parameter("offset", "integer", "Results to skip");

/// The one tool that changes anything. It only adds to deja's own archive.
const WRITING_TOOL: &str = "remember";

const TOOLS: &[Listed] = &[
    Listed {
        name: "recall",
        modes: &["recall"],
        description: "Search past sessions: prompts, replies, commands, output and edits.",
        subject: Some(Parameter("query", "string", "Words, a \"phrase\" or a sentence")),
        options: &[HARNESS, PROJECT, SINCE, LIMIT, OFFSET],
        answer: tools::recall,
    },
    Listed {
        name: "recall_context",
        modes: &["context", "handoff"],
        description: "Digest of one session: goal, matching turns, files changed, failures, where it stopped.",
        subject: Some(Parameter("query", "string", "Words, or a session id")),
        options: &[HARNESS, PROJECT, OFFSET],
        answer: tools::recall_context,
    },
    Listed {
        name: "blame",
        modes: &["blame"],
        description: "Sessions that edited a file, newest first, with the prompts that led to it.",
        subject: Some(Parameter("path", "string", "The file, or file:line")),
        options: &[
            HARNESS,
            PROJECT,
            SINCE,
            LIMIT,
            OFFSET,
            Parameter("all", "boolean", "As many as fit"),
        ],
        answer: tools::blame,
    },
    Listed {
        name: "fix",
        modes: &["fix"],
        description: "Where an error was seen before, and the edits and commands that made it go away.",
        subject: Some(Parameter("error", "string", "The error as printed")),
        options: &[PROJECT, LIMIT, OFFSET],
        answer: tools::fix,
    },
    Listed {
        name: "how",
        modes: &["how"],
        description: "Shell commands that succeeded for a task, with their folder.",
        subject: Some(Parameter("what", "string", "A program or task, e.g. run tests")),
        options: &[PROJECT, LIMIT, OFFSET],
        answer: tools::how,
    },
    Listed {
        name: "recent",
        modes: &["recent", "orient"],
        description: "The latest sessions.",
        subject: None,
        options: &[HARNESS, PROJECT, SINCE, LIMIT, OFFSET],
        answer: tools::recent,
    },
    Listed {
        name: "read",
        modes: &["read"],
        description: "Read messages of a session.",
        subject: Some(Parameter("session", "string", "Its id")),
        options: &[
            Parameter("at", "integer", "First message, from 1"),
            Parameter("limit", "integer", "Most messages"),
            Parameter("skip_bytes", "integer", "To read on in a long message"),
            HARNESS,
        ],
        answer: tools::read,
    },
    Listed {
        name: "file_versions",
        modes: &[],
        description: "The versions that agents left of a file, even a deleted one, or the text of one.",
        subject: Some(Parameter("path", "string", "The file")),
        options: &[
            Parameter("number", "integer", "The version to read"),
            Parameter("skip_bytes", "integer", "To read on"),
            PROJECT,
            OFFSET,
        ],
        answer: file_versions::answer,
    },
    Listed {
        name: "log",
        modes: &[],
        description: "What was done, by day and project: times, files, commits.",
        subject: None,
        options: &[
            Parameter("when", "string", "Today, or e.g. monday, last week, 3d"),
            PROJECT,
            OFFSET,
        ],
        answer: work::log,
    },
    Listed {
        name: "blame_commit",
        modes: &[],
        description: "Sessions that made a commit or pull request, with prompts.",
        subject: Some(Parameter("commit", "string", "A revision, or #N for a pull request")),
        options: &[PROJECT, OFFSET],
        answer: work::blame_commit,
    },
    Listed {
        name: WRITING_TOOL,
        modes: &[],
        description: "Keep a short note for later sessions: a decision, a convention, a dead end.",
        subject: Some(Parameter("text", "string", "One fact that makes sense alone")),
        options: &[PROJECT, Parameter("tags", "array", "Single words")],
        answer: tools::remember,
    },
];

pub(super) fn tools() -> Vec<Value> {
    let describe = |tool: &Listed| {
        let parameters = tool.subject.iter().chain(tool.options);
        let property = |&Parameter(name, kind, description): &Parameter| {
            let mut schema = json!({"type": kind, "description": description});
            if kind == "array" {
                schema["items"] = json!({"type": "string"});
            }
            (name.to_owned(), schema)
        };
        let properties: Map<_, _> = parameters.map(property).collect();
        let required = Vec::from_iter(tool.subject.map(|Parameter(name, ..)| name));
        let annotations = match tool.name {
            WRITING_TOOL => {
                json!({"readOnlyHint": false, "destructiveHint": false, "openWorldHint": false})
            }
            _ => json!({"readOnlyHint": true, "openWorldHint": false}),
        };
        json!({
            "name": tool.name,
            "description": tool.description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": annotations,
        })
    };
    TOOLS.iter().map(describe).collect()
}

/// The names of the tools that change nothing.
pub fn read_only_tools() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|tool| tool.name).filter(|&name| name != WRITING_TOOL)
}

/// deja-vu's one tool `deja` is not listed, but set-ups still call it.
pub(super) fn answers_to(name: &str) -> bool {
    name == "deja" || TOOLS.iter().any(|tool| tool.name == name)
}

pub(super) fn unknown(name: &str) -> Advice {
    let known = Vec::from_iter(TOOLS.iter().map(|tool| tool.name)).join(", ");
    Advice::new(format!("there is no tool `{}`; use one of {known}", shortened(name, 60)))
}

pub(super) struct Call {
    pub answer: Answer,
    pub arguments: Arguments,
}

impl Call {
    pub fn new(name: &str, values: Map<String, Value>) -> Result<Self> {
        let mut arguments = Arguments::new(values);
        let name = match name {
            "deja" => arguments.text("mode").unwrap_or("recall".to_owned()),
            name => name.to_owned(),
        };
        let tool = TOOLS.iter().find(|tool| tool.name == name || tool.modes.contains(&&name[..]));
        let tool = tool.ok_or_else(|| unknown(&name))?;
        if let Some(Parameter(subject, ..)) = tool.subject {
            let given = arguments.text(subject).or_else(|| arguments.text("q"));
            arguments.subject = given.with_context(|| format!("{name} needs `{subject}`"))?;
        }
        Ok(Self { answer: tool.answer, arguments })
    }
}
