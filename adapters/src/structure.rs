//! The shape of a file without its text, so that a user can report a format that has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::Serialize;
use serde_json::{Value, json};

use crate::formats::json::read_document;
use crate::formats::sqlite::Database;
use crate::{Environment, ReadError};

/// The fields whose value names a kind of record, and is no one's text.
const TYPE_FIELDS: [&str; 4] = ["type", "subtype", "role", "kind"];
/// Below this lie the arguments and results of tools, whose keys may be the user's words.
const DEEPEST: usize = 4;
const LONGEST_NAME: usize = 40;
/// The agent cannot write to some databases while they are read, so only the newest rows are.
const ROWS_READ: u32 = 500;

/// By each type of record, or each table.
#[derive(Default, Serialize)]
pub struct Structure(pub BTreeMap<String, Shape>);

#[derive(Default, Serialize)]
pub struct Shape {
    pub count: u64,
    /// How often each field has each kind of value, as in `message.content[]: object`.
    pub fields: BTreeMap<String, u64>,
}

impl Structure {
    /// Of a SQLite database, a JSON document or JSON Lines.
    pub fn of(file: &Path, environment: &Environment) -> Result<Self, ReadError> {
        let mut opening = Vec::new();
        if file.metadata()?.is_file() {
            File::open(file)?.take(15).read_to_end(&mut opening)?;
        }
        if opening == b"SQLite format 3" {
            return Database::open(file, environment)?.read(Self::of_database);
        }
        let (text, mut structure) = (read_document(file)?, Self::default());
        match serde_json::from_str(&text) {
            Ok(Value::Array(records)) => records.iter().for_each(|it| structure.add(Some(it))),
            Ok(document) => structure.add(Some(&document)),
            Err(_) => {
                for line in text.lines().filter(|line| !line.trim().is_empty()) {
                    structure.add(serde_json::from_str(line).ok().as_ref());
                }
            }
        }
        Ok(structure)
    }

    fn of_database(connection: &Connection) -> Result<Self, ReadError> {
        let sql = "SELECT name, wr FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        let (mut tables, mut structure) = (connection.prepare(sql)?, Self::default());
        for table in tables.query_map([], |row| <(String, bool)>::try_from(row))? {
            let (table, is_without_rowid) = table?;
            let order = if is_without_rowid { "" } else { "ORDER BY rowid DESC" };
            let sql = format!(
                r#"SELECT * FROM "{}" {order} LIMIT {ROWS_READ}"#,
                table.replace('"', r#""""#)
            );
            let mut select = connection.prepare(&sql)?;
            let columns = Vec::from_iter(select.column_names().map(str::to_owned));
            let shape = structure.0.entry(format!("table {}", name(&table))).or_default();
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let cells = columns
                    .iter()
                    .enumerate()
                    .map(|(at, it)| (it.clone(), cell(row.get_ref(at).ok())));
                shape.add(&Value::Object(cells.collect()));
            }
        }
        Ok(structure)
    }

    fn add(&mut self, record: Option<&Value>) {
        let Some(record) = record else {
            return self.0.entry("(not JSON)".to_owned()).or_default().count += 1;
        };
        let kind =
            TYPE_FIELDS.iter().find_map(|field| record[field].as_str()).map_or("(no type)", name);
        self.0.entry(kind.to_owned()).or_default().add(record);
    }
}

impl Shape {
    fn add(&mut self, record: &Value) {
        self.count += 1;
        self.add_within("", record, 0);
    }

    fn add_within(&mut self, path: &str, value: &Value, depth: usize) {
        match value {
            _ if depth == DEEPEST => {}
            Value::Array(items) => {
                items.iter().for_each(|it| self.add_field(&format!("{path}[]"), it, false, depth))
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    let path = format!("{path}.{}", name(key));
                    self.add_field(
                        path.trim_start_matches('.'),
                        value,
                        TYPE_FIELDS.contains(&key.as_str()),
                        depth,
                    );
                }
            }
            _ => {}
        }
    }

    fn add_field(&mut self, path: &str, value: &Value, is_type: bool, depth: usize) {
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(text) if is_type => &format!("\"{}\"", name(text)),
            Value::String(_) => "text",
            Value::Array(_) => "list",
            Value::Object(_) => "object",
        };
        *self.fields.entry(format!("{path}: {kind}")).or_default() += 1;
        self.add_within(path, value, depth + 1);
    }
}

/// Agents keep JSON in text columns.
fn cell(value: Option<ValueRef>) -> Value {
    match value {
        Some(ValueRef::Integer(_) | ValueRef::Real(_)) => json!(0),
        Some(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => {
            let nested = serde_json::from_slice(bytes)
                .ok()
                .filter(|it: &Value| it.is_object() || it.is_array());
            nested.unwrap_or_else(|| String::from_utf8_lossy(bytes).into())
        }
        Some(ValueRef::Null) | None => Value::Null,
    }
}

/// A key can be a path, an id or a whole question. Only what looks like a programmer's name is shown.
fn name(key: &str) -> &str {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-$".contains(letter);
    let digits = key.bytes().filter(u8::is_ascii_digit).count();
    // Many agents' types have one dot, as in `user.message`. So have file names, which end shorter.
    let is_name = match key.split_once('.') {
        Some((start, end)) => end.len() > 4 && start.chars().chain(end.chars()).all(is_plain),
        None => key.chars().all(is_plain),
    };
    if is_name && digits <= 2 && key.len() <= LONGEST_NAME { key } else { "*" }
}
