"""The protocol between Auggie and Augment's own service."""

import json

from .exchange import Answer, Json, Tool

TEXT, TOOL_USE, TOKEN_USAGE = 0, 5, 10
END_TURN, TOOL_USE_REQUESTED = 1, 3


def models(name: str) -> Json:
    model = {"name": name, "suggested_prefix_char_count": 0, "suggested_suffix_char_count": 0}
    return {"default_model": name, "models": [model], "languages": [], "feature_flags": {}}


def tools(request: Json) -> list[Tool]:
    return [Tool(it["name"], json.loads(it["input_schema_json"])) for it in request.get("tool_definitions") or []]


def document(answer: Answer) -> Json:
    uses = [
        {"tool_use_id": it.id, "tool_name": it.tool.name, "input_json": json.dumps(it.arguments)} for it in answer.calls
    ]
    usage = {
        "input_tokens": answer.usage.input,
        "output_tokens": answer.usage.output,
        "cache_read_input_tokens": answer.usage.cached,
        "cache_creation_input_tokens": 0,
    }
    nodes: list[Json] = [
        {"type": TEXT, "content": answer.text},
        *({"type": TOOL_USE, "content": "", "tool_use": use} for use in uses),
        {"type": TOKEN_USAGE, "content": "", "token_usage": usage},
    ]
    return {
        "text": answer.text,
        "nodes": [node | {"id": number} for number, node in enumerate(nodes, 1)],
        "stop_reason": TOOL_USE_REQUESTED if uses else END_TURN,
    }


def events(answer: Answer) -> list[Json | str]:
    return [document(answer)]
