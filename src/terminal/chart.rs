//! Figures in little room: bars, sparklines and short numbers.

const HEIGHTS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A column for each value. Only zero gets the lowest.
pub fn sparkline(values: impl Iterator<Item = u64> + Clone) -> String {
    let most = values.clone().max().unwrap_or(0);
    values.map(|value| HEIGHTS[scaled(value, most, HEIGHTS.len() - 1)]).collect()
}

/// As long as `columns` for the value `most`.
pub fn bar(value: u64, most: u64, columns: usize) -> String {
    "■".repeat(scaled(value, most, columns))
}

/// Rounds up, so that a little never looks like nothing.
fn scaled(value: u64, most: u64, steps: usize) -> usize {
    (value * steps as u64).div_ceil(most.max(1)) as usize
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_little_is_told_from_nothing() {
        assert_eq!(sparkline([0, 1, 500, 1000].into_iter()), "▁▂▅█");
        assert_eq!(sparkline([0, 0].into_iter()), "▁▁");
        assert_eq!([0, 1, 1000].map(|value| bar(value, 1000, 4)), ["", "■", "■■■■"]);
    }

    #[test]
    fn numbers_carry_over_into_the_next_unit() {
        assert_eq!([0, 999, 1000, 1_002_003].map(grouped), ["0", "999", "1,000", "1,002,003"]);
        assert_eq!(
            [999, 1000, 9_960, 999_600, 35_000_000].map(rounded),
            ["999", "1.0K", "10K", "1.0M", "35M"]
        );
    }
}
