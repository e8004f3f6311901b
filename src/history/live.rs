//! Which sessions are open in a running program.

use std::collections::HashMap;

use anyhow::Result;
use deja_adapters::{AGENTS, Holder, hcom};
use deja_platform::process::Process;

use super::History;
use crate::model::SessionNumber;

impl History {
    /// Each with its process, where that is known.
    pub fn live_sessions(&self) -> Result<HashMap<SessionNumber, Option<Process>>> {
        let environment = &self.config.environment;
        let mut holders = Vec::new();
        for agent in AGENTS {
            let held = self
                .config
                .stores(agent)
                .into_iter()
                .flat_map(|store| agent.adapter.holders(&store));
            holders.extend(held.map(|holder| (agent.id.to_owned(), holder)));
        }
        // An hcom that cannot be read is reported by the refresh.
        for named in hcom::read(environment).unwrap_or_default() {
            if let (Some(session), process @ Some(_)) = (named.session, named.process) {
                holders.push((named.agent, Holder { session, process }));
            }
        }
        let launched = self
            .archive
            .launched_processes()?
            .into_iter()
            .filter(|(_, process)| process.is_alive());
        let mut live: HashMap<_, _> =
            launched.map(|(session, process)| (session, Some(process))).collect();
        for (agent, holder) in holders {
            live.extend(
                self.archive
                    .session_of(&agent, &holder.session.into())?
                    .map(|it| (it.number, holder.process)),
            );
        }
        Ok(live)
    }
}
