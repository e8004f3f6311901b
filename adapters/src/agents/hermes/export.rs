//! What `hermes sessions export` writes: for each session its row, with the rows of its messages.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::refresh;
use super::rows::{Backend, MESSAGE_COLUMNS, MessageRow, RowStats, SESSION_COLUMNS, SessionRow};
use crate::formats::high_water::Pass;
use crate::formats::sqlite::Cell;
use crate::{Environment, ReadError, Reading};

type Row = Map<String, Value>;

#[derive(Deserialize)]
struct Exported {
    id: String,
    messages: Vec<Row>,
    #[serde(flatten)]
    row: Row,
}

/// Keeps the whole export in memory, since reading a session may need its parent.
pub(crate) struct Export<'a> {
    environment: &'a Environment,
    sessions: HashMap<String, Exported>,
}

impl<'a> Export<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, sessions: HashMap::new() }
    }

    pub fn add(&mut self, json: &str) -> serde_json::Result<()> {
        let mut session: Exported = serde_json::from_str(json)?;
        session.row.insert("id".to_owned(), session.id.clone().into());
        self.sessions.insert(session.id.clone(), session);
        Ok(())
    }

    pub fn read(self, reading: &mut Reading) -> Result<(), ReadError> {
        refresh::read(self, None, reading)
    }
}

impl Backend for Export<'_> {
    const STATS_DETECT_EVERY_EDIT: bool = true;

    fn begin_pass(&mut self, _: &mut Reading) -> Result<Pass, ReadError> {
        Ok(Pass::Full)
    }

    fn sessions(&mut self) -> Result<Vec<Option<SessionRow>>, ReadError> {
        let row = |session: &Exported| {
            let texts = columns::<25>(&session.row, SESSION_COLUMNS);
            let row = SessionRow::new(cells(&texts), self.environment)?;
            Some(SessionRow { has_system_prompt: true, ..row })
        };
        Ok(self.sessions.values().map(row).collect())
    }

    fn row_stats(&mut self) -> Result<HashMap<String, RowStats>, ReadError> {
        Ok(HashMap::new())
    }

    fn row_stats_of(&mut self, _: &str) -> Result<RowStats, ReadError> {
        Ok(RowStats::EMPTY)
    }

    fn messages(
        &mut self,
        session: &str,
        _: Option<RowStats>,
    ) -> Result<Vec<MessageRow>, ReadError> {
        let row = |row: &Row| {
            let mut message =
                MessageRow::new(cells(&columns(row, MESSAGE_COLUMNS)), self.environment);
            // The export has content with parts as plain JSON, so restore the database's marker.
            if row.get("content").is_some_and(|content| content.is_array() || content.is_object()) {
                message.content.insert_str(0, "\0json:");
            }
            message
        };
        Ok(self.sessions.get(session).into_iter().flat_map(|it| &it.messages).map(row).collect())
    }

    fn system_prompt(&mut self, session: &str) -> Result<Option<String>, ReadError> {
        let prompt =
            self.sessions.get(session).and_then(|it| it.row.get("system_prompt")?.as_str());
        Ok(prompt.map(str::to_owned))
    }
}

/// The named values as a database would hold them.
fn columns<const N: usize>(row: &Row, names: &str) -> [Option<String>; N] {
    let mut names = names.split(',').map(str::trim);
    std::array::from_fn(|_| match row.get(names.next()?)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        other => Some(other.to_string()),
    })
}

fn cells<const N: usize>(texts: &[Option<String>; N]) -> [Cell<'_>; N] {
    texts.each_ref().map(|text| Cell::of_text(text.as_deref()))
}
