//! A Markdown table, with its columns lined up.

use super::line::Line;
use super::style::FAINT;

const DIVIDER: &str = " │ ";
const CROSSING: &str = "─┼─";
const DIVIDER_WIDTH: usize = 3;
/// A column is not squeezed below this to make the table fit.
const NARROWEST_COLUMN: usize = 8;

/// `lines` are the heading, the line of dashes and the rows. Cells wrap to fit `room`.
pub fn draw(lines: Vec<Line>, room: usize) -> Vec<Line> {
    let is_dashes = |line: &Line| line.text().chars().all(|it| "|-: ".contains(it));
    let body = lines.iter().enumerate().filter(|&(index, _)| index != 1);
    let rows = Vec::from_iter(body.map(|(_, line)| cells(line)));
    // Within a quotation, the lines start with more than the table.
    let widths = lines.get(1).filter(|it| is_dashes(it)).and_then(|_| column_widths(&rows, room));
    let Some(widths) = widths else {
        return lines.into_iter().flat_map(|line| line.wrapped(room, 2)).collect();
    };
    let mut drawn = Vec::new();
    for (index, cells) in rows.into_iter().enumerate() {
        drawn.extend(draw_row(cells, &widths));
        if index == 0 {
            let rules = Vec::from_iter(widths.iter().map(|&width| "─".repeat(width)));
            drawn.push(Line::new(&rules.join(CROSSING), FAINT));
        }
    }
    drawn
}

fn cells(line: &Line) -> Vec<Line> {
    let text = line.text();
    let bars = text.match_indices('|').map(|(at, _)| at).filter(|&at| !text[..at].ends_with('\\'));
    let (mut cells, mut start) = (Vec::new(), 0);
    for end in bars.chain([text.len()]) {
        let cell = text[start..end].trim_start();
        let is_outside = cell.is_empty() && (start == 0 || end == text.len());
        if !is_outside {
            let from = end - cell.len();
            cells.push(line.slice(from..from + cell.trim_end().len()));
        }
        start = end + 1;
    }
    cells
}

/// Narrows the widest columns until all fit. `None` if there are too many.
fn column_widths(rows: &[Vec<Line>], room: usize) -> Option<Vec<usize>> {
    let count = rows.iter().map(Vec::len).max()?;
    let room = room.checked_sub(count.checked_sub(1)? * DIVIDER_WIDTH)?;
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max();
    let mut widths = Vec::from_iter((0..count).map(|it| widest(it).unwrap_or(0).min(room)));
    while widths.iter().sum::<usize>() > room {
        *widths.iter_mut().max().filter(|width| **width > NARROWEST_COLUMN)? -= 1;
    }
    (room >= NARROWEST_COLUMN).then_some(widths)
}

fn draw_row(cells: Vec<Line>, widths: &[usize]) -> Vec<Line> {
    let wrapped = cells.into_iter().zip(widths).map(|(cell, &width)| cell.wrapped(width, 0));
    let columns = Vec::from_iter(wrapped);
    let row = |index: usize| {
        let (mut row, mut padding) = (Line::default(), None);
        for (column, width) in columns.iter().zip(widths) {
            if let Some(padding) = padding {
                row.pad(padding);
                row.push(DIVIDER, FAINT);
            }
            let cell = column.get(index).cloned().unwrap_or_default();
            row.append(&cell);
            padding = Some(width.saturating_sub(cell.width()));
        }
        row
    };
    (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
}
