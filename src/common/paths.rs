//! Decides when two paths name the same place. Sessions travel between machines, so a path is judged by
//! how it is written, and not by the system that deja runs on.

use std::borrow::Cow;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

/// Where macOS keeps users' files. Its disks ignore letter case unless they were formatted otherwise.
const MACOS_FOLDERS: [&str; 2] = ["/users/", "/volumes/"];
/// The servers under which Windows shows the files of WSL.
const WSL_SERVERS: [&str; 2] = ["wsl$", "wsl.localhost"];

/// Whether it starts with a drive, as in `D:\shop`, or is a network path.
pub fn is_windows_path(path: &str) -> bool {
    matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..])
}

/// Whether it is a full path on some system.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || is_windows_path(path)
}

/// Elsewhere a backslash can be part of a name, so only a Windows path is changed. Its length stays.
pub fn with_slashes(path: &str) -> Cow<'_, str> {
    if is_windows_path(path) { path.replace('\\', "/").into() } else { path.into() }
}

/// Without the `\\?\` that Windows puts before a canonical path, which agents and shells do not expect.
pub fn without_verbatim_prefix(path: &str) -> Cow<'_, str> {
    match path.strip_prefix(r"\\?\") {
        Some(rest) if is_windows_path(rest) => rest.into(),
        Some(rest) if let Some(share) = rest.strip_prefix(r"UNC\") => format!(r"\\{share}").into(),
        _ => path.into(),
    }
}

/// `C:/shop` for `/c/shop`, which is how Git Bash writes it.
pub fn from_git_bash(path: &str) -> Option<String> {
    let rest = path.strip_prefix('/')?;
    let (drive, rest) = rest.split_once('/').unwrap_or((rest, ""));
    is_letter(drive).then(|| format!("{}:/{rest}", drive.to_ascii_uppercase()))
}

/// Whether it is on a disk of Windows or macOS, where one file can be written in several ways.
pub fn has_other_spellings(path: &str) -> bool {
    let starts_with = |it: &str| path.get(..it.len()).is_some_and(|s| s.eq_ignore_ascii_case(it));
    is_windows_path(path)
        || path.starts_with("//")
        || MACOS_FOLDERS.into_iter().any(starts_with)
        || matches!(path.strip_prefix("/mnt/"), Some(rest) if rest.split('/').take(1).all(is_letter))
}

/// A text that is equal for all sure spellings of a path: `c:/shop` for `C:\Shop\` and `/mnt/c/shop`.
/// It has no final slash, so the root is empty.
pub fn comparable(path: &str) -> String {
    let names = names(path, is_windows_path(path));
    let start = if path.starts_with(['/', '\\']) { "/" } else { "" };
    match &names[..] {
        _ if !has_other_spellings(path) => joined(start, &names),
        [server, _, rest @ ..] if WSL_SERVERS.contains(&&*folded(server)) => joined("/", rest),
        ["mnt", drive, rest @ ..] if is_letter(drive) => folded(&on_drive(drive, rest)),
        [drive, rest @ ..] if is_drive(drive) => folded(&on_drive(drive, rest)),
        _ => folded(&joined(start, &names)),
    }
}

/// Like [`comparable`], but also equal for what only may be the same place: any letter case on any
/// system, and `/c/shop`. It is for privacy rules, where a match too many does less harm than one too few.
pub fn loosely_comparable(path: &str) -> String {
    let path = folded(path);
    let names = names(&path, is_windows_path(&path) || path.contains('\\'));
    let mut names = &names[..];
    loop {
        names = match names {
            [server, _, rest @ ..] if WSL_SERVERS.contains(server) => rest,
            // Other ways to the same folders on macOS.
            ["system", "volumes", "data", rest @ ..] => rest,
            ["private", "tmp" | "var" | "etc", ..] => &names[1..],
            ["mnt" | "cygdrive", drive, rest @ ..] | [drive, rest @ ..]
                if is_letter(drive) || is_drive(drive) =>
            {
                return on_drive(drive, rest);
            }
            ["localhost" | "127.0.0.1", share, rest @ ..]
                if share.strip_suffix('$').is_some_and(is_letter) =>
            {
                return on_drive(share, rest);
            }
            _ => return joined("/", names),
        };
    }
}

/// In one letter case and one Unicode form. macOS may store `é` as `e` and an accent.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // By way of upper case, since some letters have two lower ones, such as `σ` and `ς`.
    text.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}

