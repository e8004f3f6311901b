//! Markdown that loses no text, with nothing in it that runs, loads or leads anywhere.
//!
//! The parser decodes entities, drops backslashes, and skips link definitions and surplus table cells.
//! So it only says where each element is, and the text is copied from the source.

mod accidents;

use std::mem;
use std::ops::Range;

use accidents::is_accident;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::highlight::highlighted;
use super::marked;

pub(super) struct Rendered {
    pub html: String,
    /// Whether some characters of the source, such as `**`, became formatting.
    pub hides_markup: bool,
}

/// `find_marks` gives the spans to mark in a run of text.
pub(super) fn render(source: &str, find_marks: &dyn Fn(&str) -> Vec<Range<usize>>) -> Rendered {
    // After a lone carriage return the parser may drop a line of code.
    let source = &source.replace("\r\n", "\n").replace('\r', "\n");
    let parser = Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut writer = Writer {
        source,
        find_marks,
        cursor: 0,
        text: String::new(),
        html: String::new(),
        open: Vec::new(),
        margin: None,
        shown: 0,
    };
    let mut events = parser.into_offset_iter();
    while let Some((event, range)) = events.next() {
        writer.event(event, range, &mut events);
    }
    writer.write_skipped(source.len());
    writer.flush();
    Rendered { hides_markup: writer.shown != visible_length(source), html: writer.html }
}

type Events<'a, 's> = &'a mut dyn Iterator<Item = (Event<'s>, Range<usize>)>;

struct Writer<'a> {
    source: &'a str,
    find_marks: &'a dyn Fn(&str) -> Vec<Range<usize>>,
    /// The source up to here is written, or was markup.
    cursor: usize,
    /// Text that waits for the next tag, so that a match is found across the parser's pieces.
    text: String,
    html: String,
    open: Vec<Element>,
    /// Where the text of this paragraph starts. Later lines are indented relative to that.
    margin: Option<Margin>,
    /// The [`visible_length`] of all that was written.
    shown: usize,
}

