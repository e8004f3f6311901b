//! Splits a recorded command into the parts that someone could run on their own.

use super::command::Line;
use super::is_among;
use super::purpose::{Purpose, Wording};
use crate::common::script::{self, Invocation};

const FOLDER_CHANGERS: &str = "cd pushd set-location";
const ENVIRONMENT_CHANGERS: &str = ". export source";
/// The rest of a longer script is not read.
const MOST_PARTS: usize = 100;
const MOST_PREPARATIONS: usize = 4;
const LONGEST_FOLDER: usize = 4096;
/// Redirections that only tidy an agent's output.
const SILENCERS: [&str; 3] = ["2>&1", "2>/dev/null", ">/dev/null"];

/// Invocations that are joined by pipes. `cd api && make fmt && make test | tail` has two.
pub(super) struct Pipeline {
    pub stages: Vec<Invocation>,
    /// Where the line had changed to.
    pub folder: Option<String>,
    /// What the line had sourced or exported.
    preparation: Vec<String>,
}

impl Pipeline {
    pub fn all_in(command: &str) -> Vec<Self> {
        let (mut pipelines, mut folder, mut preparation) = (Vec::<Self>::new(), None, Vec::new());
        for invocation in script::invocations(command)
            .into_iter()
            .filter(|it| !it.is_substituted)
            .take(MOST_PARTS)
        {
            let program = invocation.program().to_ascii_lowercase();
            if is_among(&program, FOLDER_CHANGERS) {
                folder = invocation.arguments().last().map(|to| moved(folder.as_deref(), to));
            } else if is_among(&program, ENVIRONMENT_CHANGERS) {
                preparation.push(invocation.text);
                preparation.truncate(MOST_PREPARATIONS);
            } else if let Some(last) = pipelines.last_mut().filter(|_| invocation.is_piped) {
                last.stages.push(invocation);
            } else if Purpose::of(&invocation) != Purpose::Setup {
                let (folder, preparation) = (folder.clone(), preparation.clone());
                pipelines.push(Self { stages: vec![invocation], folder, preparation });
            }
        }
        pipelines
    }

    pub fn acts(&self) -> bool {
        self.stages.iter().any(|stage| Purpose::of(stage).acts())
    }

    /// Drops the stages after this one that only filter the output.
    pub fn trim_after(&mut self, stage: usize) {
        let last_acting = self.stages.iter().rposition(|it| Purpose::of(it).acts());
        self.stages.truncate(stage.max(last_acting.unwrap_or_default()) + 1);
    }

    /// Whether it needs the rest of its line, for a here-document or a variable that is set there.
    fn is_incomplete(&self, command: &str) -> bool {
        let is_set = |name| {
            [format!("{name}="), format!("for {name} ")].iter().any(|it| command.contains(it))
        };
        self.stages.iter().any(|stage| {
            let variables =
                regex::regex!(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)").captures_iter(&stage.text);
            stage.input.is_some() || variables.take(MOST_PARTS).any(|it| is_set(it[1].to_owned()))
        })
    }

    /// What to run to repeat it. `command` is the whole line.
    pub fn text(&self, command: &str) -> String {
        if self.is_incomplete(command) {
            return Line::new(command).text.to_owned();
        }
        let mut stages = Vec::from_iter(self.stages.iter().map(|stage| &*stage.text)).join(" | ");
        while let Some(start) = SILENCERS.iter().find_map(|it| stages.strip_suffix(it)) {
            stages.truncate(start.trim_end().len());
        }
        [&self.preparation[..], &[stages]].concat().join(" && ")
    }

    /// Equal for runs that differ only in their numbers and in the text that they carry.
    pub fn shape(&self) -> String {
        let words = self.stages.iter().flat_map(|stage| Vec::from_iter(Wording::of(stage).words()));
        let words = Vec::from_iter(words).join(" ");
        regex::regex!(r"(?-u:\b)[0-9]+(?-u:\b)").replace_all(&words, "0").into_owned()
    }
}

/// The folder after `cd to`.
fn moved(from: Option<&str>, to: &str) -> String {
    let is_absolute = to.starts_with(['/', '~', '$']) || to.contains(':');
    match from.filter(|from| !is_absolute && from.len() < LONGEST_FOLDER) {
        Some(from) => format!("{from}/{to}"),
        None => to.to_owned(),
    }
}
