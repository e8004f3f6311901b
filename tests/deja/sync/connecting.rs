//! Which servers deja trusts with history. Where libpq would refuse one, so must deja.

use std::net::TcpListener;

use super::{Hub, machine};
use crate::support::{Claude, Run, eventually};

/// Syncs a session. Words in capitals among the `settings` are variables; the rest is the string.
fn sync_with(hub: &Hub, settings: &str) -> Run {
    let mut home = machine("laptop");
    Claude::new(&home, "s1").user("walrus");
    let mut dsn = format!("port={} user=me dbname=history", hub.server.port);
    home.set("PGHOST", "localhost");
    home.set("PGPASSWORD", &hub.password);
    for setting in settings.split_whitespace() {
        match setting.split_once('=') {
            Some((name, value)) if name == name.to_uppercase() => home.set(name, value),
            _ => dsn += &format!(" {setting}"),
        }
    }
    home.set("DEJA_HUB", dsn);
    home.run(&["sync"])
}

#[track_caller]
fn assert_refused(hub: &Hub, cases: &[(&str, &str)]) {
    for (settings, cause) in cases {
        let run = sync_with(hub, settings);
        assert!(run.code == Some(1) && run.to_string().contains(cause), "{settings}: {run}");
    }
    let schemas = "SELECT FROM pg_namespace WHERE nspname = 'deja'";
    assert!(hub.server.connect("history").query(schemas, &[]).unwrap().is_empty());
}

#[track_caller]
fn assert_accepted(hub: &Hub, cases: &[&str]) {
    for settings in cases {
        let run = sync_with(hub, settings);
        assert_eq!(run.code, Some(0), "{settings}: {run}");
    }
}

fn reconfigure(hub: &Hub, setting: &str) {
    hub.execute(&format!("ALTER SYSTEM SET {setting}"));
    hub.server.stop();
    hub.server.resume();
}

#[test]
fn every_way_of_asking_for_tls_refuses_a_server_without_it() {
    let hub = Hub::start();
    reconfigure(&hub, "ssl = off");
    let no_tls = "does not support TLS";
    let nowhere = hub.server.path("nowhere").display().to_string();
    assert_refused(
        &hub,
        &[
            ("sslmode=require", no_tls),
            ("PGSSLMODE=require", no_tls),
            ("ssl=true", no_tls),
            ("requiressl=1", no_tls),
            ("PGREQUIRESSL=1", no_tls),
            ("sslrootcert=system", no_tls),
            ("PGSSLROOTCERT=system", no_tls),
            ("sslrootcert=system sslmode=prefer", "needs sslmode=verify-full"),
            ("host='' hostaddr=127.0.0.1 sslmode=require", no_tls),
            (&format!("host={nowhere} PGHOSTADDR=127.0.0.1 sslmode=require"), no_tls),
            (&format!("host={nowhere},localhost sslmode=require"), no_tls),
            ("channel_binding=require", "channel binding"),
            ("PGCHANNELBINDING=require", "channel binding"),
            ("sslnegotiation=direct", "needs sslmode=require"),
            ("sslmode=''", "sslmode (or PGSSLMODE) must be one of"),
            ("sslmod=require", "does not know the connection parameter `sslmod`"),
            ("PGGSSENCMODE=require", "must be one of: disable, prefer"),
            ("PGSSLCERTMODE=require", "must be one of: disable, allow"),
            ("PGSERVICE=hub", "does not support it"),
        ],
    );
    assert_accepted(&hub, &["", "PGSSLMODE=require sslmode=prefer keepalives=1"]);
}

#[test]
fn the_certificate_and_the_tls_version_are_checked_as_asked() {
    let hub = Hub::start();
    reconfigure(&hub, "ssl_max_protocol_version = 'TLSv1.2'");
    let own = hub.server.path("data/server.crt").display().to_string();
    let verified = format!("sslmode=verify-full sslrootcert={own}");
    assert_refused(
        &hub,
        &[
            ("sslrootcert=system", "invalid peer certificate"),
            (
                &format!("sslrootcert=system SSL_CERT_FILE={own} host=127.0.0.1"),
                "not valid for name",
            ),
            (&format!("sslmode=verify-ca SSL_CERT_FILE={own}"), "needs sslrootcert"),
            (&format!("{verified} host='' hostaddr=127.0.0.1"), "needs a host"),
            (&format!("{verified} sslcrl=revoked.crl"), "does not support it"),
            ("sslmode=require ssl_min_protocol_version=TLSv1.3", "handshake failed"),
        ],
    );
    assert_accepted(
        &hub,
        &[
            &format!("sslrootcert=system SSL_CERT_FILE={own}"),
            &format!("{verified} hostaddr=127.0.0.1"),
            "host='' hostaddr=127.0.0.1 sslmode=require channel_binding=require",
        ],
    );
}

#[test]
fn require_auth_limits_how_a_server_may_ask_for_the_password() {
    let hub = Hub::start();
    // The server asks for no password on its socket.
    let socket = format!("host={}", hub.server.path("").display());
    assert_refused(
        &hub,
        &[
            ("require_auth=md5,password", "`scram-sha-256`, which require_auth does not allow"),
            ("PGREQUIREAUTH=!scram-sha-256 sslmode=disable", "does not allow"),
            (&format!("{socket} require_auth=scram-sha-256"), "`none`, which"),
            (&format!("{socket} require_auth=!none"), "`none`, which"),
            ("require_auth=scram", "must list"),
            ("require_auth=''", "must list"),
            ("require_auth=!md5,scram-sha-256", "must list"),
        ],
    );
    let without_password = format!("{socket} require_auth=!password sslmode=require");
    assert_accepted(&hub, &["require_auth=scram-sha-256", "require_auth=!md5", &without_password]);
}

#[test]
fn a_silent_server_is_given_up_for_the_next_that_fits() {
    let (hub, silent) = (Hub::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = silent.local_addr().unwrap().port();
    assert_refused(
        &hub,
        &[
            (&format!("host=127.0.0.1 port={port} connect_timeout=1"), "did not answer within 1.0"),
            ("target_session_attrs=standby", "does not fit"),
        ],
    );
    let both = format!("host=127.0.0.1,localhost port={port},{}", hub.server.port);
    assert_accepted(&hub, &[&format!("{both} target_session_attrs=read-write connect_timeout=5")]);
}

#[test]
fn a_server_that_is_slow_but_takes_logins_is_waited_for() {
    let hub = Hub::start();
    assert_accepted(&hub, &[""]);
    let (mut locker, mut observer) = (hub.server.connect("history"), hub.server.connect("history"));
    locker.batch_execute("BEGIN; LOCK deja.hub").unwrap();
    std::thread::scope(|scope| {
        let sync = scope.spawn(|| sync_with(&hub, "connect_timeout=3"));
        let sql = "SELECT FROM pg_stat_activity
                   WHERE wait_event_type = 'Lock' AND query_start < now() - interval '7 s'";
        eventually("the sync has outwaited its timeout", || {
            sync.is_finished() || !observer.query(sql, &[]).unwrap().is_empty()
        });
        locker.batch_execute("COMMIT").unwrap();
        let run = sync.join().unwrap();
        assert_eq!(run.code, Some(0), "{run}");
    });
}
