"""Times PyTorch and CuPy for compare/cuda.rs, on the statements of compare/gpu.rs.

Each line of input is `peer statement n count`. The answer is the seconds taken, or `-`.
"""

import functools
import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

S = -1.0

# (library, y, a, b, c, p): each works in place or returns its result, whichever is faster for it.
Statement = Callable[[Any, Any, Any, Any, Any, Any], Any]


def scale(_: Any, y: Any, *__: Any) -> None:
    y *= S


def update(_: Any, y: Any, __: Any, b: Any, *___: Any) -> None:
    y *= y
    y -= b


def pitched(_: Any, y: Any, a: Any, *__: Any) -> None:
    y += a * S


def to_bytes(xp: Any, *operands: Any) -> Any:
    clipped = xp.clip(convert(xp, operands[-1], xp.float32) * S + 200.0, 0.0, 255.0)
    return convert(xp, clipped, xp.uint8)


def convert(xp: Any, x: Any, dtype: Any) -> Any:
    return x.to(dtype) if xp.__name__ == "torch" else x.astype(dtype)


STATEMENTS: list[Statement] = [
    scale,
    lambda xp, y, a, b, c, p: a * S + b,
    lambda xp, y, a, b, c, p: (a * b + c) * (a - b) + c * S + a,
    lambda xp, y, a, b, c, p: xp.sigmoid(a) if xp.__name__ == "torch" else 1 / (xp.exp(-a) + 1),
    update,
    lambda xp, y, a, b, c, p: xp.where(a > 0, a, a * S),
    to_bytes,
    pitched,
    lambda xp, y, a, b, c, p: a * S + b,
]


@functools.lru_cache(maxsize=4)
def prepare(peer: str, index: int, n: int) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Returns the statement, ready to call, and the wait for the device."""
    torch = "torch" in peer.lower()
    xp = importlib.import_module("torch" if torch else "cupy")

    def noise(low: float) -> Any:
        unit = xp.rand(n, n, device="cuda") if torch else xp.random.rand(n, n, dtype=xp.float32)
        return unit * 0.5 + low

    y, a, b, c = noise(-0.25), noise(-0.25), noise(0.0), noise(0.5)
    operands = (y, a, b, c, convert(xp, b * 512, xp.uint8))
    if STATEMENTS[index] is pitched:
        operands = (y[1:-1, 1:-1], *(x[:-2, :-2] for x in operands[1:]))

    def statement(y: Any, a: Any, b: Any, c: Any, p: Any) -> Any:
        return STATEMENTS[index](xp, y, a, b, c, p)

    run: Callable[..., Any] = statement
    if peer == "torch.compile":
        xp.compiler.reset()
        run = xp.compile(statement, dynamic=False)
    elif peer == "cupy.fuse":
        run = xp.fuse(statement)
    wait = xp.cuda.synchronize if torch else xp.cuda.runtime.deviceSynchronize
    return functools.partial(run, *operands), wait


def measure(peer: str, index: int, n: int, count: int) -> float:
    run, wait = prepare(peer, index, n)
    wait()
    start = time.perf_counter()
    for _ in range(count):
        run()
    wait()
    return time.perf_counter() - start


def main() -> None:
    for line in sys.stdin:
        peer, index, n, count = line.split()
        try:
            print(measure(peer, int(index), int(n), int(count)), flush=True)
        except Exception as error:  # noqa: BLE001 - a peer that fails only loses its cell
            print(f"{peer} is left out: {error}", file=sys.stderr)
            print("-", flush=True)


if __name__ == "__main__":
    main()
