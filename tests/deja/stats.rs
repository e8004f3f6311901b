//! `deja stats`.
