//! Each adapter against its fixtures.

mod hermes;
mod sqlite;
mod support;
