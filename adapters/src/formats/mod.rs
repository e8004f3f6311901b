//! Containers and message shapes that several agents share.

pub(crate) mod ai_sdk;
pub(crate) mod anthropic;
pub(crate) mod chat;
pub(crate) mod diff;
pub(crate) mod event_log;
pub(crate) mod gemini;
pub(crate) mod hashed_path;
pub(crate) mod json;
pub(crate) mod json_list;
pub(crate) mod jsonl;
pub(crate) mod lazy_session;
pub(crate) mod marks;
pub(crate) mod openai;
pub(crate) mod paths;
pub(crate) mod postgres;
pub(crate) mod recent;
pub(crate) mod records;
pub(crate) mod sqlite;
pub(crate) mod subagents;
pub(crate) mod tags;
pub(crate) mod time;
pub(crate) mod tool_call;
pub(crate) mod tools;
pub(crate) mod vscode;
pub(crate) mod yaml;
