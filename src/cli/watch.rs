//! `deja watch`.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;

use crate::config::Config;
use crate::refresh::{Outcome, Silent};
use crate::terminal::notice;
use crate::terminal::text::{clean, counted};
use crate::watch::{self, service::Service};

/// Archive sessions as the agents write them, before anything can purge them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja watch
  deja watch --install")]
pub(super) struct Arguments {
    /// Run it at every login, as a systemd user unit or a launchd agent
    #[arg(long, conflicts_with = "uninstall")]
    install: bool,
    /// Stop and remove that service
    #[arg(long)]
    uninstall: bool,
    /// Say when messages are taken in
    #[arg(long, short)]
    verbose: bool,
}

pub(super) fn run(config: &Config, arguments: Arguments) -> Result<()> {
    let service = Service::new(config);
    let file = clean(&service.file.to_string_lossy()).into_owned();
    let line = if arguments.install {
        service.install()?;
        match service.manager() {
            Some(_) => format!("Installed and started {file}"),
            None => format!("Wrote {file}, but found no service manager to start it"),
        }
    } else if arguments.uninstall {
        if service.uninstall()? {
            format!("Removed {file}")
        } else {
            "It is not installed".to_owned()
        }
    } else {
        let mut log =
            Log { verbose: arguments.verbose, has_begun: false, standing: HashSet::new() };
        return watch::watch(config, &Silent, |refreshed| log.record(refreshed));
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

struct Log {
    verbose: bool,
    has_begun: bool,
    /// The warnings of the last refresh, which are not given again.
    standing: HashSet<String>,
}

impl Log {
    fn record(&mut self, refreshed: Result<&Outcome>) {
        let warnings: HashSet<String> = match &refreshed {
            Ok(outcome) => outcome.problems.iter().map(ToString::to_string).collect(),
            Err(error) => [format!("{error:#}")].into(),
        };
        warnings.difference(&self.standing).for_each(notice::warn);
        self.standing = warnings;
        let Ok(outcome) = refreshed else { return };
        if !std::mem::replace(&mut self.has_begun, true) {
            notice::note("watching for new messages");
        } else if self.verbose && outcome.messages_added > 0 {
            notice::note(format_args!("took in {}", counted(outcome.messages_added, "message")));
        }
    }
}
