//! Stores that macOS guards with a consent prompt. Where it cannot show the prompt, as in a service,
//! `open` may never return. So deja does not touch such a store unless the user names it.

use std::path::PathBuf;

use crate::{Environment, Platform};

const WARP: &str = "Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support";

pub struct ProtectedStore {
    pub agent: &'static str,
    pub root: PathBuf,
    /// Unguarded paths, any of which shows that the agent is installed.
    signs: Vec<PathBuf>,
}

impl ProtectedStore {
    pub fn all(environment: &Environment) -> Vec<Self> {
        if environment.platform != Platform::MacOs {
            return Vec::new();
        }
        let signs = [".warp", "Applications/Warp.app", "/Applications/Warp.app"];
        let signs = signs.map(|path| environment.home.join(path)).into();
        vec![Self { agent: "warp", root: environment.home.join(WARP), signs }]
    }

    pub fn is_agent_installed(&self) -> bool {
        self.signs.iter().any(|path| path.exists())
    }
}
