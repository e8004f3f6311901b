//! Keeps the manual true: its command reference, its links and its examples.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use regex::Regex;

use crate::support::Home;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// What one command says of itself.
struct Help {
    /// Such as `deja search`.
    command: String,
    description: String,
    /// From `Usage:` on.
    usage: String,
}

impl Help {
    /// Of this command, and of each one under it.
    fn all(home: &Home, words: &[&str]) -> Vec<Self> {
        let ask = |flag| home.ok(&[words, &[flag]].concat()).stdout;
        let (long, short) = (ask("--help"), ask("-h"));
        // deja's own `-h` leaves out most commands and all options.
        let (description, usage) = match words {
            [] => long.split_at(long.find("Examples:").unwrap()),
            _ => (long.split_once("Usage:").unwrap().0, &short[short.find("Usage:").unwrap()..]),
        };
        let help = Self {
            command: [&["deja"], words].concat().join(" "),
            description: description.trim().to_owned(),
            usage: usage.to_owned(),
        };
        let listed = match words {
            [] => &usage[usage.find("Usage:").unwrap()..usage.find("Arguments:").unwrap()],
            _ => help.section("Commands:").unwrap_or_default(),
        };
        let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let below: Vec<Self> = names
            .filter(|name| !["", "help"].contains(name))
            .flat_map(|name| Self::all(home, &[words, &[name]].concat()))
            .collect();
        [help].into_iter().chain(below).collect()
    }

    fn section(&self, heading: &str) -> Option<&str> {
        self.usage.split("\n\n").find(|section| section.starts_with(heading))
    }
}

fn reference(helps: &[Help]) -> String {
    let filters = helps[0].section("Filters").unwrap().trim_end();
    let link = |help: &Help| format!("[{}](#{})", &help.command[5..], anchor(&help.command));
    let mut page = format!(
        "# Commands\n\n<!-- Generated from --help by `UPDATE_DOCS=1 scripts/test manual`. -->\n\n{}\n",
        helps[1..].iter().map(link).collect::<Vec<_>>().join(" ·\n")
    );
    for help in helps {
        let (mut description, mut usage) = (help.description.clone(), help.usage.clone());
        if usage.contains(filters) {
            usage = usage.replace(&format!("\n\n{filters}"), "");
            description += "\n\nIt takes the [filters](#filters).";
        }
        let is_about_help = |line: &&str| line.trim_start().starts_with("-h, --help");
        let lines = usage.lines().filter(|line| !is_about_help(line)).map(str::trim_end);
        let usage = lines.collect::<Vec<_>>().join("\n").replace("\nOptions:\n\n", "\n");
        let usage = usage.trim_end();
        let description = description.replace('<', "&lt;").replace('~', "\\~");
        page += &format!("\n## {}\n\n{description}\n\n```text\n{usage}\n```\n", help.command);
    }
    page + &format!("\n## Filters\n\n```text\n{}\n```\n", filters.split_once('\n').unwrap().1)
}

/// What a page holds that can go stale.
#[derive(Default)]
struct Page {
    file: PathBuf,
    anchors: Vec<String>,
    links: Vec<String>,
    /// Its blocks of shell commands.
    scripts: Vec<String>,
    /// Its code within sentences and tables.
    mentions: Vec<String>,
}

impl Page {
    fn all() -> Vec<Self> {
        let files = ["*.md", "docs/**/*.md"].into_iter().flat_map(|pattern| {
            glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(CHECKOUT))).unwrap()
        });
        files.map(|file| Self::read(&file.unwrap())).collect()
    }

    fn read(file: &Path) -> Self {
        let source = fs::read_to_string(file).unwrap();
        let mut page = Self { file: file.to_owned(), ..Self::default() };
        // Of the heading or code block that is being read.
        let mut text = String::new();
        let mut is_script = false;
        for event in TextMergeStream::new(Parser::new_ext(&source, Options::ENABLE_TABLES)) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    is_script = match kind {
                        CodeBlockKind::Fenced(it) => {
                            it.ends_with("sh") || ["", "console"].contains(&&*it)
                        }
                        CodeBlockKind::Indented => true,
                    };
                }
                Event::Text(more) => text += &more,
                Event::Code(code) => {
                    text += &code;
                    page.mentions.push(code.into_string());
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) if is_script => page.scripts.push(text.clone()),
                _ => {}
            }
        }
        page
    }

    fn holds(&self, link: &str) -> bool {
        let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target =
            if path.is_empty() { self.file.clone() } else { self.file.with_file_name(path) };
        target.exists()
            && (anchor.is_empty() || Self::read(&target).anchors.iter().any(|it| it == anchor))
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_ ".contains(letter);
    heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")
}

