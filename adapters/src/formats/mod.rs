//! Containers and message shapes that several agents share.

pub(crate) mod diff;
pub(crate) mod sqlite;
pub(crate) mod time;
pub(crate) mod tool_call;
