//! Times as people write them: as the value of a filter, or in plain words within a query.

use std::ops::Range;

use deja_adapters::Environment;
use jiff::civil::{Date, DateTime, Weekday};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

use crate::common::advice::Advice;

pub type Period = Range<Timestamp>;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// An age such as `30d`, a local day or month, or an instant. An age or instant has no length.
pub fn period(text: &str, environment: &Environment) -> Result<Period, Advice> {
    Calendar::now(environment).period(text.trim()).ok_or_else(|| {
        Advice::new(format!("`{text}` is not a time")).hint(
            "use an age such as 12h, 30d or 2w, a date such as 2026-03-02, or today, monday or \
             \"last week\"",
        )
    })
}

pub struct Calendar {
    now: Timestamp,
    zone: TimeZone,
}

impl Calendar {
    pub fn now(environment: &Environment) -> Self {
        Self { now: Timestamp::now(), zone: environment.time_zone() }
    }

    /// Whether [`mentioned`](Self::mentioned) might start at this word. It needs no time zone.
    pub fn may_start_mention(word: &str) -> bool {
        word.starts_with(|letter: char| letter.is_ascii_digit())
            || matches!(word, "today" | "yesterday" | "last" | "this" | "in" | "ago")
            || count(word).is_some()
            || month(word).is_some()
            || WEEKDAYS.contains(&word)
    }

    /// The period that these lowercase words start by naming, and how many words name it.
    pub fn mentioned(&self, words: &[&str]) -> Option<(Period, usize)> {
        let today = self.today();
        let (days, used) = match *words {
            ["today", ..] => (today..today.tomorrow().ok()?, 1),
            ["yesterday", ..] => (today.yesterday().ok()?..today, 1),
            ["last", "night", ..] => (today.yesterday().ok()?..today, 2),
            ["last", name, ..] if let Some(day) = weekday(name) => {
                (latest(day, today.yesterday().ok()?)?, 2)
            }
            ["this", name, ..] if let Some(day) = weekday(name) => (latest(day, today)?, 2),
            // Alone, "sun" and "sat" are days only where a time is expected.
            [name, ..] if WEEKDAYS.contains(&name) => (latest(weekday(name)?, today)?, 1),
            ["this", unit, ..] => (calendar_unit(today, unit, 0)?, 2),
            ["last", unit, ..] => (calendar_unit(today, unit, 1)?, 2),
            [many, unit, "ago", ..] => (calendar_unit(today, unit, count(many)?)?, 3),
            ["in", name, ..] if let Some(year) = year(name) => {
                (calendar_unit(Date::new(year, 1, 1).ok()?, "year", 0)?, 2)
            }
            // After "in", even "may" and "mar" are months.
            ["in", ..] => self.date(&words[1..], true).map(|(days, used)| (days, used + 1))?,
            _ => self.date(words, false)?,
        };
        Some((self.days(days)?, used))
    }

    /// `March`, `March 2026`, `March 2`, `2nd of March 2026`, `2026 03 02` and the like.
    fn date(&self, words: &[&str], is_expected: bool) -> Option<(Range<Date>, usize)> {
        let (month, day, used) = match *words {
            [y, m, d, ..] if let (Some(y), Ok(m), Ok(d)) = (year(y), m.parse(), d.parse()) => {
                return Some((calendar_unit(Date::new(y, m, d).ok()?, "day", 0)?, 3));
            }
            [d, "of", m, ..] if day(d).is_some() => (month(m)?, day(d), 3),
            [d, m, ..] if day(d).is_some() => (month(m)?, day(d), 2),
            [m, d, ..] if day(d).is_some() => (month(m)?, day(d), 2),
            [m, ..] => (month(m)?, None, 1),
            [] => return None,
        };
        let year = words.get(used).copied().and_then(year);
        if !is_expected && day.is_none() && year.is_none() && words[0].len() <= 3 {
            return None;
        }
        let today = self.today();
        let latest =
            today.year() - i16::from((month, day.unwrap_or(1)) > (today.month(), today.day()));
        let first = Date::new(year.unwrap_or(latest), month, day.unwrap_or(1)).ok()?;
        let days = calendar_unit(first, if day.is_some() { "day" } else { "month" }, 0)?;
        Some((days, used + usize::from(year.is_some())))
    }

    fn period(&self, text: &str) -> Option<Period> {
        let instant = |time: Timestamp| Some(time..time);
        let dashed = text.replace('/', "-");
        if let Ok(time) = text.parse() {
            instant(time)
        } else if let Ok(time) = dashed.parse::<DateTime>() {
            match text.contains(':') {
                true => instant(self.zone.to_timestamp(time).ok()?),
                false => self.days(calendar_unit(time.date(), "day", 0)?),
            }
        } else if let Ok(first) = format!("{dashed}-01").parse::<Date>() {
            self.days(calendar_unit(first, "month", 0)?)
        } else if let Some(day) = weekday(&text.to_lowercase()) {
            self.days(latest(day, self.today())?)
        } else if let Ok(age) = text.parse::<Span>() {
            let then = self.now.to_zoned_datetime(self.zone.clone()).checked_sub(age.abs());
            instant(then.ok()?.timestamp())
        } else {
            let lowercase = text.to_lowercase();
            let words: Vec<&str> =
                lowercase.split([' ', ',', '-']).filter(|it| !it.is_empty()).collect();
            self.mentioned(&words)
                .filter(|&(_, used)| used == words.len())
                .map(|(period, _)| period)
        }
    }

