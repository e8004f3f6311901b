//! Writes `~` for a home folder, however a transcript spells it.

use anyhow::Result;
use regex::{Captures, Regex, regex};

/// The home folders of Linux, macOS and Windows that the text names, by their usual places.
pub(super) fn usual_homes(text: &str) -> impl Iterator<Item = &str> {
    let home = regex!(
        r#"(?x) (?: ^ | [\s"'`=(] ) (
            (?i: [a-z]: [\\/]+ | (?:/mnt)? /[a-z]/ ) (?i:Users) [\\/]+
                (?: [\w.-]+ (?: \x20 [\w.-]+ ){1,2} [\\/] | [\w.-]*\w )
          | (?: (?:/var|/usr)? /home | /Users ) / [\w.@-]*\w
          | /root (?: / | $ )
        )"#
    );
    let found = home.captures_iter(text).filter_map(|captures| captures.get(1));
    found.map(|it| it.as_str().trim_end_matches(['/', '\\']))
}

pub(super) struct HomeFolders {
    /// One for each folder, the longest first.
    patterns: Vec<Regex>,
}

impl HomeFolders {
    pub fn new(mut folders: Vec<&str>) -> Result<Self> {
        // A service's home may be `/`, which is the start of every path.
        folders.retain(|folder| !names(folder).all(|name| name.ends_with(':')));
        folders.sort_unstable_by_key(|&folder| (usize::MAX - folder.len(), folder));
        folders.dedup();
        let patterns = folders.into_iter().map(|folder| Regex::new(&pattern(folder)));
        Ok(Self { patterns: patterns.collect::<Result<_, _>>()? })
    }

    pub fn hide(&self, text: &mut String) {
        for pattern in &self.patterns {
            let replace = |found: &Captures| {
                let span = found.get_match().range();
                let (before, after) = (&text[..span.start], &text[span.end..]);
                let is_whole =
                    !continues_before(before, &found[0]) && !continues_after(after, &found[0]);
                if is_whole { "~".to_owned() } else { found[0].to_owned() }
            };
            *text = pattern.replace_all(text, replace).into_owned();
        }
    }
}

fn names(folder: &str) -> impl Iterator<Item = &str> {
    folder.split(['/', '\\']).filter(|name| !name.is_empty())
}

/// Matches `C:\Users\ann` also as JSON, a URL, Git Bash and WSL write it, and as agents name a folder
/// after it: `C--Users-ann`.
fn pattern(folder: &str) -> String {
    let names = Vec::from_iter(names(folder));
    let (drive, names) = match &names[..] {
        [drive, rest @ ..] if drive.len() == 2 && drive.ends_with(':') => (&drive[..1], rest),
        ["mnt", drive, rest @ ..] | [drive, rest @ ..] if drive.len() == 1 && !rest.is_empty() => {
            (*drive, rest)
        }
        names => ("", names),
    };
    let joined = |separator: &str| -> String {
        let escaped = names.iter().map(|name| regex::escape(name).replace(' ', "(?: |%20)"));
        escaped.map(|name| format!("{separator}{name}")).collect()
    };
    let (path, dashed) = (joined(r"(?:/|\\+)"), joined("-"));
    match regex::escape(drive) {
        drive if drive.is_empty() => format!("{path}|{dashed}"),
        drive => format!("(?i)(?:{drive}:|(?:/mnt)?/{drive}){path}|{drive}-{dashed}"),
    }
}

/// As in `example.com/home/ann`. A compiler's flag, as in `-I/home/ann`, is no part of the path.
fn continues_before(before: &str, found: &str) -> bool {
    let word = &before[before.trim_end_matches(|it: char| it.is_ascii_alphanumeric()).len()..];
    let is_flag_or_escape = word.len() == 1 && before[..before.len() - 1].ends_with(['-', '\\']);
    (!word.is_empty() && !is_flag_or_escape)
        || (found.starts_with('-') && !before.ends_with(['/', '\\']))
}

/// As in `/home/anna` and `/home/ann.b`, which are not `/home/ann`.
fn continues_after(after: &str, found: &str) -> bool {
    let is_dashed = !found.contains(['/', '\\']);
    let rest = if is_dashed { after } else { after.strip_prefix(['.', '-']).unwrap_or(after) };
    rest.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hidden(cwd: &str, text: &str) -> String {
        let mut text = text.to_owned();
        HomeFolders::new(usual_homes(cwd).collect()).unwrap().hide(&mut text);
        text
    }

    #[test]
    fn a_home_is_hidden_in_every_spelling() {
        for (cwd, text, expected) in [
            ("/home/ann/shop", "cd /home/ann/shop; ls /home/ann.", "cd ~/shop; ls ~."),
            ("/home/ann", "cc -I/home/ann/x PATH=/home/ann:/home/ann", "cc -I~/x PATH=~:~"),
            ("/Users/ann/shop", "projects/-Users-ann-shop/a.jsonl", "projects/~-shop/a.jsonl"),
            ("/root/shop", "`/root/.ssh`", "`~/.ssh`"),
            (r"C:\Users\Ann\shop", r"c:\users\ann\a C:\\Users\\Ann\\b", r"~\a ~\\b"),
            (r"C:\Users\Ann\shop", "C:/Users/Ann/a /c/Users/Ann/b /mnt/c/Users/Ann", "~/a ~/b ~"),
            (r"C:\Users\Ann Lee\shop", r"C:\Users\Ann Lee\a C:/Users/Ann%20Lee/b", r"~\a ~/b"),
            ("/mnt/c/Users/ann/shop", r"C:\Users\ann\a", r"~\a"),
        ] {
            assert_eq!(hidden(cwd, text), expected);
        }
    }

    #[test]
    fn other_paths_and_words_stay() {
        let text = "/home/anna /home/ann.b /home/ann-marie example.com/home/ann /srv/home/ann";
        assert_eq!(hidden("/home/ann", text), text);
        assert_eq!(hidden("/root", "git log --root, src/root"), "git log --root, src/root");
    }
}
