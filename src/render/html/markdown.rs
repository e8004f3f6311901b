//! Markdown with nothing in it that runs, loads or leads anywhere.

use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd,
    TextMergeStream, html,
};

use super::marked;

/// `text_to_html` escapes each run of text, and may mark words in it.
pub(super) fn render(markdown: &str, text_to_html: impl Fn(&str) -> String) -> String {
    let parser = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    // The addresses of the links and images that are open, where their text does not show them.
    let mut addresses: Vec<Option<CowStr>> = Vec::new();
    let raw = |html: String| Event::InlineHtml(html.into());
    let events = TextMergeStream::new(parser).map(|event| match event {
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => raw(text_to_html(&text)),
        Event::Code(text) => raw(format!("<code>{}</code>", text_to_html(&text))),
        Event::Start(Tag::HtmlBlock) => raw(r#"<p class="verbatim">"#.to_owned()),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(Tag::Link { link_type, dest_url, .. }) => {
            let is_shown = matches!(link_type, LinkType::Autolink | LinkType::Email);
            addresses.push((!is_shown).then_some(dest_url));
            raw(r#"<span class="link">"#.to_owned())
        }
        Event::Start(Tag::Image { dest_url, .. }) => {
            addresses.push(Some(dest_url));
            raw(r#"<span class="image">"#.to_owned())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => raw(match addresses.pop().flatten() {
            Some(address) => format!("</span> <small>({})</small>", marked(&address, &[])),
            None => "</span>".to_owned(),
        }),
        // A language would become a class, and an alignment a style.
        Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        // In a chat, a line ends where its writer ended it.
        Event::SoftBreak => Event::HardBreak,
        event => event,
    });
    let mut rendered = String::new();
    html::push_html(&mut rendered, events);
    rendered
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use regex::regex;

    use super::*;
    use crate::common::shell::is_unprintable;

    fn plain(markdown: &str) -> String {
        render(markdown, |text| marked(text, &[]))
    }

    #[test]
    fn a_link_shows_where_it_would_lead() {
        assert_eq!(
            plain("[**docs**](https://a.example) <https://b.example>"),
            "<p><span class=\"link\"><strong>docs</strong></span> <small>(https://a.example)</small> \
             <span class=\"link\">https://b.example</span></p>\n"
        );
    }

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "<script>", "</p>", "<img src=x ", "<!--", ">", "\"", "'", "[", "![", "]", "](", ")", "[a]: ",
        "javascript:a", "<http://a>", "&#x202e;", "&lt;", "\u{1b}", "`", "```", "~~", "*", "# ", "- ",
        "2. ", "|a|\n|-:|\n", "\n", "\n\n", "\t", " ", "a",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_harmless_tags_come_out(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40)) {
            let harmless = regex!(
                r#"(?x)</?(p|h[1-6]|em|strong|del|code|pre|blockquote|[ou]l|li|table|thead|tbody|t[rhd]|span|small)>
                   | <[bh]r\ /> | <ol\ start="\d+"> | <(p|span)\ class="(verbatim|link|image)">"#
            );
            let html = plain(&pieces.concat());
            let text = harmless.replace_all(&html, "").replace(['\n', '\t'], "");
            prop_assert!(!text.contains(['<', '>', '"']) && !text.contains(is_unprintable), "{html}");
        }
    }
}
