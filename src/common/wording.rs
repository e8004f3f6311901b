//! Counts, ages and roles in words, the same wherever they are shown.

use deja_adapters::Role;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// `1 session`, `2 sessions`, `3 matches`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count if noun.ends_with("ch") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// How long ago, or on which local day.
pub fn age(time: Option<Timestamp>, zone: &TimeZone) -> String {
    let Some(time) = time else { return "undated".to_owned() };
    let now = Timestamp::now();
    let (day, today) = (zone.to_datetime(time).date(), zone.to_datetime(now).date());
    match now.duration_since(time).as_mins() {
        -5..=0 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60.. if day == today => format!("{}h ago", minutes / 60),
        _ if today.yesterday().is_ok_and(|yesterday| yesterday == day) => "yesterday".to_owned(),
        _ if day.year() == today.year() => day.strftime("%b %-d").to_string(),
        _ => day.to_string(),
    }
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `999`, `1.2K`, `35M`.
pub fn rounded(number: u64) -> String {
    let (mut value, mut unit) = (number as f64, "");
    for larger in ["K", "M", "B", "T"] {
        if value >= 999.5 {
            (value, unit) = (value / 1000.0, larger);
        }
    }
    let decimals = usize::from(value < 9.95 && !unit.is_empty());
    format!("{value:.decimals$}{unit}")
}

pub fn speaker(role: Role) -> &'static str {
    match role {
        Role::User => "you",
        Role::Assistant => "agent",
        Role::Reasoning => "thinking",
        Role::Summary => "summary",
        Role::Command => "command",
        Role::Edit => "edit",
        Role::Call => "call",
        Role::Tool => "output",
        Role::Context => "context",
    }
}

/// For a reader who is not the one who typed.
pub fn speaker_for_others(role: Role) -> &'static str {
    if role == Role::User { "user" } else { speaker(role) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_carry_over_into_the_next_unit() {
        assert_eq!([0, 999, 1000, 1_002_003].map(grouped), ["0", "999", "1,000", "1,002,003"]);
        assert_eq!(
            [999, 1000, 9_960, 999_600, 35_000_000].map(rounded),
            ["999", "1.0K", "10K", "1.0M", "35M"]
        );
    }
}
