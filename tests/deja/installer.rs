//! `deja installer`.
