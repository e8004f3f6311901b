//! Markdown, drawn for a terminal.
//!
//! It styles the source in place, and hides only the marks around code and emphasis. Drawing from the
//! parser's events would lose what a parser drops: a table's extra cells, a list's own numbers, unused
//! link definitions, the backslashes of a path, or the underscores of `__init__.py`.

use std::ops::Range;

use anstyle::Style;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::line::{Line, MARKED};
use super::style::{FAINT, PLAIN, PROJECT, diff_style};
use super::table;

const CODE: Style = PROJECT;
const CODE_INDENT: usize = 2;

/// The rows of a clean text, none wider than `room`, with the `marks` highlighted.
pub fn draw(source: &str, marks: &[Range<usize>], room: usize) -> Vec<Line> {
    let mut styled = Styled::new(source);
    marks.iter().for_each(|mark| styled.paint(mark.clone(), MARKED));

    let (mut rows, mut table_lines, mut start) = (Vec::new(), Vec::new(), 0);
    for text in source.split('\n') {
        let range = start..start + text.len();
        start = range.end + 1;
        let line = styled.line(range.clone());
        if touches(&styled.tables, &range) {
            table_lines.push(line);
            continue;
        }
        rows.extend(table::draw(std::mem::take(&mut table_lines), room));
        let is_bare_fence = line.text().trim().is_empty() && !text.trim().is_empty();
        if is_bare_fence {
            continue;
        }
        if touches(&styled.fenced_code, &range) && !text.is_empty() {
            let mut code = Line::default();
            code.pad(CODE_INDENT);
            code.append(&line);
            rows.extend(code.wrapped(room, line.indentation() + 2 * CODE_INDENT));
        } else {
            let hang = hanging_indent(&line);
            rows.extend(line.wrapped(room, hang));
        }
    }
    rows.extend(table::draw(table_lines, room));
    rows
}

/// How one byte of the source is drawn.
#[derive(Clone, Copy)]
enum Look {
    Shown(Style),
    Hidden,
    Bullet,
}

struct Styled<'a> {
    source: &'a str,
    looks: Vec<Look>,
    /// Both are in order.
    tables: Vec<Range<usize>>,
    fenced_code: Vec<Range<usize>>,
}

impl<'a> Styled<'a> {
    fn new(source: &'a str) -> Self {
        // What no event claims as text is markup.
        let looks = vec![Look::Shown(FAINT); source.len()];
        let mut styled = Self { source, looks, tables: Vec::new(), fenced_code: Vec::new() };
        let mut open = Vec::new();
        let mut language = None;
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            let style = open.last().copied().unwrap_or(PLAIN);
            match event {
                Event::Start(tag) => {
                    open.push(styled.start(&tag, range, style));
                    if let Tag::CodeBlock(CodeBlockKind::Fenced(name)) = tag {
                        language = Some(name);
                    }
                }
                Event::End(_) => (_, language) = (open.pop(), None),
                Event::Text(_) if let Some(language) = &language => styled.code(range, language),
                Event::Text(_) | Event::Html(_) | Event::InlineHtml(_) => {
                    styled.paint(range, style)
                }
                Event::Code(_) => {
                    styled.paint(range.clone(), CODE.effects(style.get_effects()));
                    styled.hide_ends(range.clone(), run_of('`', &source[range]));
                }
                _ => {}
            }
        }
        styled
    }

    /// Deals with an element's own markup, and returns the style of its text.
    fn start(&mut self, tag: &Tag, range: Range<usize>, outer: Style) -> Style {
        match tag {
            Tag::Heading { .. } | Tag::TableHead => outer.bold(),
            Tag::Strong => self.emphasis(range, 2, outer.bold()).unwrap_or(outer),
            Tag::Emphasis => self.emphasis(range, 1, outer.italic()).unwrap_or(outer),
            Tag::CodeBlock(kind) => {
                if kind.is_fenced() {
                    self.hide_fences(range);
                }
                CODE
            }
            Tag::Item => {
                self.list_marker(range);
                outer
            }
            Tag::Table(_) => {
                self.tables.push(range);
                outer
            }
            _ => outer,
        }
    }

    /// `None` if the marks are more likely meant as they stand, as in `2*x*y`, `src/*.rs` or `__init__`.
    fn emphasis(&mut self, range: Range<usize>, marks: usize, style: Style) -> Option<Style> {
        let (before, text) = (&self.source[..range.start], &self.source[range.clone()]);
        let is_meant = text.starts_with('*')
            && !before.ends_with(|it: char| it.is_ascii_alphanumeric() || "/._".contains(it))
            && !text[marks..].starts_with(['.', '/', ',']);
        if is_meant {
            self.hide_ends(range, marks);
        } else {
            self.paint(range.start..range.start + marks, PLAIN);
            self.paint(range.end - marks..range.end, PLAIN);
        }
        is_meant.then_some(style)
    }

    /// The name of the language stays, as a label.
    fn hide_fences(&mut self, block: Range<usize>) {
        let text = &self.source[block.clone()];
        let Some(mark) = text.chars().next().filter(|it| matches!(it, '`' | '~')) else { return };
        self.looks[block.start..][..run_of(mark, text)].fill(Look::Hidden);
        // If the block was never closed, this is code, which is painted again later.
        self.looks[block.start + text.trim_end_matches(mark).len()..block.end].fill(Look::Hidden);
    }

    fn code(&mut self, range: Range<usize>, language: &str) {
        let mut start = range.start;
        for line in self.source[range.clone()].split_inclusive('\n') {
            let style = if language == "diff" { diff_style(line) } else { CODE };
            self.paint(start..start + line.len(), style);
            start += line.len();
        }
        self.fenced_code.push(range);
    }

    fn list_marker(&mut self, item: Range<usize>) {
        let text = self.source[item.clone()].trim_start();
        let start = item.end - text.len();
        if text.starts_with(['-', '*']) {
            self.looks[start] = Look::Bullet;
        } else {
            self.paint(start..start + text.find([' ', '\n']).unwrap_or(text.len()), PLAIN);
        }
    }

    fn paint(&mut self, range: Range<usize>, style: Style) {
        self.looks[range].fill(Look::Shown(style));
    }

    fn hide_ends(&mut self, range: Range<usize>, length: usize) {
        self.looks[range.start..range.start + length].fill(Look::Hidden);
        self.looks[range.end - length..range.end].fill(Look::Hidden);
    }

    fn line(&self, range: Range<usize>) -> Line {
        let mut line = Line::default();
        for (offset, letter) in self.source[range.clone()].char_indices() {
            match self.looks[range.start + offset] {
                Look::Shown(style) => line.push(letter.encode_utf8(&mut [0; 4]), style),
                Look::Bullet => line.push("•", PLAIN),
                Look::Hidden => {}
            }
        }
        line
    }
}

