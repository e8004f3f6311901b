//! `deja embed`, with the real model.

#[cfg(unix)]
mod download;
mod folders;
mod search;
mod vectors;

use crate::support::{Claude, Home};

fn home_with_a_session() -> Home {
    let home = Home::new();
    Claude::new(&home, "s1").user("the walrus sleeps");
    home
}
