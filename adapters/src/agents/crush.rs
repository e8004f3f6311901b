//! Crush: a `.crush/crush.db` in each project, and a global `projects.json` that lists them.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::json::{self, Field, Flag, Integer, Text};
use crate::formats::records::{self, Record, extents};
use crate::formats::sqlite::{self, Database};
use crate::formats::tags;
use crate::formats::tools::CallResult;
use crate::{
    Adapter, Deletion, Environment, Launch, ReadError, Reading, Request, Role, Scan, Store, Target,
    TitleRank,
};

const DATA_FOLDER: &str = ".crush";
const VARIABLES: [&str; 2] = ["DEJA_CRUSH_ROOT", "CRUSH_GLOBAL_DATA"];
const RESTART_NOTICE: &str = "The previous session was interrupted because it got too long";

pub(super) struct Crush;

impl Adapter for Crush {
    fn stores(&self, environment: &Environment) -> Vec<Store> {
        let listed = listed_projects(environment).into_iter().map(|project| project.data_dir);
        let mut roots: Vec<_> = listed.filter(|root| root.is_absolute()).collect();
        roots.extend(environment.projects.iter().map(|project| project.join(DATA_FOLDER)));
        // By bytes, which is many times faster than by components.
        roots.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        roots.dedup();
        roots.into_iter().map(Store::usual).collect()
    }

    fn variables(&self) -> Vec<&'static str> {
        VARIABLES.to_vec()
    }

    fn has_project_stores(&self) -> bool {
        true
    }

    fn finds_stores_on_disk(&self) -> bool {
        true
    }

    fn scan(&self, store: &Store) -> Scan {
        let root = &store.root;
        sqlite::with_wal_files(Scan::file(if root.is_file() {
            root.clone()
        } else {
            root.join("crush.db")
        }))
    }

    fn read(&self, source: &Path, reading: &mut Reading) -> Result<(), ReadError> {
        let mut database = Database::open(source, reading.environment)?;
        let sessions = database.require("sessions", &["id"])?;
        let messages =
            database.require("messages", &["session_id", "role", "parts", "created_at"])?;
        // A session's cost includes its subagents'. Its token counts are only those of the last request.
        let own_cost = match sessions.has("cost") && sessions.has("parent_session_id") {
            true => {
                "round(cost - (SELECT total(cost) FROM sessions child \
                     WHERE child.parent_session_id = sessions.id AND child.id NOT LIKE 'title-%'), 8)"
            }
            false => "NULL",
        };
        let list = format!(
            "SELECT id, {}, {own_cost}, extent FROM sessions JOIN {} ON owner = id WHERE id NOT LIKE 'title-%'",
            sessions.columns("title, parent_session_id, updated_at"),
            extents("messages", "session_id", "parts"),
        );
        let transcript = format!(
            "SELECT role, parts, created_at, {} FROM messages \
             WHERE session_id = ? ORDER BY created_at, rowid",
            messages.columns("model, is_summary_message, id")
        );
        let cwd = project_of(source, reading.environment);
        let sessions = database.records(&list, &[])?;
        records::read_chats(&sessions, Record::id, reading, |session, chat, reading| {
            let ([id, title, parent, _, cost], [_, _, _, updated]) =
                (session.texts(), session.cells());
            let details = chat.details(reading);
            details.offer_title(TitleRank::Generated, title);
            details.cwd = cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned());
            if !parent.is_empty() {
                details.set_spawner(parent);
            }
            write_rows(&database.records(&transcript, &[id])?, chat, reading);
            let request = Request {
                id: format!("total of {id}"),
                cost: cost.parse().ok(),
                ..Request::default()
            };
            chat.at(updated.time(reading.environment), reading).add_request(request);
            Ok(())
        })
    }

    fn resume(&self, target: Target, _: &Environment) -> Option<Launch> {
        let mut launch = Launch::new(["crush", "--session", target.id]);
        if let Some(moved) = target.source.parent().filter(|it| !it.ends_with(DATA_FOLDER)) {
            launch.argv.extend(["--data-dir".to_owned(), moved.to_string_lossy().into_owned()]);
        }
        Some(launch)
    }

    fn deletion(&self, _: Target, _: &Environment) -> Deletion {
        Deletion::InAgent
    }
}

