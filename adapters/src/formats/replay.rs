//! Works out what a file holds after an edit, from the edit's diff.
//!
//! Adapters store only the file states that this cannot work out, so what it makes of a diff that fits
//! must not change without a new `SHARED_READERS_VERSION`.

use memchr::memmem;

/// The outcome of an edit.
#[derive(Debug, PartialEq)]
pub struct Replayed {
    pub text: String,
    /// The diff fits in several places, of which the first was taken.
    pub is_ambiguous: bool,
}

/// Whether the diff gives the whole file, whatever it held before.
pub fn writes_whole_file(diff: &str) -> bool {
    diff.starts_with('+')
        && diff.split('\n').take_while(|&line| line != "@@").all(|line| line.starts_with('+'))
}

/// `None` if the diff does not fit the file, or if the text is no diff.
///
/// A diff that starts with `@@` is a patch, whose hunks are whole lines in the file's order. In any
/// other, each hunk replaces some text, which may start or end within a line.
pub fn replay(before: &str, diff: &str) -> Option<Replayed> {
    // Diffs hold no carriage returns, and agents keep a file's line endings.
    let crlf_count = memmem::find_iter(before.as_bytes(), "\r\n").count();
    if crlf_count > 0 && crlf_count == before.matches('\n').count() && !writes_whole_file(diff) {
        let replayed = replay_hunks(&before.replace("\r\n", "\n"), diff)?;
        return Some(Replayed { text: replayed.text.replace('\n', "\r\n"), ..replayed });
    }
    replay_hunks(before, diff)
}

fn replay_hunks(before: &str, diff: &str) -> Option<Replayed> {
    let hunks = Hunk::all(diff)?;
    if diff.starts_with("@@") { patch(before, &hunks) } else { replace(before, &hunks) }
}

#[derive(Default)]
struct Hunk<'a> {
    /// What follows its `@@`: line numbers, a line that stands above it, or nothing.
    header: &'a str,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// Whether the file then ends in a line break, if the hunk says.
    ends_file_with_newline: Option<bool>,
}

impl<'a> Hunk<'a> {
    fn all(diff: &'a str) -> Option<Vec<Self>> {
        let (mut hunks, mut previous) = (Vec::<Self>::new(), "");
        for line in diff.lines() {
            if let Some(header) = line.strip_prefix("@@") {
                hunks.push(Self { header: header.trim(), ..Self::default() });
                continue;
            } else if hunks.is_empty() {
                hunks.push(Self::default());
            }
            let hunk = hunks.last_mut()?;
            // Models leave out the space before an empty line of context.
            let (sign, text) = if line.is_empty() { (" ", "") } else { line.split_at_checked(1)? };
            match sign {
                "-" => hunk.old.push(text),
                "+" => hunk.new.push(text),
                " " => [&mut hunk.old, &mut hunk.new].into_iter().for_each(|side| side.push(text)),
                // `\ No newline at end of file` is about the line before it.
                "\\" => hunk.ends_file_with_newline = Some(previous == "-"),
                _ => return None,
            }
            previous = sign;
        }
        Some(hunks)
    }

    /// The index of its first line, from a header such as `-12,3 +12,4 @@`.
    fn stated_start(&self) -> Option<usize> {
        let (old, _) = self.header.strip_prefix('-')?.split_once(" +")?;
        let number: usize = old.split(',').next()?.parse().ok()?;
        // Without old lines, the number is that of the line before.
        Some(number.saturating_sub(usize::from(!self.old.is_empty())))
    }
}

fn replace(before: &str, hunks: &[Hunk]) -> Option<Replayed> {
    let (mut text, mut is_ambiguous) = (before.to_owned(), false);
    for (index, hunk) in hunks.iter().enumerate() {
        let (mut old, new) = (hunk.old.join("\n"), hunk.new.join("\n"));
        if hunk.old.is_empty() && !hunk.new.is_empty() {
            text = (index == 0).then(|| new + "\n")?;
            continue;
        }
        // Text that is deleted takes the line break after it along.
        if hunk.new.is_empty() && !hunk.old.is_empty() && text.contains(&format!("{old}\n")) {
            old.push('\n');
        }
        let start = memmem::find(text.as_bytes(), old.as_bytes())?;
        is_ambiguous |=
            memmem::find(&text.as_bytes()[start + old.len()..], old.as_bytes()).is_some();
        text.replace_range(start..start + old.len(), &new);
    }
    Some(Replayed { text, is_ambiguous })
}

