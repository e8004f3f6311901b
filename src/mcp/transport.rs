//! One message a line. rmcp's own transport passes over a line that is not JSON, or is too long,
//! without a word, and so leaves its sender waiting.

use std::io::{self, BufRead, Read, Write};
use std::thread;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ErrorData, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver, Sender};

const LONGEST_MESSAGE: usize = 16 << 20;

pub(super) struct Stdio(Receiver<ClientJsonRpcMessage>);

impl Stdio {
    pub fn start() -> Self {
        let (sender, messages) = mpsc::channel(1);
        thread::spawn(move || read_messages(&sender));
        Self(messages)
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(write(&json!(message)))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.0.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read_messages(messages: &Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(LONGEST_MESSAGE as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        } else if line.len() == LONGEST_MESSAGE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            let problem = format!("the message is longer than {} MiB", LONGEST_MESSAGE >> 20);
            refuse(&Value::Null, ErrorCode::INVALID_REQUEST, problem)?;
        } else if let Some(message) = parse(&String::from_utf8_lossy(&line))? {
            messages.blocking_send(message).map_err(io::Error::other)?;
        }
    }
}

/// `None` for a line that has been refused, or that needs no answer.
fn parse(line: &str) -> io::Result<Option<ClientJsonRpcMessage>> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let value: Value = match serde_json::from_str(line) {
        Ok(value) => value,
        Err(_) if line.is_empty() => return Ok(None),
        Err(error) => {
            return refuse(&Value::Null, ErrorCode::PARSE_ERROR, error.to_string()).map(|()| None);
        }
    };
    let is_notification = value.get("method").is_some() && value.get("id").is_none();
    match serde_json::from_str(line) {
        // deja asks the client nothing.
        Ok(ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)) => Ok(None),
        Ok(message) => Ok(Some(message)),
        Err(_) if is_notification => Ok(None),
        Err(_) => {
            let problem = "this is not a JSON-RPC 2.0 request".to_owned();
            refuse(&value["id"], ErrorCode::INVALID_REQUEST, problem).map(|()| None)
        }
    }
}

fn refuse(id: &Value, code: ErrorCode, problem: String) -> io::Result<()> {
    write(&json!({"jsonrpc": "2.0", "id": id, "error": ErrorData::new(code, problem, None)}))
}

fn write(message: &Value) -> io::Result<()> {
    io::stdout().write_all(format!("{message}\n").as_bytes())
}
