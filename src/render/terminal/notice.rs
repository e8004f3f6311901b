//! What deja says beside its results, on standard error.

use std::fmt::Display;
use std::io::Write;

use anstyle::Style;

use super::style::{BAD, FAINT, PROJECT, WARNING, paint};
use crate::render::text::clean;

pub fn note(message: impl Display) {
    say("deja", FAINT, message);
}

pub fn warn(message: impl Display) {
    say("warning", WARNING.bold(), message);
}

pub fn error(message: impl Display) {
    say("error", BAD.bold(), message);
}

pub fn hint(message: impl Display) {
    say("hint", PROJECT, message);
}

fn say(label: &str, style: Style, message: impl Display) {
    let line =
        format!("{} {}\n", paint(style, format_args!("{label}:")), clean(&message.to_string()));
    // With standard error closed there is nobody left to tell.
    let _ = anstream::stderr().write_all(line.as_bytes());
}
