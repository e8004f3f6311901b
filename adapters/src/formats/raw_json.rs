//! Typed records that keep their JSON, so that no words are lost if the type turns out to be unknown.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::json::Field;

pub(crate) struct Raw<'a, T> {
    pub record: T,
    pub json: &'a str,
}

impl<'de: 'a, 'a, T: Deserialize<'a>> Deserialize<'de> for Raw<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        Ok(Self { record: serde_json::from_str(json).map_err(D::Error::custom)?, json })
    }
}

/// A list of any values. Any other value is treated as a list of one.
pub(crate) struct RawList<'a, T>(Vec<Raw<'a, Field<'a, T>>>);

impl<T> RawList<'_, T> {
    /// The value, if it is a string and not a list.
    pub(crate) fn string(&self) -> Option<&str> {
        self.0.first()?.record.text()
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (&T, &str)> {
        self.0.iter().filter_map(|item| Some((item.record.object()?, item.json)))
    }
}

impl<T> Default for RawList<'_, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de: 'a, 'a, T: Deserialize<'a>> Deserialize<'de> for RawList<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let items = match json.starts_with('[') {
            true => serde_json::from_str(json),
            false => serde_json::from_str(json).map(|item| vec![item]),
        };
        items.map(Self).map_err(D::Error::custom)
    }
}
