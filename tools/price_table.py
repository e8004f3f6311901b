"""Writes deja's price table to standard output, from the data of genai-prices. See scripts/update-prices."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Where two have a model of the same name, the earlier one's price is used.
MAKERS = [
    "anthropic",
    "openai",
    "google",
    "x-ai",
    "deepseek",
    "mistral",
    "moonshotai",
    "zhipuai",
    "minimax",
    "meta",
    "cohere",
    "cursor",
    "cerebras",
    "fireworks",
    "cloudflare",
    "databricks",
]
TOKENS = ["input", "output", "cache_read", "cache_write", "cache_write_1h"]


def patterns(rule: Json) -> list[str]:
    """A rule of genai-prices as names in which `*` stands for any text."""
    [(kind, value)] = rule.items()
    match kind:
        case "or":
            return [pattern for each in value for pattern in patterns(each)]
        case "and":
            # The second part only rules out models for speech, which no coding agent uses.
            return patterns(value[0])
        case "regex":
            return regex_patterns(value)
        case _:
            form = {"equals": "{}", "starts_with": "{}*", "ends_with": "*{}", "contains": "*{}*"}[kind]
            return [form.format(value.lower())]


def regex_patterns(regex: str) -> list[str]:
    """The data's regular expressions only allow for a date or a release number after a name."""
    if "[-@]" in regex:
        return [pattern for mark in "-@" for pattern in regex_patterns(regex.replace("[-@]", mark))]
    if regex.endswith(r"\d"):
        return [pattern for digit in "012" for pattern in regex_patterns(f"{regex[:-2]}{digit}*$")]
    dated = regex.replace(r"\d{4}-\d{2}-\d{2}", "20*").replace(r"\d{8}", "20*")
    if not re.fullmatch(r"\^([\w/@=*-]|\\[.\[\]])+\$", dated):
        sys.exit(f"cannot turn {regex} into a pattern")
    return [dated[1:-1].replace("\\", "").lower()]


def rate(price: Any, above: int) -> Any:
    if not isinstance(price, dict):
        return price
    reached = [tier for tier in price["tiers"] if tier["start"] <= above]
    return max(reached, key=lambda tier: tier["start"])["price"] if reached else price["base"]


def rows(model: Json, names: list[str]) -> Iterator[Json]:
    """One row for each period and each length of prompt, with the general ones first."""
    periods = model["prices"] if isinstance(model["prices"], list) else [{"prices": model["prices"]}]
    for period in periods:
        prices = {name: period["prices"][f"{name}_mtok"] for name in TOKENS if f"{name}_mtok" in period["prices"]}
        if "input" not in prices or "output" not in prices:
            continue
        constraint = period.get("constraint", {})
        row: Json = {"model": names}
        if "start_date" in constraint:
            row["since"] = constraint["start_date"]
        if "start_time" in constraint:
            row["hours"] = [constraint[end].removesuffix("Z") for end in ("start_time", "end_time")]
        tiers = {tier["start"] for price in prices.values() if isinstance(price, dict) for tier in price["tiers"]}
        for above in sorted({0, *tiers}):
            rates = {name: rate(price, above) for name, price in prices.items()}
            yield row | ({"above": above} if above else {}) | rates


def is_wanted(provider: str, name: str) -> bool:
    match provider:
        case "google":
            return "claude" not in name
        case "openrouter":
            # Without its maker's prefix, the name may be that of a model on the user's own machine.
            return "/" in name and not name.endswith(":free")
        case "cerebras":
            return name.startswith("cerebras")
        case _:
            return True


def main() -> None:
    providers = {provider["id"]: provider for provider in json.loads(Path(sys.argv[1]).read_bytes())}
    # In genai-prices the first model that matches wins, and in deja's table the last.
    for provider in reversed([*MAKERS, "openrouter"]):
        for model in reversed(providers[provider]["models"]):
            names = [name for name in dict.fromkeys(patterns(model["match"])) if is_wanted(provider, name)]
            if names and model.get("prices"):
                for row in rows(model, names):
                    print(json.dumps(row, separators=(",", ":")))
    print('{"model":["*:free"],"input":0,"output":0}')


if __name__ == "__main__":
    main()
