#!/usr/bin/env python3
"""The Python peers that come from PyPI."""

import arrays
import cpu
import llama
import loops
import opencl
import products
import runtime
import runtime_models
import science
import tensors
import works
from protocol import Idiom, serve


def prepare(name: str, kind: str, rows: int, cols: int) -> list[Idiom]:
    if name == "opencl-cumsum":
        return opencl.running_sums(cols)
    if name.startswith("opencl-"):
        return opencl.idioms(int(name.removeprefix("opencl-")), rows)
    if name.startswith("science-"):
        return science.idioms(name.removeprefix("science-"), rows, cols)
    if name.startswith("routine-"):
        return arrays.idioms(name.removeprefix("routine-"), rows)
    if name.startswith("tensor-"):
        return tensors.with_numpy(name)
    if name.startswith("rows-"):
        return runtime.idioms(name, rows, cols)
    if name.startswith("llama-"):
        return llama.idioms(name.removeprefix("llama-"), rows, cols)
    if name.startswith("model-"):
        return runtime_models.idioms(name, rows, cols)
    if name.startswith("matmul-"):
        return products.idioms(name, kind, rows, cols)
    if name == "attention" or name.startswith("gradient-"):
        return cpu.gradient(rows, cols) if name == "gradient-formula" else []
    if name.startswith("loops-"):
        return loops.idioms(name.removeprefix("loops-"), rows, cols)
    return cpu.idioms(name, works.prepare(name, kind, rows, cols))


if __name__ == "__main__":
    serve(prepare)
