"""OpenAI's Chat Completions protocol."""

import json
import time

from .exchange import Answer, Json, Tool


def tools(request: Json) -> list[Tool]:
    functions = [tool["function"] for tool in request.get("tools") or [] if "function" in tool]
    return [Tool(function["name"], function.get("parameters", {})) for function in functions]


def document(answer: Answer) -> Json:
    message: Json = {"role": "assistant", "content": answer.text}
    if answer.calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(answer.calls)
        ]
    prompt_tokens = answer.usage.input + answer.usage.cached
    return {
        "id": f"chatcmpl-{answer.number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": answer.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if answer.calls else "stop"}],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": answer.usage.output,
            "total_tokens": prompt_tokens + answer.usage.output,
            "prompt_tokens_details": {"cached_tokens": answer.usage.cached},
        },
    }


def events(answer: Answer) -> list[Json | str]:
    whole = document(answer)
    (choice,), usage = whole.pop("choices"), whole.pop("usage")

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return whole | {"object": "chat.completion.chunk", "choices": choices}

    return [
        chunk({"role": "assistant", "content": answer.text}),
        *(chunk({"tool_calls": [call]}) for call in choice["message"].get("tool_calls", [])),
        chunk({}, choice["finish_reason"]) | {"usage": usage},
        "[DONE]",
    ]
