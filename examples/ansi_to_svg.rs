//! Draws a terminal's screen, read from standard input, as a picture for the manual.
//! Usage: `ansi_to_svg COLUMNS ROWS dark|light`.

use std::error::Error;
use std::io::{Read, stdin};

use vt100::{Cell, Color};

const CELL: (f32, f32) = (8.4, 18.0);
const MARGIN: f32 = 14.0;
/// The background, the text, and colours 1 to 6.
const DARK: [&str; 8] =
    ["#1b1d23", "#d7dae0", "#f07178", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2"];
const LIGHT: [&str; 8] =
    ["#fafafa", "#24292f", "#cf222e", "#116329", "#9a6700", "#0969da", "#8250df", "#1b7c83"];

/// The colour of the cell's text or, if it is reversed, of its background.
fn ink(cell: &Cell, palette: &[&str; 8]) -> String {
    match cell.fgcolor() {
        Color::Idx(number @ 1..=6) => palette[usize::from(number) + 1].to_owned(),
        // xterm's cube, with six levels each of red, green and blue.
        Color::Idx(number @ 16..=231) => {
            let levels = [0, 0x5f, 0x87, 0xaf, 0xd7, 0xff];
            let [red, green, blue] =
                [36, 6, 1].map(|it| levels[usize::from((number - 16) / it % 6)]);
            format!("#{red:02x}{green:02x}{blue:02x}")
        }
        _ => palette[1].to_owned(),
    }
}

fn attributes(cell: &Cell, palette: &[&str; 8]) -> String {
    let colour = if cell.inverse() { palette[0].to_owned() } else { ink(cell, palette) };
    let effects = [
        (cell.bold(), " font-weight='bold'"),
        (cell.dim(), " opacity='.6'"),
        (cell.underline(), " text-decoration='underline'"),
    ];
    format!(
        "fill='{colour}'{}",
        effects.iter().filter(|(is_on, _)| *is_on).map(|(_, it)| *it).collect::<String>()
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, columns, rows, theme] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: ansi_to_svg COLUMNS ROWS dark|light".into());
    };
    let (columns, rows): (u16, u16) = (columns.parse()?, rows.parse()?);
    let palette = if theme == "light" { &LIGHT } else { &DARK };
    let (mut emulator, mut text) =
        (vt100::Parser::new(rows.try_into()?, columns.try_into()?, 0), String::new());
    stdin().read_to_string(&mut text)?;
    emulator.process(text.trim_end_matches('\n').replace('\n', "\r\n").as_bytes());

    let (width, height) =
        (f32::from(columns) * CELL.0 + 2.0 * MARGIN, f32::from(rows) * CELL.1 + 2.0 * MARGIN);
    println!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width:.0}' height='{height:.0}' xml:space='preserve'"
    );
    println!(" font-family='DejaVu Sans Mono, Menlo, Consolas, monospace' font-size='14'>");
    println!("<rect width='100%' height='100%' rx='8' fill='{}'/>", palette[0]);
    for row in 0..rows {
        let cells: Vec<&Cell> =
            (0..columns).filter_map(|column| emulator.screen().cell(row, column)).collect();
        let (mut x, y) = (MARGIN, MARGIN + f32::from(row) * CELL.1);
        for run in cells.chunk_by(|a, b| attributes(a, palette) == attributes(b, palette)) {
            let text: String = run
                .iter()
                .map(|cell| if cell.has_contents() { cell.contents() } else { " " })
                .collect();
            let (text, length) =
                (text.replace('&', "&amp;").replace('<', "&lt;"), run.len() as f32 * CELL.0);
            if run[0].inverse() {
                println!(
                    "<rect x='{x:.1}' y='{y}' width='{length:.1}' height='{}' fill='{}' shape-rendering='crispEdges'/>",
                    CELL.1,
                    ink(run[0], palette)
                );
            }
            if !text.trim().is_empty() {
                println!(
                    "<text x='{x:.1}' y='{}' textLength='{length:.1}' {}>{text}</text>",
                    y + 14.0,
                    attributes(run[0], palette)
                );
            }
            x += length;
        }
    }
    println!("</svg>");
    Ok(())
}
