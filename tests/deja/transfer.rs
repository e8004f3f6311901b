//! `deja transfer`.
