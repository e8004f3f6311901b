//! `install.ps1`, under PowerShell for Unix, with shell scripts in place of `deja.exe`.
//!
//! PowerShell takes a second to start, so each test makes several checks.

use std::fs;
use std::path::PathBuf;

use crate::installer::{Release, files, names, stand_in, version_of};
use crate::support::{Home, Https, Run};

const INSTALLER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/install.ps1");
const PROGRAM: &str = ".local/bin/deja.exe";

/// Returns the path of the zip file.
fn add_build(release: &Release, script: &str) -> PathBuf {
    release.package_with(&["--platform", "windows-x86_64"], &release.maker.script("deja", script))
}

fn release_of(versions: &[&str]) -> Release {
    let release = Release::new();
    versions.iter().for_each(|version| drop(add_build(&release, &stand_in(version))));
    release
}

fn user_of(release: &Release) -> Home {
    let mut home = Home::new();
    home.set("DEJA_RELEASE_URL", format!("file://{}", release.folder().display()));
    // PowerShell's own files stay out of the home, whose files the tests compare.
    home.set("XDG_CACHE_HOME", release.maker.root());
    home.set("POWERSHELL_TELEMETRY_OPTOUT", "1");
    home.set("POWERSHELL_UPDATECHECK", "Off");
    home.set("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    home
}

fn powershell(home: &Home, arguments: &[&str]) -> Run {
    let output = home.program("pwsh").arg("-NoProfile").args(arguments).output();
    home.finished(output.expect("pwsh is on PATH; scripts/test-powershell installs it"))
}

#[track_caller]
fn install(home: &Home, arguments: &[&str]) -> Run {
    let run = powershell(home, &[&["-File", INSTALLER], arguments].concat());
    assert_eq!(run.code, Some(0), "{run}");
    run
}

/// The installer fails with these words, and changes no file.
#[track_caller]
fn assert_refused(home: &Home, arguments: &[&str], words: &str) {
    let before = files(home);
    let run = powershell(home, &[&["-File", INSTALLER], arguments].concat());
    run.assert_says(words);
    assert_eq!(run.code, Some(1));
    assert!(files(home) == before, "files changed:\n{run}");
}

#[test]
#[ignore = "scripts/test-powershell runs it"]
fn it_installs_a_version_upgrades_to_the_latest_and_uninstalls_all_but_the_archive() {
    let release = release_of(&["0.9.0", "0.10.0", "1.0.0-rc.1"]);
    let mut home = user_of(&release);
    install(&home, &["v1.0.0-rc.1"]).assert_says("That folder is not on your PATH");
    assert_eq!(version_of(&home, PROGRAM), "deja 1.0.0-rc.1");
    install(&home, &[]).assert_says("Installed deja 0.10.0 as ~/.local/bin/deja.exe");
    assert_eq!(version_of(&home, PROGRAM), "deja 0.10.0");
    assert_eq!(names(&home), [PROGRAM]);

    home.set("LOCALAPPDATA", home.path("Local"));
    home.write("Local/deja/data/archive.sqlite", "");
    install(&home, &["-Uninstall"])
        .assert_says("archive is kept: ~/Local/deja/data/archive.sqlite");
    assert_eq!(names(&home), ["Local/deja/data/archive.sqlite"]);
}

#[test]
#[ignore = "scripts/test-powershell runs it"]
fn uninstalling_removes_the_service_only_if_it_runs_this_program() {
    let release = Release::new();
    let mut home = user_of(&release);
    home.set("APPDATA", home.path("Roaming"));
    for (started, is_removed) in [(PROGRAM, true), ("elsewhere/deja.exe", false)] {
        home.script(PROGRAM, "# Search, read and resume the history\necho \"ran $*\"");
        let line = format!("\"{}\" watch --detach\r\n", home.path(started).display());
        home.write("Roaming/Microsoft/Windows/Start Menu/Programs/Startup/deja-watch.cmd", line);
        let run = install(&home, &["-Uninstall"]);
        assert_eq!(run.stdout.contains("ran watch --uninstall"), is_removed, "{run}");
    }
}

#[test]
#[ignore = "scripts/test-powershell runs it"]
fn a_bad_or_missing_build_leaves_the_installed_one() {
    let release = release_of(&["0.1.0"]);
    let home = user_of(&release);
    install(&home, &[]);
    let zip = add_build(&release, &stand_in("0.2.0"));
    fs::write(&zip, "damaged").unwrap();
    assert_refused(&home, &[], ".zip is wrong, so nothing was installed");
    assert_refused(&home, &["0.3.0"], "has no build of deja 0.3.0 for windows-x86_64");
    assert_refused(&home, &["../0.1.0"], "`../0.1.0` is not a version");
    add_build(&release, "[ -e deja ] && echo deja 0.4.0");
    assert_refused(&home, &[], "does not run here, so nothing was installed");
}

#[test]
#[ignore = "scripts/test-powershell runs it"]
fn another_program_named_deja_is_kept_in_any_folder() {
    let release = release_of(&["0.1.0"]);
    let mut home = user_of(&release);
    home.set("DEJA_INSTALL_DIR", "~/it's [$bü]");
    home.script("it's [$bü]/deja.exe", "echo another");
    assert_refused(&home, &["-Uninstall"], "is another program, so it was left as it is");
    let run = install(&home, &[]);
    run.assert_says("it is kept as ~/it's [$bü]/deja.previous.exe");
    run.assert_says("$env:PATH = '~/it''s [$bü]:' + $env:PATH");
    assert_eq!(version_of(&home, "it's [$bü]/deja.previous.exe"), "another");
    assert_eq!(version_of(&home, "it's [$bü]/deja.exe"), "deja 0.1.0");
}

#[test]
#[ignore = "scripts/test-powershell runs it"]
fn a_hosted_installer_can_be_piped_and_downloads_only_over_https() {
    let (server, mut release) = (Https::start(), Release::new());
    release.maker.set("DEJA_RELEASE_URL", format!("{}/releases/latest/download", server.url));
    add_build(&release, &stand_in("0.1.0"));
    server.publish("releases/download/v0.1.0", &release.folder());
    add_build(&release, &stand_in("0.2.0"));
    server.publish("releases/latest/download", &release.folder());
    let mut home = user_of(&release);
    home.unset("DEJA_RELEASE_URL");
    home.set("CURL_CA_BUNDLE", server.certificate());
    home.set("HOSTED", release.folder().join("install.ps1"));

    // The session goes on after a failure, and keeps none of the installer's functions.
    let session = "$text = Get-Content -Raw $env:HOSTED
        $text | Invoke-Expression
        & ([ScriptBlock]::Create($text)) 0.1.0
        $env:DEJA_RELEASE_URL = 'http://127.0.0.1'
        try { $text | Invoke-Expression } catch { \"caught: $_\" }
        \"functions: $(Test-Path Function:Install-Deja)\"";
    let run = powershell(&home, &["-Command", session]);
    run.assert_says("Installed deja 0.2.0");
    run.assert_says(
        "caught: DEJA_RELEASE_URL must start with https:// or file://\nfunctions: False",
    );
    assert_eq!(version_of(&home, PROGRAM), "deja 0.1.0");

    server.redirect("moved/SHA256SUMS", &server.url.replace("https:", "http:"));
    home.set("DEJA_RELEASE_URL", format!("{}/moved", server.url));
    assert_refused(&home, &[], "Protocol \"http\"");
}
