//! Figures about the history.
