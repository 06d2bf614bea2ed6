"""Loads the tokenizer that a lake counts with."""

import os
from functools import cache

from trajlake.errors import UsageError, cause_of, missing_extra
from trajlake.transforms.tokens import BUILT_IN_TOKENIZERS, TokenCounter, built_in_counter


@cache
def load_counter(name: str, threads: int = 1) -> TokenCounter:
    """A built-in encoding, a tokenizer.json, or a model on the Hugging Face Hub."""
    if name in BUILT_IN_TOKENIZERS:
        return built_in_counter(name, threads)
    if "/" not in name and not os.path.isfile(name):
        raise UsageError(
            f"no tokenizer {name!r}: give {' or '.join(BUILT_IN_TOKENIZERS)}, "
            "a tokenizer.json, or OWNER/MODEL on the Hugging Face Hub"
        )
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise missing_extra("tokenizers", f"the tokenizer {name}") from None
    load = Tokenizer.from_file if os.path.isfile(name) else Tokenizer.from_pretrained
    try:
        tokenizer = load(name).compile()
    except Exception as error:  # the Hub's client has many kinds
        raise UsageError(f"cannot load the tokenizer {name}: {cause_of(error)}") from None

    def count(texts: list[str]) -> list[int]:
        encodings = tokenizer.encode_batch(
            texts,
            add_special_tokens=False,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        )
        return [len(encoding.ids) for encoding in encodings]

    return count
