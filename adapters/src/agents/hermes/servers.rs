//! The PostgreSQL databases that hold Hermes sessions, whether the user names them to deja or a
//! Hermes profile's settings name them.

use std::io;
use std::path::{Path, PathBuf};

use deja_postgres::Dsn;

use super::settings::Settings;
use super::stores;
use crate::Environment;

pub(super) const DSN_VARIABLE: &str = "DEJA_HERMES_PG_DSN";

pub(super) struct Server {
    /// Used in place of a path, both as the store's root and as its only source.
    pub label: PathBuf,
    /// The folder of the profile that uses it.
    pub home: PathBuf,
    /// Whether the profile's own settings say that it no longer uses its `state.db`.
    pub replaces_sqlite: bool,
    dsn: Result<Dsn, String>,
}

impl Server {
    pub fn dsn(&self) -> io::Result<&Dsn> {
        self.dsn.as_ref().map_err(|cause| io::Error::other(cause.clone()))
    }

    pub fn find(label: &Path, environment: &Environment) -> io::Result<Self> {
        let found = all(environment).into_iter().find(|server| server.label == label);
        found.ok_or_else(|| {
            io::Error::other(format!(
                "its connection string is no longer in {DSN_VARIABLE} or the settings"
            ))
        })
    }
}

/// One profile's PostgreSQL settings, gathered from the profile, deja's settings and the
/// environment.
struct ServerConfig {
    home: PathBuf,
    dsn: Option<String>,
    schema: Option<String>,
    enabled_in_profile: bool,
}

pub(super) fn all(environment: &Environment) -> Vec<Server> {
    let from_profile = |home: PathBuf| {
        let postgres = Settings::mentioning("postgres", &home, environment).postgres()?;
        Some(ServerConfig {
            home,
            dsn: postgres.dsn,
            schema: postgres.schema,
            enabled_in_profile: true,
        })
    };
    let mut configs: Vec<ServerConfig> =
        stores::homes(environment).into_iter().filter_map(from_profile).collect();
    let discovered = configs.len();
    let named = |profile: Option<&str>, dsn: String| ServerConfig {
        home: stores::home_of(profile, environment),
        dsn: Some(dsn),
        schema: None,
        enabled_in_profile: false,
    };

    for setting in &environment.hermes_servers {
        let config = named(setting.profile.as_deref(), setting.dsn.clone());
        match configs[..discovered].iter_mut().find(|other| other.home == config.home) {
            Some(other) => other.dsn = config.dsn,
            None => configs.push(config),
        }
    }
    if let Some(dsn) =
        environment.variable(DSN_VARIABLE).map(|dsn| dsn.to_string_lossy().into_owned())
    {
        // It goes to the first PostgreSQL profile without a connection string, or else to the first
        // PostgreSQL profile.
        match configs[..discovered].iter_mut().min_by_key(|config| config.dsn.is_some()) {
            Some(config) => config.dsn = Some(dsn),
            None => configs.push(named(None, dsn)),
        }
    }

    let mut servers: Vec<Server> = Vec::new();
    for server in configs.into_iter().map(|config| config.into_server(environment)) {
        if servers.iter().all(|other| other.label != server.label) {
            servers.push(server);
        }
    }
    servers
}

impl ServerConfig {
    fn into_server(self, environment: &Environment) -> Server {
        let dsn = match &self.dsn {
            Some(text) => environment.parse_dsn(text).ok_or(
                "its connection string is neither a postgresql:// URL nor key=value pairs"
                    .to_owned(),
            ),
            None => Err(format!(
                "deja found no connection string, so its state.db is probably stale; set {DSN_VARIABLE}"
            )),
        };
        let dsn = dsn.map(|dsn| self.schema.iter().fold(dsn, |dsn, schema| dsn.in_schema(schema)));
        let label = dsn.as_ref().map_or_else(
            |_| format!("the PostgreSQL store of {}", self.home.display()),
            Dsn::label,
        );
        Server {
            label: label.into(),
            replaces_sqlite: self.enabled_in_profile && dsn.is_ok(),
            home: self.home,
            dsn,
        }
    }
}
