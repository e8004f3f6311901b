//! The session object: requests, each with a prompt and the parts of its response.

use serde::Deserialize;

use crate::formats::chat::{Chat, TurnWriter};
use crate::formats::diff;
use crate::formats::json::{Field, Integer, Text};
use crate::formats::lazy_session::update;
use crate::formats::vscode::Uri;
use crate::{Message, Reading, Role, TitleRank};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Session<'a> {
    session_id: Text<'a>,
    custom_title: Text<'a>,
    creation_date: Field<'a>,
    last_message_date: Field<'a>,
    requests: Field<'a, Request<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Request<'a> {
    message: TextValue<'a>,
    timestamp: Field<'a>,
    model_id: Text<'a>,
    agent: Field<'a, Participant<'a>>,
    result: Field<'a, RequestResult<'a>>,
    response: Field<'a, Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Participant<'a> {
    extension_id: TextValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RequestResult<'a> {
    metadata: Field<'a, RequestResult<'a>>,
    resolved_model: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Part<'a> {
    kind: Text<'a>,
    value: TextValue<'a>,
    content: TextValue<'a>,
    inline_reference: Field<'a, Reference<'a>>,
    tool_id: Text<'a>,
    invocation_message: TextValue<'a>,
    past_tense_message: TextValue<'a>,
    result_details: Field<'a, Exchange<'a>>,
    tool_specific_data: Field<'a, Terminal<'a>>,
    uri: Field<'a, Uri<'a>>,
    edits: Field<'a, Wrapped<'a>>,
}

/// A file, a range in a file, or a symbol.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Reference<'a> {
    name: Text<'a>,
    uri: Field<'a, Uri<'a>>,
    #[serde(flatten)]
    file: Uri<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Exchange<'a> {
    input: Text<'a>,
    output: TextValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Terminal<'a> {
    command: Text<'a>,
    command_line: Field<'a, CommandLine<'a>>,
    terminal_command_output: TextValue<'a>,
    terminal_command_state: Field<'a, CommandState>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct CommandLine<'a> {
    original: Text<'a>,
    tool_edited: Text<'a>,
    user_edited: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CommandState {
    exit_code: Integer,
}

/// Strings, bare or wrapped in objects.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct TextValue<'a>(Field<'a, Wrapped<'a>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Wrapped<'a> {
    text: Text<'a>,
    value: Text<'a>,
    /// Set on images and other data in base64.
    mime_type: Text<'a>,
}

impl TextValue<'_> {
    fn text(&self) -> String {
        let pieces = self.0.items().iter().filter_map(|item| {
            let wrapped = item.object().filter(|it| !it.mime_type.starts_with("image/"));
            wrapped.and_then(|it| it.text.given().or(it.value.given())).or(item.text())
        });
        pieces.collect::<Vec<_>>().join("\n")
    }
}

impl Session<'_> {
    pub(super) fn id(&self) -> Option<&str> {
        self.session_id.given()
    }

    /// Whether the session used this extension. Early sessions name no extension, and always match.
    pub(super) fn belongs_to(&self, extension: &str) -> bool {
        let participants = self.requests.objects().filter_map(|request| request.agent.object());
        let ids = participants.map(|it| it.extension_id.text().to_ascii_lowercase());
        let mut ids = ids.filter(|id| !id.is_empty()).peekable();
        ids.peek().is_none() || ids.any(|id| id.starts_with(extension))
    }

    pub(super) fn write(&self, id: &str, cwd: Option<String>, reading: &mut Reading) {
        let environment = reading.environment;
        let mut chat = Chat::new(id);
        let details = chat.details(reading);
        details.offer_title(TitleRank::Given, &self.custom_title);
        details.cwd = cwd;
        details.started = self.creation_date.time(environment);
        details.updated = self.last_message_date.time(environment);
        for request in self.requests.objects() {
            request.write(&mut chat.at(request.timestamp.time(environment), reading));
        }
    }
}

impl Request<'_> {
    fn write(&self, turn: &mut TurnWriter) {
        let metadata = self.result.object().and_then(|result| result.metadata.object());
        let chosen = self.model_id.strip_prefix("copilot/").unwrap_or(&self.model_id);
        let model = metadata.and_then(|it| it.resolved_model.given()).unwrap_or(chosen);
        update(&mut turn.details().model, model);
        turn.say(Role::User, &self.message.text());

        let mut reply = String::new();
        let say = |reply: &mut String, turn: &mut TurnWriter| {
            // The editor shows an edit inside a code block, but stores only the empty fences. Skip
            // those.
            if reply.contains(|letter: char| letter != '`' && !letter.is_whitespace()) {
                turn.say(Role::Assistant, reply.trim());
            }
            reply.clear();
        };
        for part in self.response.objects() {
            reply += &part.text();
            let messages = part.messages();
            if messages.iter().any(|it| it.role == Role::Edit || !it.text.is_empty()) {
                say(&mut reply, turn);
                messages.into_iter().for_each(|message| turn.push(message));
            }
        }
        say(&mut reply, turn);
    }
}

impl Part<'_> {
    fn text(&self) -> String {
        match &*self.kind {
            "" => self.value.text(),
            "markdownContent" | "markdownVuln" => self.content.text(),
            "inlineReference" => {
                self.inline_reference.object().and_then(Reference::name).unwrap_or("").to_owned()
            }
            _ => String::new(),
        }
    }

    /// The messages of a part that is not reply text: reasoning, a tool call or an edit.
    fn messages(&self) -> Vec<Message> {
        match &*self.kind {
            "thinking" => vec![Message::new(Role::Reasoning, self.value.text())],
            "toolInvocationSerialized" => {
                let command = self.tool_specific_data.object().and_then(Terminal::messages);
                command.unwrap_or_else(|| self.call()).into()
            }
            "textEditGroup" => self.edit().into_iter().collect(),
            _ => Vec::new(),
        }
    }

    fn call(&self) -> [Message; 2] {
        let exchange = self.result_details.object();
        let done = Some(self.past_tense_message.text()).filter(|text| !text.is_empty());
        let what = done.unwrap_or_else(|| self.invocation_message.text());
        let input = exchange.map_or("", |it| &it.input);
        [
            Message::new(Role::Call, [&*self.tool_id, &what, input].join("\n").trim()),
            Message::new(Role::Tool, exchange.map(|it| it.output.text()).unwrap_or_default()),
        ]
    }

    /// The editor stores only an edit's new text, so the diff has only additions.
    fn edit(&self) -> Option<Message> {
        let edits = self.edits.items().iter().flat_map(Field::objects);
        let added: Vec<_> = edits.filter_map(|edit| edit.text.given()).map(diff::created).collect();
        Some(Message::edit(self.uri.object()?.path()?, added.join("\n")))
    }
}

impl Reference<'_> {
    fn name(&self) -> Option<&str> {
        self.name.given().or(self.file.path()).or_else(|| self.uri.object()?.path())
    }
}

impl Terminal<'_> {
    fn messages(&self) -> Option<[Message; 2]> {
        let forms =
            self.command_line.object().map(|it| [&it.user_edited, &it.tool_edited, &it.original]);
        let line = forms.into_iter().flatten().chain([&self.command]).find_map(Text::given)?;
        let exit_code = self.terminal_command_state.object().and_then(|it| it.exit_code.get());
        let output = self.terminal_command_output.text();
        Some([Message::command(line, exit_code), Message::new(Role::Tool, output)])
    }
}
