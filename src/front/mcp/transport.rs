//! JSON-RPC 2.0 on standard input and output, one message a line.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};

const LONGEST_MESSAGE: usize = 16 << 20;

pub(super) enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// It still gets an answer, or its sender would wait for ever.
    Invalid {
        id: Value,
        error: RpcError,
    },
    /// An empty line, or a response: deja asks the client nothing.
    Ignored,
}

#[derive(serde::Serialize)]
pub(super) struct RpcError {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    data: Value,
}

#[derive(Clone, Copy)]
pub(super) enum ErrorCode {
    ParseError = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
    UnsupportedVersion = -32022,
}

impl RpcError {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self { code: code as i32, message: message.to_string(), data: Value::Null }
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data, ..self }
    }
}

/// The next message, or `None` at the end of the input.
pub(super) fn receive() -> io::Result<Option<Incoming>> {
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    if input.by_ref().take(LONGEST_MESSAGE as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() == LONGEST_MESSAGE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        let problem = format!("the message is longer than {} MiB", LONGEST_MESSAGE >> 20);
        return Ok(Some(invalid(&Value::Null, ErrorCode::InvalidRequest, problem)));
    }
    let line = String::from_utf8_lossy(&line);
    Ok(Some(match line.trim_start_matches('\u{feff}').trim() {
        "" => Incoming::Ignored,
        line => match serde_json::from_str(line) {
            Ok(message) => classify(message),
            Err(error) => invalid(&Value::Null, ErrorCode::ParseError, error),
        },
    }))
}

/// One write under the lock of standard output, so that two threads' replies never mix.
pub(super) fn respond(id: &Value, outcome: Result<Value, RpcError>) -> io::Result<()> {
    let response = match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    };
    io::stdout().write_all(format!("{response}\n").as_bytes())
}

fn classify(mut message: Value) -> Incoming {
    let params = message.get_mut("params").map(Value::take).unwrap_or_default();
    let has = |key| message.get(key).is_some();
    let is_object_or_absent = |value: &Value| value.is_object() || value.is_null();
    let is_json_rpc = message["jsonrpc"] == "2.0";
    let is_response = has("result") || has("error");
    let is_well_formed = is_json_rpc
        && !is_response
        && is_object_or_absent(&params)
        && is_object_or_absent(&params["_meta"]);

    match (message["method"].as_str().filter(|_| is_well_formed), message.get("id")) {
        (Some(method), None) => Incoming::Notification { method: method.into(), params },
        (Some(method), Some(id)) if id.is_string() || id.is_number() => {
            Incoming::Request { id: id.clone(), method: method.into(), params }
        }
        // A notification is never answered, not even a malformed one.
        (_, None) if has("method") => Incoming::Ignored,
        _ if is_json_rpc && is_response && !has("method") => Incoming::Ignored,
        _ => {
            invalid(&message["id"], ErrorCode::InvalidRequest, "this is not a JSON-RPC 2.0 request")
        }
    }
}

fn invalid(id: &Value, code: ErrorCode, problem: impl ToString) -> Incoming {
    Incoming::Invalid { id: id.clone(), error: RpcError::new(code, problem) }
}
