//! Parses the timestamps that agents write. An implausible one is dropped, since a missing time is
//! better than a wrong one.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::Environment;

/// From 2001 to 2100, in seconds.
const PLAUSIBLE: Range<f64> = 1e9..4.1e9;

/// Seconds, milliseconds, microseconds or nanoseconds since 1970. Only one unit can give a
/// plausible date.
pub(crate) fn from_number(number: f64) -> Option<Timestamp> {
    let seconds = [1.0, 1e3, 1e6, 1e9].map(|per_second| number / per_second);
    let seconds = seconds.into_iter().find(|seconds| PLAUSIBLE.contains(seconds))?;
    Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok()
}

/// RFC 3339 or a similar format, a local time without a zone, or a number.
pub(crate) fn from_text(text: &str, environment: &Environment) -> Option<Timestamp> {
    let text = text.trim();
    let local = || environment.time_zone().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    match text.parse::<Timestamp>().ok().or_else(local) {
        Some(time) => PLAUSIBLE.contains(&(time.as_second() as f64)).then_some(time),
        None => from_number(text.parse().ok()?),
    }
}
