//! Picks the line of a log that states the error, and the words of it that stay the same from run to run.

use super::is_among;
use crate::index;

/// What starts or ends the label of a line that states an error: `error[E0599]:`, `KeyError:`.
const LABELS: [&str; 8] =
    ["error:", "error[", "error ts", "error cs", "exception:", "fatal:", "panic:", "panicked at"];
const TROUBLE: [&str; 12] = [
    "error",
    "err!",
    "fail",
    "cannot",
    "can't",
    "could not",
    "unable to",
    "not found",
    "no such",
    "denied",
    "refused",
    "timed out",
];
/// Lines that follow from any error, and tell nothing of this one.
const CONSEQUENCES: [&str; 8] = [
    "aborting due to",
    "could not compile",
    "test failed, to rerun",
    "make: ***",
    "exit code",
    "exit status",
    "complete log of this run",
    "build failed",
];
/// How test runners and build tools start or sum up a failure.
const FAILURE_STARTS: [&str; 6] =
    ["FAIL", "--- FAIL", "test result: FAILED", "npm ERR!", "npm error", "make: ***"];
const FAILURE_ENDS: [&str; 2] = ["command not found", "task failed"];
/// Loggers and terminals add these before a message, and people leave them out.
const LEVELS: &str = "e err error fatal uncaught warn warning";
const EXTENSIONS: &str =
    "c cc cjs cpp cs css go h hpp html java js json jsx kt lock log md mdx mjs mod php ps1 py
    rb rs scala sh sql swift tmp toml ts tsx txt vue xml yaml yml";
/// Only the start of a line is looked for.
const LONGEST_LINE: usize = 4096;
const MOST_WORDS: usize = 24;
const FEWEST_WORDS: usize = 2;
const FEWEST_GENERAL_WORDS: usize = 3;

pub(super) struct ErrorLine {
    pub text: String,
    /// Its stable words, split wherever a path, number or address stood.
    pub runs: Vec<Vec<String>>,
}

impl ErrorLine {
    /// `None` if the text is nothing but paths, numbers and punctuation.
    pub fn pick(text: &str) -> Option<Self> {
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
        let mut ranked: Vec<(u8, &str)> = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            // Rust gives the place of a panic, and its message below.
            let message = lines
                .get(index + 1)
                .filter(|_| line.contains("panicked at") && line.ends_with(':'));
            ranked.push((rank(line), message.unwrap_or(line)));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let candidates = || ranked.iter().map(|(_, line)| Self::new(line));
        let specific = candidates().find(|it| it.word_count() >= FEWEST_WORDS);
        specific.or_else(|| candidates().find(|it| it.word_count() > 0))
    }

    fn new(line: &str) -> Self {
        let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
        let mut words = stable_words(line);
        let is_level = |word: &Option<String>| word.as_ref().is_none_or(|it| is_among(it, LEVELS));
        let levels = words.iter().take_while(|word| is_level(word)).count();
        if words[levels..].iter().flatten().count() >= FEWEST_WORDS {
            words.drain(..levels);
        }
        let mut kept = 0;
        words.retain(|word| {
            kept += usize::from(word.is_some());
            kept <= MOST_WORDS
        });
        let runs = words.split(Option::is_none).filter(|run| !run.is_empty());
        let runs: Vec<Vec<String>> =
            runs.map(|run| run.iter().flatten().cloned().collect()).collect();
        Self { text: line.to_owned(), runs }
    }

    /// The same error about any other name, if it has one and says enough without it. A name stands
    /// in quotes, is in camel case, or is all that follows the last colon.
    pub fn without_names(&self) -> Option<Self> {
        let name = regex::regex!(
            r#"(?-u:\B)(?:'[^']*'|"[^"]*"|`[^`]*`|‘[^’]*’)|(?-u:\b[a-z]+[A-Z]\w*|: \w+$)"#
        );
        // A number stands for whatever varies.
        let general =
            Self { text: self.text.clone(), ..Self::new(&name.replace_all(&self.text, " 0 ")) };
        (FEWEST_GENERAL_WORDS..self.word_count()).contains(&general.word_count()).then_some(general)
    }

    /// The line of the output that states this error.
    pub fn find_in<'a>(&self, output: &'a str) -> Option<&'a str> {
        let longest = self.runs.iter().flatten().max_by_key(|word| word.len())?;
        // Splitting every line into words would be most of the cost.
        let may_hold =
            |line: &&str| !line.is_ascii() || line.to_ascii_lowercase().contains(longest);
        output.lines().filter(may_hold).map(str::trim).find(|line| self.is_stated_by(line))
    }

    /// Between two runs anything may stand: what was a path here may be a plain name there.
    fn is_stated_by(&self, line: &str) -> bool {
        let words: Vec<String> = stable_words(line).into_iter().flatten().collect();
        let rest = self.runs.iter().try_fold(&words[..], |rest, run| {
            let start = rest.windows(run.len()).position(|window| window == run)?;
            Some(&rest[start + run.len()..])
        });
        rest.is_some()
    }

    fn word_count(&self) -> usize {
        self.runs.iter().map(Vec::len).sum()
    }
}

