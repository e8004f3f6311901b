//! `deja register`.