/// The arguments of each call of deja. Two spaces start a description, as in `--help`.
fn calls(script: &str) -> Vec<Vec<String>> {
    let word = r#"(?:'[^']*'|"[^"]*"|[^\s|;&<>()\#'"])+"#;
    let call = format!(r"(?m)(?:^|[$|;&(]) *(?:\w+=\S* )*deja((?: {word})*)(?:$|[ )|;])");
    let script = script.replace("\\\n", " ");
    let arguments = |call: regex::Captures| shlex::split(&call[1]).unwrap();
    Regex::new(&call).unwrap().captures_iter(&script).map(arguments).collect()
}

/// Parses command lines without running them: deja reads its settings next, and these are broken.
struct Parsing(Home);

impl Parsing {
    fn new() -> Self {
        let home = Home::new();
        home.write(".config/deja/deja.toml", "broken");
        Self(home)
    }

    fn fault(&self, arguments: &[String]) -> Option<String> {
        let run = self.0.run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
        let has_parsed = run.code == Some(0) || run.stderr.contains("~/.config/deja/deja.toml");
        (!has_parsed).then(|| format!("deja {}\n{}", arguments.join(" "), run.stderr))
    }
}

#[test]
fn the_reference_is_what_help_says() {
    let file = Path::new(CHECKOUT).join("docs/commands.md");
    let expected = reference(&Help::all(&Home::new(), &[]));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == expected,
        "run `UPDATE_DOCS=1 scripts/test manual`"
    );
}

#[test]
fn every_link_and_anchor_holds() {
    let pages = Page::all();
    let links = pages.iter().flat_map(|page| page.links.iter().map(move |link| (page, link)));
    let (good, broken): (Vec<_>, Vec<_>) =
        links.filter(|(_, link)| !link.contains("://")).partition(|(page, link)| page.holds(link));
    let broken: Vec<_> = broken.iter().map(|(page, link)| (&page.file, link)).collect();
    assert!(broken.is_empty(), "{broken:#?}");
    assert!(good.iter().any(|(_, link)| link.contains('#')));
}

#[test]
fn every_command_has_examples_that_parse() {
    let parsing = Parsing::new();
    for help in Help::all(&Home::new(), &[]) {
        let examples = calls(
            help.usage.split_once("Example").unwrap_or_default().1.split("Usage:").next().unwrap(),
        );
        // Those of `deja sync ssh` are in the help of `deja sync`.
        let is_nested = help.command.split(' ').count() > 2;
        assert!(is_nested || !examples.is_empty(), "`{} --help` has no example", help.command);
        assert_eq!(examples.iter().find_map(|example| parsing.fault(example)), None);
    }
}

#[test]
fn every_example_in_the_manual_parses() {
    let (parsing, pages) = (Parsing::new(), Page::all());
    let faults = |text: &String| calls(text).into_iter().filter_map(|it| parsing.fault(&it));
    let in_scripts = pages.iter().flat_map(|page| &page.scripts).flat_map(faults);
    // A sentence may leave out arguments, or name them, but its flags must exist.
    let in_sentences = pages.iter().flat_map(|page| &page.mentions).flat_map(faults);
    let faults: Vec<_> =
        in_scripts.chain(in_sentences.filter(|it| it.contains("unexpected argument '-"))).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_example_is_noticed() {
    let script =
        "$ A=1 deja list --here | head\n  deja last x   a text\ncd \"$(deja show 'a | b' --no)\"";
    let (parsing, calls) = (Parsing::new(), calls(script));
    assert_eq!(calls, [&["list", "--here"][..], &["last", "x"], &["show", "a | b", "--no"]]);
    assert_eq!(calls.iter().filter_map(|call| parsing.fault(call)).count(), 2);
}
