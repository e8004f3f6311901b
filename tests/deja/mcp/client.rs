use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Background, Home, eventually};

/// Talks to a running `deja mcp`. Every line that it reads must be a JSON-RPC message.
pub struct Client {
    server: Background,
    replies: BufReader<ChildStdout>,
    requests: u32,
}

impl Client {
    /// Without a handshake.
    pub fn start(home: &Home) -> Self {
        let mut server =
            home.deja(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        Self { server: Background(server), replies, requests: 0 }
    }

    pub fn initialized(home: &Home) -> Self {
        let mut client = Self::start(home);
        client.initialize("2024-11-05");
        client
    }

    /// The handshake. Returns what the server says of itself.
    pub fn initialize(&mut self, version: &str) -> Value {
        let hello = json!({
            "protocolVersion": version,
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        });
        let server = self.request("initialize", hello)["result"].take();
        assert_eq!(server["serverInfo"]["name"], "deja");
        self.send(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
        server
    }

    pub fn send(&mut self, line: &str) {
        self.server.0.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params});
        self.send(&request.to_string());
        let reply = self.receive();
        assert_eq!(reply["id"], self.requests, "{reply}");
        reply
    }

    /// The text of a reply or of a tool's error.
    #[track_caller]
    pub fn try_call(&mut self, tool: &str, arguments: &Value) -> Result<String, String> {
        let result =
            &self.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"];
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    /// A call that must succeed. On a busy machine it asks again, as the server tells it to.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let mut reply = Ok(String::new());
        eventually("the server has caught up", || {
            reply = self.try_call(tool, &arguments);
            !reply.as_ref().unwrap_or_else(|error| error).contains("Ask again")
        });
        reply.unwrap()
    }

    /// Closes the server's input, and returns the rest of its output once it has ended well.
    pub fn finish(mut self) -> Vec<String> {
        drop(self.server.0.stdin.take());
        let rest = self.replies.lines().map(Result::unwrap).collect();
        assert!(self.server.0.wait().unwrap().success());
        rest
    }
}
