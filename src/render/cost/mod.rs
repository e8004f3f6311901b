//! A report of costs: as a table, as JSON and as CSV.

pub mod csv;
pub mod json;
pub mod table;

use crate::common::wording::grouped;
use crate::history::cost::Spend;

/// `$1,234.50`, with a `+` if some tokens have no price, or `unpriced` if none has.
pub fn money(spend: &Spend) -> String {
    let Some(dollars) = spend.dollars() else { return "unpriced".to_owned() };
    let more = if spend.unpriced_tokens > 0 { "+" } else { "" };
    match cents(spend) {
        0 if dollars > 0.0 => format!("<$0.01{more}"),
        cents => format!("${}.{:02}{more}", grouped(cents / 100), cents % 100),
    }
}

fn cents(spend: &Spend) -> u64 {
    (spend.dollars().unwrap_or_default() * 100.0).round() as u64
}
