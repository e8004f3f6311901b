//! A scratch home to run deja in, and writers of each agent's history to fill it.

mod home;

pub use home::{Home, Run};
