//! Builds the arguments of a resume command, by merging those that the session was launched with
//! and those given now.

mod first_prompt;
mod table;

use std::iter::{self, Peekable};

use self::table::{APPROVALS_OFF, HERMES_CHAT_ONLY, TABLE, UNKNOWN};
use crate::Launch;

/// The flags of one agent, in lists separated by whitespace. `table.rs` explains the notation.
pub struct Flags {
    /// Never inherited: they choose a session or a folder, give a prompt, or run without a terminal.
    dropped: &'static str,
    /// Inherited, unless the same flag is given again.
    last_wins: &'static str,
    /// Inherited, and kept alongside new uses of the same flag.
    repeatable: &'static str,
    fork: Option<Fork>,
}

/// What turns the resume command into one that forks.
enum Fork {
    Add(&'static str),
    Replace(&'static str, &'static str),
}

/// A flag with its values, or a bare word.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// A known flag's last spelling in the table (`--model` for `-m`), or an unknown flag as it was
    /// typed. `None` for a bare word.
    name: Option<String>,
    rule: MergeRule,
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum MergeRule {
    Dropped,
    LastWins,
    Repeatable,
}

/// A flag as the table writes it, such as `-m/--model=`.
#[derive(Clone, Copy)]
struct KnownFlag {
    spec: &'static str,
    rule: MergeRule,
}

impl KnownFlag {
    fn spellings(self) -> impl Iterator<Item = &'static str> {
        self.spec.trim_end_matches(['=', '*']).split('/')
    }

    fn takes_value(self) -> bool {
        self.spec.ends_with('=')
    }

    fn takes_list(self) -> bool {
        self.spec.ends_with('*')
    }
}

impl Argument {
    fn bare(words: Vec<String>) -> Self {
        Self { name: None, rule: MergeRule::Dropped, words }
    }

    /// Whether later resumes of the session should get this argument too.
    pub fn is_inheritable(&self) -> bool {
        self.rule != MergeRule::Dropped
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn turns_approvals_off(&self) -> bool {
        let typed = self.words.join(" ");
        let (_, value) = typed.split_once([' ', '=']).unwrap_or_default();
        let spelt_out = format!("{} {value}", self.name()).to_lowercase();
        APPROVALS_OFF.iter().any(|marker| spelt_out.contains(marker))
    }
}

impl Flags {
    pub fn of(agent: &str) -> &'static Self {
        TABLE
            .iter()
            .find(|(agents, _)| agents.split(' ').any(|id| id == agent))
            .map_or(&UNKNOWN, |(_, flags)| flags)
    }

    pub fn parse(&self, words: &[String]) -> Vec<Argument> {
        let (mut arguments, mut words) = (Vec::new(), words.iter().cloned().peekable());
        while let Some(word) = words.next() {
            arguments.push(match word.as_str() {
                "--" => Argument::bare(iter::once(word).chain(&mut words).collect()),
                flag if flag.starts_with('-') => self.flag(word, &mut words),
                _ => Argument::bare(vec![word]),
            });
        }
        arguments
    }

    /// Takes the flag's values from the words that follow it.
    fn flag(&self, word: String, rest: &mut Peekable<impl Iterator<Item = String>>) -> Argument {
        let typed = word.split('=').next().unwrap_or_default();
        let exact = self.find(typed);
        // `-mopus` is `-m opus`.
        let known = exact.or_else(|| self.find(typed.get(..2)?).filter(|it| it.takes_value()));
        let holds_value = typed != word || (known.is_some() && exact.is_none());
        let is_bare = |next: &String| !next.starts_with('-');
        let mut words = vec![word.clone()];
        match known {
            _ if holds_value => {}
            Some(flag) if flag.takes_value() => {
                words.extend(rest.next_if(|next| next != "--" && self.find(next).is_none()));
            }
            Some(flag) if flag.takes_list() => {
                words.extend(iter::from_fn(|| rest.next_if(is_bare)))
            }
            Some(_) => {}
            // What follows an unknown flag may be its value or a prompt, and prompts have spaces.
            None => words.extend(rest.next_if(|next| is_bare(next) && !next.contains(' '))),
        }
        let name = known.and_then(|flag| flag.spellings().last()).unwrap_or(typed);
        let rule = known.map_or(MergeRule::LastWins, |flag| flag.rule);
        Argument { name: Some(name.to_owned()), rule, words }
    }

    /// The earlier arguments that are inheritable, and that no new argument replaces.
    pub fn inherit(&self, earlier: &[String], new: &[Argument]) -> Vec<Argument> {
        let mut earlier = self.parse(earlier);
        earlier.retain(|old| {
            let replaces = |new: &Argument| {
                new == old || (new.name == old.name && old.rule == MergeRule::LastWins)
            };
            old.is_inheritable() && !new.iter().any(replaces)
        });
        earlier
    }

