//! Fits sections of strangers' text into a size budget, as Markdown that they cannot restructure.

use super::quotation::{printable, shortened};

/// An entry that would be cut shorter than this is left out instead.
const SHORTEST_ENTRY: usize = 300;
/// Kept for the line that counts what was left out.
const REMARK_BYTES: usize = 24;

pub(super) struct Section {
    pub heading: &'static str,
    /// Its share of the budget, if others need theirs too.
    pub weight: usize,
    /// Each ends its own line or paragraph. The first are kept if not all fit.
    pub entries: Vec<Block>,
}

pub(super) enum Block {
    /// A paragraph with a label, shown in the order of `number`.
    Quote { number: u32, label: String, text: String },
    /// An item of a list.
    Item(String),
}

/// What a section does not need of its share goes to the others.
pub(super) fn fit(sections: &[Section], mut budget: usize) -> String {
    let mut by_need: Vec<(usize, &Section)> =
        sections.iter().enumerate().filter(|(_, it)| !it.entries.is_empty()).collect();
    by_need.sort_by_cached_key(|(_, section)| section.render(budget).len() / section.weight);
    let mut weights: usize = by_need.iter().map(|(_, section)| section.weight).sum();
    let mut rendered = vec![String::new(); sections.len()];
    for (index, section) in by_need {
        rendered[index] = section.render(budget * section.weight / weights);
        (budget, weights) = (budget - rendered[index].len(), weights - section.weight);
    }
    rendered.concat()
}

impl Section {
    fn render(&self, room: usize) -> String {
        let heading = format!("## {}\n\n", self.heading);
        let Some(mut room) = room.checked_sub(heading.len() + REMARK_BYTES) else {
            return String::new();
        };
        let mut shown = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let share = (room / (self.entries.len() - index)).max(SHORTEST_ENTRY).min(room);
            let text = entry.render(share);
            if text.len() > room || (index > 0 && text.len() < entry.render(SHORTEST_ENTRY).len()) {
                break;
            }
            room -= text.len();
            shown.push((entry.number(), text));
        }
        if shown.is_empty() {
            return String::new();
        }
        let remark = match self.entries.len() - shown.len() {
            0 => String::new(),
            left_out => format!("\n\n({left_out} more)"),
        };
        shown.sort_by_key(|(number, _)| *number);
        let body: String = shown.into_iter().map(|(_, text)| text).collect();
        format!("{heading}{}\n\n", (body.trim_end().to_owned() + &remark).trim_start())
    }
}

impl Block {
    fn number(&self) -> Option<u32> {
        match self {
            Self::Quote { number, .. } => Some(*number),
            Self::Item(_) => None,
        }
    }

    fn render(&self, room: usize) -> String {
        match self {
            Self::Item(text) => format!("- {}\n", shortened(text, room.saturating_sub(3))),
            Self::Quote { number, label, text } => {
                let lines = printable(&shortened(text.trim(), room)).replace('\n', "\n> ");
                let quote = format!("{label} (message {number}):\n> {lines}");
                format!("{}\n\n", shortened(&quote, room.saturating_sub(2)))
            }
        }
    }
}

/// At most about `bytes` of the text, on one line.
pub(super) fn line(text: &str, bytes: usize) -> String {
    let text = printable(&shortened(text.trim(), bytes));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same as inline code, which no backtick within it can end.
pub(super) fn code(text: &str, bytes: usize) -> String {
    let text = line(text, bytes);
    match text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn sections_fit_and_quoted_text_makes_no_heading(
            texts in prop::collection::vec("(\n## |\r|[a 字`]{1,40}){0,20}", 1..8),
            budget in 0..3000usize,
        ) {
            let quote = |text: &String| Block::Quote { number: 1, label: "User".into(), text: text.clone() };
            let sections = [
                Section { heading: "One", weight: 2, entries: texts.iter().map(quote).collect() },
                Section { heading: "Two", weight: 1, entries: texts.iter().map(|it| Block::Item(code(it, 99))).collect() },
            ];
            let markdown = fit(&sections, budget);
            prop_assert!(markdown.len() <= budget);
            let mut headings = markdown.split(['\n', '\r']).filter(|line| line.starts_with('#'));
            prop_assert!(headings.all(|line| line == "## One" || line == "## Two"));
        }
    }
}
