//! How the model's types are stored in columns. Only here is meaning packed into a number.

use std::path::PathBuf;
use std::str::FromStr;

use deja_adapters::{Role, SessionKey, Tokens};
use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Result, Row, ToSql};

use crate::model::{
    MachineNumber, MessageId, MessageState, Origin, PeerNumber, SessionNumber, SourceId, Toggle,
};

macro_rules! stored_as_number {
    ($type:ty, $encode:expr, $decode:expr) => {
        impl ToSql for $type {
            fn to_sql(&self, target: Assign) -> Result<()> {
                let encode: fn(Self) -> i64 = $encode;
                encode(*self).to_sql(target)
            }
        }

        impl FromSql for $type {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                let (decode, number): (fn(i64) -> Option<Self>, i64) = ($decode, value.as_i64()?);
                decode(number).ok_or(FromSqlError::OutOfRange(number))
            }
        }
    };
}

stored_as_number!(SessionNumber, |it| it.0.into(), |number| number.try_into().ok().map(Self));
stored_as_number!(MessageId, |it| it.0, |number| Some(Self(number)));
stored_as_number!(SourceId, |it| it.0, |number| Some(Self(number)));
stored_as_number!(MachineNumber, |it| it.0, |number| Some(Self(number)));
stored_as_number!(PeerNumber, |it| it.0, |number| Some(Self(number)));
stored_as_number!(Toggle, |it| u32::from(it).into(), |number| Some(saturated(number).into()));
stored_as_number!(MessageState, |it| it as i64, |number| Self::from_repr(number.try_into().ok()?));
// Sources count from 1 and machines from 0, so machines get the negative numbers.
stored_as_number!(
    Origin,
    |it| match it {
        Self::Source(source) => source.0,
        Self::Machine(machine) => -1 - machine.0,
    },
    |number| Some(match number {
        0.. => Self::Source(SourceId(number)),
        _ => Self::Machine(MachineNumber(-1 - number)),
    })
);

pub(super) fn stored_role(number: u8) -> Result<Role> {
    Ok(Role::from_repr(number)
        .ok_or_else(|| FromSqlError::Other(super::blocks::DamagedText.into()))?)
}

fn saturated(count: i64) -> u32 {
    count.clamp(0, u32::MAX.into()) as u32
}

/// Reads the types that belong to other crates, and so cannot implement `FromSql`.
pub(super) trait RowExt {
    fn time(&self, column: &str) -> Result<Option<Timestamp>>;
    fn key(&self, column: &str) -> Result<SessionKey>;
    fn optional_key(&self, column: &str) -> Result<Option<SessionKey>>;
    fn path(&self, column: &str) -> Result<PathBuf>;
    fn hash(&self, column: &str) -> Result<Option<u64>>;
    /// A count that other machines can raise, and so may have any value.
    fn counter(&self, column: &str) -> Result<u32>;
    /// An enum that is stored by name.
    fn named<T: FromStr>(&self, column: &str) -> Result<Option<T>>;
    fn words(&self, column: &str) -> Result<Vec<String>>;
    fn role(&self) -> Result<Role>;
    fn tokens(&self) -> Result<Option<Tokens>>;
}

impl RowExt for Row<'_> {
    fn time(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.get::<_, Option<i64>>(column)?.and_then(|it| Timestamp::from_millisecond(it).ok()))
    }

    fn key(&self, column: &str) -> Result<SessionKey> {
        self.get::<_, String>(column).map(SessionKey::from)
    }

    fn optional_key(&self, column: &str) -> Result<Option<SessionKey>> {
        Ok(self.get::<_, Option<String>>(column)?.map(SessionKey::from))
    }

    fn path(&self, column: &str) -> Result<PathBuf> {
        self.get(column).map(deja_platform::fs::path_from_bytes)
    }

    fn hash(&self, column: &str) -> Result<Option<u64>> {
        Ok(self.get::<_, Option<i64>>(column)?.map(i64::cast_unsigned))
    }

    fn counter(&self, column: &str) -> Result<u32> {
        self.get(column).map(saturated)
    }

    fn named<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        Ok(self.get_ref(column)?.as_str_or_null()?.and_then(|name| name.parse().ok()))
    }

    fn words(&self, column: &str) -> Result<Vec<String>> {
        let text = self.get_ref(column)?.as_str_or_null()?.unwrap_or_default();
        Ok(text.split_whitespace().map(str::to_owned).collect())
    }

    fn role(&self) -> Result<Role> {
        stored_role(self.get("role")?)
    }

    fn tokens(&self) -> Result<Option<Tokens>> {
        let Some(input) = self.get("input_tokens")? else { return Ok(None) };
        let (output, cached) = (self.get("output_tokens")?, self.get("cached_tokens")?);
        Ok(Some(Tokens { input, output, cached }))
    }
}
