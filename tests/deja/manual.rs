//! `deja manual`.
