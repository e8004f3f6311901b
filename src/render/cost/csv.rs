//! A report for a spreadsheet: a line of headings, and one for each row. There is no line for the total.

use std::io::{self, Write};

use crate::history::cost::{CostReport, Key, Label, Row};
use crate::render::text::clean;

const FIGURES: &str = "input,output,cache_write,cache_read,cost,unpriced_tokens";

pub fn write(out: &mut impl Write, report: &CostReport) -> io::Result<()> {
    for &key in &report.keys {
        write!(out, "{},", if key == Key::Session { "session,title" } else { key.name() })?;
    }
    writeln!(out, "{FIGURES}")?;
    for Row { labels, spend } in &report.rows {
        for label in labels {
            match label {
                Label::Unknown => write!(out, ",")?,
                Label::Text(text) => write!(out, "{},", cell(text))?,
                Label::Session(number) => {
                    let session = report.sessions.get(number);
                    let id = session.map(ToString::to_string).unwrap_or_default();
                    let title = session.and_then(|it| it.title()).unwrap_or_default();
                    write!(out, "{},{},", cell(&id), cell(title))?;
                }
            }
        }
        for tokens in [spend.input, spend.output, spend.cache_write, spend.cache_read] {
            write!(out, "{tokens},")?;
        }
        let cost = spend.dollars().map(|dollars| format!("{dollars:.6}")).unwrap_or_default();
        writeln!(out, "{cost},{}", spend.unpriced_tokens)?;
    }
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. In some
/// countries it also splits a line at semicolons, so the same goes for the text after each of those.
fn cell(text: &str) -> String {
    let inert = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        let guard = if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        format!("{guard}{part}")
    };
    let text = Vec::from_iter(clean(text).split(';').map(inert)).join(";");
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_one_piece_of_text() {
        for (text, written) in [
            ("2026-03-02", "2026-03-02"),
            ("=1+1", "'=1+1"),
            ("\t@SUM(A1)", "' @SUM(A1)"),
            ("a;-2", "\"a;'-2\""),
            ("say \"hi\",\r\nthen go", "\"say \"\"hi\"\",  then go\""),
        ] {
            assert_eq!(cell(text), written);
        }
    }
}
