//! `deja watch`.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;

use crate::common::wording::counted;
use crate::config::Config;
use crate::front::watch;
use crate::front::watch::service::Service;
use crate::refresh::{RefreshReport, Silent};
use crate::render::terminal::notice;
use crate::render::text::clean;

/// Save sessions as they are written, before an agent deletes them
///
/// If the settings name a `hub` or `hosts`, it also syncs with them as it goes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deja watch
  deja watch --install")]
pub(super) struct Arguments {
    /// Run it at every login, through systemd, launchd or Windows' Startup folder
    #[arg(long, conflicts_with = "uninstall")]
    install: bool,
    /// Stop and remove that service
    #[arg(long)]
    uninstall: bool,
    /// Say when new messages are saved
    #[arg(long, short)]
    verbose: bool,
    /// Start it in the background, as the login script on Windows does
    #[arg(long, hide = true, conflicts_with_all = ["install", "uninstall"])]
    detach: bool,
}

pub(super) fn run(config: &Config, arguments: Arguments) -> Result<()> {
    if arguments.detach {
        return watch::detached::start(config);
    }
    let service = Service::new(config);
    let file = clean(&service.file.to_string_lossy()).into_owned();
    let line = if arguments.install {
        service.install()?;
        match service.has_manager() {
            true => format!("Installed and started {file}"),
            false => format!("Wrote {file}, but found no service manager to start it"),
        }
    } else if arguments.uninstall {
        if service.uninstall()? {
            format!("Removed {file}")
        } else {
            "It is not installed".to_owned()
        }
    } else {
        let mut log =
            Log { verbose: arguments.verbose, has_begun: false, warnings: Warnings::default() };
        let reporter = || {
            let mut warnings = Warnings::default();
            move |problems: Vec<String>| warnings.renew(problems)
        };
        return watch::watch(config, &Silent, |refreshed| log.record(refreshed), reporter);
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

struct Log {
    verbose: bool,
    has_begun: bool,
    warnings: Warnings,
}

/// Those of the last round, which are not given again.
#[derive(Default)]
struct Warnings(HashSet<String>);

impl Warnings {
    fn renew(&mut self, warnings: Vec<String>) {
        let warnings = HashSet::from_iter(warnings);
        warnings.difference(&self.0).for_each(notice::warn);
        self.0 = warnings;
    }
}

impl Log {
    fn record(&mut self, refreshed: Result<&RefreshReport>) {
        self.warnings.renew(match &refreshed {
            Ok(report) => report.problems.iter().map(ToString::to_string).collect(),
            Err(error) => [format!("{error:#}")].into(),
        });
        let Ok(report) = refreshed else { return };
        if !std::mem::replace(&mut self.has_begun, true) {
            notice::note("watching for new messages");
        } else if self.verbose && report.messages_added > 0 {
            notice::note(format_args!("saved {}", counted(report.messages_added, "message")));
        }
    }
}
