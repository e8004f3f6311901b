//! Sessions as HTML, for the page and the export.
//!
//! Transcripts are strangers' text. All of it passes through [`Inert`], which `askama.toml` makes the
//! escaper of every template, and none of it becomes a tag, an attribute or an address.

pub mod document;
mod escape;
mod facts;
mod highlight;
mod markdown;
mod message;

pub use escape::{Inert, marked};
pub use facts::{Fact, Source, channel_name, facts, local_time};
pub use message::{Link, Transcript};

/// The colours, the type, and the look of a transcript.
pub const STYLE: &str = include_str!("style.css");
