//! Each adapter against its fixtures.

mod support;
