//! Quoting for `sh`, Bash and Zsh.

use std::fmt::Write;

use deja_adapters::Launch;

use super::is_unprintable;

/// One word. Characters that a terminal would act on are spelt out for `printf`.
pub(super) fn quote(word: &str) -> String {
    if let Ok(quoted) = shlex::try_quote(word)
        && !word.contains(is_unprintable)
    {
        return quoted.into_owned();
    }
    // Command substitution would drop a final line break.
    if let Some(start) = word.strip_suffix('\n') {
        return format!("{}'\n'", quote(start));
    }
    let mut format = String::new();
    for byte in word.bytes() {
        match byte {
            b'/' | b'.' | b'_' | b' ' => format.push(char::from(byte)),
            _ if byte.is_ascii_alphanumeric() => format.push(char::from(byte)),
            _ => write!(format, "\\{byte:03o}").expect("writing to a string"),
        }
    }
    format!("\"$(printf '{format}')\"")
}

pub(super) fn command_line(launch: &Launch, folder: Option<&str>) -> String {
    let change_folder = folder.map(|folder| format!("cd {} &&", quote(folder)));
    let variables = launch.env.iter().map(|(name, value)| format!("{name}={}", quote(value)));
    let words = launch.argv.iter().map(|word| quote(word));
    change_folder.into_iter().chain(variables).chain(words).collect::<Vec<_>>().join(" ")
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_what_was_quoted() {
        for word in
            ["plain", "two words", "it's \"$HOME\" `id`", "a\nb", "\u{1b}[2J%s\\", "\u{202e}é", ""]
        {
            let quoted = quote(word);
            assert!(!quoted.contains(is_unprintable), "{quoted}");
            let script = format!("printf %s {quoted}");
            assert_eq!(
                Command::new("sh").args(["-c", &script]).output().unwrap().stdout,
                word.as_bytes()
            );
        }
    }
}
