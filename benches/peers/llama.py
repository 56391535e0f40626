"""llama.cpp, built for this processor, on the files that compare/models/llama.rs reads."""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import llama_cpp
import numpy as np
from protocol import Idiom


@lru_cache(maxsize=2)
def load(file: str, flash_attention: bool) -> Any:
    threads = len(os.sched_getaffinity(0))
    return llama_cpp.Llama(
        f"{os.environ['FUSEMAT_GGUF']}/{file}.gguf",
        n_ctx=256,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash_attention,
        use_mmap=False,
        verbose=False,
    )


def idiom(model: Any, past: int, length: int) -> Idiom:
    """Calls the C interface, which leaves out the bookkeeping of the Python class."""
    memory = llama_cpp.llama_get_memory(model.ctx)

    def extender(first: int, end: int) -> Callable[[], None]:
        tokens = [(place * 7919 + 13) % 49_000 for place in range(first, end)]
        array = (llama_cpp.llama_token * len(tokens))(*tokens)

        def extend() -> None:
            llama_cpp.llama_memory_seq_rm(memory, 0, first, -1)
            if llama_cpp.llama_decode(model.ctx, llama_cpp.llama_batch_get_one(array, len(array))):
                raise RuntimeError("llama_decode failed")

        return extend

    def logits() -> Any:
        last = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return np.ctypeslib.as_array(last, (model.n_vocab(),))

    extender(0, max(past, 1))()
    return Idiom("llama.cpp", extender(past, length), logits)


def idioms(file: str, past: int, length: int) -> list[Idiom]:
    return [idiom(load(file, flash), past, length) for flash in (False, True)]
