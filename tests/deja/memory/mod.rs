//! Notes, `brief`, `recall`, hooks, and carrying a session on.

mod brief;
mod carrying_on;
mod hooks;
mod install;
mod notes;

use crate::support::{Claude, Home};

/// A session in a folder of the home, which exists, so that deja can be run in it.
fn session_in(home: &Home, project: &str, id: &str) -> Claude {
    std::fs::create_dir_all(home.path(project)).unwrap();
    Claude::new(home, id).cwd(home.path(project))
}

/// What a command that must succeed prints in that folder.
#[track_caller]
fn output_in(home: &Home, project: &str, arguments: &[&str]) -> String {
    std::fs::create_dir_all(home.path(project)).unwrap();
    let run = home.finished(home.deja(arguments).current_dir(home.path(project)).output().unwrap());
    assert_eq!(run.code, Some(0), "deja {arguments:?}\n{run}");
    run.stdout
}

fn about_the_pool(session: &Claude) -> Claude {
    session
        .user("the walrus connection pool leaks under load")
        .assistant("The walrus connection pool never closed idle sockets. It has a hard cap now.")
}
