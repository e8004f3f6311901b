//! Connection strings as `psql` takes them. The `postgres` crate knows fewer keys and `sslmode`
//! values, and neither the `PG*` variables nor `.pgpass`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::SslMode;
use xxhash_rust::xxh3::xxh3_64;

use super::pgpass;

/// The variables that stand in for keys.
const VARIABLES: [(&str, &str); 11] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// The keys that the crate takes as they are.
const PASSED_ON: [&str; 8] = [
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "channel_binding",
    "target_session_attrs",
];

const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// It has no `Debug` or `Display`, since it holds a password.
#[derive(Clone)]
pub struct Dsn {
    keys: BTreeMap<String, String>,
    home: PathBuf,
}

impl Dsn {
    /// `None` if it is neither a URL nor `key=value` pairs.
    pub fn parse<'a>(
        text: &str,
        home: &Path,
        variable: impl Fn(&str) -> Option<&'a OsStr>,
    ) -> Option<Self> {
        let mut keys = match text.trim().split_once("://") {
            // SQLAlchemy's `postgresql+psycopg://` too.
            Some((scheme, rest)) if scheme.starts_with("postgres") && !scheme.contains('=') => {
                parse_url(rest)?
            }
            _ => parse_pairs(text)?,
        };
        keys.retain(|_, value| !value.is_empty());
        let variable = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        let given = VARIABLES.into_iter().filter_map(|(key, name)| Some((key, variable(name)?)));
        let user = variable("USER").or_else(|| variable("LOGNAME")).map(|user| ("user", user));
        for (key, value) in given.chain(user) {
            keys.entry(key.to_owned()).or_insert(value);
        }
        Some(Self { keys, home: home.to_owned() })
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str)
    }

    /// Looks for tables in this schema, unless the string sets a search path.
    pub fn in_schema(mut self, schema: &str) -> Self {
        let options = self.keys.entry("options".to_owned()).or_default();
        if !options.contains("search_path") {
            *options +=
                &format!(" -csearch_path={}", schema.replace('\\', "\\\\").replace(' ', "\\ "));
        }
        self
    }

    /// Names the database, and holds no secret.
    pub fn label(&self) -> String {
        let schema = self
            .get("options")
            .and_then(|options| options.split_once("search_path=")?.1.split(' ').next());
        let schema = schema.map(|schema| format!("?schema={schema}")).unwrap_or_default();
        format!(
            "postgresql://{}:{}/{}{schema}",
            self.host().replace('/', "%2F"),
            self.port(),
            self.database()
        )
    }

    /// Changes with the string. Only eight bits depend on more than the label, so it gives no
    /// password away.
    pub fn fingerprint(&self) -> u64 {
        let whole = self.keys.values().map(String::as_str).collect::<String>();
        xxh3_64(self.label().as_bytes()) ^ (xxh3_64(whole.as_bytes()) & 0xff)
    }

    /// The file that a key names.
    pub(super) fn file(&self, key: &str) -> Option<PathBuf> {
        let path = Path::new(self.get(key)?);
        Some(path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.in_home(rest)))
    }

    pub(super) fn in_home(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.join(path)
    }

    pub(super) fn config(&self) -> io::Result<Config> {
        let pair = |key: &str| {
            Some(format!("{key}='{}' ", self.get(key)?.replace('\\', "\\\\").replace('\'', "\\'")))
        };
        let pairs: String = PASSED_ON.into_iter().filter_map(pair).collect();
        let mut config: Config = pairs.parse().map_err(|error| super::to_io(&error))?;
        match self.get("host") {
            Some(hosts) => hosts.split(',').for_each(|host| _ = config.host(host)),
            None if self.get("hostaddr").is_some() => {}
            None => _ = config.host(self.default_socket_folder().unwrap_or("localhost")),
        }
        if config.get_password().is_none() {
            let file = self.file("passfile").unwrap_or_else(|| self.in_home(".pgpass"));
            let host = if self.host().starts_with('/') { "localhost" } else { self.host() };
            let wanted = [host, self.port(), self.database(), self.get("user").unwrap_or_default()];
            if let Some(password) = pgpass::password(&file, wanted) {
                config.password(password);
            }
        }
        let is_socket = self
            .get("host")
            .map_or(self.default_socket_folder().is_some(), |host| host.starts_with('/'));
        config.application_name("deja").ssl_mode(match self.get("sslmode") {
            _ if is_socket => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") => SslMode::Prefer,
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                return Err(io::Error::other(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        });
        Ok(config)
    }

    fn host(&self) -> &str {
        self.get("host")
            .or(self.get("hostaddr"))
            .and_then(|hosts| hosts.split(',').next())
            .unwrap_or("localhost")
    }

    fn port(&self) -> &str {
        self.get("port")
            .and_then(|ports| ports.split(',').next())
            .filter(|port| !port.is_empty())
            .unwrap_or("5432")
    }

    fn database(&self) -> &str {
        self.get("dbname").or(self.get("user")).unwrap_or_default()
    }

    fn default_socket_folder(&self) -> Option<&'static str> {
        SOCKET_FOLDERS
            .into_iter()
            .find(|folder| Path::new(folder).join(format!(".s.PGSQL.{}", self.port())).exists())
    }
}

