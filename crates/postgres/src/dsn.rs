//! Connection strings as `psql` takes them, completed from the `PG*` variables.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::xxh3_64;

use super::parameters;

type Pairs = Vec<(String, String)>;

/// It has no `Debug` or `Display`, since it holds a password.
#[derive(Clone)]
pub struct Dsn {
    keys: BTreeMap<String, String>,
    home: PathBuf,
    /// `%APPDATA%`, on Windows only.
    app_data: Option<PathBuf>,
}

impl Dsn {
    /// `None` if it is neither a URL nor `key=value` pairs.
    pub fn parse<'a>(
        text: &str,
        home: &Path,
        variable: impl Fn(&str) -> Option<&'a OsStr>,
    ) -> Option<Self> {
        let pairs = match text.trim().split_once("://") {
            // SQLAlchemy's `postgresql+psycopg://` too.
            Some((scheme, rest)) if scheme.starts_with("postgres") && !scheme.contains('=') => {
                parse_url(rest)?
            }
            _ => parse_pairs(text)?,
        };
        let mut keys = BTreeMap::new();
        for (key, value) in pairs {
            // Both are old ways to say `sslmode`.
            match (key.as_str(), value.as_str()) {
                ("ssl", "true") | ("requiressl", "1") => require_tls(&mut keys),
                ("requiressl", "0") => {}
                _ => _ = keys.insert(key, value),
            }
        }
        let variable = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        let given = parameters::variables().filter_map(|(key, name)| Some((key, variable(name)?)));
        let requires_tls = variable(parameters::REQUIRE_SSL).filter(|it| it.starts_with('1'));
        let mode = requires_tls.map(|_| ("sslmode", "require".to_owned()));
        let user = ["USER", "LOGNAME", "USERNAME"]
            .into_iter()
            .find_map(&variable)
            .map(|user| ("user", user));
        for (key, value) in given.chain(mode).chain(user) {
            keys.entry(key.to_owned()).or_insert(value);
        }
        // A database's name is shown in messages, and a URL in its place may hold a password.
        if keys.get("dbname").is_some_and(|name| name.contains("://")) {
            return None;
        }
        let app_data = variable("APPDATA").filter(|_| cfg!(windows)).map(PathBuf::from);
        Some(Self { keys, home: home.to_owned(), app_data })
    }

    /// An empty value asks for the default.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.iter().map(|(key, value)| (key.as_str(), value.as_str()))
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

    /// Where `psql` looks for certificates and keys.
    pub(super) fn certificates_folder(&self) -> PathBuf {
        self.app_data
            .as_ref()
            .map_or_else(|| self.in_home(".postgresql"), |it| it.join("postgresql"))
    }

    /// Where `psql` looks for passwords.
    pub(super) fn usual_password_file(&self) -> PathBuf {
        let on_windows = self.app_data.as_ref().map(|it| it.join(r"postgresql\pgpass.conf"));
        on_windows.unwrap_or_else(|| self.in_home(".pgpass"))
    }

    fn in_home(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.join(path)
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

    pub(super) fn database(&self) -> &str {
        self.get("dbname").or(self.get("user")).unwrap_or_default()
    }
}

fn require_tls(keys: &mut BTreeMap<String, String>) {
    let mode = keys.entry("sslmode".to_owned()).or_default();
    if !mode.starts_with("verify") {
        *mode = "require".to_owned();
    }
}

/// What follows `postgresql://`.
fn parse_url(url: &str) -> Option<Pairs> {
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
    let mut pairs = Vec::from_iter(parts.into_iter().filter(|(_, value)| !value.is_empty()));
    for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
        // A second `=` is a sign of a mistyped `&`, which would hide the next parameter.
        pairs.push(pair.split_once('=').filter(|(_, value)| !value.contains('='))?);
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(pairs.into_iter().map(|(key, value)| (decode(key), decode(value))).collect())
}

/// Whether the text after a `?` is the URL's parameters, and not the rest of a password.
fn is_query(text: &str) -> bool {
    let mut keys = text.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    !text.contains('@') || keys.any(parameters::is_known)
}

/// `host=db password='a b'`.
fn parse_pairs(text: &str) -> Option<Pairs> {
    let (mut pairs, mut rest) = (Pairs::new(), text.trim());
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
        pairs.push((key.trim().to_owned(), value));
        rest = letters.as_str().trim_start();
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Dsn> {
        Dsn::parse(text, Path::new("/nowhere"), |_| None)
    }

    #[test]
    fn a_password_is_taken_whole_and_never_labelled() {
        for password in ["plain", "at@sign", "slash/and?mark", "mark?word=is", "co:lon"] {
            let url = format!(
                "postgresql+psycopg://app:{password}@[::1]:6543/hermes?sslmode=verify-full"
            );
            for text in [url, format!("host=::1 port = 6543 password='{password}' dbname=hermes")] {
                let dsn = parse(&text).unwrap();
                assert_eq!(dsn.get("password"), Some(password));
                assert_eq!(dsn.label(), "postgresql://::1:6543/hermes");
            }
        }
        assert!(parse("host=db dbname=postgresql://app:plain@db/hermes").is_none());
    }

    #[test]
    fn a_malformed_parameter_is_not_passed_over() {
        for query in ["sslmode", "port=1&sslmode:require", "application_name=a?sslmode=require"] {
            assert!(parse(&format!("postgres://db/x?{query}")).is_none(), "{query}");
        }
    }

    #[test]
    fn ssl_true_never_weakens_the_mode() {
        for (query, mode) in [
            ("ssl=true", "require"),
            ("ssl=true&user=me@example.com", "require"),
            ("sslmode=disable&ssl=true", "require"),
            ("sslmode=verify-full&ssl=true", "verify-full"),
        ] {
            let dsn = parse(&format!("postgres://db/x?{query}")).unwrap();
            assert_eq!(dsn.get("sslmode"), Some(mode), "{query}");
            assert_eq!(dsn.label(), "postgresql://db:5432/x");
        }
    }

    #[test]
    fn what_is_no_connection_string_is_refused() {
        for text in ["just words", "mysql://app@db/x", "postgres://app:word/db", "password='open"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
