//! Counts sessions and messages.
