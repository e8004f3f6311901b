//! Makes a title from a session's first messages, for a session that has none from its agent.

use deja_adapters::Role;

use super::Message;

/// In characters.
const LONGEST_TITLE: usize = 100;
/// A shorter line that ends in a colon only introduces the next.
const LONGEST_LEAD_IN: usize = 40;
const LINES_CONSIDERED: usize = 12;

/// Starts the prompt of a handoff, so that it cannot pass for a flag or a slash command. The old session's
/// title follows, and a closing quote.
pub const HANDOFF_OPENING: &str = "Carry on with \"";

/// A line of only these words says nothing about its session.
const EMPTY_WORDS: &str = "afternoon again ahead and are background carry claude codex context continue \
    description do evening fine following go goal going good great hello hermes hey hi how image \
    implement implementation instructions it keep lgtm morning no now objective ok okay on overview plan \
    please problem proceed request resume sounds summary sure task thank thanks that the there this try up \
    y yeah yep yes yo you";

/// The title, and the prompt that it came from. `opening` has the first prompts, replies and summaries.
pub fn derive_title(opening: &[Message]) -> Option<(String, Option<&Message>)> {
    let of_role = |role| opening.iter().filter(move |message| message.role == role);
    let from_prompt = |(index, prompt): (usize, &Message)| {
        let line = first_telling_line(&prompt.text).filter(|_| prompt.role == Role::User)?;
        if !is_slash_command(&line) {
            return Some(line);
        }
        // A command that the model does not answer, such as `/model opus`, only sets the agent up.
        let reply = opening.get(index + 1).filter(|next| next.role != Role::User)?;
        let detail = first_telling_line(&reply.text).filter(|_| !line.contains(' '));
        Some(detail.map_or(line.clone(), |detail| format!("{line}: {detail}")))
    };
    let prompted = opening.iter().enumerate().find_map(|it| Some((from_prompt(it)?, Some(it.1))));
    let (title, prompt) = prompted.or_else(|| {
        let first = of_role(Role::User).next();
        let command = first.filter(|it| is_slash_command(&it.text) && it.text.trim().contains(' '));
        let mut others =
            command.into_iter().chain(of_role(Role::Summary)).chain(of_role(Role::Assistant));
        let as_typed = || Some(first?.text.trim().lines().next()?.to_owned());
        Some((others.find_map(|it| first_telling_line(&it.text)).or_else(as_typed)?, first))
    })?;
    Some((shortened(&title), prompt))
}

fn first_telling_line(text: &str) -> Option<String> {
    let lines = text.lines().map(without_markup).filter(|line| !line.is_empty());
    let mut lines = lines.take(LINES_CONSIDERED).filter(|line| says_something(line)).peekable();
    // "You are a senior developer" opens many different tasks.
    let persona = lines.next_if(|line| line.starts_with("You are a"));
    let Some(line) = lines.next() else { return persona.map(str::to_owned) };
    Some(match lines.next().filter(|_| line.ends_with(':') && line.len() <= LONGEST_LEAD_IN) {
        Some(next) => format!("{line} {next}"),
        None => line.to_owned(),
    })
}

/// Empty for a line that is only a fence or a tag.
fn without_markup(line: &str) -> &str {
    let line = line.trim();
    if let Some(title) = line.strip_prefix(HANDOFF_OPENING).and_then(|rest| rest.strip_suffix('"'))
    {
        return title;
    }
    let is_within = |(open, close)| line.starts_with(open) && line.ends_with(close);
    if line.starts_with("```") || [("<", ">"), ("[[", "]]")].into_iter().any(is_within) {
        return "";
    }
    match line.trim_start_matches('#').strip_prefix(' ') {
        Some(heading) => heading.trim().trim_start_matches("Plan: "),
        None => line,
    }
}

fn says_something(line: &str) -> bool {
    let is_empty =
        |word: &str| EMPTY_WORDS.split(' ').any(|empty| empty.eq_ignore_ascii_case(word));
    let mut words =
        line.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
    is_slash_command(line) || !words.all(is_empty)
}

fn is_slash_command(line: &str) -> bool {
    let name = line.trim_start().strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
    name.is_some_and(|name| name.chars().all(|it| it.is_alphanumeric() || "-_:".contains(it)))
}

fn shortened(line: &str) -> String {
    let Some((end, _)) = line.char_indices().nth(LONGEST_TITLE) else { return line.to_owned() };
    let start = &line[..end];
    // A long address is better cut than left out.
    let words = start.rsplit_once(' ').filter(|(_, rest)| rest.len() < LONGEST_TITLE / 4);
    format!("{}…", words.map_or(start, |(words, _)| words))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A text that starts with `>` is a reply.
    fn title(texts: &[&str]) -> String {
        let message = |text: &&str| match text.strip_prefix('>') {
            Some(reply) => Message::sample(Role::Assistant, reply),
            None => Message::sample(Role::User, text),
        };
        derive_title(&Vec::from_iter(texts.iter().map(message))).unwrap().0
    }

    #[test]
    fn boilerplate_and_greetings_are_passed_over() {
        assert_eq!(
            title(&["Implement the following plan:\n\n# Plan: Split the ledger\n"]),
            "Split the ledger"
        );
        assert_eq!(title(&["# Plan\n## Context\nThe ledger is slow."]), "The ledger is slow.");
        assert_eq!(title(&["hi!", ">Hello!", "why is it slow"]), "why is it slow");
        assert_eq!(title(&["You are a careful engineer.\n\nfix the cart"]), "fix the cart");
        assert_eq!(
            title(&["fix this error:\n```\nE0599 in cart.rs"]),
            "fix this error: E0599 in cart.rs"
        );
        assert_eq!(title(&["为什么很慢"]), "为什么很慢");
        assert_eq!(title(&["[[ ## query ## ]]\n\nfix the cart"]), "fix the cart");
        assert!(
            title(&[&format!("see https://example.com/{}", "a".repeat(99))]).contains("example")
        );
    }

    #[test]
    fn a_command_counts_only_if_the_model_answers_it() {
        assert_eq!(title(&["/clear", "/model opus", "fix the cart"]), "fix the cart");
        assert_eq!(title(&["/triage why does it hang", ">Looking."]), "/triage why does it hang");
        assert_eq!(
            title(&["/review", ">Three PRs are open.", "the first"]),
            "/review: Three PRs are open."
        );
        assert_eq!(title(&["/triage why does it hang"]), "/triage why does it hang");
        assert_eq!(title(&["/etc/hosts is wrong"]), "/etc/hosts is wrong");
    }

    #[test]
    fn a_session_that_says_nothing_still_has_a_title() {
        assert_eq!(title(&["continue", ">The cart tests pass."]), "The cart tests pass.");
        assert_eq!(title(&["hi"]), "hi");
    }
}
