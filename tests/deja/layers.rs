//! The structure that `docs/architecture.md` describes, checked on the source.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each Rust file below the folder, by its path from there, without its comments.
fn sources(folder: &str) -> Vec<(String, String)> {
    let entries = WalkDir::new(Path::new(ROOT).join(folder)).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"));
    let sources = Vec::from_iter(files.map(|entry| {
        let text = fs::read_to_string(entry.path()).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        (
            entry.relative_path().to_string_lossy().replace('\\', "/"),
            Vec::from_iter(code).join("\n"),
        )
    }));
    assert!(!sources.is_empty());
    sources
}

fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it.get(1).unwrap().as_str()).collect()
}

/// The modules of `parent` that the code names, as in `parent::a::X` or `parent::{a, b}`.
fn used_modules<'a>(parent: &str, code: &'a str) -> impl Iterator<Item = &'a str> {
    let lists = captures(&format!(r"\b{parent}::(\w+|\{{[^}}]*)"), code);
    lists.into_iter().flat_map(|list| list.trim_start_matches('{').split(", "))
}

#[test]
fn a_module_uses_only_those_above_it() {
    let lib = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    let order = captures(r"(?m)^mod (\w+);", &lib);
    let rank = |module: &str| order.iter().position(|it| *it == module).expect(module);
    for (file, code) in sources("src") {
        let Some((module, _)) = file.split_once('/') else { continue };
        for used in used_modules("crate", &code) {
            assert!(rank(used) <= rank(module), "{file} uses {used}");
        }
    }
}

#[test]
fn no_front_but_the_command_line_uses_another() {
    for (file, code) in sources("src/front").iter().filter(|(file, _)| !file.starts_with("cli/")) {
        for used in used_modules("crate::front", code) {
            assert!(file.starts_with(used), "{file} uses {used}");
        }
    }
}

#[test]
fn each_library_stays_in_its_own_folder() {
    let homes = [
        ("rusqlite", "archive/"),
        ("postgres", "sync/hub.rs"),
        ("rten", "meaning/model.rs"),
        ("ureq", "meaning/download.rs"),
    ];
    for (file, code) in sources("src") {
        for (library, home) in homes {
            let is_used = !captures(&format!(r"\b({library})::"), &code).is_empty();
            assert!(!is_used || file.starts_with(home), "{file} uses {library}");
        }
    }
}

#[test]
fn only_the_platform_crate_depends_on_the_system() {
    for (file, code) in ["src", "adapters/src", "crates/postgres/src"].into_iter().flat_map(sources)
    {
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert_eq!(
            captures(r"(os::unix|signal::unix|os::windows|rustix::|windows_sys::|/proc/)", code),
            [""; 0],
            "{file}"
        );
    }
}
