//! The real binary in a scratch home, with a module for each feature.

mod claude;
mod hermes;
mod support;
