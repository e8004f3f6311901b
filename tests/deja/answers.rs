//! `deja answers`.
