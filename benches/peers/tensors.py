"""NumPy's side of compare/tensors.rs."""

from typing import Any

import numpy as np
from protocol import Idiom
from works import operand


def tensor(which: int, *sizes: int) -> Any:
    return operand("f32", which, 1, int(np.prod(sizes))).reshape(sizes)


def factors(name: str) -> tuple[Any, Any]:
    count, rows, inner, cols = map(int, name.split("-")[2:])
    return tensor(0, count, rows, inner), tensor(1, count, inner, cols)


def with_numpy(name: str) -> list[Idiom]:
    _, work, *sizes = name.split("-")
    if work.startswith("permute"):
        turned = tensor(0, *map(int, sizes)).transpose([*map(int, work.removeprefix("permute"))])
        y = np.ascontiguousarray(turned)
        return [Idiom("NumPy", lambda: np.copyto(y, turned), lambda: y)]
    if work == "products":
        a, b = factors(name)
        y = a @ b
        return [Idiom("NumPy", lambda: np.matmul(a, b, out=y), lambda: y)]
    return []
