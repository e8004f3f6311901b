//! Converts turns to deja's messages, with each call followed by its result.

use std::collections::HashMap;

use super::rows::{SessionRow, State};
use super::tools::{self, Output};
use super::turn::{DecodedTurn, Speaker};
use super::{details, user_text};
use crate::{Message, Reading, Role};

pub(super) fn push(session: &SessionRow, turns: &[DecodedTurn], reading: &mut Reading) {
    let may_be_group_chat = details::may_be_group_chat(session);
    let pairs = Pairs::new(turns);
    for (position, turn) in turns.iter().enumerate() {
        if let Some(cause) = turn.damage {
            reading.skip(cause);
        }
        let mut push = |turn: &DecodedTurn, message: Message| {
            if !turn.hidden {
                let active = turn.state == State::Active;
                reading.push(&session.id, Message { active, ..message.at(turn.time) });
            }
        };
        let said = |role, text: &str| Message::new(role, text);
        match turn.speaker {
            Speaker::User => {
                push(turn, said(Role::User, user_text::typed_text(&turn.text, may_be_group_chat)));
            }
            Speaker::Assistant => {
                push(turn, said(Role::Reasoning, turn.reasoning.as_deref().unwrap_or_default()));
                push(turn, said(Role::Assistant, &turn.text));
            }
            Speaker::Summary => push(turn, said(Role::Summary, &turn.text)),
            Speaker::Tool if pairs.is_paired[position] => {}
            Speaker::Tool => {
                Output::parse(&turn.text).messages(None).for_each(|message| push(turn, message));
            }
        }
        for (index, call) in turn.calls.iter().enumerate() {
            let result = pairs.result_of.get(&(position, index)).map(|&result| &turns[result]);
            let output = result.map(|result| Output::parse(&result.text));
            tools::actions(call, output.as_ref()).into_iter().for_each(|it| push(turn, it));
            if let Some((result, output)) = result.zip(output) {
                output.messages(Some(call)).for_each(|message| push(result, message));
            }
        }
    }
}

/// Whether these turns can be converted correctly without the turns before them.
pub(super) fn is_self_contained(turns: &[DecodedTurn]) -> bool {
    turns.iter().zip(Pairs::new(turns).is_paired).all(|(turn, is_paired)| match turn.speaker {
        Speaker::User | Speaker::Assistant => true,
        Speaker::Tool => is_paired,
        Speaker::Summary => false,
    })
}

/// Each result belongs to the nearest earlier call with its id: some providers reuse ids.
struct Pairs {
    /// The position of a call's result, by the position of its turn and its index there.
    result_of: HashMap<(usize, usize), usize>,
    /// For each turn, whether it is such a result.
    is_paired: Vec<bool>,
}

impl Pairs {
    fn new(turns: &[DecodedTurn]) -> Self {
        let mut pairs = Self { result_of: HashMap::new(), is_paired: vec![false; turns.len()] };
        let mut unanswered: HashMap<_, Vec<(usize, usize)>> = HashMap::new();
        for (position, turn) in turns.iter().enumerate() {
            for (index, call) in turn.calls.iter().enumerate().rev() {
                unanswered.entry(&call.id).or_default().push((position, index));
            }
            if turn.speaker == Speaker::Tool
                && let Some(call) = unanswered.get_mut(&turn.answers).and_then(Vec::pop)
            {
                pairs.result_of.insert(call, position);
                pairs.is_paired[position] = true;
            }
        }
        pairs
    }
}