/// What follows `postgresql://`.
fn parse_url(url: &str) -> Option<BTreeMap<String, String>> {
    // People leave `@`, `/` and `?` unescaped in passwords. Were the string split at one of them, the
    // rest of the password would be shown as the host or the database.
    let before_query = url
        .match_indices('?')
        .find(|(at, _)| is_query(&url[at + 1..]))
        .map_or(url.len(), |(at, _)| at);
    let (address, query) = url.split_at(before_query);
    let (credentials, address) = address.rsplit_once('@').unwrap_or(("", address));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (servers, database) = address.split_once('/').unwrap_or((address, ""));

    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for server in servers.split(',') {
        let (host, port) = server
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .unwrap_or((server, ""));
        if !port.is_empty() {
            port.parse::<u16>().ok()?;
        }
        hosts.push(host.trim_matches(['[', ']']));
        ports.push(port);
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    let parameters =
        query.trim_start_matches('?').split('&').filter_map(|pair| pair.split_once('='));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(
        parts
            .into_iter()
            .chain(parameters)
            .map(|(key, value)| (decode(key), decode(value)))
            .collect(),
    )
}

fn is_query(text: &str) -> bool {
    text.split_once('=').is_some_and(|(key, _)| {
        key.len() > 3 && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    })
}

/// `host=db password='a b'`.
fn parse_pairs(text: &str) -> Option<BTreeMap<String, String>> {
    let (mut keys, mut rest) = (BTreeMap::new(), text.trim());
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=')?;
        if !key.trim().bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
            return None;
        }
        let quoted = after.trim_start().strip_prefix('\'');
        let (mut letters, mut value) =
            (quoted.unwrap_or(after.trim_start()).chars(), String::new());
        loop {
            match (letters.next(), quoted) {
                (Some('\\'), _) => value.push(letters.next()?),
                (Some('\''), Some(_)) | (None, None) => break,
                (Some(letter), None) if letter.is_whitespace() => break,
                (letter, _) => value.push(letter?),
            }
        }
        keys.insert(key.trim().to_owned(), value);
        rest = letters.as_str().trim_start();
    }
    Some(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Dsn> {
        Dsn::parse(text, Path::new("/nowhere"), |_| None)
    }

    #[test]
    fn a_password_is_taken_whole_and_never_labelled() {
        for password in ["plain", "at@sign", "slash/and?mark", "co:lon"] {
            let url = format!(
                "postgresql+psycopg://app:{password}@[::1]:6543/hermes?sslmode=verify-full"
            );
            for text in [url, format!("host=::1 port = 6543 password='{password}' dbname=hermes")] {
                let dsn = parse(&text).unwrap();
                assert_eq!(dsn.get("password"), Some(password));
                assert_eq!(dsn.label(), "postgresql://::1:6543/hermes");
            }
        }
    }

    #[test]
    fn what_is_no_connection_string_is_refused() {
        for text in ["just words", "mysql://app@db/x", "postgres://app:word/db", "password='open"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
