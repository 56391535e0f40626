"""PyTorch, in a process of its own: its build for CPUs comes with another Python."""

import torch
from protocol import Idiom, serve
from tensors import factors

THREADS = torch.get_num_threads()


def prepare(name: str, _kind: str, _rows: int, _cols: int) -> list[Idiom]:
    if not name.startswith("tensor-products"):
        return []
    a, b = map(torch.from_numpy, factors(name))
    y = a @ b

    def on(threads: int) -> Idiom:
        def run() -> None:
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            torch.bmm(a, b, out=y)

        return Idiom("PyTorch", run, y.numpy)

    return [on(1), on(THREADS)]


if __name__ == "__main__":
    serve(prepare)
