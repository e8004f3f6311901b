//! Finds the tool calls in the JavaScript that Codex's `exec` tool runs, as in
//! `text((await tools.exec_command({cmd: "ls"})).output)`.
//!
//! Nothing is run. An argument is known if it is a literal, or a variable that was given one.

use std::collections::HashMap;

use super::javascript::{self, Literal, Token};

/// Bounds the bookmark. Further calls are kept only as part of the script's text.
const MAX_STEPS: usize = 64;
/// More than it takes to call one tool and print its result.
const MAX_WRAPPER_TOKENS: usize = 100;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Command(Literal),
    Patch(String),
    /// A `write_stdin` that asks a running process for more output.
    Poll {
        process: i64,
        has_input: bool,
    },
    Other,
}

pub(super) struct Script {
    pub steps: Vec<Step>,
    /// Whether it only makes one call, so that its text adds nothing to that call.
    pub is_wrapper: bool,
}

impl Script {
    pub(super) fn parse(source: &str) -> Self {
        let tokens = javascript::tokens(source);
        let mut scope = Scope { variables: HashMap::new(), budget: 8 * source.len() };
        let mut steps = Vec::new();
        for start in 0..tokens.len() {
            match &tokens[start..] {
                [Token::Word("tools"), DOT, Token::Word(tool), OPEN, arguments @ ..] => {
                    if steps.len() <= MAX_STEPS {
                        steps.extend(scope.steps(tool, arguments));
                    }
                }
                rest => scope.bind(rest),
            }
        }
        steps.truncate(MAX_STEPS);
        let argument = match &steps[..] {
            [Step::Command(Literal { text, is_exact: true }) | Step::Patch(text)] => Some(&**text),
            [Step::Poll { has_input: false, .. }] => Some(""),
            _ => None,
        };
        let has_other_words = |token: &Token| match token {
            Token::Comment => true,
            Token::Text(Literal { text, .. }) => {
                Some(&**text) != argument && text.split_whitespace().nth(2).is_some()
            }
            _ => false,
        };
        let is_wrapper = argument.is_some()
            && tokens.len() <= MAX_WRAPPER_TOKENS
            && !tokens.iter().any(has_other_words);
        Self { steps, is_wrapper }
    }
}

const DOT: Token = Token::Mark('.');
const OPEN: Token = Token::Mark('(');

enum Variable {
    List(Vec<Literal>),
    /// A loop's variable has several values, any other has one.
    Values(Vec<Literal>),
}

struct Scope<'a> {
    variables: HashMap<&'a str, Variable>,
    /// How many bytes may still be copied. A few lines of `b = a + a` could otherwise fill memory.
    budget: usize,
}

impl<'a> Scope<'a> {
    fn steps(&mut self, tool: &str, arguments: &[Token]) -> Vec<Step> {
        let steps = match tool {
            "exec_command" | "shell_command" => property(arguments, &["cmd", "command"])
                .and_then(|value| self.values(value))
                .map(|lines| lines.into_iter().map(Step::Command).collect()),
            "apply_patch" => self.values(arguments).and_then(|patches| {
                patches.into_iter().map(|it| it.is_exact.then_some(Step::Patch(it.text))).collect()
            }),
            "write_stdin" => poll(arguments).map(|poll| vec![poll]),
            _ => None,
        };
        steps.unwrap_or_else(|| vec![Step::Other])
    }

