//! `deja sync`.
