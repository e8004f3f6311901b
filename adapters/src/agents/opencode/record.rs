//! The JSON of a message and of its parts.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Request;
use crate::formats::chat::TurnWriter;
use crate::formats::json::{Field, Flag, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::tools::CallResult;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Data<'a> {
    pub role: Text<'a>,
    pub time: Field<'a, Times<'a>>,
    pub text: Text<'a>,
    /// A flag on a 1.x assistant message, diffs on a user's, and the text of a 2.x compaction.
    pub summary: Field<'a>,
    #[serde(alias = "parts")]
    pub content: Option<Vec<&'a RawValue>>,
    pub status: Text<'a>,
    pub finish: Text<'a>,
    pub error: Value,
    cost: Field<'a>,
    #[serde(rename = "modelID")]
    model_id: Text<'a>,
    model: Field<'a, Model<'a>>,
    path: Field<'a, Paths<'a>>,
    tokens: Field<'a, Usage<'a>>,
    pub command: Text<'a>,
    pub output: Value,
    pub exit: Integer,
}

impl Data<'_> {
    pub(super) fn describe(&self, turn: &mut TurnWriter) {
        let details = turn.details();
        update(&mut details.model, self.model.object().map_or(&self.model_id, |model| &model.id));
        if details.cwd.is_none() {
            details.cwd = self.path.object().and_then(|path| path.cwd.owned());
        }
        if let Some(usage) = self.tokens.object() {
            turn.add_request(Request {
                usage: usage.usage(),
                cost: self.cost.number(),
                ..Request::default()
            });
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Times<'a> {
    pub created: Field<'a>,
    pub archived: Integer,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Model<'a> {
    #[serde(alias = "modelID")]
    id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Paths<'a> {
    cwd: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Usage<'a> {
    input: Integer,
    output: Integer,
    reasoning: Integer,
    total: Integer,
    cache: Field<'a, Cache>,
}

impl Usage<'_> {
    fn usage(&self) -> crate::Usage {
        let cache = self.cache.object().copied().unwrap_or_default();
        let counts = [self.input, self.output, cache.read, cache.write].map(Integer::or_zero);
        let [input, output, cache_read, cache_write] = counts;
        // Earlier releases counted reasoning as output too. The total, where there is one, shows that.
        let rest = |total| counts.into_iter().fold(total, u64::saturating_sub);
        let reasoning = self.reasoning.or_zero().min(self.total.get().map_or(u64::MAX, rest));
        crate::Usage {
            input,
            output: output + reasoning,
            cache_read,
            cache_write,
            cache_write_1h: 0,
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: Integer,
    write: Integer,
}

/// A tool has `callID` and `tool` in 1.x, `id` and `name` in 2.x.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Part<'a> {
    pub r#type: Text<'a>,
    pub text: Text<'a>,
    pub synthetic: Flag,
    pub ignored: Flag,
    #[serde(rename = "callID")]
    pub call_id: Text<'a>,
    pub tool: Text<'a>,
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub state: Field<'a, ToolState<'a>>,
    pub prompt: Text<'a>,
    pub tail_start_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct ToolState<'a> {
    pub status: Text<'a>,
    pub input: Value,
    output: Option<Value>,
    content: Option<Value>,
    error: Option<Value>,
    metadata: Field<'a, Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metadata<'a> {
    exit: Field<'a>,
    /// What a command printed until it was interrupted.
    output: Text<'a>,
    /// Whether the file was there before it was written.
    exists: Field<'a>,
    filediff: Field<'a, FileDiff<'a>>,
}

/// Later releases keep only a patch.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct FileDiff<'a> {
    before: Field<'a>,
    after: Field<'a>,
}

impl ToolState<'_> {
    pub(super) fn call_result(&self) -> CallResult {
        let none = Metadata::default();
        let metadata = self.metadata.object().unwrap_or(&none);
        let text = |value: &Option<Value>| {
            value.as_ref().map(|it| CallResult::value(it.get("message").unwrap_or(it)).output)
        };
        let printed = text(&self.output).or_else(|| text(&self.content));
        let error = text(&self.error);
        let printed = printed.or_else(|| metadata.output.owned().filter(|_| error.is_some()));
        let output = [error, printed].into_iter().flatten().filter(|it| !it.is_empty());
        let diff = metadata.filediff.object();
        let created = matches!(metadata.exists, Field::Bool(false)).then_some("");
        CallResult::text(&output.collect::<Vec<_>>().join("\n"))
            .exit_code(metadata.exit.number().map(|code| code as i32))
            .failed((&*self.status == "error").then_some(true))
            .completed(&*self.status == "completed")
            .running(&*self.status == "running")
            .files(
                diff.and_then(|it| it.before.text()).or(created),
                diff.and_then(|it| it.after.text()),
            )
    }
}
