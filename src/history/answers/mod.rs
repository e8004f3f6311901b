//! Answers drawn from commands and edits.
