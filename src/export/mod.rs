//! Writes sessions out.
