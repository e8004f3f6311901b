//! The values that sessions have in a field, to complete filters from.

use std::collections::HashSet;

use anyhow::Result;

use super::Archive;

/// Named as its filter is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    #[strum(serialize = "agent", serialize = "harness")]
    Agent,
    Project,
    Branch,
    Profile,
    Channel,
    Model,
    Tag,
    Machine,
}

impl Archive {
    /// Each once, the most recently used first.
    pub fn values(&self, field: Field) -> Result<Vec<String>> {
        let column = match field {
            Field::Agent => "agent",
            Field::Project => "project",
            Field::Branch => "branch",
            Field::Profile => "profile",
            Field::Channel => "channel",
            Field::Model => "model",
            Field::Tag => "tags",
            Field::Machine => "(SELECT name FROM machines WHERE number = sessions.machine)",
        };
        let sql = format!(
            "SELECT {column} AS value FROM sessions WHERE NOT excluded AND value != ''
             GROUP BY 1 ORDER BY max(updated) DESC, 1"
        );
        let mut values: Vec<String> = self.column(&sql, [])?;
        if field == Field::Tag {
            values = values.iter().flat_map(|tags| tags.split(' ')).map(String::from).collect();
        }
        // Once masked, a value would match nothing.
        let mut seen = HashSet::new();
        values.retain(|value| self.masked(value.clone()) == *value && seen.insert(value.clone()));
        Ok(values)
    }
}
