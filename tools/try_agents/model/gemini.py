"""Google's Gemini protocol."""

from .exchange import Answer, Json, Tool


def tools(request: Json) -> list[Tool]:
    functions = [it for tool in request.get("tools") or [] for it in tool.get("functionDeclarations", [])]
    return [Tool(it["name"], it.get("parametersJsonSchema") or it.get("parameters", {})) for it in functions]


def document(answer: Answer) -> Json:
    calls = [{"functionCall": {"id": it.id, "name": it.tool.name, "args": it.arguments}} for it in answer.calls]
    content = {"role": "model", "parts": [{"text": answer.text}, *calls]}
    prompt_tokens = answer.usage.input + answer.usage.cached
    return {
        "responseId": f"response-{answer.number}",
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": prompt_tokens,
            "cachedContentTokenCount": answer.usage.cached,
            "candidatesTokenCount": answer.usage.output,
            "totalTokenCount": prompt_tokens + answer.usage.output,
        },
    }


def events(answer: Answer) -> list[Json | str]:
    return [document(answer)]
