//! libpq's connection parameters, and which of their values deja can honour.
//!
//! Anything else is refused. A parameter that was passed over could be the one that asks for TLS.

use std::io;

use super::{Dsn, invalid};

enum Accepts {
    Text,
    Number,
    OneOf(&'static [&'static str]),
    /// deja lacks the feature.
    Nothing,
}
use Accepts::{Nothing, Number, OneOf, Text};

const SSL_MODES: &[&str] = &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const SESSION_KINDS: &[&str] =
    &["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];
const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3", ""];

/// Each key, the variable that stands in for it, and its values.
const PARAMETERS: &[(&str, Option<&str>, Accepts)] = &[
    ("host", Some("PGHOST"), Text),
    ("hostaddr", Some("PGHOSTADDR"), Text),
    ("port", Some("PGPORT"), Text),
    ("dbname", Some("PGDATABASE"), Text),
    ("user", Some("PGUSER"), Text),
    ("password", Some("PGPASSWORD"), Text),
    ("passfile", Some("PGPASSFILE"), Text),
    ("options", Some("PGOPTIONS"), Text),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Number),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), OneOf(SESSION_KINDS)),
    ("require_auth", Some("PGREQUIREAUTH"), Text),
    ("channel_binding", Some("PGCHANNELBINDING"), OneOf(&["disable", "prefer", "require"])),
    ("sslmode", Some("PGSSLMODE"), OneOf(SSL_MODES)),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), OneOf(&["postgres", "direct"])),
    ("sslrootcert", Some("PGSSLROOTCERT"), Text),
    ("sslcert", Some("PGSSLCERT"), Text),
    ("sslkey", Some("PGSSLKEY"), Text),
    ("sslcertmode", Some("PGSSLCERTMODE"), OneOf(&["disable", "allow"])),
    ("sslsni", Some("PGSSLSNI"), OneOf(&["0", "1"])),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), OneOf(TLS_VERSIONS)),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), OneOf(TLS_VERSIONS)),
    ("gssencmode", Some("PGGSSENCMODE"), OneOf(&["disable", "prefer"])),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), OneOf(&["3.0", ""])),
    // Each of these can make libpq refuse a server. A service file can hold any other parameter.
    ("service", Some("PGSERVICE"), Nothing),
    ("sslcrl", Some("PGSSLCRL"), Nothing),
    ("sslcrldir", Some("PGSSLCRLDIR"), Nothing),
    ("requirepeer", Some("PGREQUIREPEER"), Nothing),
    ("replication", None, Nothing),
    // These have no effect here, and no bearing on which server is trusted.
    ("application_name", None, Text),
    ("fallback_application_name", None, Text),
    ("client_encoding", None, Text),
    ("keepalives", None, Number),
    ("keepalives_idle", None, Number),
    ("keepalives_interval", None, Number),
    ("keepalives_count", None, Number),
    ("tcp_user_timeout", None, Number),
    ("load_balance_hosts", None, OneOf(&["disable", "random"])),
    ("max_protocol_version", None, Text),
    ("sslcompression", None, Text),
    ("sslpassword", None, Text),
    ("krbsrvname", None, Text),
    ("gsslib", None, Text),
    ("gssdelegation", None, Text),
];

/// The old way to say `PGSSLMODE=require`.
pub(super) const REQUIRE_SSL: &str = "PGREQUIRESSL";

/// The variables that shape a connection, but for the password.
pub fn public_variables() -> impl Iterator<Item = &'static str> {
    let public = variables().filter(|(key, _)| *key != "password");
    public.map(|(_, variable)| variable).chain([REQUIRE_SSL])
}

/// Keys, each with the variable that stands in for it.
pub(super) fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    PARAMETERS.iter().filter_map(|(key, variable, _)| Some((*key, (*variable)?)))
}

pub(super) fn is_known(key: &str) -> bool {
    matches!(key, "ssl" | "requiressl") || PARAMETERS.iter().any(|(known, ..)| *known == key)
}

/// No error quotes a value, which might be part of a password that lacks its quotes.
pub(super) fn check(dsn: &Dsn) -> io::Result<()> {
    for (key, value) in dsn.pairs() {
        let Some((_, variable, accepts)) = PARAMETERS.iter().find(|(known, ..)| *known == key)
        else {
            return Err(invalid(format!("deja does not know the connection parameter `{key}`")));
        };
        let problem = match accepts {
            Number if value.trim().parse::<i32>().is_err() => "must be a whole number".to_owned(),
            OneOf(values) if !values.contains(&value) => {
                format!("must be one of: {}", values.join(", ").trim_end_matches(", "))
            }
            Nothing if !value.is_empty() => "is set, but deja does not support it".to_owned(),
            _ => continue,
        };
        let variable = variable.map(|name| format!(" (or {name})")).unwrap_or_default();
        return Err(invalid(format!("{key}{variable} {problem}")));
    }
    Ok(())
}
