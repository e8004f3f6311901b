//! What is different on Windows: its folders, files that are open elsewhere, `.cmd` shims, and the
//! watcher's start at login.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Background, Claude, Hermes, Home, NOTHING, Remains, eventually, own_files};

const DEJA: &str = env!("CARGO_BIN_EXE_deja");
const LOGIN_SCRIPT: &str = ".config/Microsoft/Windows/Start Menu/Programs/Startup/deja-watch.cmd";

/// Like the shims that npm writes, it hands `%*` to a real program. That records its arguments.
fn install_shim(home: &mut Home, agent: &str) {
    let this = std::env::current_exe().unwrap();
    let test = "windows::agent_process --exact --ignored";
    home.install_agent(agent, &format!("\"{}\" {test} -- %* >nul", this.display()));
    home.set("AGENT_RECORD", home.path("record.json"));
}

#[test]
#[ignore = "not a test: the program behind `install_shim`"]
fn agent_process() {
    let Some(file) = std::env::var_os("AGENT_RECORD") else { return };
    let record = json!({
        "arguments": Vec::from_iter(std::env::args().skip_while(|word| word != "--").skip(1)),
        "folder": std::env::current_dir().unwrap(),
        "config": std::env::var("CLAUDE_CONFIG_DIR").ok(),
    });
    fs::write(file, record.to_string()).unwrap();
}

fn record(home: &Home) -> Value {
    serde_json::from_slice(&fs::read(home.path("record.json")).unwrap()).unwrap()
}

#[test]
fn with_only_a_profile_deja_reads_from_it_and_writes_to_local_app_data() {
    let mut home = Home::new();
    for name in ["HOME", "APPDATA", "LOCALAPPDATA", "XDG_CACHE_HOME", "XDG_DATA_HOME"] {
        home.unset(name);
    }
    Claude::new(&home, "s1").cwd(r"C:\work\shop").user("walrus");
    assert_eq!(home.search(&["walrus"]), ["s1"]);
    assert_eq!(home.session("s1")["project"], "shop");
    let resume = home.deja(&["resume", "s1"]).output().unwrap().stdout;
    assert_eq!(resume, b"cd -LiteralPath C:\\work\\shop -ErrorAction Stop; claude --resume s1\n");
    assert!(home.path("AppData/Local/deja/data/archive.sqlite").exists());
}

#[test]
fn a_store_that_its_writer_holds_open_is_read_as_it_grows() {
    let home = Home::new();
    let path = Claude::new(&home, "s1").user("walrus").path();
    let line =
        fs::read_to_string(&path).unwrap().replace("walrus", "penguin").replace("s1-0", "s1-1");
    let mut transcript = File::options().append(true).open(&path).unwrap();
    let hermes = Hermes::new(&home);
    hermes.session("s2").say("s2", "user", "narwhal");
    assert_eq!([home.search(&["walrus"]), home.search(&["narwhal"])], [["s1"], ["s2"]]);

    transcript.write_all(line.as_bytes()).unwrap();
    hermes.say("s2", "user", "puffin");
    let before = home.fingerprint();
    assert_eq!([home.search(&["penguin"]), home.search(&["puffin"])], [["s1"], ["s2"]]);
    assert_eq!(home.fingerprint(), before);
}

#[test]
fn a_file_that_its_writer_does_not_share_is_not_taken_for_deleted_and_is_read_later() {
    use std::os::windows::fs::OpenOptionsExt;
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("walrus");
    home.ok(&["index"]);
    session.user("penguin");
    let exclusive = File::options().append(true).share_mode(0).open(session.path()).unwrap();
    home.run(&["penguin"]).assert_says("s1.jsonl");
    assert_eq!(home.deleted(), NOTHING);
    drop(exclusive);
    assert_eq!(home.search(&["penguin"]), ["s1"]);
}

#[test]
fn forget_erases_while_another_deja_has_the_files_open() {
    let home = Home::new();
    let session = Claude::new(&home, "s1").user("walrus");
    Claude::new(&home, "s2").user("penguin");
    home.ok(&["index"]);
    fs::remove_file(session.path()).unwrap();
    let site = crate::support::Site::start(&home);
    assert_eq!(site.titles("/sessions?q=penguin"), ["penguin"]);
    home.ok(&["forget", "s1", "--yes"]);
    assert_eq!(site.titles("/sessions?q=penguin"), ["penguin"]);
    assert!(own_files(&home).any(|file| file.extension().is_some_and(|it| it == "segment")));
    drop(site);
    Remains::of(&home).assert_none("walrus");
}