    /// Notes the variable that these tokens give a value to, if they start by doing so.
    fn bind(&mut self, tokens: &[Token<'a>]) {
        let (name, variable) = match tokens {
            [Token::Word(_), Token::Mark('='), Token::Mark('='), ..] => return,
            // An arrow function's parameter, which the `map` before it may have bound.
            [Token::Word(_), Token::Mark('='), Token::Mark('>'), ..] => return,
            [Token::Word(name), Token::Mark('+'), Token::Mark('='), ..] => (*name, None),
            [Token::Word(name), Token::Mark('='), value @ ..] => match self.list(value) {
                Some((items, rest)) if ends_value(rest) => (*name, Some(Variable::List(items))),
                _ => (*name, self.values(value).map(Variable::Values)),
            },
            [Token::Word(name), Token::Word("of"), list @ ..] => {
                (*name, self.list(list).map(|(items, _)| Variable::Values(items)))
            }
            [Token::Word(_), DOT, Token::Word("map" | "forEach"), ..] | [Token::Mark('['), ..] => {
                let Some((items, rest)) = self.list(tokens) else { return };
                let [DOT, Token::Word("map" | "forEach"), OPEN, function @ ..] = rest else {
                    return;
                };
                let parameter =
                    function.iter().find(|it| !matches!(**it, Token::Word("async") | OPEN));
                let Some(Token::Word(name)) = parameter else { return };
                (*name, Some(Variable::Values(items)))
            }
            _ => return,
        };
        match variable {
            Some(variable) => self.variables.insert(name, variable),
            None => self.variables.remove(name),
        };
    }

    /// The values that the expression at the start of `tokens` takes.
    fn values(&mut self, tokens: &[Token]) -> Option<Vec<Literal>> {
        let (mut values, mut rest) = self.term(tokens)?;
        while let [Token::Mark('+'), next @ ..] = rest {
            let endings;
            (endings, rest) = self.term(next)?;
            let ([value], [ending]) = (&mut values[..], &endings[..]) else { return None };
            value.text += &ending.text;
            value.is_exact &= ending.is_exact;
        }
        ends_value(rest).then_some(values)
    }

    fn term<'t>(&mut self, tokens: &'t [Token]) -> Option<(Vec<Literal>, &'t [Token<'t>])> {
        if let Some((items, rest)) = self.list(tokens) {
            let [DOT, Token::Word("join"), OPEN, Token::Text(separator), _, rest @ ..] = rest
            else {
                return None;
            };
            self.budget = self.budget.checked_sub(items.len() * separator.text.len())?;
            let text = Vec::from_iter(items.iter().map(|it| &*it.text)).join(&separator.text);
            let is_exact = items.iter().all(|it| it.is_exact);
            return Some((vec![Literal { text, is_exact }], rest));
        }
        match tokens {
            [Token::Text(literal), rest @ ..] => Some((vec![literal.clone()], rest)),
            [Token::Word(name), rest @ ..] => match self.variables.get(*name)? {
                Variable::Values(values) => Some((copy(values, &mut self.budget)?, rest)),
                Variable::List(_) => None,
            },
            _ => None,
        }
    }

    /// An array of strings, and the tokens after it.
    fn list<'t, 's>(&mut self, tokens: &'t [Token<'s>]) -> Option<(Vec<Literal>, &'t [Token<'s>])> {
        match tokens {
            [Token::Word(name), rest @ ..] => match self.variables.get(*name)? {
                Variable::List(items) => Some((copy(items, &mut self.budget)?, rest)),
                Variable::Values(_) => None,
            },
            [Token::Mark('['), inside @ ..] => {
                let mut items = Vec::new();
                for (position, token) in inside.iter().enumerate() {
                    match token {
                        Token::Text(item) => items.push(item.clone()),
                        Token::Mark(',') | Token::Comment => {}
                        Token::Mark(']') if !items.is_empty() => {
                            return Some((items, &inside[position + 1..]));
                        }
                        _ => break,
                    }
                }
                None
            }
            _ => None,
        }
    }
}

fn copy(values: &[Literal], budget: &mut usize) -> Option<Vec<Literal>> {
    let size = values.iter().map(|it| it.text.len() + 1).sum();
    let left = budget.checked_sub(size);
    *budget = left.unwrap_or(0);
    left.map(|_| values.to_vec())
}

fn ends_value(rest: &[Token]) -> bool {
    !matches!(rest, [Token::Mark(mark), ..] if !",;)}".contains(*mark))
}

fn poll(arguments: &[Token]) -> Option<Step> {
    let [Token::Word(process), ..] = property(arguments, &["session_id"])? else { return None };
    let is_empty = |value: &[Token]| matches!(value, [Token::Text(it), ..] if it.text.is_empty());
    let has_input = property(arguments, &["chars"]).is_some_and(|value| !is_empty(value));
    Some(Step::Poll { process: process.parse().ok()?, has_input })
}

