//! `install.sh`, on releases that `scripts/package` made.

use std::fs;
use std::path::{Path, PathBuf};

use insta::assert_snapshot;

use crate::support::{Claude, Home, Https, NOTHING, Run, install_program};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const INSTALLER: &str = include_str!("../../install.sh");
const PROGRAM: &str = ".local/bin/deja";

/// A folder that `scripts/package` fills.
pub struct Release {
    pub maker: Home,
}

impl Release {
    pub fn new() -> Self {
        let mut maker = Home::new();
        maker.set("DEJA_COMPRESSION", "1");
        Self { maker }
    }

    /// Of stand-ins, which can have any version and are quick to pack.
    fn of(versions: &[&str]) -> Self {
        let release = Self::new();
        for version in versions {
            release.package(&release.maker.script("deja", &stand_in(version)));
        }
        release
    }

    fn package(&self, binary: &Path) -> PathBuf {
        self.package_with(&["--tarball-only"], binary)
    }

    /// Returns the path of the build's archive.
    #[track_caller]
    pub fn package_with(&self, options: &[&str], binary: &Path) -> PathBuf {
        let run = self.try_to_package(options, binary);
        assert_eq!(run.code, Some(0), "{run}");
        self.maker.path(run.stdout.trim_end().strip_prefix("~/").unwrap())
    }

    pub fn try_to_package(&self, options: &[&str], binary: &Path) -> Run {
        let mut package = self.maker.program(format!("{CHECKOUT}/scripts/package"));
        self.maker.finished(package.args(options).arg(binary).arg(self.folder()).output().unwrap())
    }

    pub fn folder(&self) -> PathBuf {
        self.maker.path("the release")
    }

    /// An empty home whose installer downloads from this folder.
    fn user(&self) -> Home {
        let mut home = new_user();
        home.set("DEJA_RELEASE_URL", format!("file://{}", self.folder().display()));
        home
    }
}

/// A deja that is installed on this machine is not on this user's `PATH`.
fn new_user() -> Home {
    let mut home = Home::new();
    home.set("PATH", "/usr/bin:/bin");
    home
}

fn user_of(server: &Https) -> Home {
    let mut home = new_user();
    home.set("CURL_CA_BUNDLE", server.certificate());
    home
}

pub fn stand_in(version: &str) -> String {
    format!("# Search, read and resume the history\necho deja {version}")
}

pub fn shell(home: &Home, line: &str, arguments: &[&str]) -> Run {
    home.finished(home.program("sh").args(["-c", line, "sh"]).args(arguments).output().unwrap())
}

fn pipe(home: &Home, installer: &str, arguments: &[&str]) -> Run {
    let line = r#"installer=$1; shift; printf %s "$installer" | sh -s -- "$@""#;
    shell(home, line, &[&[installer], arguments].concat())
}

#[track_caller]
fn install(home: &Home, arguments: &[&str]) -> Run {
    let run = pipe(home, INSTALLER, arguments);
    assert_eq!(run.code, Some(0), "{run}");
    run
}

/// The installer fails with these words, and changes no file.
#[track_caller]
fn assert_refused(home: &Home, arguments: &[&str], words: &str) {
    let before = files(home);
    let run = pipe(home, INSTALLER, arguments);
    run.assert_says(words);
    assert_eq!(run.code, Some(1));
    assert!(files(home) == before, "files changed:\n{run}");
}

pub fn files(home: &Home) -> Vec<(String, Vec<u8>)> {
    names(home).into_iter().map(|name| (name.clone(), fs::read(home.path(name)).unwrap())).collect()
}

pub fn names(home: &Home) -> Vec<String> {
    shell(home, "find . -type f | cut -c 3- | sort", &[]).stdout.lines().map(Into::into).collect()
}

