"""PyTorch, in a process of its own: its build for CPUs comes with another Python."""

from collections.abc import Callable
from typing import Any

import gradients
import pytorch_models
import rows
import torch
from protocol import Idiom, serve
from tensors import factors

THREADS = torch.get_num_threads()


def forms(name: str, *dims: int) -> list[Callable[[], Any]]:
    """Each way to do the work, which returns its result."""
    if name.startswith("tensor-products"):
        a, b = map(torch.from_numpy, factors(name))
        product = a @ b
        return [lambda: torch.bmm(a, b, out=product)]
    if name == "attention":
        q, k, v, _ = map(torch.tensor, gradients.heads(*dims))
        return [lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)]
    if not name.startswith("rows-"):
        return []
    x, *others = map(torch.from_numpy, rows.inputs(name, *dims))
    if name == "rows-norm":
        return [lambda: torch.layer_norm(x, dims[1:], *others)]
    y, mask = torch.empty_like(x), others[0]
    return [
        lambda: torch.softmax(x + mask, 1),
        lambda: torch.softmax(torch.add(x, mask, out=y), 1, out=y),
    ]


def on(threads: int, form: Callable[[], Any]) -> Idiom:
    latest = [form()]

    def run() -> None:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        latest[0] = None
        latest[0] = form()

    return Idiom("PyTorch", run, lambda: latest[0].numpy())


def prepare(name: str, _kind: str, *dims: int) -> list[Idiom]:
    torch.set_num_threads(THREADS)
    with_gradients = torch.inference_mode(False)
    if name == "gradient-resnet":
        step = with_gradients(pytorch_models.resnet_step)
        layouts = torch.contiguous_format, torch.channels_last
        return [on(THREADS, with_gradients(step(*dims, layout))) for layout in layouts]
    if name.startswith("gradient-"):
        return [on(THREADS, with_gradients(with_gradients(gradients.form)(name, *dims)))]
    if name in ("model-gpt2", "model-resnet"):
        return [on(THREADS, form) for form in pytorch_models.forms(name, *dims)]
    return [on(threads, form) for form in forms(name, *dims) for threads in (1, THREADS)]


if __name__ == "__main__":
    with torch.inference_mode():
        serve(prepare)
