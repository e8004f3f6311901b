//! `deja web`.