pub fn version_of(home: &Home, program: &str) -> String {
    shell(home, r#""./$1" --version"#, &[program]).stdout.trim().to_owned()
}

#[test]
fn one_line_installs_a_deja_that_searches_and_uninstalling_keeps_its_archive() {
    let (server, mut release) = (Https::start(), Release::new());
    release.maker.set("DEJA_RELEASE_URL", format!("{}/deja", server.url));
    release.package(Path::new(env!("CARGO_BIN_EXE_deja")));
    server.publish("deja", &release.folder());
    let home = user_of(&server);
    let one_line = || shell(&home, r#"curl -fsSL "$1/deja/install.sh" | sh"#, &[&server.url]);

    one_line().assert_says(concat!("Installed deja ", env!("CARGO_PKG_VERSION")));
    // The second run must know the real program for its own, and keep no copy of it.
    one_line().assert_says("Installed deja");
    assert_snapshot!(names(&home).join("\n"), @r"
    .local/bin/deja
    .local/share/bash-completion/completions/deja
    .local/share/fish/vendor_completions.d/deja.fish
    .local/share/man/man1/deja.1
    .local/share/zsh/site-functions/_deja
    ");
    let man_page = fs::read_to_string(home.path(".local/share/man/man1/deja.1")).unwrap();
    assert!(man_page.contains(".TH deja 1") && man_page.contains(".SS \"deja resume\""));

    Claude::new(&home, "s1").user("the migration bug is back");
    shell(&home, "PATH= .local/bin/deja migration", &[]).assert_says("the migration bug is back");

    assert_snapshot!(install(&home, &["--uninstall"]), @r"
    Removed ~/.local/bin/deja
    Your archive is kept: ~/.local/share/deja/archive.sqlite
    It may hold the only copy of sessions that their agents have deleted
    ");
    fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_eq!(home.search(&["migration"]), ["s1"]);
    assert!(names(&home).iter().all(|name| name.contains("/deja/")), "{:?}", names(&home));
}

#[test]
fn it_takes_a_version_and_upgrades_in_place_to_the_latest() {
    let release = Release::of(&["0.9.0", "0.10.0", "0.2.0", "1.0.0-rc.1"]);
    let home = release.user();
    for (arguments, version) in [
        (&["0.2.0"][..], "deja 0.2.0"),
        (&[], "deja 0.10.0"),
        (&["v1.0.0-rc.1"], "deja 1.0.0-rc.1"),
        (&["--version", "0.9.0"], "deja 0.9.0"),
        (&["latest"], "deja 0.10.0"),
    ] {
        install(&home, arguments);
        assert_eq!(version_of(&home, PROGRAM), version);
    }
    assert_eq!(fs::read_dir(home.path(".local/bin")).unwrap().count(), 1);
}

#[test]
fn on_github_a_version_comes_from_its_own_folder() {
    let server = Https::start();
    server.publish("releases/latest/download", &Release::of(&["0.2.0"]).folder());
    server.publish("releases/download/v0.1.0", &Release::of(&["0.1.0"]).folder());
    let mut home = user_of(&server);
    home.set("DEJA_RELEASE_URL", format!("{}/releases/latest/download/", server.url));
    install(&home, &[]);
    assert_eq!(version_of(&home, PROGRAM), "deja 0.2.0");
    install(&home, &["0.1.0"]);
    assert_eq!(version_of(&home, PROGRAM), "deja 0.1.0");
}

#[test]
fn a_bad_or_missing_build_leaves_the_installed_one() {
    let release = Release::of(&["0.1.0"]);
    let mut home = release.user();
    install(&home, &[]);
    let build = release.package(&release.maker.script("deja", &stand_in("0.2.0")));
    let whole = fs::read(&build).unwrap();
    for length in [0, 1, whole.len() / 2, whole.len() - 1] {
        fs::write(&build, &whole[..length]).unwrap();
        assert_refused(&home, &[], ".tar.gz is wrong, so nothing was installed");
    }
    fs::remove_file(&build).unwrap();
    assert_refused(&home, &[], "error: cannot download");
    assert_refused(&home, &["0.3.0"], "has no build of deja 0.3.0 for");

    let runs_only_where_made = "[ -e deja ] && echo deja 0.4.0";
    release.package(&release.maker.script("deja", runs_only_where_made));
    assert_refused(&home, &[], "does not run here, so nothing was installed");

    home.install_agent("uname", "echo SunOS sparc");
    assert_refused(&home, &[], "has no build of deja for sunos-sparc");
}

#[test]
fn it_downloads_only_from_a_server_that_it_can_trust() {
    let (server, release) = (Https::start(), Release::of(&["0.1.0"]));
    server.publish("good", &release.folder());
    server.respond("gone/SHA256SUMS", "404 Not Found", b"");
    let plain = server.url.replace("https:", "http:");
    server.redirect("moved/SHA256SUMS", &format!("{plain}/good/SHA256SUMS"));
    let mut home = user_of(&server);
    for (url, words) in [
        (format!("{plain}/good"), "must start with https:// or file://"),
        (format!("{}/moved", server.url), "Protocol \"http\""),
        (format!("{}/gone", server.url), "404"),
    ] {
        home.set("DEJA_RELEASE_URL", url);
        assert_refused(&home, &[], words);
    }
    home.set("DEJA_RELEASE_URL", format!("{}/good", server.url));
    home.unset("CURL_CA_BUNDLE");
    assert_refused(&home, &[], "certificate");
}

#[test]
fn a_cut_off_installer_does_nothing() {
    let release = Release::of(&["0.1.0", "0.2.0"]);
    let home = release.user();
    install(&home, &["0.1.0"]);
    let before = files(&home);
    let whole = INSTALLER.trim_end().len();
    let line_ends = INSTALLER[..whole].match_indices('\n').map(|(at, _)| at);
    for length in line_ends.chain((0..whole).step_by(101)).chain(whole - 20..whole) {
        assert_eq!(pipe(&home, &INSTALLER[..length], &[]).stdout, "", "cut at {length}");
    }
    assert!(files(&home) == before);
}

#[test]
fn another_program_named_deja_is_kept() {
    let release = Release::of(&["0.1.0"]);
    let home = release.user();
    home.script(PROGRAM, "echo first");
    assert_refused(&home, &["--uninstall"], "is another program, so it was left as it is");
    install(&home, &[]).assert_says("it is kept as ~/.local/bin/deja.previous\n");

    // A link stays a link, and what it leads to is not written.
    fs::remove_file(home.path(PROGRAM)).unwrap();
    std::os::unix::fs::symlink(home.script("go/deja", "echo second"), home.path(PROGRAM)).unwrap();
    install(&home, &[]);
    assert!(home.path(".local/bin/deja.previous-2").is_symlink());
    let programs = [PROGRAM, ".local/bin/deja.previous", "go/deja"];
    assert_eq!(programs.map(|it| version_of(&home, it)), ["deja 0.1.0", "first", "second"]);
    install(&home, &["--uninstall"]).assert_says("it replaced is ~/.local/bin/deja.previous");
}

#[test]
fn any_folder_will_do_and_the_advice_puts_it_on_path() {
    let release = Release::of(&["0.1.0"]);
    for (named, folder) in [
        ("my tools/", "my tools"),
        ("it's \"$HOME\" `id` \\n *", "it's \"$HOME\" `id` \\n *"),
        ("-n", "-n"),
        ("~/büro", "büro"),
    ] {
        let mut home = release.user();
        home.set("DEJA_INSTALL_DIR", named);
        let said = install(&home, &[]).stdout.replace('~', home.root().to_str().unwrap());
        assert_eq!(names(&home), [format!("{folder}/deja")]);
        let advice = said.lines().find(|line| line.contains("export PATH")).unwrap();
        assert_eq!(shell(&home, &format!("{advice}; deja"), &[]).stdout, "deja 0.1.0\n");
        install(&home, &["--uninstall"]);
        assert_eq!(names(&home), NOTHING);
    }
}

#[test]
fn the_advice_fits_the_shell_and_the_path() {
    let release = Release::of(&["0.1.0"]);
    let mut home = release.user();
    home.set("SHELL", "/bin/zsh");
    assert_snapshot!(install(&home, &[]), @r#"
    Installed deja 0.1.0 as ~/.local/bin/deja
    That folder is not on your PATH. To put it there:

      export PATH=~/.local/bin:"$PATH"

    Add that line to ~/.zshrc to make it last
    "#);
    home.set("SHELL", "/usr/bin/fish");
    home.set("PATH", format!("{0}/go:{0}/.local/bin:/usr/bin:/bin", home.root().display()));
    install(&home, &[]).assert_says("Run `deja` to search your history");
    home.script("go/deja", "echo another");
    assert_snapshot!(install(&home, &[]), @r"
    Installed deja 0.1.0 as ~/.local/bin/deja
    Another deja, ~/go/deja, is found first on your PATH. To put this one before it:

      fish_add_path --move ~/.local/bin
    ");
}

#[test]
fn uninstalling_removes_the_service_that_runs_this_program() {
    let mut home = new_user();
    home.install_agent("systemctl", "true");
    home.install_agent("launchctl", "true");
    home.set("DEJA_INSTALL_DIR", "tools");
    install_program(Path::new(env!("CARGO_BIN_EXE_deja")), &home.path("tools/deja"));
    shell(&home, "tools/deja watch --install", &[]).assert_says("Installed and started");
    install(&home, &["--uninstall"]);
    assert_eq!(names(&home), ["bin/launchctl", "bin/systemctl"]);
}

#[test]
fn a_checkout_is_built_from_source_but_a_piped_installer_builds_nothing() {
    let mut home = new_user();
    home.script("built", &stand_in("0.3.0-dev"));
    home.install_agent(
        "cargo",
        r#"echo "cargo $1 $2 $3 $4"; mkdir "$6/bin"; cp built "$6/bin/deja""#,
    );
    home.write("Cargo.toml", "name = \"deja\"\n");
    assert_refused(&home, &[], "set DEJA_RELEASE_URL, or run ./install.sh in a checkout");

    let run = shell(&home, r#""$1/install.sh""#, &[CHECKOUT]);
    run.assert_says("cargo install --locked --path");
    assert_eq!(version_of(&home, PROGRAM), "deja 0.3.0-dev");
}

#[test]
fn slips_are_named() {
    let release = Release::of(&["0.1.0"]);
    let mut home = release.user();
    assert_refused(&home, &["--force"], "cannot make sense of `--force`");
    assert_refused(&home, &["../0.1.0"], "`../0.1.0` is not a version");
    home.write("file", "");
    home.set("DEJA_INSTALL_DIR", "file/bin");
    assert_refused(&home, &[], "cannot write to ~/file/bin");
    install(&home, &["--help"]).assert_says("Usage: install.sh [VERSION]");
    install(&home, &["--uninstall"]).assert_says("deja is not installed in ~/file/bin");
}
