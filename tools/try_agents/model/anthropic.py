"""Anthropic's Messages protocol."""

import json

from .exchange import Answer, Json, Tool


def tools(request: Json) -> list[Tool]:
    return [Tool(tool["name"], tool.get("input_schema", {})) for tool in request.get("tools") or []]


def document(answer: Answer) -> Json:
    calls = [{"type": "tool_use", "id": it.id, "name": it.tool.name, "input": it.arguments} for it in answer.calls]
    # This protocol alone counts writes to the cache apart, and deja must add them to the input.
    written = answer.usage.input // 4
    return {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [{"type": "text", "text": answer.text}, *calls],
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": answer.usage.input - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": answer.usage.cached,
            "output_tokens": answer.usage.output,
        },
    }


def events(answer: Answer) -> list[Json | str]:
    whole = document(answer)
    start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    stream: list[Json | str] = [{"type": "message_start", "message": start}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        stream += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    return [*stream, {"type": "message_delta", "delta": end, "usage": whole["usage"]}, {"type": "message_stop"}]
