"""OpenAI's Responses protocol."""

import json
import time

from .exchange import Answer, Call, Json, Tool


def tools(request: Json) -> list[Tool]:
    # Codex puts its tools into an input item for some models.
    lists = [request, *(item for item in request.get("input", []) if isinstance(item, dict))]
    found: list[Tool] = []
    for tool in (tool for holder in lists for tool in holder.get("tools") or [] if "name" in tool):
        namespace = tool["name"] if "tools" in tool else None
        found += (Tool(it["name"], it.get("parameters") or {}, namespace) for it in tool.get("tools", [tool]))
    return found


def call_item(call: Call) -> Json:
    item = {"id": f"fc_{call.id}", "call_id": call.id, "name": call.tool.name, "status": "completed"}
    if call.tool.namespace:
        item["namespace"] = call.tool.namespace
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def document(answer: Answer) -> Json:
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    message = {"id": f"msg_{answer.number}", "type": "message", "role": "assistant", "status": "completed"}
    input_tokens = answer.usage.input + answer.usage.cached
    return {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": int(time.time()),
        "model": answer.model,
        "status": "completed",
        "output": [message | {"content": content}, *map(call_item, answer.calls)],
        "usage": {
            "input_tokens": input_tokens,
            "input_tokens_details": {"cached_tokens": answer.usage.cached},
            "output_tokens": answer.usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input_tokens + answer.usage.output,
        },
    }


def events(answer: Answer) -> list[Json | str]:
    whole = document(answer)
    stream: list[Json] = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        is_message = item["type"] == "message"
        added = item | {"content": []} if is_message else item
        stream.append(place | {"type": "response.output_item.added", "item": added})
        if is_message:
            stream.append(place | {"type": "response.output_text.delta", "delta": answer.text})
        stream.append(place | {"type": "response.output_item.done", "item": item})
    stream.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(stream)]
