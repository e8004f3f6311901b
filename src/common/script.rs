//! Reads a recorded command line: which programs it runs, and with which arguments.
//!
//! This is as much of a POSIX shell as it takes to tell a command from the text that it carries, and it
//! serves for plain PowerShell too. Nothing is expanded, and any text can be read.

use std::mem;

use super::files::file_name;

/// Substitutions and `sh -c` scripts that are nested deeper than this are taken as text.
const DEEPEST: usize = 8;
/// What may stand before a command: the shell's keywords, and programs that run their arguments.
const PREFIXES: [&str; 17] = [
    "!", "{", "}", "do", "done", "elif", "else", "env", "exec", "fi", "if", "nohup", "sudo",
    "then", "time", "until", "while",
];
const TESTS: [&str; 3] = ["[", "[[", "test"];
const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];

/// One run of a program.
#[derive(Debug, Default)]
pub struct Invocation {
    /// As it was written, with its variables and redirections, and without a here-document's lines.
    pub text: String,
    /// The program and its arguments, unquoted. Empty if it only sets variables.
    pub words: Vec<String>,
    /// Each `NAME=value` before the program.
    pub variables: Vec<String>,
    /// Its here-document or here-string.
    pub input: Option<String>,
    /// The files that its standard output is redirected to.
    pub writes: Vec<String>,
    /// Whether that is with `>>`.
    pub appends: bool,
    /// Whether it reads the output of the one before.
    pub is_piped: bool,
    /// Whether it stands in `$(...)`, so that its output is a part of another command.
    pub is_substituted: bool,
    /// Whether the script may succeed without running it: it follows `||` or a test, or is in a block.
    pub is_conditional: bool,
    /// In a subshell, how many more invocations that has. A `cd` holds for those alone.
    pub rest_of_subshell: Option<usize>,
}

impl Invocation {
    /// Without its folder and `.exe`.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |path| file_name(path)).trim_end_matches(".exe")
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments from the subcommand on: `git -C api commit -a` gives `commit -a`.
    pub fn subcommand(&self) -> &[String] {
        let mut rest = self.arguments();
        while let [option, after @ ..] = rest
            && option.starts_with('-')
        {
            let has_value = matches!(&**option, "-C" | "-c" | "-R" | "--git-dir" | "--repo");
            rest = after.get(usize::from(has_value)..).unwrap_or_default();
        }
        rest
    }

    /// The script of `bash -lc SCRIPT`.
    fn inner_script(&self) -> Option<&str> {
        let [option, script, ..] = self.arguments() else { return None };
        let runs_it = option.starts_with('-') && !option.starts_with("--") && option.ends_with('c');
        (runs_it && SHELLS.contains(&self.program())).then_some(script)
    }
}

/// All that the script may run, in order. A substitution comes before the command that it is part of.
pub fn invocations(script: &str) -> Vec<Invocation> {
    Parser { rest: script, depth: 0, open_blocks: 0 }.list(false)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// How many of `if`, `do`, `case` and `{` have not ended yet.
    open_blocks: usize,
}

/// The invocations of the subshells that are still open, by their index.
#[derive(Default)]
struct Subshells {
    members: Vec<usize>,
    /// Where each begins among the members.
    starts: Vec<usize>,
}

impl Subshells {
    fn open(&mut self) {
        self.starts.push(self.members.len());
    }

    /// Ends the innermost or, if no `(` is open, the one that the whole list runs in.
    fn close(&mut self, found: &mut [Invocation]) {
        for member in self.members.drain(self.starts.pop().unwrap_or(0)..) {
            found[member].rest_of_subshell = Some(found.len() - member - 1);
        }
    }
}

/// A here-document whose lines start after the next line break.
struct HereDocument {
    delimiter: String,
    /// The index of the invocation that reads it.
    reader: usize,
}

