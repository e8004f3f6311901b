//! The wheel, the npm packages and the Homebrew formula that `scripts/package` writes.
//!
//! uv reads the release's folder, and npm asks a registry of the test's own, so nothing is fetched.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::installer::{Release, shell, stand_in};
use crate::support::{Background, Claude, Home, Https, Terminal, eventually, sorted};

const PLATFORMS: [&str; 5] =
    ["darwin-arm64", "darwin-x86_64", "linux-aarch64", "linux-x86_64", "windows-x86_64"];

/// Answers the questions of `scripts/package`, and otherwise runs its first argument as a script.
const OBEDIENT: &str = r#"case $1 in
    --version | man-page | completion) echo deja 0.1.0 ;;
    *) script=$1; shift; eval "$script" ;;
esac"#;

/// A shell that blocks in `read` can miss a signal that came just before.
const WAIT: &str = r#"while [ -d "$HOME" ]; do sleep 0.05; done"#;

/// Runs its arguments with SIGHUP's default action. Under `nohup` they would inherit an ignored one.
const WITH_DEFAULT_HANGUP: &str = "import os, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])";

/// Of a stand-in for every platform.
fn full_release(script: &str) -> Release {
    let mut release = Release::new();
    release.maker.set("DEJA_RELEASE_URL", "https://git.example/us/deja/releases/latest/download");
    for platform in PLATFORMS {
        release.package_with(&["--platform", platform], &release.maker.script("deja", script));
    }
    release
}

fn obedient_release() -> Release {
    let release = Release::new();
    release.package_with(&[], &release.maker.script("deja", OBEDIENT));
    release
}

fn listing(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
}

fn npm_manifest(release: &Release, tarball: &str) -> Value {
    let line = r#"tar -xzOf "the release/$1" package/package.json"#;
    serde_json::from_str(&shell(&release.maker, line, &[tarball]).stdout).unwrap()
}

/// A user whose uv and npm know only this release. Both install into `~/.local/bin`.
struct User {
    home: Home,
    _registry: Https,
}

impl User {
    fn of(release: &Release) -> Self {
        let (mut home, registry) = (Home::new(), Https::start());
        for file in listing(&release.folder()).iter().filter(|file| file.ends_with(".tgz")) {
            let mut manifest = npm_manifest(release, file);
            manifest["dist"] = json!({ "tarball": format!("{}/{file}", registry.url) });
            let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap());
            let versions = json!({
                "name": name, "dist-tags": { "latest": version }, "versions": { version: manifest },
            });
            registry.respond(name, "200 OK", versions.to_string().as_bytes());
            registry.respond(file, "200 OK", &fs::read(release.folder().join(file)).unwrap());
        }
        home.set("npm_config_registry", &registry.url);
        home.set("npm_config_cafile", registry.certificate());
        home.set("npm_config_prefix", home.path(".local"));
        home.set("npm_config_yes", "true");
        // The server answers one connection at a time.
        home.set("npm_config_maxsockets", "1");
        for chore in ["audit", "fund", "update_notifier"] {
            home.set(&format!("npm_config_{chore}"), "false");
        }
        std::os::unix::fs::symlink(release.folder(), home.path("wheels")).unwrap();
        home.write(".config/uv/uv.toml", "no-index = true\noffline = true\n");
        home.set("UV_FIND_LINKS", home.path("wheels"));
        Self { home, _registry: registry }
    }

    /// Returns what it printed.
    #[track_caller]
    fn runs(&self, line: &str) -> String {
        let run = shell(&self.home, line, &[]);
        assert_eq!(run.code, Some(0), "{line}\n{run}");
        run.stdout
    }
}

/// Runs the check on each package's launcher.
fn for_each_launcher(check: impl Fn(&Home, &Path)) {
    let release = obedient_release();
    for (install, launcher) in [
        ("npm install --global deja-history", ".local/bin/deja"),
        ("uv tool install deja-history", ".local/bin/deja-history"),
    ] {
        let user = User::of(&release);
        user.runs(install);
        check(&user.home, &user.home.path(launcher));
    }
}

