//! Joins the arguments that a session was launched with and those given now, for its resume command.

mod table;

use self::table::{HERMES_CHAT_ONLY, TABLE, UNGUARDED, UNKNOWN};
use crate::Launch;

pub struct Flags {
    /// Never inherited: they choose a session or a folder, give a prompt, or run without a terminal.
    dropped: &'static str,
    last_wins: &'static str,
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
    /// A flag's last spelling in the table, or as it was typed; `None` for a bare word.
    name: Option<String>,
    treatment: Treatment,
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Treatment {
    Dropped,
    LastWins,
    Repeatable,
}

impl Argument {
    /// Whether a later resume should have it too.
    pub fn is_inheritable(&self) -> bool {
        self.treatment != Treatment::Dropped
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn turns_approvals_off(&self) -> bool {
        let value = self
            .words
            .join(" ")
            .split_once([' ', '='])
            .map(|(_, value)| value.to_owned())
            .unwrap_or_default();
        let spelt_out = format!("{} {value}", self.name()).to_lowercase();
        UNGUARDED.iter().any(|sign| spelt_out.contains(sign))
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
            if word == "--" || !word.starts_with('-') {
                let rest = words.by_ref().take(if word == "--" { usize::MAX } else { 0 });
                let words = [word.clone()].into_iter().chain(rest).collect();
                arguments.push(Argument { name: None, treatment: Treatment::Dropped, words });
                continue;
            }
            let typed = word.split('=').next().unwrap_or_default();
            // `-mopus` is `-m opus`.
            let known = self
                .find(typed)
                .or_else(|| self.find(typed.get(..2)?).filter(|(entry, _)| entry.ends_with('=')));
            let has_value = typed != word || (known.is_some() && self.find(typed).is_none());
            let is_bare = |next: &String| !next.starts_with('-');
            let values: Vec<String> = match known.map(|(entry, _)| entry.chars().last()) {
                _ if has_value => Vec::new(),
                Some(Some('=')) => words
                    .next_if(|next| next != "--" && self.find(next).is_none())
                    .into_iter()
                    .collect(),
                Some(Some('*')) => std::iter::from_fn(|| words.next_if(is_bare)).collect(),
                Some(_) => Vec::new(),
                // What follows an unknown flag may be its value or a prompt, and prompts have spaces.
                None => {
                    words.next_if(|next| is_bare(next) && !next.contains(' ')).into_iter().collect()
                }
            };
            let name = known
                .and_then(|(entry, _)| entry.trim_end_matches(['=', '*']).rsplit('/').next())
                .unwrap_or(typed)
                .to_owned();
            let treatment = known.map_or(Treatment::LastWins, |(_, treatment)| treatment);
            arguments.push(Argument {
                name: Some(name),
                treatment,
                words: [word].into_iter().chain(values).collect(),
            });
        }
        arguments
    }

    /// Those of the earlier arguments that still apply beside the new ones.
    pub fn inherit(&self, earlier: &[String], new: &[Argument]) -> Vec<Argument> {
        let mut earlier = self.parse(earlier);
        earlier.retain(|old| {
            let replaces = |new: &Argument| {
                new == old || (new.name == old.name && old.treatment == Treatment::LastWins)
            };
            old.is_inheritable() && !new.iter().any(replaces)
        });
        earlier
    }

    /// Returns whether the agent can fork.
    pub fn fork(&self, launch: &mut Launch) -> bool {
        match self.fork {
            Some(Fork::Add(flag)) => launch.argv.push(flag.to_owned()),
            Some(Fork::Replace(old, new)) => launch
                .argv
                .iter_mut()
                .filter(|word| *word == old)
                .take(1)
                .for_each(|word| *word = new.to_owned()),
            None => {}
        }
        self.fork.is_some()
    }

    fn find(&self, flag: &str) -> Option<(&'static str, Treatment)> {
        let lists = [
            (self.dropped, Treatment::Dropped),
            (self.last_wins, Treatment::LastWins),
            (self.repeatable, Treatment::Repeatable),
        ];
        let mut entries = lists.into_iter().flat_map(|(list, treatment)| {
            list.split_whitespace().map(move |entry| (entry, treatment))
        });
        entries.find(|(entry, _)| {
            entry.trim_end_matches(['=', '*']).split('/').any(|spelling| spelling == flag)
        })
    }
}

impl Launch {
    /// Adds the arguments after the session's selector.
    pub fn extend(&mut self, inherited: &[Argument], new: &[Argument]) {
        let all = || inherited.iter().chain(new);
        if self.argv[0] == "hermes" && all().any(|it| HERMES_CHAT_ONLY.contains(&it.name())) {
            let selector = self.argv.iter().position(|word| word == "--resume").unwrap_or(1);
            self.argv.insert(selector, "chat".to_owned());
        }
        // A prompt that came first stays first, or an inherited list of values would swallow it.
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
        let unguarded = |agent, line: &str| {
            Flags::of(agent).parse(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())[0]
                .turns_approvals_off()
        };
        assert!(
            unguarded("codex", "-a never")
                && unguarded("gemini", "-y")
                && unguarded("claude", "--permission-mode=bypassPermissions")
        );
        assert!(
            !unguarded("codex", "-a on-request") && !unguarded("claude", "--permission-mode plan")
        );
    }
}
