//! `deja serve`.

use std::io::Write;

use anyhow::Result;
use deja_platform::permissions;

use crate::config::Config;
use crate::front::web::Server;
use crate::history::History;
use crate::render::terminal::notice;

/// Browse the history in your browser
///
/// The page is served to this machine alone, and only to a browser that has opened the printed
/// address. What you change there changes deja's archive, never an agent's own history.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja serve
  deja serve --port 8080 --no-open")]
pub(super) struct Arguments {
    /// The port to listen on; 0 takes any free one [default: 3352, or any if that is taken]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

pub(super) fn run(config: Config, arguments: Arguments) -> Result<()> {
    // An archive that cannot be opened is better reported here than on every page.
    History::open(config)?;
    let server = Server::bind(arguments.port)?;
    writeln!(std::io::stdout(), "Your sessions are at {}", server.address())?;
    if !arguments.no_open
        && permissions::with_users_umask(|| open::that_detached(server.single_use_address()))
            .is_err()
    {
        notice::note("could not start a browser; open the address yourself");
    }
    notice::note("press Ctrl-C to stop");
    server.run()
}