/// Whether a command's output shows that it failed.
pub(super) fn reports_failure(output: &str) -> bool {
    output.lines().map(without_task_label).any(|line| {
        let label = line.split_inclusive(char::is_whitespace).take(3).collect::<String>();
        let is_count = |pair: &[&str]| {
            pair[0].parse::<u32>().is_ok_and(|count| count > 0)
                && ["failed", "error"].iter().any(|it| pair[1].starts_with(it))
        };
        // Without the colons of a module's path, as in `error::tests`.
        (!line.starts_with([' ', '\t', '+', '-']) && has_any(&label.replace("::", ""), &LABELS))
            || FAILURE_STARTS.iter().any(|start| line.trim_start().starts_with(start))
            || FAILURE_ENDS.iter().any(|end| line.ends_with(end))
            || ((line.contains(" failed") || line.contains(" error"))
                && Vec::from_iter(line.split(' ')).windows(2).any(is_count))
    })
}

/// Whether the line says what went wrong, and not only that something did.
pub(super) fn states_cause(line: &str) -> bool {
    rank(line) <= 1
}

/// Without the `[lint] ` that a task runner puts before each line.
pub(super) fn without_task_label(line: &str) -> &str {
    let labelled = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    labelled.filter(|(label, _)| !label.contains(' ')).map_or(line, |(_, rest)| rest)
}

/// The names of the files that the line mentions, without their folders.
pub(super) fn files_in(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_alphanumeric() && !"._-".contains(letter))
        .map(|piece| piece.trim_end_matches('.'))
        .filter(|piece| has_extension(piece))
}

/// Whether it points into a file, as `pool.rs:12` and `"pool.py", line 12` do.
pub(super) fn has_source_position(line: &str) -> bool {
    regex::regex!(r#"\.[a-z]+(?:[:(]|", line )[0-9]"#).is_match(line)
        && files_in(line).next().is_some()
}

fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, EXTENSIONS))
}

/// The lower, the likelier that the line states the cause.
fn rank(line: &str) -> u8 {
    // A traceback quotes source code too.
    let is_code = line.starts_with("except ") || line.starts_with("raise ");
    match line {
        _ if is_code || line.starts_with("Traceback") => 4,
        _ if has_any(line, &CONSEQUENCES) => 2,
        _ if has_any(line, &LABELS) => 0,
        _ if has_any(line, &TROUBLE) => 1,
        _ => 3,
    }
}

fn has_any(line: &str, signs: &[&str]) -> bool {
    let line = line.to_ascii_lowercase();
    signs.iter().any(|sign| line.contains(sign))
}

/// The line's words, with `None` for each that varies.
fn stable_words(line: &str) -> Vec<Option<String>> {
    let parts =
        |letter: char| letter.is_whitespace() || "\"'`‘’“”()[]{}<>,;=，：、。".contains(letter);
    let mut words = Vec::new();
    for piece in line.split(parts) {
        if varies(piece.trim_matches(['.', ':'])) {
            words.push(None);
        } else {
            let is_stable = |word: &String| !word.starts_with(|first: char| first.is_ascii_digit());
            words.extend(index::phrase(piece).into_iter().map(|word| Some(word).filter(is_stable)));
        }
    }
    words
}

fn varies(piece: &str) -> bool {
    let starts_with_digit = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    let is_path = piece.contains(['/', '\\']) || has_extension(piece);
    let has_line_or_port = piece.split(':').skip(1).any(starts_with_digit);
    let is_version = piece.strip_prefix('v').is_some_and(starts_with_digit);
    // Longer than a code such as E0599.
    let is_hash = piece.len() >= 7
        && piece.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && piece.bytes().any(|byte| byte.is_ascii_digit());
    starts_with_digit(piece) || is_path || has_line_or_port || is_version || is_hash
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn words(error: &str) -> String {
        ErrorLine::pick(error).unwrap().runs.concat().join(" ")
    }

    #[test]
    fn paths_numbers_and_addresses_are_left_out_and_codes_kept() {
        assert_eq!(words("Error: connect ECONNREFUSED db.internal:5432"), "connect econnrefused");
        assert_eq!(words("app.ts(3,7): error TS2304: no 'x' after 12ms"), "ts2304 no x after");
        assert_eq!(
            words("segfault at 0x7ffe12 in C:\\bin\\a.exe, job ab12cd34"),
            "segfault at in job"
        );
        assert!(ErrorLine::pick("/tmp/x 42 --").is_none());
    }

    #[test]
    fn the_cause_is_picked_from_a_whole_log() {
        let python = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    raise KeyError(name)\nKeyError: 'port'";
        assert_eq!(words(python), "key error port");
        let cargo =
            "Compiling thiserror\nerror[E0308]: mismatched types\nerror: could not compile `a`";
        assert_eq!(words(cargo), "e0308 mismatched types");
        assert_eq!(words("thread 'main' panicked at a.rs:1:2:\npool is closed"), "pool is closed");
    }

    #[test]
    fn a_failure_is_told_from_talk_of_errors() {
        for failed in [
            "error: no such table",
            "== 1 failed, 3 passed ==",
            "a.c:1:2: error: x",
            "Summary: 2 error(s)",
        ] {
            assert!(reports_failure(failed), "{failed}");
        }
        for passed in
            ["ok. 3 passed; 0 failed", "test error::tests::one ... ok", "    except KeyError:"]
        {
            assert!(!reports_failure(passed), "{passed}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_error_is_found_in_its_own_text(text in "([a-cE0-9:/. \n]|error|\\PC){0,60}") {
            if let Some(error) = ErrorLine::pick(&text) {
                prop_assert!(error.find_in(&text).is_some());
            }
        }
    }
}