#[test]
fn the_wheel_and_the_npm_package_install_a_deja_that_searches() {
    let release = Release::new();
    release.package_with(&[], Path::new(env!("CARGO_BIN_EXE_deja")));
    let user = User::of(&release);
    Claude::new(&user.home, "s1").user("the migration bug is back");
    for (install, uninstall) in [
        ("uv tool install deja-history", "uv tool uninstall deja-history"),
        ("npm install --global deja-history", "npm uninstall --global deja-history"),
    ] {
        user.runs(install);
        assert!(user.runs(".local/bin/deja migration").contains("the migration bug is back"));
        user.runs(uninstall);
        assert!(!user.home.path(".local/bin/deja").exists());
    }
}

#[test]
fn uvx_and_npx_need_only_the_name_and_take_only_this_platforms_build() {
    let user = User::of(&full_release(OBEDIENT));
    assert_eq!(user.runs("npx deja-history 'echo ran'"), "ran\n");
    assert_eq!(user.runs("ls -d .npm/_npx/*/node_modules/deja-history-*").lines().count(), 1);
    assert_eq!(User::of(&obedient_release()).runs("uvx deja-history 'echo ran'"), "ran\n");
}

#[test]
fn a_launcher_passes_on_arguments_input_the_terminal_and_the_exit_status() {
    for_each_launcher(|home, launcher| {
        let line = r#"echo typed | "$1" 'printf "<%s>" "$@"; cat; exit 7' 'a b' '' '$ü"' --help"#;
        let run = shell(home, line, &[launcher.to_str().unwrap()]);
        assert_eq!(run.to_string(), "<a b><><$ü\"><--help>typed\n[exit 7]");

        let script =
            format!("trap 'exit 5' INT; [ -t 0 ] && [ -t 1 ] && [ -t 2 ] && echo ready; {WAIT}");
        Terminal::of(home.program(launcher).arg(script))
            .wait_for("ready")
            .press("\x03")
            .exits_with(5);
    });
}

#[test]
fn a_launcher_passes_on_signals_and_ends_as_deja_does() {
    for_each_launcher(|home, launcher| {
        let status_after = |signal: Signal, trap: &str| {
            let script = format!("{trap} echo; {WAIT}");
            let mut command = home.program("python3");
            command.args(["-c", WITH_DEFAULT_HANGUP]).arg(launcher).arg(script);
            command.stdout(Stdio::piped());
            let mut running = Background(command.spawn().unwrap());
            running.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            kill_process(Pid::from_child(&running.0), signal).unwrap();
            eventually("it ends", || running.0.try_wait().unwrap().is_some());
            running.0.wait().unwrap()
        };
        for signal in [Signal::HUP, Signal::TERM] {
            assert_eq!(status_after(signal, "trap 'exit 9' HUP TERM;").code(), Some(9));
            assert_eq!(status_after(signal, "").signal(), Some(signal.as_raw()));
        }
    });
}

#[test]
fn the_npm_launcher_says_why_it_has_no_binary() {
    let user = User::of(&obedient_release());
    user.runs("echo {} >package.json; npm install --omit=optional deja-history");
    let run = shell(&user.home, "node_modules/.bin/deja", &[]);
    run.assert_says("is not installed\nhint: install deja-history again, without --omit=optional");
    assert_eq!(run.code, Some(1));

    let release = Release::new();
    release.package_with(&["--platform", PLATFORMS[4]], &release.maker.script("deja", OBEDIENT));
    shell(&User::of(&release).home, "npx deja-history", &[]).assert_says("has no build for");
}