pub fn is_same(one: &Path, other: &Path) -> bool {
    one == other || comparable_pair(one, other).is_some_and(|(one, other)| one == other)
}

/// Whether `path` is `folder` or lies beneath it.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    path.starts_with(folder)
        || comparable_pair(path, folder)
            .is_some_and(|(path, folder)| Path::new(&path).starts_with(folder))
}

/// Whether the last names of `path` are those of `ending`.
pub fn ends_with(path: &Path, ending: &Path) -> bool {
    path.ends_with(ending)
        || path.to_str().filter(|path| has_other_spellings(path)).is_some_and(|path| {
            let ending = folded(&ending.to_string_lossy()).replace('\\', "/");
            Path::new(&comparable(path)).ends_with(ending)
        })
}

/// `None` if comparing them as they are tells all, which spares Linux the work.
fn comparable_pair(one: &Path, other: &Path) -> Option<(String, String)> {
    let (one, other) = (one.to_str()?, other.to_str()?);
    (has_other_spellings(one) || has_other_spellings(other))
        .then(|| (comparable(one), comparable(other)))
}

/// The names in a path, with `.` and `..` worked out, and without a prefix such as `\\?\UNC\`.
fn names(path: &str, is_windows: bool) -> Vec<&str> {
    let mut names: Vec<&str> = Vec::new();
    let mut parts = path.split(|letter| letter == '/' || (is_windows && letter == '\\')).peekable();
    if matches!(path.as_bytes(), [b'/' | b'\\', b'/' | b'\\', b'?' | b'.', b'/' | b'\\', ..]) {
        parts.nth(2);
        parts.next_if(|part| part.eq_ignore_ascii_case("unc"));
    }
    for part in parts {
        // Windows drops dots and spaces from the end of a name.
        let name = if is_windows { part.trim_end_matches(['.', ' ']) } else { part };
        match part {
            ".." => drop(names.pop_if(|last| !is_drive(last))),
            _ if name.is_empty() || name == "." => {}
            _ => names.push(name),
        }
    }
    names
}

fn joined(start: &str, names: &[&str]) -> String {
    if names.is_empty() { String::new() } else { format!("{start}{}", names.join("/")) }
}

/// `drive` starts with the drive's letter.
fn on_drive(drive: &str, names: &[&str]) -> String {
    format!("{}:{}", &drive[..1], joined("/", names))
}

fn is_letter(name: &str) -> bool {
    matches!(name.as_bytes(), [letter] if letter.is_ascii_alphabetic())
}

fn is_drive(name: &str) -> bool {
    name.strip_suffix(':').is_some_and(is_letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_place_are_the_same() {
        for (one, other) in [
            (r"C:\Work\Shop", "c:/work/shop/"),
            (r"\\?\C:\work\shop", r"C:\work\.\x\..\shop."),
            (r"\\?\UNC\Server\share\shop", "//server/share/Shop"),
            (r"C:\..\shop", "/mnt/c/Shop"),
            (r"\\wsl.localhost\Ubuntu\home\dana\Shop", "/home/dana/Shop"),
            ("/Users/dana/Caf\u{e9}", "/users/Dana/cafe\u{301}"),
        ] {
            assert!(is_same(Path::new(one), Path::new(other)), "{one} {other}");
        }
    }

    #[test]
    fn other_places_stay_apart() {
        for (one, other) in [
            ("/work/Shop", "/work/shop"),
            ("/mnt/data/Shop", "/mnt/data/shop"),
            (r"C:\shop", r"D:\shop"),
            (r"C:\shop", "/c/shop"),
            (r"C:\shop2", r"C:\shop"),
            (r"\\wsl$\Ubuntu\home\Shop", "/home/shop"),
        ] {
            assert!(!is_within(Path::new(one), Path::new(other)), "{one} {other}");
        }
    }

    #[test]
    fn a_verbatim_prefix_is_dropped_only_where_a_plain_path_exists() {
        assert_eq!(without_verbatim_prefix(r"\\?\C:\shop"), r"C:\shop");
        assert_eq!(without_verbatim_prefix(r"\\?\UNC\server\shop"), r"\\server\shop");
        assert_eq!(without_verbatim_prefix(r"\\?\Volume{1}\shop"), r"\\?\Volume{1}\shop");
    }
}
