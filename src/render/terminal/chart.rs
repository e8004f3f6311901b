//! Figures in little room: bars and sparklines.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_little_is_told_from_nothing() {
        assert_eq!(sparkline([0, 1, 500, 1000].into_iter()), "▁▂▅█");
        assert_eq!(sparkline([0, 0].into_iter()), "▁▁");
        assert_eq!([0, 1, 1000].map(|value| bar(value, 1000, 4)), ["", "■", "■■■■"]);
    }
}