#[test]
fn a_release_covers_every_platform_that_was_added() {
    let release = full_release(&stand_in("1.0.0-rc.1"));
    assert_snapshot!(listing(&release.folder()).join("\n"), @r"
    SHA256SUMS
    deja-1.0.0-rc.1-darwin-arm64.tar.gz
    deja-1.0.0-rc.1-darwin-x86_64.tar.gz
    deja-1.0.0-rc.1-linux-aarch64.tar.gz
    deja-1.0.0-rc.1-linux-x86_64.tar.gz
    deja-1.0.0-rc.1-windows-x86_64.zip
    deja-history-1.0.0-rc.1.tgz
    deja-history-darwin-arm64-1.0.0-rc.1.tgz
    deja-history-darwin-x64-1.0.0-rc.1.tgz
    deja-history-linux-arm64-1.0.0-rc.1.tgz
    deja-history-linux-x64-1.0.0-rc.1.tgz
    deja-history-windows-x64-1.0.0-rc.1.tgz
    deja-history.rb
    deja_history-1.0.0rc1-py3-none-linux_aarch64.whl
    deja_history-1.0.0rc1-py3-none-linux_x86_64.whl
    deja_history-1.0.0rc1-py3-none-macosx_10_12_x86_64.whl
    deja_history-1.0.0rc1-py3-none-macosx_11_0_arm64.whl
    deja_history-1.0.0rc1-py3-none-win_amd64.whl
    install.ps1
    install.sh
    ");
    let launcher = npm_manifest(&release, "deja-history-1.0.0-rc.1.tgz");
    assert_eq!(launcher["optionalDependencies"].as_object().unwrap().len(), PLATFORMS.len());
    let windows = npm_manifest(&release, "deja-history-windows-x64-1.0.0-rc.1.tgz");
    assert_eq!([&windows["os"], &windows["cpu"]], [&json!(["win32"]), &json!(["x64"])]);
    let zip = File::open(release.folder().join("deja-1.0.0-rc.1-windows-x86_64.zip")).unwrap();
    zip::ZipArchive::new(zip).unwrap().by_name("deja-1.0.0-rc.1-windows-x86_64/deja.exe").unwrap();

    // The formula's addresses must still hold once a later version is the latest.
    let read = |file| fs::read_to_string(release.folder().join(file)).unwrap();
    let (formula, checksums) = (read("deja-history.rb"), read("SHA256SUMS"));
    assert_eq!(checksums.lines().count(), PLATFORMS.len());
    for (line, block) in checksums.lines().zip(["on_arm", "on_intel", "on_arm", "on_intel"]) {
        let (checksum, file) = line.split_once("  ").unwrap();
        let url = format!("https://git.example/us/deja/releases/download/v1.0.0-rc.1/{file}");
        let expected = format!("{block} do\n      url \"{url}\"\n      sha256 \"{checksum}\"\n");
        assert!(formula.contains(&expected), "no {expected} in:\n{formula}");
    }
}

/// The header of a 64-bit ARM program for Linux, with one segment of this type.
fn arm_program(segment_type: u8) -> [u8; 120] {
    let mut bytes = [0; 120];
    bytes[..4].copy_from_slice(b"\x7fELF");
    // The processor; the place, size and number of the segment table's entries; the first entry.
    (bytes[18], bytes[32], bytes[54], bytes[56], bytes[64]) = (183, 64, 56, 1, segment_type);
    bytes
}

#[test]
fn only_a_static_build_gets_a_wheel_for_every_linux() {
    const LOAD: u8 = 1;
    const INTERPRETER: u8 = 3;
    for (segment_type, tags) in [
        (LOAD, "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64"),
        (INTERPRETER, "linux_aarch64"),
    ] {
        let release = Release::new();
        release.maker.script("native", &stand_in("0.1.0"));
        let binary = release.maker.write("arm", arm_program(segment_type));
        release.package_with(&["--platform", "linux-aarch64", "--native", "native"], &binary);
        assert!(release.folder().join(format!("deja_history-0.1.0-py3-none-{tags}.whl")).exists());
    }
}

#[test]
fn a_build_that_cannot_be_packaged_adds_nothing() {
    let release = Release::new();
    release.maker.script("native", &stand_in("0.1.0"));
    release.maker.script("nightly", &stand_in("0.1.0-nightly"));
    let binary = release.maker.write("arm", arm_program(1));
    for (options, words) in [
        ("--platform linux-aarch64", "for a cross build, give --platform and --native"),
        ("--platform linux-x86_64 --native native", "give --platform linux-aarch64"),
        ("--platform sunos-sparc --native native", "sunos-sparc needs --tarball-only"),
        ("--platform linux-aarch64 --native nightly", "cannot have the version 0.1.0-nightly"),
    ] {
        let run = release.try_to_package(&Vec::from_iter(options.split(' ')), &binary);
        run.assert_says(words);
        assert_eq!(run.code, Some(1));
        assert!(!release.folder().exists());
    }
}