impl<'a> Parser<'a> {
    /// Reads to the end of the script, or past the `)` that closes a substitution.
    fn list(&mut self, is_substituted: bool) -> Vec<Invocation> {
        let (mut found, mut documents) = (Vec::<Invocation>::new(), Vec::new());
        let (mut is_piped, mut is_guarded, mut subshells) = (false, false, Subshells::default());
        loop {
            let mut delimiters = Vec::new();
            let invocation = self.invocation(&mut found, &mut delimiters);
            let is_conditional = is_guarded || self.open_blocks > 0;
            let (is_test, is_blank) =
                (TESTS.contains(&invocation.program()), invocation.text.is_empty());
            if let Some(script) = invocation.inner_script().filter(|_| self.depth < DEEPEST) {
                let (depth, open_blocks) = (self.depth + 1, is_conditional.into());
                found.extend(Parser { rest: script, depth, open_blocks }.list(false));
            } else if !is_blank {
                let is_piped = mem::take(&mut is_piped);
                subshells.members.push(found.len());
                found.push(Invocation { is_piped, is_substituted, is_conditional, ..invocation });
            }
            let reader = found.len().saturating_sub(1);
            documents
                .extend(delimiters.into_iter().map(|it| HereDocument { delimiter: it, reader }));
            match self.next() {
                None => break,
                Some(')') if !subshells.starts.is_empty() => subshells.close(&mut found),
                Some(')') if is_substituted => break,
                Some('(') => subshells.open(),
                Some('|') if self.eat("|") => (is_piped, is_guarded) = (false, true),
                Some('|') => is_piped = true,
                Some('&') => is_guarded |= self.eat("&") && is_test,
                Some(';') => is_guarded &= !subshells.starts.is_empty(),
                Some('\n') => {
                    is_guarded &= is_blank || !subshells.starts.is_empty();
                    for HereDocument { delimiter, reader } in documents.drain(..) {
                        let lines = self.lines_until(&delimiter);
                        if let Some(reader) = found.get_mut(reader) {
                            reader.input = Some(lines.to_owned());
                        }
                    }
                }
                Some(_) => {}
            }
        }
        if self.depth > 0 {
            subshells.starts.clear();
            subshells.close(&mut found);
        }
        found
    }

    /// Reads up to the next operator. Its substitutions go to `found`.
    fn invocation(
        &mut self,
        found: &mut Vec<Invocation>,
        delimiters: &mut Vec<String>,
    ) -> Invocation {
        let mut invocation = Invocation::default();
        self.skip_blanks();
        let mut start = self.rest;
        while !self.rest.is_empty() {
            if let Some(operator) = self.redirection() {
                let target = self.word(found);
                match operator {
                    "<<" | "<<-" => delimiters.push(target),
                    "<<<" => invocation.input = Some(target),
                    ">" | ">>" | "1>" | "1>>" | "&>" | "&>>" if target != "/dev/null" => {
                        invocation.writes.push(target);
                        invocation.appends = operator.ends_with(">>");
                    }
                    _ => {}
                }
            } else if self.rest.starts_with(['\n', ';', '&', '|', '(', ')', '#']) {
                break;
            } else {
                let word = self.word(found);
                let is_first = invocation.words.is_empty();
                match &*word {
                    "if" | "do" | "case" | "{" if is_first => self.open_blocks += 1,
                    "fi" | "done" | "esac" | "}" if is_first => {
                        self.open_blocks = self.open_blocks.saturating_sub(1);
                    }
                    _ => {}
                }
                if is_first && PREFIXES.contains(&&*word) {
                    if !matches!(&*word, "env" | "nohup" | "sudo") {
                        start = self.rest;
                    }
                } else if is_first && is_assignment(&word) {
                    invocation.variables.push(word);
                } else {
                    invocation.words.push(word);
                }
            }
            self.skip_blanks();
        }
        invocation.text = start[..start.len() - self.rest.len()].trim().to_owned();
        if self.rest.starts_with('#') {
            self.take_until('\n');
        }
        invocation
    }