#[test]
fn a_shim_gets_each_argument_as_it_is_in_the_sessions_folder() {
    let mut home = Home::new();
    install_shim(&mut home, "claude");
    let folder = home.path("it's a & b");
    fs::create_dir(&folder).unwrap();
    Claude::new(&home, "s1").cwd(&folder).user("hello");
    let awkward = "a & echo x> injected | (b) ^c";
    home.ok(&["resume", "s1", "--exec", "--", "-p", awkward]);
    assert_eq!(record(&home)["arguments"], json!(["--resume", "s1", "-p", awkward]));
    assert_eq!(record(&home)["folder"], json!(folder));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn deja_stands_for_the_agent_until_it_ends_and_exits_with_its_code() {
    let mut home = Home::new();
    home.install_agent("claude", "echo up> started\nset /p answer=\nexit 7");
    Claude::new(&home, "s1").cwd(home.root()).user("hello");
    let mut deja = home.deja(&["resume", "s1", "--exec"]);
    let mut deja = Background(deja.stdin(Stdio::piped()).spawn().unwrap());
    eventually("the agent starts", || home.path("started").exists());
    home.run(&["resume", "s1"]).assert_says("already running");
    assert_eq!(deja.0.wait().unwrap().code(), Some(7));
    home.ok(&["resume", "s1"]);
}

#[test]
fn a_shim_gets_a_handoff_through_a_file_that_a_forget_removes() {
    let mut home = Home::new();
    install_shim(&mut home, "codex");
    Claude::new(&home, "s1").cwd(home.root()).user("walrus\nmigration").title("Pool");
    home.ok(&["handoff", "s1", "--to", "codex", "--exec"]);
    let file = own_files(&home).find(|it| it.to_string_lossy().ends_with(".prompt.md")).unwrap();
    assert!(fs::read_to_string(&file).unwrap().contains("> walrus\n> migration"));
    let prompt = record(&home)["arguments"][0].take();
    assert!(prompt.as_str().unwrap().contains(file.to_str().unwrap()), "{prompt}");
    home.ok(&["forget", "s1"]);
    assert!(!file.exists());
}

#[test]
fn the_terminal_setting_starts_the_agent_with_its_variables() {
    let mut home = Home::new();
    install_shim(&mut home, "claude");
    Claude::in_folder(&home, "second/projects/p", "s1").cwd(home.root()).user("hello");
    home.set("CLAUDE_CONFIG_DIR", home.path("second"));
    home.ok(&["index"]);
    home.unset("CLAUDE_CONFIG_DIR");
    home.write(".config/deja/deja.toml", "terminal = '{command}'");
    home.ok(&["resume", "s1", "--terminal"]);
    eventually("the agent starts", || {
        fs::metadata(home.path("record.json")).is_ok_and(|it| it.len() > 0)
    });
    assert_eq!(record(&home)["arguments"], json!(["--resume", "s1"]));
    assert_eq!(record(&home)["config"], json!(home.path("second")));
}

#[test]
fn an_agent_is_given_a_command_that_starts_this_deja() {
    let mut home = Home::new();
    install_shim(&mut home, "codex");
    home.set("DEJA_DATA_DIR", home.path("my data"));
    home.ok(&["install", "codex"]);
    let words: Vec<String> = serde_json::from_value(record(&home)["arguments"].take()).unwrap();
    let [_, _, _, _, program, arguments @ .., _mcp] = &words[..] else { panic!("{words:?}") };
    assert_eq!(fs::canonicalize(program).unwrap(), fs::canonicalize(DEJA).unwrap());
    home.unset("DEJA_DATA_DIR");
    assert!(home.program(program).args(arguments).arg("index").output().unwrap().status.success());
    assert!(home.path("my data/archive.sqlite").exists());
}

/// Stops the watcher even if the test fails.
struct Installed<'a>(&'a Home);

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        self.0.run(&["watch", "--uninstall"]);
    }
}

#[test]
fn install_starts_a_watcher_with_this_shells_variables_and_uninstall_stops_it() {
    let mut home = Home::new();
    home.set("DEJA_DATA_DIR", home.path("100% a & b"));
    let is_watching = || home.json(&["doctor"])["watching"] == true;
    let _installed = Installed(&home);
    home.ok(&["watch", "--install"]).assert_says("Installed and started");
    eventually("the watcher runs", is_watching);
    home.ok(&["watch", "--uninstall"]).assert_says("Removed");
    eventually("the watcher has stopped", || !is_watching());
    assert!(!home.path(LOGIN_SCRIPT).exists());

    // At login, the script gets none of the shell's variables.
    home.ok(&["watch", "--install"]);
    let script = fs::read(home.path(LOGIN_SCRIPT)).unwrap();
    home.ok(&["watch", "--uninstall"]);
    let mut login = home.program(home.write(LOGIN_SCRIPT, script));
    assert!(login.env_remove("DEJA_DATA_DIR").output().unwrap().status.success());
    eventually("the watcher runs after a login", is_watching);
}