enum Element {
    /// With the tag's name.
    Block(&'static str),
    Inline(&'static str),
    Link,
    /// See [`is_accident`].
    Accident,
    /// With its end in the source, and the number of cells that are still to come.
    Row {
        end: usize,
        cells_left: usize,
        cell_tag: &'static str,
    },
    Table {
        columns: usize,
    },
}

#[derive(Clone, Copy)]
enum Margin {
    /// Finding the column takes a search, which a paragraph of one line does not need.
    Offset(usize),
    Column(usize),
}

impl<'a> Writer<'a> {
    fn event(&mut self, event: Event<'a>, range: Range<usize>, events: Events<'_, 'a>) {
        match event {
            Event::Start(tag) => self.start(tag, range, events),
            Event::End(_) => self.end(range.end),
            Event::Code(code) => {
                self.begin_inline(range.start);
                self.tag("<code>");
                self.text += &code;
                self.close("code");
                self.skip_to(range.end);
            }
            // In a chat, a line ends where its writer ended it.
            Event::SoftBreak | Event::HardBreak => self.break_line(range),
            Event::Rule => {
                self.write_skipped(range.start);
                self.tag("<hr />");
                self.skip_to(range.end);
            }
            _ => {
                self.begin_inline(range.start);
                self.copy_to(range.end);
            }
        }
    }

    fn start(&mut self, tag: Tag<'a>, range: Range<usize>, events: Events<'_, 'a>) {
        let is_accident = is_accident(&tag, self.source, range.clone());
        let element = match tag {
            Tag::Emphasis
            | Tag::Strong
            | Tag::Strikethrough
            | Tag::Link { .. }
            | Tag::Image { .. } => {
                self.begin_inline(range.start);
                Some(self.start_inline(&tag, is_accident))
            }
            _ => {
                // The parser puts the cells that a short row lacks at the start of the next line.
                if tag != Tag::TableCell {
                    self.write_skipped(range.start);
                }
                self.margin = None;
                self.start_block(tag, range, is_accident, events)
            }
        };
        self.open.extend(element);
    }

    fn start_inline(&mut self, tag: &Tag, is_accident: bool) -> Element {
        let delimiter_end = self.cursor
            + match tag {
                Tag::Strong | Tag::Image { .. } => 2,
                Tag::Strikethrough if !is_accident => 2,
                _ => 1,
            };
        if is_accident {
            self.copy_to(delimiter_end);
            return Element::Accident;
        }
        let (opening, element) = match tag {
            Tag::Emphasis => ("<em>", Element::Inline("em")),
            Tag::Strong => ("<strong>", Element::Inline("strong")),
            Tag::Strikethrough => ("<del>", Element::Inline("del")),
            Tag::Image { .. } => (r#"<span class="image">"#, Element::Link),
            _ => (r#"<span class="link">"#, Element::Link),
        };
        self.tag(opening);
        self.skip_to(delimiter_end);
        element
    }

    /// Returns `None` if it has written the whole block.
    fn start_block(
        &mut self,
        tag: Tag<'a>,
        range: Range<usize>,
        is_accident: bool,
        events: Events<'_, 'a>,
    ) -> Option<Element> {
        let name = match tag {
            Tag::CodeBlock(kind) => {
                self.code_block(&kind, range, events);
                return None;
            }
            _ if is_accident || tag == Tag::HtmlBlock => {
                skip_children(events);
                let block = self.take_to(range.end);
                self.verbatim(block);
                return None;
            }
            Tag::Table(columns) => {
                self.tag("<table>");
                return Some(Element::Table { columns: columns.len() });
            }
            Tag::TableHead | Tag::TableRow => {
                self.tag("<tr>");
                let Some(&Element::Table { columns }) = self.open.last() else { return None };
                let cell_tag = if tag == Tag::TableHead { "th" } else { "td" };
                return Some(Element::Row { end: range.end, cells_left: columns, cell_tag });
            }
            Tag::TableCell => {
                let Some(Element::Row { cells_left, cell_tag, .. }) = self.open.last_mut() else {
                    return None;
                };
                *cells_left = cells_left.saturating_sub(1);
                *cell_tag
            }
            Tag::Heading { level, .. } => ["h1", "h2", "h3", "h4", "h5", "h6"][level as usize - 1],
            Tag::BlockQuote(_) => "blockquote",
            Tag::List(Some(_)) => "ol",
            Tag::List(None) => "ul",
            Tag::Item => "li",
            _ => "p",
        };
        self.tag(&format!("<{name}>"));
        if name == "li" {
            self.list_marker();
        }
        Some(Element::Block(name))
    }

    fn end(&mut self, end: usize) {
        match self.open.pop() {
            Some(Element::Accident) => self.copy_to(end),
            Some(Element::Inline(name)) => {
                self.close(name);
                self.skip_to(end);
            }
            Some(Element::Link) => {
                self.tag("</span> <small>");
                let address = self.take_to(end);
                self.text += address.strip_prefix(']').unwrap_or(address);
                self.close("small");
            }
            Some(Element::Block(name)) => {
                match self.open.last() {
                    Some(&Element::Row { end, cells_left: 0, .. }) => self.surplus_cells(end),
                    // A lone backtick means that the `|` after this cell was part of some code.
                    Some(Element::Row { .. }) if self.text.contains('`') => {
                        self.text.extend(self.source[end..].starts_with('|').then_some('|'));
                    }
                    Some(Element::Row { .. }) => {}
                    _ => self.write_skipped(end),
                }
                self.close(name);
                self.margin = None;
            }
            Some(Element::Row { .. }) => self.close("tr"),
            Some(Element::Table { .. }) => self.close("table"),
            None => {}
        }
    }

    /// A browser would count the items itself, and show the `+` of a pasted diff as a bullet.
    fn list_marker(&mut self) {
        let rest = self.source[self.cursor..]
            .trim_start_matches(|it: char| it.is_whitespace() || it == '>');
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let marker = &rest[..rest.ceil_char_boundary(digits + 1)];
        self.cursor = self.source.len() - rest.len() + marker.len();
        if digits > 0 || marker == "+" {
            self.tag(r#"<span class="marker">"#);
            self.text += marker;
            self.tag(" </span>");
        }
    }

    /// A row may have more cells than the header, often because of a `|` in code. They join its last cell.
    fn surplus_cells(&mut self, row_end: usize) {
        let rest = self.take_to(row_end).trim_end();
        self.text += rest.strip_suffix('|').unwrap_or(rest).trim_end();
    }

    fn code_block(&mut self, kind: &CodeBlockKind, range: Range<usize>, events: Events<'_, 'a>) {
        let mut info = "";
        if kind.is_fenced() {
            let fence = self.source[range.clone()].lines().next().unwrap_or_default().trim();
            info = fence.trim_start_matches(if fence.starts_with('~') { '~' } else { '`' }).trim();
        }
        self.tag("<pre>");
        if !info.is_empty() {
            self.tag(r#"<small class="language">"#);
            self.text += info;
            self.close("small");
        }
        // Here the parser's text is right: it lacks only the indentation of the list or quote around it.
        let mut code = String::new();
        while let Some((Event::Text(line), _)) = events.next() {
            code += &line;
        }
        let language = info.split([' ', ',', ':', '{']).next().unwrap_or_default();
        let html = highlighted(&code, language, &(self.find_marks)(&code));
        self.tag(&format!("<code>{html}</code></pre>"));
        self.shown += visible_length(&code);
        self.skip_to(range.end);
    }

    fn break_line(&mut self, range: Range<usize>) {
        // A backslash at the end of a line is more often part of a path or a command than markup.
        let line_end = self.take_to(range.end);
        self.text += line_end.trim_end();
        self.tag("<br />");
        let margin = match self.margin {
            Some(Margin::Column(column)) => column,
            Some(Margin::Offset(at)) => at - self.source[..at].rfind('\n').map_or(0, |it| it + 1),
            None => 0,
        };
        self.margin = Some(Margin::Column(margin));
        let line = &self.source[self.cursor..];
        let prefix = &line[..line.len() - line.trim_start_matches([' ', '\t', '>']).len()];
        let indentation = prefix.get(margin..).unwrap_or_default().split('>').next();
        if let Some(indentation) = indentation.filter(|it| !it.is_empty()) {
            self.tag(&format!(r#"<span class="verbatim">{indentation}</span>"#));
        }
    }

    /// Moves to the start of something within a line.
    fn begin_inline(&mut self, start: usize) {
        // The parser leaves out the backslash before a sign, as in `C:\Users\me\.config`.
        let is_escaped = start > self.cursor && self.source[..start].ends_with('\\');
        let start = start - usize::from(is_escaped);
        self.write_skipped(start);
        self.margin.get_or_insert(Margin::Offset(start));
    }

    /// Writes a link definition, if the parser has passed over one before `end`.
    fn write_skipped(&mut self, end: usize) {
        let gap = self.take_to(end);
        if let Some(start) = gap.find('[') {
            self.verbatim(&gap[start..]);
        }
    }

    fn verbatim(&mut self, block: &str) {
        self.tag(r#"<p class="verbatim">"#);
        self.text += block.trim_end();
        self.close("p");
    }

    fn take_to(&mut self, end: usize) -> &'a str {
        let start = self.cursor;
        self.skip_to(end);
        &self.source[start..self.cursor]
    }

    fn skip_to(&mut self, end: usize) {
        self.cursor = self.cursor.max(end);
    }

    fn copy_to(&mut self, end: usize) {
        let text = self.take_to(end);
        self.text += text;
    }

    fn close(&mut self, name: &str) {
        self.tag(&format!("</{name}>"));
    }

    fn tag(&mut self, html: &str) {
        self.flush();
        self.html += html;
    }

    fn flush(&mut self) {
        let text = mem::take(&mut self.text);
        if text.is_empty() {
            return;
        }
        self.shown += visible_length(&text);
        let html = marked(&text, &(self.find_marks)(&text));
        // A browser would make one space of several, which may have lined something up.
        self.html += &match text.contains("  ") || text.contains('\t') {
            true => format!(r#"<span class="verbatim">{html}</span>"#),
            false => html,
        };
    }
}

fn skip_children(events: Events) {
    let mut depth = 1;
    while depth > 0 {
        match events.next() {
            Some((Event::Start(_), _)) => depth += 1,
            Some((Event::End(_), _)) | None => depth -= 1,
            Some(_) => {}
        }
    }
}

fn visible_length(text: &str) -> usize {
    text.chars().filter(|it| !it.is_whitespace()).count()
}

#[cfg(test)]
mod tests;
