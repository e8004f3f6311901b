//! The orders in which lists stood when their first pages were shown.
//!
//! While an agent writes, sessions jump to the top of a list. Neither an offset nor the last row's time would
//! then lead to each session once: the one repeats rows, and the other misses those that jumped. So the link
//! to the next page names an order that is remembered here. If it no longer is, the page goes by its offset.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::common::fingerprint;
use crate::model::SessionNumber;

const MOST_ORDERS: usize = 64;

type Orders = VecDeque<(String, Vec<SessionNumber>)>;

/// By name, the last to be used first.
static ORDERS: Mutex<Orders> = Mutex::new(VecDeque::new());

/// Returns its name.
pub(super) fn remember(order: Vec<SessionNumber>) -> String {
    let (name, mut orders) = (format!("{:x}", fingerprint(&order)), orders());
    orders.retain(|(other, _)| *other != name);
    orders.push_front((name.clone(), order));
    orders.truncate(MOST_ORDERS);
    name
}

pub(super) fn recall(name: &str) -> Option<Vec<SessionNumber>> {
    orders().iter().find(|(other, _)| other == name).map(|(_, order)| order.clone())
}

fn orders() -> MutexGuard<'static, Orders> {
    ORDERS.lock().unwrap_or_else(PoisonError::into_inner)
}
