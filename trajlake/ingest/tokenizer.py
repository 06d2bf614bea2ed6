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
    try:
        tokenizer = (Tokenizer.from_file if os.path.isfile(name) else Tokenizer.from_pretrained)(
            name
        )
    except Exception as error:  # the library raises plain exceptions
        raise UsageError(f"cannot load the tokenizer {name}: {cause_of(error)}") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True

    def count(texts: list[str]) -> list[int]:
        return [len(each) for each in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    return count
