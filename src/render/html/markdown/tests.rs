use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::regex;

use super::render;
use crate::common::shell::is_unprintable;

fn html(markdown: &str) -> String {
    render(markdown, &|_| Vec::new()).html
}

/// What a reader sees.
fn text(markdown: &str) -> String {
    let html = html(markdown).replace("<br />", "\n").replace("</p><p", "</p>\n\n<p");
    let entities =
        [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&#38;", "&")];
    let text = regex!("<[^>]*>").replace_all(&html, "").into_owned();
    entities.iter().fold(text, |text, (entity, sign)| text.replace(entity, sign))
}

#[test]
fn what_only_looks_like_markup_is_kept() {
    let cases = [
        "src/__init__.py and __main__, _a_.py",
        "2*3*4, 2**3**4 and *p = n*m",
        "a_b_c",
        "a-_b_c and d_e_-f",
        "*.rs and *.py",
        "*.rs,*.py",
        "**/tests/** or src/*/a/*/b",
        r#"count(*) and sum(*), "*" or "*""#,
        r"C:\Users\me\.config\_x and \\server\share",
        "make \\\n  all",
        "&lt; &amp; &#x202e; &copy;",
        "See [1], [this][1] and [1][].\n\n[1]: http://a.example 'Title'\n[1]: again",
        "~a~ and ~5~10",
        "handlers[name](event) and <std::vector>",
        ">= 5",
        ">>> import os",
        "if a:\n    b  =  1\n\tc",
        "<div>\n  *a*\n</div>",
    ];
    for case in cases {
        assert_eq!(text(case), case);
        assert!(!render(case, &|_| Vec::new()).hides_markup, "{case}");
    }
}

#[test]
fn markup_that_was_meant_is_formatted() {
    assert_eq!(
        html("# A\n> *b*, _c_, **d**-e, **`f`**, ~~g~~, 是**重**的\n- h\n  i\n---"),
        "<h1>A</h1><blockquote><p><em>b</em>, <em>c</em>, <strong>d</strong>-e, \
         <strong><code>f</code></strong>, <del>g</del>, 是<strong>重</strong>的</p></blockquote>\
         <ul><li>h<br />i</li></ul><hr />"
    );
    assert!(render("*b*", &|_| Vec::new()).hides_markup);
}

#[test]
fn a_link_shows_its_address_and_title_as_they_were_written() {
    assert_eq!(
        html("[**docs**](https://a.example)"),
        "<p><span class=\"link\"><strong>docs</strong></span> <small>(https://a.example)</small></p>"
    );
    assert_eq!(text(r#"![a](D:\b\.c "Title")"#), r#"a (D:\b\.c "Title")"#);
}

#[test]
fn a_carriage_return_ends_a_line() {
    assert_eq!(text("    a\n\rb\r\nc"), "a\nb\nc");
}

#[test]
fn list_items_keep_their_numbers() {
    assert_eq!(text("1. a\n1. b\n7. c\n\n007) d\n+ e"), "1. a1. b7. c007) d+ e");
}

#[test]
fn surplus_cells_join_the_last_one() {
    assert_eq!(
        html("| a | b |\n|-|-|\n| c | d | e |\n| f |"),
        "<table><tr><th>a</th><th>b</th></tr><tr><td>c</td><td>d | e</td></tr>\
         <tr><td>f</td><td></td></tr></table>"
    );
}

#[test]
fn a_bar_that_splits_code_into_two_cells_is_kept() {
    assert_eq!(text("|a|b|\n|-|-|\n|`c|d`|e|"), "ab`c|d`|e");
}

#[test]
fn a_fence_shows_all_that_follows_its_backticks() {
    assert_eq!(
        html("```py title=a\\_b\nif\n```"),
        "<pre><small class=\"language\">py title=a\\_b</small>\
         <code><span class=\"code-keyword\">if</span>\n</code></pre>"
    );
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "<script>", "</p>", "<img src=x ", "<!--", ">", "> ", "\"", "'", "[", "![", "]", "](", ")", "[a]: ", "[a]",
    "[]", " 'title'", "javascript:a", "<http://a>", "&#x202e;", "&lt;", "\u{1b}", "`", "```", "\n```go ",
    "\n```py\n", "~", "~~", "*", "**", "_", "\\", "# ", "- ", "+ ", "2. ", "07) ", "|a|\n|-:|\n", "|", "===",
    "\n", "\n", "\n\n", "\r\n", "\r", "\t", " ", "    ", "a", "b", "é", "if", "//",
];

fn documents() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn only_harmless_tags_come_out(source in documents()) {
        let harmless = regex!(
            r#"(?x)</?(p|h[1-6]|em|strong|del|code|pre|blockquote|[ou]l|li|table|t[rhd]|span|small)>
               | <[bh]r\ /> | <(p|span|small)\ class="(verbatim|link|image|marker|language|code-[a-z]+)">"#
        );
        let html = html(&source);
        let text = harmless.replace_all(&html, "").replace(['\n', '\t'], "");
        prop_assert!(!text.contains(['<', '>', '"']) && !text.contains(is_unprintable), "{html}");
    }

    #[test]
    fn every_letter_and_digit_is_shown_once_and_in_order(source in documents()) {
        let letters = |text: &str| text.replace(|it: char| !it.is_alphanumeric(), "");
        prop_assert_eq!(letters(&text(&source)), letters(&source), "{}", html(&source));
    }
}
