//! Three machines write, tag, forget, have accidents and sync in random order, by hub and by SSH, and must end equal.
//! `SYNC_SEEDS=50` tries more orders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{Hub, Moved, SETTINGS, sync_with};
use crate::support::{Hermes, Home, Sshd, seeds};

const STEPS: usize = 60;
const NAMES: [&str; 3] = ["a", "b", "c"];

struct World {
    homes: [Home; 3],
    /// What the agents have said in each session, whose id starts with its machine's name.
    said: BTreeMap<String, Vec<String>>,
    /// The sessions that anyone has ever forgotten, and those that anyone has let back in.
    judged: BTreeSet<String>,
    pardoned: BTreeSet<String>,
    tags: BTreeSet<(String, String)>,
}

impl World {
    fn step(&mut self, random: &mut fastrand::Rng) {
        let machine = random.usize(..3);
        let home = &self.homes[machine];
        let any = format!("{}-{}", NAMES[random.usize(..3)], random.u8(..2));
        let succeeds = |arguments: &[&str]| home.run(arguments).code == Some(0);
        match random.u8(..19) {
            0..4 => {
                let id = format!("{}-{}", NAMES[machine], random.u8(..2));
                let text = ["go on", "yes", "yes please"][random.usize(..3)];
                // The clocks are wrong, and at times stand still.
                let time = format!("202{}-03-02T09:00:00Z", random.u8(4..7));
                Hermes::new(home).at(&time).session(&id).say(&id, "user", text);
                self.said.entry(id).or_default().push(format!("user: {text}"));
            }
            4..7 => drop(sync_with(home, &[])),
            7 => drop(sync_with(home, &["ssh", NAMES[(machine + 1) % 3]])),
            8..10 => drop(sync_with(home, &["ssh", NAMES[(machine + 2) % 3], "--both"])),
            10 if succeeds(&["forget", &format!("hermes:{any}")]) => drop(self.judged.insert(any)),
            11 if succeeds(&["forget", "--unforget", &any]) => drop(self.pardoned.insert(any)),
            12 => drop(succeeds(&["rename", &any, &format!("Title {}", random.u8(..))])),
            13 => {
                let tag = format!("t{}", random.u8(..));
                if succeeds(&["tag", &any, &tag]) {
                    self.tags.insert((any, tag));
                }
            }
            14 => {
                // A mistaken pattern is taken back.
                let settings =
                    format!("machine = '{}'\nprivate_projects = ['diary']\n", NAMES[machine]);
                home.write(SETTINGS, format!(r"{settings}redact_patterns = ['\S+']"));
                home.run(&["sync"]).assert_says("waiting for your approval");
                home.write(
                    SETTINGS,
                    format!("{settings}tool_output_limit = {}", random.u16(1000..)),
                );
                home.ok(&["index"]);
            }
            15 => {
                let settings = fs::read(home.path(SETTINGS)).unwrap();
                fs::remove_file(home.path(SETTINGS)).unwrap();
                sync_from(home, &home.root(), machine);
                home.write(SETTINGS, settings);
            }
            16 => self.homes[machine].set("TZ", random.choice(["UTC", "Asia/Kathmandu"]).unwrap()),
            17 => {
                // The home is moved and moved back, with a sync from its other place.
                home.rename(".local/share", "moved/.local/share");
                home.rename(".hermes", "moved/.hermes");
                sync_from(home, &home.path("moved"), machine);
                home.rename("moved/.local/share", ".local/share");
                home.rename("moved/.hermes", ".hermes");
            }
            18 => {
                // What is only on this machine and not in the backup, such as a new tag, would be lost with the archive.
                sync_with(home, &[]);
                home.write(".local/share/deja/archive.sqlite", "x".repeat(random.usize(..2) * 999));
                home.run(&["doctor", "--rescue"]);
                sync_with(home, &[]);
            }
            _ => {}
        }
    }

    fn settle(&self, way: impl Fn(usize) -> Vec<&'static str>) {
        let is_quiet = |_| {
            let moved =
                self.homes.iter().enumerate().map(|(number, home)| sync_with(home, &way(number)));
            moved.filter(|moved| *moved != Moved::default()).count() == 0
        };
        assert!((0..6).any(is_quiet), "the machines never stop sending");
    }
}

/// Syncs with this home folder, in which there are no settings.
fn sync_from(home: &Home, folder: &Path, machine: usize) {
    let mut sync = home.deja(&["sync"]);
    let run = home
        .finished(sync.env("HOME", folder).env("DEJA_MACHINE", NAMES[machine]).output().unwrap());
    assert_eq!(run.code, Some(0), "{run}");
}

fn sessions(home: &Home) -> BTreeMap<String, Value> {
    let session = |line| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["source"]["origin"].take();
        // In this home's output, its own path is `~`.
        record["path"].take();
        (record["id"].as_str().unwrap().to_owned(), record)
    };
    home.ok(&["export", "--all"]).stdout.lines().map(session).collect()
}

#[test]
fn three_machines_end_equal() {
    for seed in seeds("SYNC_SEEDS") {
        let (hub, sshd, mut random) = (Hub::start(), Sshd::start(), fastrand::Rng::with_seed(seed));
        let mut homes = NAMES.map(|name| hub.machine(name));
        NAMES.iter().zip(&mut homes).for_each(|(name, home)| sshd.add(name, home));
        for home in &homes {
            Hermes::new(home);
            home.ok(&["index"]);
        }
        let (said, judged, pardoned, tags) = Default::default();
        let mut world = World { homes, said, judged, pardoned, tags };
        (0..STEPS).for_each(|_| world.step(&mut random));
        match seed % 2 {
            0 => world.settle(|_| Vec::new()),
            _ => world.settle(|number| vec!["ssh", NAMES[(number + 1) % 3]]),
        }

        let [a, b, c] = world.homes.each_ref().map(sessions);
        assert_eq!(a, b, "seed {seed}");
        assert_eq!(a, c, "seed {seed}");
        for (id, said) in &world.said {
            match (a.contains_key(id), world.judged.contains(id)) {
                (true, is_judged) => {
                    assert!(!is_judged || world.pardoned.contains(id), "seed {seed}: {id} is back");
                    assert_eq!(world.homes[0].transcript(id), *said, "seed {seed}: {id}");
                }
                (false, is_judged) => assert!(is_judged, "seed {seed}: {id} is lost"),
            }
        }
        for (id, tag) in world.tags.iter().filter(|(id, _)| !world.judged.contains(id)) {
            assert!(
                a[id]["tags"].as_array().unwrap().contains(&tag.as_str().into()),
                "seed {seed}: {tag}"
            );
        }
    }
}