#[derive(Deserialize)]
struct ProjectList {
    projects: Vec<Project>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    path: PathBuf,
    data_dir: PathBuf,
}

fn listed_projects(environment: &Environment) -> Vec<Project> {
    let named = VARIABLES.into_iter().find_map(|name| environment.path_variable(name));
    let usual = || ["<xdg-data>/crush", "<localappdata>/crush"].map(|it| environment.folders(it));
    let list = |folder: PathBuf| json::read_side_file::<ProjectList>(&folder.join("projects.json"));
    let folders = named.map_or_else(|| usual().concat(), |folder| vec![folder]);
    folders.into_iter().filter_map(list).flat_map(|list| list.projects).collect()
}

/// The database does not name its project.
fn project_of(database: &Path, environment: &Environment) -> Option<PathBuf> {
    let folder = database.parent()?;
    if folder.ends_with(DATA_FOLDER) {
        return folder.parent().map(Path::to_owned);
    }
    listed_projects(environment).into_iter().find(|it| it.data_dir == folder).map(|it| it.path)
}

fn write_rows(rows: &[Record], chat: &mut Chat, reading: &mut Reading) {
    let is_summary = |row: &Record| row.cells::<5>()[4].flag() == Some(true);
    let first_active = rows.iter().rposition(is_summary).unwrap_or(0);
    for (index, row) in rows.iter().enumerate() {
        let ([role, parts, _, _, _, id], [_, _, time, model]) = (row.texts(), row.cells());
        let json = json::repair(parts.as_bytes());
        let Some(parts) = records::parse::<Field<Part>>(&json, reading) else { continue };
        let mut turn = chat.at(time.time(reading.environment), reading);
        turn.active = index >= first_active;
        if let Some(model) = model.string() {
            turn.details().model = Some(model);
        }
        let speaker = match role {
            _ if is_summary(row) => Role::Summary,
            "user" => Role::User,
            "system" => Role::Context,
            _ => Role::Assistant,
        };
        for (index, part) in parts.objects().enumerate() {
            if !part.write(speaker, id, &mut turn) {
                turn.unknown(&part.r#type, &json::value(&json)[index]["data"]);
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    r#type: Text<'a>,
    data: Field<'a, Data<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Data<'a> {
    text: Text<'a>,
    thinking: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: serde_json::Value,
    tool_call_id: Text<'a>,
    content: Text<'a>,
    is_error: Flag,
    finished: Flag,
    command: Text<'a>,
    output: Text<'a>,
    exit_code: Integer,
    /// JSON in a string.
    metadata: Text<'a>,
    message: Text<'a>,
    details: Text<'a>,
}

impl Part<'_> {
    /// Returns whether its type is known. A reply's row grows while it streams.
    fn write(&self, speaker: Role, row: &str, turn: &mut TurnWriter) -> bool {
        let Some(data) = self.data.object() else { return true };
        let id = (!row.is_empty()).then(|| format!("{row}/{}", &*self.r#type));
        match &*self.r#type {
            "text" if data.text.starts_with(RESTART_NOTICE) => turn.say(Role::Context, &data.text),
            "text" => turn.say_growing(id, speaker, &data.text),
            "reasoning" => turn.say_growing(id, Role::Reasoning, &data.thinking),
            // Its input comes only once it has been streamed.
            "tool_call" if data.input == "" && !data.finished.0 => {}
            "tool_call" => turn.call(&data.id, &data.name, &data.input),
            "tool_result" => turn.result(&data.tool_call_id, data.call_result()),
            "shell_command" => turn.command(&data.command, &data.output, data.exit_code.get()),
            "finish" => turn.say(Role::Context, [&*data.message, &data.details].join("\n").trim()),
            "binary" | "image_url" => {}
            _ => return false,
        }
        true
    }
}

impl Data<'_> {
    fn call_result(&self) -> CallResult {
        let output = tags::without_outer(&self.content, &["cwd"]);
        let failed = self.is_error.0 || output.ends_with("aborted before completion");
        let metadata = json::value(&self.metadata);
        // An empty content is left out.
        let after = metadata["new_content"].as_str();
        let before = metadata["old_content"].as_str().or(after.and(Some("")));
        CallResult::text(output).failed(Some(failed)).files(before, after)
    }
}