fn patch(before: &str, hunks: &[Hunk]) -> Option<Replayed> {
    let lines = Vec::from_iter(before.split_terminator('\n'));
    let (mut kept, mut copied, mut cursor) = (Vec::new(), 0, 0);
    let (mut appended, mut is_ambiguous) = (Vec::<&str>::new(), false);
    // Codex ends every file that it patches with a line break.
    let mut ends_with_newline = before.is_empty()
        || before.ends_with('\n')
        || hunks.iter().all(|hunk| hunk.stated_start().is_none());
    for hunk in hunks {
        let stated = hunk.stated_start();
        if stated.is_none() && !hunk.header.is_empty() {
            cursor = find(&lines, &[hunk.header], cursor)? + 1;
        }
        let fits = |start: &usize| lines.get(*start..).is_some_and(|it| it.starts_with(&hunk.old));
        let start = match stated.filter(|start| *start >= cursor && fits(start)) {
            Some(start) => start,
            None if hunk.old.is_empty() => {
                // Codex adds such lines at the end. Other agents add them below the header's line.
                is_ambiguous |= !hunk.header.is_empty() && !hunk.new.is_empty();
                appended.extend(&hunk.new);
                continue;
            }
            None => {
                let start = find(&lines, &hunk.old, cursor)?;
                // A patch can say that a hunk ends the file, which its stored diff does not.
                is_ambiguous |= lines[start + 1..].ends_with(&hunk.old);
                start
            }
        };
        kept.extend(lines[copied..start].iter().chain(&hunk.new).copied());
        copied = start + hunk.old.len();
        cursor = copied;
        ends_with_newline = hunk.ends_file_with_newline.unwrap_or(ends_with_newline);
    }
    kept.extend(lines[copied..].iter().chain(&appended));
    kept.extend(ends_with_newline.then_some(""));
    Some(Replayed { text: kept.join("\n"), is_ambiguous })
}

/// Where these lines first stand, from `from` on. As in Codex, blanks at their ends count only if they
/// tell one place from another.
fn find(lines: &[&str], wanted: &[&str], from: usize) -> Option<usize> {
    let trims: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    trims.into_iter().find_map(|trim| {
        let is_it = |run: &[&str]| run.iter().zip(wanted).all(|(a, b)| trim(a) == trim(b));
        Some(from + lines[from..].windows(wanted.len()).position(is_it)?)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::formats::diff;

    fn after(before: &str, diff: &str) -> Option<String> {
        replay(before, diff).map(|it| it.text)
    }

    #[test]
    fn a_replacement_may_lie_within_a_line_and_a_deletion_takes_its_line_break() {
        assert_eq!(after("size = 5;\n", "-5\n+20").unwrap(), "size = 20;\n");
        assert_eq!(after("a\nb\nc\n", "-b").unwrap(), "a\nc\n");
        assert!(replay("a a\n", "-a\n+b").unwrap().is_ambiguous);
    }

    #[test]
    fn a_patch_goes_by_its_headers_and_its_order() {
        let file = "fn a() {\n  go\n}\nfn b() {\n  go\n}\n";
        let expected = "fn a() {\n  go\n}\nfn b() {\n  stop\n}\n";
        for patch in ["@@ fn b() {\n-go\n+  stop", "@@ -5 +5 @@\n-  go\n+  stop"] {
            assert_eq!(after(file, patch).unwrap(), expected);
        }
        assert_eq!(after("a\nb\na\n", "@@\n-b\n+c\n@@\n-a\n+d").unwrap(), "a\nc\nd\n");
        assert_eq!(after("a", "@@\n+b").unwrap(), "a\nb\n");
        assert_eq!(after("a\n", "@@ -1 +1 @@\n-a\n+b\n\\ No newline").unwrap(), "b");
    }

    #[test]
    fn line_endings_are_kept() {
        assert_eq!(after("a\r\nb\r\n", " a\n-b\n+c\n+d").unwrap(), "a\r\nc\r\nd\r\n");
        assert_eq!(after("a\r\nb\r\n", "@@\n a\n+c").unwrap(), "a\r\nc\r\nb\r\n");
    }

    #[test]
    fn what_does_not_fit_gives_nothing() {
        for diff in ["-b\n+c", "@@\n-b", "éclair", "-a\n+b\n@@\n+c", &diff::inserted("b")] {
            assert_eq!(after("a\n", diff), None, "{diff}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_unified_diff_leads_to_its_new_side(old in "([ab ]?\n){0,12}a?", new in "([ab ]?\n){0,12}a?") {
            let changes = similar::TextDiff::from_lines(&old, &new);
            let diff = changes.unified_diff().context_radius(1).to_string();
            prop_assert_eq!(after(&old, &diff), Some(new.clone()), "{}", diff);
        }

        #[test]
        fn any_text_can_be_tried(before in "[ab\r\né]{0,9}", diff in "(@@| -1,2 \\+|[-+ \\\\ab\né]){0,12}") {
            replay(&before, &diff);
        }
    }
}
