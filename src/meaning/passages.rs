//! Cuts a conversation into the texts that get a vector. After a change here, raise `FORMAT` in `store.rs`.
//!
//! An *exchange* is a prompt and the replies to it. Its first passage is the start of the prompt and of
//! the replies. If the replies go on, a few more passages are taken from them, evenly spread.

use deja_adapters::Role;
use xxhash_rust::xxh3::xxh3_64;

use crate::index::quotes_deja;
use crate::model::Message;

/// Commands, output and edits are found well by their words, and would drown the conversation.
pub const ROLES: [Role; 2] = [Role::User, Role::Assistant];

/// In bytes. This much prose is about the 128 tokens that the model reads.
const PASSAGE_LENGTH: usize = 560;
const PROMPT_LENGTH: usize = 400;
/// A shorter end of an exchange says too little on its own.
const SHORTEST_END: usize = 120;
const PASSAGES_PER_EXCHANGE: usize = 4;
/// Longer ones are hashes and encoded data, which cost many tokens and mean nothing.
const LONGEST_WORD: usize = 90;

pub struct Passage {
    /// Of the message that it starts in, from 0.
    pub position: u32,
    pub text: String,
}

impl Passage {
    /// Equal texts have equal vectors, so a vector is made once and then found by this.
    pub fn digest(&self) -> u64 {
        xxh3_64(self.text.as_bytes())
    }
}

/// `messages` are a session's messages with the [`ROLES`], in order.
pub fn passages(messages: &[Message]) -> Vec<Passage> {
    messages.chunk_by(|_, next| next.role != Role::User).flat_map(of_exchange).collect()
}

fn of_exchange(exchange: &[Message]) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    for message in exchange.iter().filter(|message| !quotes_deja(message)) {
        let prose = plain(&without_code_blocks(&message.text));
        let end = if message.role == Role::User { PROMPT_LENGTH } else { prose.len() };
        for word in prose[..prose.floor_char_boundary(end)].split_whitespace() {
            match passages.last_mut().filter(|last| last.text.len() < PASSAGE_LENGTH) {
                Some(last) => last.text.extend([" ", word]),
                None => passages.push(Passage { position: message.number - 1, text: word.into() }),
            }
        }
    }
    if passages.len() > 1 {
        passages.pop_if(|last| last.text.len() < SHORTEST_END);
    }
    evenly_spread(passages, PASSAGES_PER_EXCHANGE)
}

/// Keeps the first and the last, since an agent ends with a summary of its work.
fn evenly_spread<T>(items: Vec<T>, most: usize) -> Vec<T> {
    let last = items.len().saturating_sub(1);
    let is_kept = |index| (0..most).any(|step| step * last / (most - 1) == index);
    items.into_iter().enumerate().filter(|&(index, _)| is_kept(index)).map(|(_, it)| it).collect()
}

fn without_code_blocks(text: &str) -> String {
    let mut is_code = false;
    let is_prose = |line: &&str| {
        let is_fence = line.trim_start().starts_with("```") && line.matches("```").count() == 1;
        is_code ^= is_fence;
        !is_code && !is_fence
    };
    text.split_inclusive('\n').filter(is_prose).collect()
}

/// Splits identifiers into words, and drops Markdown's marks, each of which would cost a token. A query
/// goes through this too.
pub fn plain(text: &str) -> String {
    let is_gap = |letter: char| letter.is_whitespace() || "_*`#|".contains(letter);
    let is_word = |word: &&str| {
        word.contains(char::is_alphanumeric) && (word.len() <= LONGEST_WORD || !word.is_ascii())
    };
    let mut plain = String::new();
    for word in text.split(is_gap).filter(is_word) {
        let mut previous = None;
        for letter in word.chars().take(PASSAGE_LENGTH) {
            if previous.is_none_or(|it: char| it.is_lowercase() && letter.is_uppercase()) {
                plain.push(' ');
            }
            plain.push(letter);
            previous = Some(letter);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::DIGEST_MARK;

    fn cut(turns: &[(Role, &str)]) -> Vec<(u32, String)> {
        let message = |(&(role, text), number)| Message { number, ..Message::sample(role, text) };
        let messages = Vec::from_iter(turns.iter().zip(1..).map(message));
        passages(&messages).into_iter().map(|it| (it.position, it.text)).collect()
    }

    #[test]
    fn an_exchange_is_its_prose() {
        let passages = cut(&[
            (Role::User, "why is `getUserProfile` slow?"),
            (Role::Assistant, "## Cause\n```sql\nSELECT 1\n```\n- it scans **user_events**"),
            (Role::Assistant, &format!("an older session\n{DIGEST_MARK}")),
            (Role::User, "thanks"),
        ]);
        let first = "why is get User Profile slow? Cause it scans user events";
        assert_eq!(passages, [(0, first.to_owned()), (3, "thanks".to_owned())]);
    }

    #[test]
    fn a_long_exchange_gives_a_few_passages_from_start_to_end() {
        let (prompt, step) = ("please ".repeat(500), "working ".repeat(71));
        let mut turns = vec![(Role::User, prompt.as_str())];
        turns.extend([(Role::Assistant, step.as_str()); 30]);
        let passages = cut(&turns);
        assert_eq!(passages.len(), PASSAGES_PER_EXCHANGE);
        assert!(passages[0].1.starts_with("please") && passages[0].1.ends_with("working"));
        assert_eq!(passages.last().unwrap().0, 30);
    }
}
