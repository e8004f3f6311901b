//! Quoting for PowerShell. It uses only what Windows' own version, 5.1, has too: so no `&&`.

use deja_adapters::Launch;

use super::is_unprintable;

/// PowerShell takes typographic quotes for plain ones, so they too would end a string.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
const DOUBLE_QUOTES: [char; 4] = ['"', '\u{201c}', '\u{201d}', '\u{201e}'];

pub(super) fn quote(word: &str) -> String {
    if is_plain(word) {
        word.to_owned()
    } else if word.contains(is_unprintable) {
        escaped(word)
    } else {
        literal(word)
    }
}

fn is_plain(word: &str) -> bool {
    let has_only =
        |marks: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    match word.chars().next() {
        None => false,
        // An option is split at `.` or `:`, and a bare `--` never reaches an agent that is a script.
        Some('-') => {
            has_only("-_") && word.trim_start_matches('-').starts_with(char::is_alphabetic)
        }
        // A script would get `1e3` or `0x10` as the number that it stands for. A UUID is no number.
        Some('0'..='9' | '.') => has_only("-") && word.matches('-').count() > 1,
        Some(_) => has_only(r"-_./\:"),
    }
}

/// In single quotes, where a quote is doubled and nothing else has a meaning.
fn literal(word: &str) -> String {
    let doubled =
        |letter| std::iter::repeat_n(letter, 1 + usize::from(SINGLE_QUOTES.contains(&letter)));
    format!("'{}'", String::from_iter(word.chars().flat_map(doubled)))
}

/// In double quotes, with the characters that a terminal would act on spelt out.
fn escaped(word: &str) -> String {
    let escape = |letter: char| match letter {
        _ if is_unprintable(letter) => format!("$([char]{:#x})", u32::from(letter)),
        _ if matches!(letter, '$' | '`') || DOUBLE_QUOTES.contains(&letter) => format!("`{letter}"),
        _ => letter.to_string(),
    };
    format!("\"{}\"", String::from_iter(word.chars().map(escape)))
}

/// Outside a command's arguments, a bare word would be run.
fn string(word: &str) -> String {
    if is_plain(word) { literal(word) } else { quote(word) }
}

pub(super) fn command_line(launch: &Launch, folder: Option<&str>) -> String {
    let mut line = Vec::from_iter(launch.argv.iter().map(|word| quote(word))).join(" ");
    if line.starts_with(['\'', '"']) {
        line.insert_str(0, "& ");
    }
    if !launch.env.is_empty() {
        // A variable cannot be set for one command alone, so the old values are put back afterwards.
        let names =
            Vec::from_iter(launch.env.iter().map(|(name, _)| format!("$env:{name}"))).join(", ");
        let values = Vec::from_iter(launch.env.iter().map(|(_, value)| string(value))).join(", ");
        line = format!(
            "$before = {names}; try {{ {names} = {values}; {line} }} finally {{ {names} = $before }}"
        );
    }
    match folder {
        // Without `-LiteralPath`, brackets are a pattern. Without `Stop`, the agent would start in the wrong folder.
        Some(folder) => format!("cd -LiteralPath {} -ErrorAction Stop; {line}", quote(folder)),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        for (word, quoted) in [
            (r"C:\work\shop", r"C:\work\shop"),
            ("--resume", "--resume"),
            ("3f2a9c1e-0000-4000", "3f2a9c1e-0000-4000"),
            ("", "''"),
            ("--", "'--'"),
            ("-a.b", "'-a.b'"),
            ("1e3", "'1e3'"),
            ("a,b", "'a,b'"),
            ("@args", "'@args'"),
            ("$(calc); `n", "'$(calc); `n'"),
            ("it's \u{2019}; calc", "'it''s \u{2019}\u{2019}; calc'"),
            ("a\n$b\u{201d}`", "\"a$([char]0xa)`$b`\u{201d}``\""),
        ] {
            assert_eq!(quote(word), quoted);
        }
    }

    #[test]
    fn a_command_gets_its_folder_and_variables() {
        let argv = [r"C:\Program Files\codex.exe", "resume"].map(str::to_owned).into();
        let launch = Launch { argv, env: vec![("CODEX_HOME", r"D:\codex".into())] };
        assert_eq!(
            command_line(&launch, Some(r"D:\[id]")),
            concat!(
                r"cd -LiteralPath 'D:\[id]' -ErrorAction Stop; $before = $env:CODEX_HOME; ",
                r"try { $env:CODEX_HOME = 'D:\codex'; & 'C:\Program Files\codex.exe' resume } ",
                "finally { $env:CODEX_HOME = $before }"
            )
        );
    }
}