/// How many of this ASCII character the text starts with.
fn run_of(mark: char, text: &str) -> usize {
    text.len() - text.trim_start_matches(mark).len()
}

fn touches(blocks: &[Range<usize>], line: &Range<usize>) -> bool {
    let next = blocks.partition_point(|block| block.end <= line.start);
    blocks.get(next).is_some_and(|block| block.start <= line.end)
}

/// The further rows of a list item or a quotation line up with its text.
fn hanging_indent(line: &Line) -> usize {
    let (first_word, _) = line.text().trim_start().split_once(' ').unwrap_or_default();
    let is_number = first_word.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    let is_marker = is_number || matches!(first_word, "•" | "+" | ">");
    line.indentation() + if is_marker { first_word.chars().count() + 1 } else { 0 }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn drawn(source: &str, room: usize) -> String {
        Vec::from_iter(draw(source, &[], room).iter().map(Line::text)).join("\n")
    }

    #[test]
    fn lists_code_and_tables_are_laid_out() {
        let reply = "## Plan\n\n- Raise **the limit** in `pool.py`, and then run it again\n\n\
            7. Deploy it to staging before anything else\n\n```python\nsize = 9\n```\n\n\
            | file | change |\n|---|--:|\n| `a.py` | a limit that is far higher than before |";
        assert_snapshot!(drawn(reply, 32), @"
        ## Plan

        • Raise the limit in pool.py,
          and then run it again

        7. Deploy it to staging before
           anything else

        python
          size = 9

        file │ change
        ─────┼──────────────────────────
        a.py │ a limit that is far
             │ higher than before
        ");
    }

    #[test]
    fn what_only_looks_like_markup_stays() {
        for text in [
            r"__init__.py, 2*x*y and C:\Users\_ann\.config",
            "src/**/*.rs, *.md and lib*",
            "Vec<String> &amp; <b>[docs](https://a.example \"title\")</b>",
            "[unused]: https://a.example",
        ] {
            assert_eq!(drawn(text, 80), text);
        }
    }

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "*", "**", "_", "`", "```", "~~~", "# ", "- ", "2. ", "> ", "|", "|a|b|\n|-|-:|\n", "\\", "[", "]",
        "](", ")", "[c]: ", "<d>", "&lt;", "\n", "\n\n", " ", "    ", "word", "é", "数据",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn rows_fit_and_only_markup_is_lost(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..60), room in 20..60usize) {
            // Sorted, since a table's wrapped cells are read across.
            let letters = |text: &str| {
                let mut letters = Vec::from_iter(text.chars().filter(|it| !"*`~-|:•│─┼ \n".contains(*it)));
                letters.sort_unstable();
                letters
            };
            let source = pieces.concat();
            prop_assert_eq!(letters(&drawn(&source, room)), letters(&source));
            prop_assert!(draw(&source, &[], room).iter().all(|row| row.width() <= room));
        }
    }
}