    /// Turns a resume command into one that forks. Returns `false` if the agent cannot fork.
    pub fn fork(&self, launch: &mut Launch) -> bool {
        match self.fork {
            Some(Fork::Add(flag)) => launch.argv.push(flag.to_owned()),
            Some(Fork::Replace(old, new)) => {
                if let Some(word) = launch.argv.iter_mut().find(|word| *word == old) {
                    new.clone_into(word);
                }
            }
            None => {}
        }
        self.fork.is_some()
    }

    fn find(&self, flag: &str) -> Option<KnownFlag> {
        let lists = [
            (self.dropped, MergeRule::Dropped),
            (self.last_wins, MergeRule::LastWins),
            (self.repeatable, MergeRule::Repeatable),
        ];
        let mut all = lists.into_iter().flat_map(|(list, rule)| {
            list.split_whitespace().map(move |spec| KnownFlag { spec, rule })
        });
        all.find(|known| known.spellings().any(|spelling| spelling == flag))
    }
}

impl Launch {
    /// Adds the arguments after those that select the session, such as `--resume ID`.
    pub fn extend(&mut self, inherited: &[Argument], new: &[Argument]) {
        let all = || inherited.iter().chain(new);
        if self.argv[0] == "hermes" && all().any(|it| HERMES_CHAT_ONLY.contains(&it.name())) {
            let selector = self.argv.iter().position(|word| word == "--resume").unwrap_or(1);
            self.argv.insert(selector, "chat".to_owned());
        }
        // A leading prompt stays first. After an inherited flag such as `--add-dir a`, it would be
        // read as one more value.
        let prompts = new.iter().take_while(|it| it.name.is_none() && it.words[0] != "--").count();
        let ordered = new[..prompts].iter().chain(inherited).chain(&new[prompts..]);
        self.argv.extend(ordered.flat_map(|argument| argument.words.iter().cloned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An underscore stands for a space within a word.
    fn merged(agent: &str, earlier: &str, new: &str) -> String {
        let words = |line: &str| {
            line.split_whitespace().map(|word| word.replace('_', " ")).collect::<Vec<_>>()
        };
        let flags = Flags::of(agent);
        let (mut launch, new) = (Launch::new([agent, "--resume", "ID"]), flags.parse(&words(new)));
        launch.extend(&flags.inherit(&words(earlier), &new), &new);
        launch.argv.join(" ")
    }

    #[test]
    fn new_flags_win_in_any_spelling_and_the_rest_stay() {
        assert_eq!(
            merged("claude", "--effort low --model haiku --verbose", "--model=opus"),
            "claude --resume ID --effort low --verbose --model=opus"
        );
        assert_eq!(
            merged("hermes", "-mone --yolo -s a", "--model two"),
            "hermes --resume ID --yolo -s a --model two"
        );
        assert_eq!(merged("gemini", "--novel x", "--novel y"), "gemini --resume ID --novel y");
    }

    #[test]
    fn selectors_prompts_and_headless_flags_are_not_inherited() {
        assert_eq!(
            merged(
                "claude",
                "--resume OLD -c -p first_prompt --output-format json --add-dir a b -- more",
                ""
            ),
            "claude --resume ID --add-dir a b"
        );
        assert_eq!(
            merged("claude", "-w side --tmux --bg --teleport T --cloud C --desktop --ide", ""),
            "claude --resume ID --ide"
        );
        assert_eq!(merged("hermes", "chat -p work -q hi -Q --tui", ""), "hermes --resume ID --tui");
        assert_eq!(merged("pi", "--novel first_prompt", ""), "pi --resume ID --novel");
    }

    #[test]
    fn a_new_prompt_reaches_the_agent_as_a_prompt() {
        assert_eq!(
            merged("claude", "--add-dir a", "go_on --add-dir b"),
            "claude --resume ID go on --add-dir a --add-dir b"
        );
        assert_eq!(merged("claude", "-p old", "-p new"), "claude --resume ID -p new");
        assert_eq!(merged("hermes", "", "-q new"), "hermes chat --resume ID -q new");
    }

    #[test]
    fn flags_that_turn_approvals_off_are_known_in_any_spelling() {
        let turns_off = |agent, line: &str| {
            Flags::of(agent).parse(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())[0]
                .turns_approvals_off()
        };
        assert!(
            turns_off("codex", "-a never")
                && turns_off("gemini", "-y")
                && turns_off("claude", "--permission-mode=bypassPermissions")
        );
        assert!(
            !turns_off("codex", "-a on-request") && !turns_off("claude", "--permission-mode plan")
        );
    }
}