/// The tokens from a property's value on, in the object at the start of `tokens`.
fn property<'t>(tokens: &'t [Token], names: &[&str]) -> Option<&'t [Token<'t>]> {
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        let name = match token {
            Token::Mark('{' | '[' | '(') => {
                depth += 1;
                continue;
            }
            Token::Mark('}' | ']' | ')') if depth > 1 => {
                depth -= 1;
                continue;
            }
            Token::Mark('}' | ']' | ')') => return None,
            _ if depth == 0 => return None,
            Token::Word(name) => *name,
            Token::Text(literal) => &literal.text,
            _ => continue,
        };
        let is_key = matches!(tokens[position - 1], Token::Mark('{' | ',') | Token::Comment);
        if depth == 1 && is_key && names.contains(&name) {
            return Some(match &tokens[position + 1..] {
                [Token::Mark(':'), value @ ..] => value,
                // `{cmd}` is short for `{cmd: cmd}`.
                _ => &tokens[position..],
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(source: &str) -> Vec<String> {
        let line = |step| if let Step::Command(line) = step { Some(line.text) } else { None };
        Script::parse(source).steps.into_iter().filter_map(line).collect()
    }

    #[test]
    fn a_command_is_found_however_its_string_is_written() {
        for source in [
            r#"tools.exec_command({cmd:"echo \"é\"\nls"})"#,
            r#"tools.exec_command({env: {cmd: "no"}, "cmd": 'echo "\u00e9"\x0als'})"#,
            "tools.shell_command({ // why\n command: `echo \"\\u{e9}\"\nls` })",
            r#"const cmd = 'echo "é"' + "\nls"; await tools.exec_command({cmd, tty: true})"#,
            r#"const all = ['echo "é"', "ls"].join("\n"); tools.exec_command({cmd: all})"#,
        ] {
            assert_eq!(commands(source), ["echo \"é\"\nls"], "{source}");
        }
        assert_eq!(commands(r"tools.exec_command({cmd: String.raw`rg '\bx'`})"), [r"rg '\bx'"]);
        assert_eq!(commands(r#"tools.exec_command({cmd: "\ud83d\ude80"})"#), ["🚀"]);
    }

    #[test]
    fn a_loop_over_a_list_runs_each_item() {
        for source in [
            r#"const all = ["a", "b"]; all.map(async (cmd) => tools.exec_command({cmd}))"#,
            r#"["a", "b"].map(it => tools.exec_command({cmd: it}))"#,
            r#"for (const it of ["a", "b"]) await tools.exec_command({cmd: it})"#,
        ] {
            assert_eq!(commands(source), ["a", "b"], "{source}");
        }
    }

    #[test]
    fn text_that_only_looks_like_a_call_is_none() {
        let source = r#"/* tools.exec_command({cmd: "a"}) */ text('tools.exec_command({cmd: "b"})');
            x.replace(/["/]/g, `${`"`}`); tools.exec_command({cmd: "c"})"#;
        assert_eq!(commands(source), ["c"]);
    }

    #[test]
    fn a_computed_command_is_not_guessed() {
        for value in ["'rm ' + path()", "'a b'.slice(2)", "grown", "job.cmd"] {
            let source =
                format!("let grown = 'a'; grown += b; tools.exec_command({{cmd: {value}}})");
            assert_eq!(Script::parse(&source).steps, [Step::Other], "{value}");
        }
        let doubling =
            format!("a = 'x'; {} tools.exec_command({{cmd: a}})", "a = a + a;".repeat(80));
        assert_eq!(Script::parse(&doubling).steps, [Step::Other]);
    }

    #[test]
    fn a_script_with_words_of_its_own_is_more_than_a_wrapper() {
        let call = "const r = await tools.exec_command({cmd: 'ls -l src'}); text(r.output);";
        assert!(Script::parse(&format!("// @exec: {{}}\n{call}")).is_wrapper);
        for more in ["// see what is there", "text('that was the list')", call] {
            assert!(!Script::parse(&format!("{call}{more}")).is_wrapper, "{more}");
        }
    }
}
