//! Killing a sync in mid-conversation. A relay between deja and the hub withholds one answer, so
//! deja is known to be waiting at that point when it is killed.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;

use super::{Hub, Moved, sync, sync_each};
use crate::support::{Background, Hermes, Home, eventually};

/// The message that ends each of PostgreSQL's answers. Its body is `T` within a transaction.
const READY_FOR_QUERY: u8 = b'Z';

struct Kill {
    in_transaction: bool,
}

/// Lets a sync have this many answers, and kills it once the hub has done what it asked next.
/// `None` if it finished with fewer.
fn kill_sync_after(mut answers: usize, hub: &Hub, home: &Home) -> Option<Kill> {
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let dsn = hub.dsn_at(relay.local_addr().unwrap().port()) + "?sslmode=disable";
    let sync = home.deja(&["sync"]).env("DEJA_HUB", dsn).stdout(Stdio::null()).spawn();
    let mut sync = Background(sync.unwrap());
    let mut deja = accept(&relay);
    let mut server = TcpStream::connect(("127.0.0.1", hub.server.port)).unwrap();
    let [mut questions, mut to_server] = [&deja, &server].map(|stream| {
        stream.set_nodelay(true).unwrap();
        stream.try_clone().unwrap()
    });
    thread::spawn(move || {
        let _ = io::copy(&mut questions, &mut to_server);
        to_server.shutdown(Shutdown::Write)
    });

    while let Ok(message) = read_message(&mut server) {
        if let [READY_FOR_QUERY, .., status] = message[..] {
            if answers == 0 {
                sync.0.kill().unwrap();
                assert_eq!(sync.0.wait().unwrap().signal(), Some(9), "it had already ended");
                return Some(Kill { in_transaction: status == b'T' });
            }
            answers -= 1;
        }
        deja.write_all(&message).unwrap();
    }
    assert!(sync.0.wait().unwrap().success());
    None
}

fn accept(listener: &TcpListener) -> TcpStream {
    listener.set_nonblocking(true).unwrap();
    let mut accepted = None;
    eventually("deja connects", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let (stream, _) = accepted.unwrap();
    stream.set_nonblocking(false).unwrap();
    stream
}

/// A message is a type byte, a length that counts itself, and a body.
fn read_message(server: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut message = vec![0; 5];
    server.read_exact(&mut message)?;
    message.resize(1 + u32::from_be_bytes(message[1..].try_into().unwrap()) as usize, 0);
    server.read_exact(&mut message[5..])?;
    Ok(message)
}

#[test]
fn a_sync_that_is_killed_at_any_point_loses_and_doubles_nothing() {
    let hub = Hub::start();
    let (laptop, server) = (hub.machine("laptop"), hub.machine("server"));
    let (ours, theirs) = (Hermes::new(&laptop), Hermes::new(&server));
    let mut stages = BTreeSet::new();
    for round in 1.. {
        // The turns are all alike, so that only their number shows a loss or a double.
        for (hermes, id) in [(&ours, "ours"), (&theirs, "theirs")] {
            hermes.at("2026-03-02T09:00:00Z").session(id).say(id, "user", "go on");
        }
        sync(&server);
        let hub_before = hub.text();
        let Some(kill) = kill_sync_after(round - 1, &hub, &laptop) else { break };
        let has_pulled = laptop.list(&[]).len() == 2 && laptop.transcript("theirs").len() == round;
        stages.insert(match (has_pulled, kill.in_transaction, hub.text() != hub_before) {
            (false, _, false) => "before the pull",
            (true, false, false) => "after the pull",
            (true, true, false) => "within the push",
            (true, false, true) => "after the push",
            other => panic!("an unknown stage: {other:?}"),
        });

        sync_each([&laptop, &server]);
        assert_eq!(server.transcript("ours"), vec!["user: go on"; round]);
        assert_eq!(laptop.transcript("theirs"), vec!["user: go on"; round]);
    }
    assert_eq!(
        stages,
        BTreeSet::from(["before the pull", "after the pull", "within the push", "after the push"])
    );
    sync(&server);
    assert_eq!([sync(&laptop), sync(&server)], [Moved::default(), Moved::default()]);
    for id in ["ours", "theirs"] {
        assert_eq!(laptop.transcript(id), server.transcript(id));
    }
}

#[test]
fn a_first_sync_that_is_killed_leaves_no_half_made_hub() {
    let hub = Hub::start();
    let laptop = hub.machine("laptop");
    Hermes::new(&laptop).session("h1").say("h1", "user", "go on");
    let tables = || {
        let sql = "SELECT FROM pg_tables WHERE schemaname = 'deja'";
        hub.server.connect("history").query(sql, &[]).unwrap().len()
    };
    let mut answers = 0;
    while kill_sync_after(answers, &hub, &laptop).unwrap().in_transaction || answers == 0 {
        assert_eq!(tables(), 0);
        answers += 1;
    }
    // This last kill came with the commit of the schema.
    assert!(tables() > 0);
    let server = hub.machine("server");
    sync_each([&laptop, &server]);
    assert_eq!(server.transcript("h1"), ["user: go on"]);
}

#[test]
fn a_hub_that_freezes_after_the_login_is_given_up() {
    let (hub, relay) = (Hub::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut home = hub.machine("laptop");
    let dsn = hub.dsn_at(relay.local_addr().unwrap().port());
    home.set("DEJA_HUB", dsn + "?sslmode=disable&connect_timeout=3");
    let sync = home.deja(&["sync"]).stderr(Stdio::piped()).spawn();
    let mut sync = Background(sync.unwrap());
    let mut deja = accept(&relay);
    let mut server = TcpStream::connect(("127.0.0.1", hub.server.port)).unwrap();
    let [mut questions, mut to_server] = [&deja, &server].map(|it| it.try_clone().unwrap());
    thread::spawn(move || io::copy(&mut questions, &mut to_server));
    loop {
        let message = read_message(&mut server).unwrap();
        deja.write_all(&message).unwrap();
        if message[0] == READY_FOR_QUERY {
            break;
        }
    }
    eventually("the sync ends", || sync.0.try_wait().unwrap().is_some());
    let error = io::read_to_string(sync.0.stderr.take().unwrap()).unwrap();
    assert!(error.contains("did not answer within 6.0 seconds"), "{error}");
}
