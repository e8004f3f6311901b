//! The real binary in a scratch home, with a module for each feature.

mod claude;
mod forget;
mod hermes;
mod ids;
mod output;
mod redaction;
mod resume;
mod show;
mod support;
