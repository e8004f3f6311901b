//! What VS Code and the editors built on it have in common: URIs, workspaces and `state.vscdb`.

use std::ffi::OsStr;
use std::path::Path;

use percent_encoding::percent_decode_str;
use rusqlite::OptionalExtension;
use serde::Deserialize;

use super::json::{self, Text};
use super::sqlite::{Database, Table, cells};
use crate::ReadError;

/// A URI as the editor serialises it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(crate) struct Uri<'a> {
    fs_path: Text<'a>,
    path: Text<'a>,
}

impl Uri<'_> {
    pub(crate) fn path(&self) -> Option<&str> {
        self.fs_path.given().or(self.path.given())
    }
}

/// The path in a `file://` or `vscode-remote://` URI. Anything else is taken to be a path already.
pub(crate) fn uri_path(uri: &str) -> Option<String> {
    let Some((_, rest)) = uri.split_once("://") else {
        return (!uri.is_empty()).then(|| uri.to_owned());
    };
    let path = percent_decode_str(&rest[rest.find('/')?..]).decode_utf8_lossy();
    let has_drive = matches!(path.as_bytes(), [b'/', b'a'..=b'z' | b'A'..=b'Z', b':', ..]);
    Some(path[usize::from(has_drive)..].to_owned())
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Workspace<'a> {
    folder: Text<'a>,
    /// The `.code-workspace` file of a window with several folders.
    workspace: Text<'a>,
}

/// The `workspaceStorage/<hash>` folder that a file lies in.
pub(crate) fn workspace_storage(file: &Path) -> Option<&Path> {
    let name = Some(OsStr::new("workspaceStorage"));
    file.ancestors().find(|folder| folder.parent().and_then(Path::file_name) == name)
}

/// The project whose window wrote this file.
pub(crate) fn project(file: &Path) -> Option<String> {
    let document = json::read_document(&workspace_storage(file)?.join("workspace.json")).ok()?;
    let Workspace { folder, workspace } = serde_json::from_str(&document).ok()?;
    uri_path(&folder)
        .or_else(|| Some(Path::new(&uri_path(&workspace)?).parent()?.to_str()?.to_owned()))
}

/// One JSON value from `ItemTable`. Only this key is selected, because others may hold credentials.
pub(crate) fn item(database: &mut Database, key: &str) -> Result<Option<String>, ReadError> {
    database.read(|connection| {
        if Table::find(connection, "ItemTable")?.is_none() {
            return Ok(None);
        }
        let value =
            connection.query_row("SELECT value FROM ItemTable WHERE key = ?", [key], |row| {
                let [value] = cells(row);
                Ok(value.json())
            });
        Ok(value.optional()?.flatten())
    })
}
