//! What one profile's `config.yaml` and `.env` say about where its sessions are, and for how long.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Environment;
use crate::formats::yaml;

/// No released Hermes has a PostgreSQL store. These are the switches of the variants that people run,
/// each with the places of its connection string: a path into `config.yaml`, or a variable.
const POSTGRES_VARIANTS: [(&str, &[&str]); 5] = [
    ("/sessiondb/provider", &["/sessiondb/postgresql/dsn"]),
    (
        "/sessions/state_backend",
        &["HERMES_STATE_DATABASE_URL", "HERMES_STATE_POSTGRES_DSN", "/sessions/postgres_dsn"],
    ),
    (
        "HERMES_STATE_BACKEND",
        &["HERMES_STATE_DATABASE_URL", "HERMES_STATE_POSTGRES_DSN", "/sessions/postgres_dsn"],
    ),
    ("/database/backend", &["HERMES_DATABASE_URL"]),
    ("/state/backend", &["/state/database_url", "STATE_DATABASE_URL"]),
];

pub(super) struct Settings<'a> {
    pub file: PathBuf,
    config: Value,
    /// It holds every key that the profile has, so only named variables are taken from it.
    dotenv: String,
    environment: &'a Environment,
}

/// A profile that keeps its sessions in PostgreSQL.
pub(super) struct Postgres {
    pub dsn: Option<String>,
    pub schema: Option<String>,
}

impl<'a> Settings<'a> {
    /// Reads the profile's settings if they mention `topic`, which spares most searches the parsing.
    pub fn mentioning(topic: &str, home: &Path, environment: &'a Environment) -> Self {
        let read = |path: &Path| {
            path.is_file().then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
        };
        let file = home.join("config.yaml");
        let (text, dotenv) = (read(&file), read(&home.join(".env")));
        let is_relevant = text.to_ascii_lowercase().contains(topic);
        let config = is_relevant.then(|| yaml::parse(&text)).flatten();
        Self { file, config: config.unwrap_or_default(), dotenv, environment }
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        self.config.pointer(path)
    }

    pub fn postgres(&self) -> Option<Postgres> {
        let is_on = |switch: &str| {
            self.text(switch).is_some_and(|it| it.to_ascii_lowercase().starts_with("postgres"))
        };
        let Some((_, places)) = POSTGRES_VARIANTS.iter().find(|(switch, _)| is_on(switch)) else {
            let has_plugin = self.get("/plugins").is_some_and(|it| {
                it.get("enabled").unwrap_or(it).to_string().contains("session-postgres")
            });
            return has_plugin.then_some(Postgres { dsn: None, schema: None });
        };
        Some(Postgres {
            dsn: places.iter().find_map(|place| self.text(place)),
            schema: self.text("/database/schema"),
        })
    }

    fn text(&self, place: &str) -> Option<String> {
        let text = match place.starts_with('/') {
            true => self.get(place)?.as_str()?.to_owned(),
            false => self.variable(place)?,
        };
        self.expand(&text).filter(|text| !text.trim().is_empty())
    }

    /// The profile's own value comes first, as it does for Hermes.
    fn variable(&self, name: &str) -> Option<String> {
        let assigned = |line: &'_ str| {
            let (key, value) = line
                .trim_start_matches('\u{feff}')
                .trim()
                .trim_start_matches("export ")
                .split_once('=')?;
            (key.trim() == name).then(|| unquoted(value.trim()).to_owned())
        };
        let inherited = || Some(self.environment.variable(name)?.to_string_lossy().into_owned());
        self.dotenv.lines().rev().find_map(assigned).or_else(inherited)
    }

    /// Fills in `${NAME}`; `None` if one is not set.
    fn expand(&self, text: &str) -> Option<String> {
        let mut pieces = text.split("${");
        let start = pieces.next()?.to_owned();
        pieces.try_fold(start, |expanded, piece| {
            let (name, rest) = piece.split_once('}')?;
            Some(expanded + &self.variable(name)? + rest)
        })
    }
}

fn unquoted(value: &str) -> &str {
    let within = |quote: char| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0);
    within('"')
        .or(within('\''))
        .unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end())
}
