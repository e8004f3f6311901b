//! Merges into a session held in a `Vec`. Messages are written `text`, `text#id` or `text@minute`.

use deja_adapters::{Message, Role};
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{MachineNumber, MessageState, SourceId, StoredMessage};
use crate::redact::Redactor;

const FILE: SourceReading =
    SourceReading { source: SourceId(1), is_backup: false, reread: None, is_continued: false };
const PEER: Sender = Sender {
    machine: MachineNumber(1),
    is_complete: true,
    is_peer: true,
    is_agent_export: false,
    is_current: true,
    is_newer: true,
    is_held_here: false,
    is_outdated: false,
    is_own_reading: false,
    masks_too_much: false,
};

fn parse(messages: &str) -> Vec<NewMessage> {
    let message = |word: &str| {
        let (word, minute) =
            word.split_once('@').map_or((word, None), |(a, b)| (a, b.parse::<i64>().ok()));
        let (text, id) =
            word.split_once('#').map_or((word, None), |(text, id)| (text, Some(id.to_owned())));
        let time = minute.map(|minute| Timestamp::from_second(minute * 60).unwrap());
        let message = Message { id, ..Message::new(Role::User, text).at(time) };
        NewMessage::new(&message, &Redactor::BUILT_IN, usize::MAX)
    };
    messages.split_whitespace().map(message).collect()
}

#[derive(Default)]
struct Session {
    stored: Vec<StoredMessage>,
    /// By message id.
    texts: Vec<String>,
}

impl Session {
    fn read_from(messages: &str) -> Self {
        let mut session = Self::default();
        session.read(messages, FILE);
        session
    }

    fn read(&mut self, messages: &str, reading: SourceReading) -> String {
        self.read_up_to_damage(messages, reading, true)
    }

    fn read_up_to_damage(
        &mut self,
        messages: &str,
        reading: SourceReading,
        is_complete: bool,
    ) -> String {
        let (messages, holders) = (parse(messages), [SourceId(1), SourceId(2)]);
        let mut merge = SourceMerge::new(self.stored.clone(), reading, &holders);
        let mut edits =
            merge.extend(&messages, &|id| Ok(self.texts[id.0 as usize].clone())).unwrap();
        edits.extend(merge.finish(is_complete));
        self.apply(edits)
    }

    /// The sender has left out its first `known` messages.
    fn receive(&mut self, messages: &str, known: usize, sender: Sender) -> String {
        let (mut incoming, mut earlier) = (Vec::new(), Vec::new());
        for (message, number) in parse(messages).into_iter().zip(1..) {
            let identity = (message.meta.digest, message.meta.time);
            let repeat = earlier.iter().filter(|it| **it == identity).count() as u32;
            earlier.push(identity);
            incoming.push(Received { message, number, repeat });
        }
        let sender = Sender { is_complete: known == 0, ..sender };
        let text_of = |id: MessageId| Ok(self.texts[id.0 as usize].clone());
        let merge =
            merge_record(self.stored.clone(), &incoming[known..], sender, &text_of).unwrap();
        self.apply(merge.edits)
    }

    /// Returns the session, with dropped messages in brackets.
    fn apply(&mut self, edits: Vec<Edit>) -> String {
        let mut deleted = Vec::new();
        for edit in edits {
            match edit {
                Edit::Append(message, origin) => {
                    let id = MessageId(self.texts.len() as i64);
                    self.texts.push(message.text.to_string());
                    self.stored.push(StoredMessage { id, origin, meta: message.meta });
                }
                Edit::Update(message) => {
                    *self.stored.iter_mut().find(|it| it.id == message.id).unwrap() = message;
                }
                Edit::Delete(id) => deleted.push(id),
                Edit::Reorder(order) => {
                    assert_eq!(order.len() + deleted.len(), self.stored.len());
                    self.stored = order.iter().map(|&at| self.stored[at as usize]).collect();
                }
            }
        }
        assert!(self.stored.iter().all(|it| !deleted.contains(&it.id)));
        let shown =
            self.stored.iter().map(|it| match (&self.texts[it.id.0 as usize], it.meta.state) {
                (text, MessageState::Dropped) => format!("({text})"),
                (text, _) => text.clone(),
            });
        Vec::from_iter(shown).join(" ")
    }
}

#[test]
fn a_rewritten_source_loses_no_message() {
    let mut session = Session::read_from("a@1 b@2 c@3");
    assert_eq!(session.read("a@1 c@3 d@4", FILE), "a (b) c d");
    assert_eq!(session.read("a@1 b@2 x@2 c@3", FILE), "a b x c (d)");
}