    /// Reads an operator such as `>>` or `2>&`, and the blanks after it.
    fn redirection(&mut self) -> Option<&'a str> {
        let start = self.rest;
        let after = start.strip_prefix(['0', '1', '2', '&']).unwrap_or(start);
        let operators = ["<<<", "<<-", "<<", "<&", "<", ">>", ">&", ">"];
        self.rest = operators.iter().find_map(|operator| after.strip_prefix(operator))?;
        let operator = &start[..start.len() - self.rest.len()];
        self.skip_blanks();
        Some(operator)
    }

    fn word(&mut self, found: &mut Vec<Invocation>) -> String {
        let (mut word, mut is_quoted) = (String::new(), false);
        while let Some(letter) = self.rest.chars().next()
            && (is_quoted || !" \t\r\n;&|()<>".contains(letter))
        {
            let start = self.rest;
            self.next();
            match letter {
                '"' => is_quoted = !is_quoted,
                '\'' if !is_quoted => {
                    word += self.take_until('\'');
                    self.next();
                }
                '\\' if self.eat("\n") || self.eat("\r\n") => {}
                // Before a letter it stays, since it is then a part of a Windows path.
                '\\' if self.rest.starts_with(|it| is_escapable(it, is_quoted)) => {
                    word.extend(self.next());
                }
                '$' if self.depth < DEEPEST && self.eat("(") => {
                    self.depth += 1;
                    found.extend(self.list(true));
                    self.depth -= 1;
                    word += &start[..start.len() - self.rest.len()];
                }
                _ => word.push(letter),
            }
        }
        word
    }

    /// Reads a here-document, and the line that ends it.
    fn lines_until(&mut self, delimiter: &str) -> &'a str {
        let start = self.rest;
        loop {
            let lines = &start[..start.len() - self.rest.len()];
            let is_last = self.rest.is_empty() || self.take_until('\n').trim() == delimiter;
            self.next();
            if is_last {
                return lines;
            }
        }
    }

    fn skip_blanks(&mut self) {
        while [" ", "\t", "\r", "\\\n", "\\\r\n"].iter().any(|blank| self.eat(blank)) {}
    }

    fn take_until(&mut self, end: char) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        taken
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut letters = self.rest.chars();
        let letter = letters.next();
        self.rest = letters.as_str();
        letter
    }
}

fn is_escapable(letter: char, is_quoted: bool) -> bool {
    "\"\\$`".contains(letter) || (!is_quoted && " '!#&()*;<>?[]{|}".contains(letter))
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn words(script: &str) -> Vec<String> {
        invocations(script).iter().map(|it| it.words.join(",")).collect()
    }

    #[test]
    fn operators_part_commands_unless_they_are_quoted() {
        assert_eq!(
            words("cd 'my api' && CI=1 make -j 2>&1 | tail; echo \"a; rm b\" # rm c\n(rm d\\ e)"),
            ["cd,my api", "make,-j", "tail", "echo,a; rm b", "rm,d e"]
        );
        assert_eq!(words("if true; then sudo rm \\\r\n a; fi\r\n"), ["true", "rm,a"]);
        assert_eq!(words("bash -lc 'mv a b || ls D:\\api'"), ["mv,a,b", "ls,D:\\api"]);
    }

    #[test]
    fn a_here_document_is_input_whatever_it_says() {
        let [cat, git, push] = &invocations(
            "git -C api commit -m \"$(cat <<'EOF'\nDon't rm a :)\nEOF\n)\" && git push",
        )[..] else {
            panic!("not three commands")
        };
        assert_eq!((cat.input.as_deref(), cat.is_substituted), (Some("Don't rm a :)\n"), true));
        assert_eq!(git.subcommand()[..2], ["commit", "-m"]);
        assert_eq!(push.text, "git push");
    }

    #[test]
    fn redirections_are_not_arguments() {
        let [cat, tee] = &invocations("/bin/cat <<A >notes 2>/dev/null |\nrm a\nA\ntee b")[..]
        else {
            panic!("not two commands")
        };
        assert_eq!((cat.program(), cat.arguments().len(), &*cat.writes[0]), ("cat", 0, "notes"));
        assert!(tee.is_piped && !cat.is_piped);
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        assert!(!invocations(&"$(".repeat(100_000)).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_text_is_one_argument(text in "([ \n\"'\\\\$()<>|&;#é]|rm|<<A|sh -c ){0,30}") {
            invocations(&text);
            let script = format!("echo {}", shlex::try_quote(&text).unwrap());
            prop_assert_eq!(words(&script), [format!("echo,{text}")]);
        }
    }
}
