"""Serves the script over HTTP."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Protocol

from . import anthropic, augment, gemini, openai_chat, openai_responses
from .exchange import Answer, Json, Tool
from .script import Script

# Each trial has a network of its own, so the port is always free.
PORT = 8377
MODEL = "mock-model"


class Api(Protocol):
    def tools(self, request: Json) -> list[Tool]: ...
    def document(self, answer: Answer) -> Json: ...
    def events(self, answer: Answer) -> list[Json | str]: ...


APIS: dict[str, Api] = {
    "/chat/completions": openai_chat,
    "/responses": openai_responses,
    "/messages": anthropic,
    "/chat-stream": augment,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


def server_sent(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def serve(script: Script, log: Path) -> None:
    """Answers in the background until the process ends, and writes each request to `log`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path.partition("?")[0].endswith("/models"):
                self.send(json.dumps({"object": "list", "data": [{"id": MODEL, "object": "model"}]}))
            else:
                self.send_error(404)

        def do_POST(self) -> None:
            body, path = self.read_body(), self.path.partition("?")[0]
            api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
            if path == "/get-models":
                self.send(json.dumps(augment.models(MODEL)))
                return
            if api is None:
                self.send_error(404)
                return
            request = json.loads(body)
            self.log_message("%s", json.dumps(request))
            answer = script.answer(body, request.get("model", MODEL), api.tools(request))
            if request.get("stream") or ":stream" in path:
                self.send("".join(map(server_sent, api.events(answer))), "text/event-stream")
            else:
                self.send(json.dumps(api.document(answer)) + "\n")

        def read_body(self) -> str:
            if "Content-Length" in self.headers:
                return self.rfile.read(int(self.headers["Content-Length"])).decode(errors="replace")
            body = b""
            while size := int(self.rfile.readline().strip() or b"0", 16):
                body += self.rfile.read(size + len(b"\r\n"))[:size]
            self.rfile.readline()
            return body.decode(errors="replace")

        def send(self, text: str, content_type: str = "application/json") -> None:
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:
            with log.open("a") as file:
                file.write(format % args + "\n")

    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever, daemon=True).start()
