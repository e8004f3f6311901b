//! `deja completion`.
