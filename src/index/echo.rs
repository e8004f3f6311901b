//! Recognises deja's own questions and answers in a transcript, which must not outrank their source.

use deja_adapters::Role;

use crate::archive::Message;

/// Text that only deja's answers hold.
const SIGNATURES: &[&str] = &["<deja-recall>", "{\"schema_version\":2,\"tier\":"];

pub(super) fn asks_deja(message: &Message) -> bool {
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

pub(super) fn quotes_deja(message: &Message) -> bool {
    let holds =
        |signature: &&str| memchr::memmem::find(message.text.as_bytes(), signature.as_bytes());
    message.role != Role::Edit && SIGNATURES.iter().find_map(holds).is_some()
}
