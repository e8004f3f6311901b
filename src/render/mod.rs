//! Draws sessions: on a terminal, and as HTML, Markdown and JSON. The fronts share these, so that none
//! of them imports another.

pub mod cost;
pub mod export;
pub mod html;
pub mod journal;
pub mod json;
pub mod markdown;
pub mod resumable;
pub mod terminal;
pub mod text;
