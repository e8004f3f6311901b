//! Recognises deja's own questions and answers in a transcript, which must not outrank their source.

use std::sync::LazyLock;

use deja_adapters::Role;
use memchr::memmem::Finder;

use crate::model::Message;

/// The tags around history that deja quotes to an agent. deja-vu's are the same.
pub const FRAME: [&str; 2] = ["<deja-recall>", "</deja-recall>"];
/// The last line of a digest.
pub const DIGEST_MARK: &str = "<!-- deja digest -->";

/// Text that only deja's answers hold. The last two start their JSON.
const SIGNATURES: [&str; 4] =
    [FRAME[0], DIGEST_MARK, r#"{"schema_version":2,"tier":"#, r#"[{"session":{"harness":"#];

/// Made once, since every message is searched.
static FINDERS: LazyLock<[Finder; SIGNATURES.len()]> =
    LazyLock::new(|| SIGNATURES.map(Finder::new));

pub fn asks_deja(message: &Message) -> bool {
    let is_deja = |program: &str| program == "deja" || program.ends_with("/deja");
    match message.role {
        Role::Command => message.text.split(['|', ';', '&', '(']).any(|command| {
            command.split_whitespace().find(|word| !word.contains('=')).is_some_and(is_deja)
        }),
        Role::Call => {
            let tool = message.text.split_whitespace().next().unwrap_or_default();
            tool.split(|letter: char| !letter.is_alphanumeric()).any(|part| part == "deja")
        }
        _ => false,
    }
}

pub fn quotes_deja(message: &Message) -> bool {
    message.role != Role::Edit
        && FINDERS.iter().any(|it| it.find(message.text.as_bytes()).is_some())
}