#[test]
fn a_damaged_source_drops_nothing() {
    assert_eq!(Session::read_from("a b c").read_up_to_damage("a d", FILE, false), "a b c d");
}

#[test]
fn reading_an_unchanged_source_differently_replaces_the_old_reading() {
    let reread = SourceReading { reread: Some(Reread::SameFile), ..FILE };
    assert_eq!(Session::read_from("a b c").read("a B c", reread), "a B c");
}

#[test]
fn a_new_reading_of_a_changed_source_replaces_only_the_records_that_it_has() {
    let reread = SourceReading { reread: Some(Reread::ChangedFile), ..FILE };
    let mut session = Session::read_from("a#1@1 b#2@2 c#3@3");
    assert_eq!(session.read("A#1@1 C#9@3 d#4@4", reread), "A (b) C d");
}

#[test]
fn a_reply_that_grows_is_stored_once_and_one_that_changes_twice() {
    assert_eq!(Session::read_from("a hel#1").read("a hello#1", FILE), "a hello");
    assert_eq!(Session::read_from("a hel#1").read("a bye#1", FILE), "a (hel) bye");
}

#[test]
fn equal_messages_are_repeats_only_if_they_have_the_same_id() {
    let mut session = Session::default();
    assert_eq!(session.read("yes yes ok#1 ok#1 ok#2", FILE), "yes yes ok ok");
    let continued = SourceReading { is_continued: true, ..FILE };
    assert_eq!(session.read("ok#1 yes", continued), "yes yes ok ok yes");
}

#[test]
fn a_second_source_adds_by_time_and_drops_nothing_of_the_first() {
    let second = SourceReading { source: SourceId(2), ..FILE };
    assert_eq!(Session::read_from("a@1 c@3").read("b@2 d@4", second), "a b c d");
}

#[test]
fn a_backup_does_not_revive_a_dropped_message() {
    let mut session = Session::read_from("a@1 b@2");
    session.read("a@1", FILE);
    let backup = SourceReading { source: SourceId(2), is_backup: true, ..FILE };
    assert_eq!(session.read("a@1 b@2", backup), "a (b)");
}

#[test]
fn a_store_that_two_machines_read_in_two_zones_is_not_doubled() {
    let mut session = Session::read_from("a@1");
    assert_eq!(session.receive("a@61 b@62", 0, PEER), "a b");
    assert_eq!(session.read("b@2 c@3", SourceReading { is_continued: true, ..FILE }), "a b c");
}

#[test]
fn a_partial_record_tells_a_repeated_prompt_from_the_first() {
    let mut session = Session::default();
    session.receive("yes", 0, PEER);
    assert_eq!(session.receive("yes yes", 1, PEER), "yes yes");
    assert_eq!(session.receive("yes yes", 1, PEER), "yes yes");
}

#[test]
fn only_a_peer_replaces_a_text_and_never_one_that_an_agent_here_holds() {
    let masked = "key=[redacted:custom]#1";
    let receive = |sender| Session::read_from("key=abc#1").receive(masked, 0, sender);
    assert_eq!(receive(PEER), "key=[redacted:custom]");
    assert_eq!(receive(Sender { is_peer: false, ..PEER }), "key=abc");
    assert_eq!(receive(Sender { is_held_here: true, ..PEER }), "key=abc");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn readings_lose_nothing_and_a_second_one_changes_nothing(
        versions in prop::collection::vec("([a-d](@[1-3])? ){0,8}", 1..4),
    ) {
        let mut session = Session::default();
        for version in &versions {
            let before = session.stored.len();
            let shown = session.read(version, FILE);
            let active = shown.split_whitespace().filter(|word| !word.starts_with('('));
            prop_assert_eq!(active.count(), version.split_whitespace().count());
            prop_assert!(session.stored.len() >= before);
            prop_assert_eq!(session.read(version, FILE), shown);
        }
    }

    #[test]
    fn a_record_in_any_parts_and_repeats_gives_the_senders_session(
        words in prop::collection::vec("[ab]", 1..8),
        cut in any::<prop::sample::Index>(),
    ) {
        let (mut session, cut, all) = (Session::default(), cut.index(words.len()), words.join(" "));
        session.receive(&words[..cut].join(" "), 0, PEER);
        for known in [cut, cut, 0] {
            prop_assert_eq!(&session.receive(&all, known, PEER), &all);
        }
    }
}