    fn today(&self) -> Date {
        self.zone.to_datetime(self.now).date()
    }

    fn days(&self, days: Range<Date>) -> Option<Period> {
        let midnight = |date: Date| self.zone.to_timestamp(date.into()).ok();
        Some(midnight(days.start)?..midnight(days.end)?)
    }
}

/// The day, week, month or year that lies `back` of them before the one that holds `date`.
fn calendar_unit(date: Date, unit: &str, back: i64) -> Option<Range<Date>> {
    let (first, length) = match unit.trim_end_matches('s') {
        "day" => (date, 1.day()),
        "week" => (date.checked_sub(date.weekday().to_monday_zero_offset().days()).ok()?, 1.week()),
        "month" => (date.first_of_month(), 1.month()),
        "year" => (date.first_of_year(), 1.year()),
        _ => return None,
    };
    let first = first.checked_sub(length.checked_mul(back).ok()?).ok()?;
    Some(first..first.checked_add(length).ok()?)
}

/// The last day of this name up to `date`.
fn latest(day: Weekday, date: Date) -> Option<Range<Date>> {
    calendar_unit(date, "day", date.weekday().since(day).into())
}

fn weekday(word: &str) -> Option<Weekday> {
    let offset = WEEKDAYS.iter().position(|name| word.len() >= 3 && name.starts_with(word))?;
    Weekday::from_monday_zero_offset(offset as i8).ok()
}

fn count(word: &str) -> Option<i64> {
    match word {
        "a" | "one" => Some(1),
        "two" => Some(2),
        "three" | "few" => Some(3),
        "four" => Some(4),
        _ => word.parse().ok(),
    }
}

fn month(word: &str) -> Option<i8> {
    let is_named = |name: &&str| *name == word || name[..3] == *word;
    (1..).zip(MONTHS).find(|(_, name)| is_named(name)).map(|(number, _)| number)
}

fn day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending));
    digits.unwrap_or(word).parse().ok().filter(|day| (1..=31).contains(day))
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (2000..2100).contains(year))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Half past midnight in Berlin, on the day after the clocks went forward.
    fn berlin() -> Calendar {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        Calendar { now: "2026-03-29T22:30:00Z".parse().unwrap(), zone }
    }

    fn shown(period: Option<Period>) -> String {
        period.map_or("none".to_owned(), |period| format!("{} {}", period.start, period.end))
    }

    #[test]
    fn yesterday_is_the_local_calendar_day_across_a_clock_change() {
        assert_eq!(
            shown(berlin().period("Yesterday")),
            "2026-03-28T23:00:00Z 2026-03-29T22:00:00Z"
        );
    }

    #[test]
    fn a_date_reads_the_same_in_every_spelling() {
        for text in ["2026-03-02", "2026/03/02", "2 March 2026", "Mar 2, 2026", "2nd of march"] {
            assert_eq!(
                shown(berlin().period(text)),
                "2026-03-01T23:00:00Z 2026-03-02T23:00:00Z",
                "{text}"
            );
        }
    }

    #[test]
    fn a_weekday_is_the_latest_one_and_last_leaves_out_today() {
        let start = |text| {
            berlin().zone.to_datetime(berlin().period(text).unwrap().start).date().to_string()
        };
        assert_eq!(["monday", "Mon", "this monday"].map(start), ["2026-03-30"; 3]);
        assert_eq!(["last monday", "last-monday"].map(start), ["2026-03-23"; 2]);
        assert_eq!(["tuesday", "last Tuesday", "tues"].map(start), ["2026-03-24"; 3]);
    }

    #[test]
    fn ages_count_back_from_now() {
        assert_eq!(shown(berlin().period("90m")), "2026-03-29T21:00:00Z 2026-03-29T21:00:00Z");
        assert_eq!(shown(berlin().period("2w")), "2026-03-15T23:30:00Z 2026-03-15T23:30:00Z");
    }

    #[test]
    fn what_is_ambiguous_or_no_time_is_refused() {
        for text in ["banana", "01/02/2026", "", "2026-13-01", "99999999999d"] {
            assert_eq!(shown(berlin().period(text)), "none", "{text}");
        }
    }

    #[test]
    fn a_month_without_a_year_is_the_latest_one() {
        let mentioned = |words: &[&str]| shown(berlin().mentioned(words).map(|(period, _)| period));
        assert_eq!(mentioned(&["in", "may"]), "2025-04-30T22:00:00Z 2025-05-31T22:00:00Z");
        assert_eq!(mentioned(&["may", "fail"]), "none");
    }
}
