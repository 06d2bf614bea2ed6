"""Provider usage objects as `Usage`."""

from trajlake.transforms.jsonio import Json, JsonObject
from trajlake.transforms.model import Usage
from trajlake.transforms.values import as_count, as_number, as_object


def read_usage(value: Json) -> Usage:
    """Read Anthropic's, OpenAI's (chat and Responses) or Codex's usage object."""
    usage = as_object(value)
    if not usage:
        return Usage()
    inputs = as_object(usage.get("input_tokens_details") or usage.get("prompt_tokens_details"))
    outputs = as_object(
        usage.get("output_tokens_details") or usage.get("completion_tokens_details")
    )
    cache_read = _first(usage, "cache_read_input_tokens")
    cache_write = _first(usage, "cache_creation_input_tokens")
    input_tokens = _first(usage, "prompt_tokens")
    if input_tokens is None and (input_tokens := _first(usage, "input_tokens")) is not None:
        # Only Anthropic's `input_tokens` leaves the cache out, and only it uses these two names.
        input_tokens += (cache_read or 0) + (cache_write or 0)
    if cache_read is None:
        cache_read = _first(usage | inputs, "cached_input_tokens", "cached_tokens")
    if cache_read is None:
        cache_read = _first(usage, "prompt_cache_hit_tokens")
    if cache_write is None:
        cache_write = _first(usage | inputs, "cache_write_input_tokens", "cache_write_tokens")
    return Usage(
        input_tokens,
        cache_read,
        cache_write,
        _first(usage, "output_tokens", "completion_tokens"),
        _first(usage | outputs, "reasoning_output_tokens", "reasoning_tokens", "thinking_tokens"),
        as_number(usage.get("cost_usd", usage.get("cost"))),
    )


def _first(source: JsonObject, *keys: str) -> int | None:
    for key in keys:
        if (count := as_count(source.get(key))) is not None:
            return count
    return None
