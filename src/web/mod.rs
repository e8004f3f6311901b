//! The sessions page.
