//! A `.jsonl` session is a log of changes to one object. Any line may alter an earlier message, so
//! it is always replayed from the start.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::jsonl::{self, Format};
use crate::{ReadError, Reading};

/// Without a limit, a series of changes could nest values arbitrarily deep.
const LONGEST_PATH: usize = 32;

const START: u64 = 0;
const SET: u64 = 1;
const SPLICE: u64 = 2;
const DELETE: u64 = 3;

#[derive(Deserialize)]
struct Change {
    kind: u64,
    #[serde(default, rename = "k")]
    path: Vec<Value>,
    #[serde(default, rename = "v")]
    value: Value,
    #[serde(rename = "i")]
    kept: Option<usize>,
}

pub(super) fn replay(source: &Path, reading: &mut Reading) -> Result<Option<Value>, ReadError> {
    let mut log = Log(Value::Null);
    jsonl::read(source, &mut log, reading)?;
    Ok(Some(log.0).filter(Value::is_object))
}

struct Log(Value);

impl Format for Log {
    type Record<'a> = Change;
    type State = ();

    fn take(&mut self, change: Change, reading: &mut Reading) -> serde_json::Result<()> {
        if change.path.len() > LONGEST_PATH || change.apply(&mut self.0).is_none() {
            reading.skip("a change to a part of the session that is not there");
        }
        Ok(())
    }
}

impl Change {
    fn apply(self, session: &mut Value) -> Option<()> {
        let target = self.path.iter().try_fold(session, child)?;
        match self.kind {
            START | SET => *target = self.value,
            DELETE => *target = Value::Null,
            SPLICE => {
                if target.is_null() {
                    *target = Value::Array(Vec::new());
                }
                let items = target.as_array_mut()?;
                items.truncate(self.kept.unwrap_or(usize::MAX));
                if let Value::Array(added) = self.value {
                    items.extend(added);
                }
            }
            _ => {}
        }
        Some(())
    }
}

/// The value at `key`. It is created if the key is missing, or is the index just past a list's end.
fn child<'a>(parent: &'a mut Value, key: &Value) -> Option<&'a mut Value> {
    match parent {
        Value::Array(items) => {
            let index = usize::try_from(key.as_u64()?).ok()?;
            if index == items.len() {
                items.push(Value::Null);
            }
            items.get_mut(index)
        }
        Value::Null | Value::Object(_) => Some(&mut parent[key.as_str()?]),
        _ => None,
    }
}
