"""Both models in PyTorch. GPT-2 is written by hand, which is quicker than the transformers library."""

import os
from collections.abc import Callable
from typing import Any

import models
import timm
import torch
from models import HEADS, WIDTH
from torch.nn import functional

Form = Callable[[], Any]


def gpt2(past: int, length: int, layout: str) -> Form:
    """The weights lie as they are stored, or transposed, or as MKL packs them for so many rows."""
    weights = {name: torch.as_tensor(array) for name, array in models.weights("gpt2").items()}
    rows, tokens = length - past, torch.as_tensor(models.tokens(length))
    caches = [torch.zeros(2, 1, HEADS, length, WIDTH // HEADS) for _ in models.layers(weights)]

    def linear(name: str) -> Callable[[Any], Any]:
        weight, bias = weights[f"{name}.weight"].T, weights[f"{name}.bias"]
        weight = weight if layout == "stored" else weight.contiguous()
        if layout == "packed":
            packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
            return lambda x: torch.ops.mkl._mkl_linear(x, packed, weight, bias, rows)
        return lambda x: functional.linear(x, weight, bias)

    def norm(x: Any, name: str) -> Any:
        return torch.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"])

    parts = ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
    layers = [[linear(f"h.{index}.{part}") for part in parts] for index in range(len(caches))]

    def extend(first: int, end: int) -> Any:
        x = weights["wte.weight"][tokens[first:end]] + weights["wpe.weight"][first:end]
        for index, (attend, project, widen, narrow) in enumerate(layers):
            qkv = attend(norm(x, f"h.{index}.ln_1")).view(1, len(x), 3, HEADS, -1)
            qkv, cache = qkv.permute(2, 0, 3, 1, 4), caches[index][..., :end, :]
            cache[..., first:, :] = qkv[1:]
            mixed = functional.scaled_dot_product_attention(qkv[0], *cache, is_causal=first == 0)
            x += project(mixed.transpose(1, 2).reshape(x.shape))
            x += narrow(functional.gelu(widen(norm(x, f"h.{index}.ln_2")), approximate="tanh"))
        return functional.linear(norm(x[-1:], "ln_f"), weights["wte.weight"])

    extend(0, max(past, 1))
    return lambda: extend(past, length)


def resnet(count: int, elements: int) -> list[Form]:
    """Traced and frozen, with channels last and in oneDNN's own layout."""
    model = timm.create_model("resnet18", checkpoint_path=os.environ["FUSEMAT_RESNET"]).eval()
    x = torch.from_numpy(models.images(count, elements))
    blocked = torch.jit.optimize_for_inference(torch.jit.trace(model, x))
    last = x.contiguous(memory_format=torch.channels_last)
    frozen = torch.jit.freeze(torch.jit.trace(model.to(memory_format=torch.channels_last), last))
    return [lambda: blocked(x), lambda: frozen(last)]


def forms(name: str, first: int, second: int) -> list[Form]:
    if name == "model-resnet":
        return resnet(first, second)
    return [gpt2(first, second, layout) for layout in ("stored", "transposed", "packed")]


def resnet_step(count: int, elements: int, layout: Any) -> Form:
    """A step of SGD with momentum, which gives the loss."""
    model = timm.create_model("resnet18", checkpoint_path=os.environ["FUSEMAT_RESNET"])
    model = model.to(memory_format=layout).train()
    x = torch.tensor(models.images(count, elements)).contiguous(memory_format=layout)
    sgd = torch.optim.SGD(model.parameters(), lr=1e-7, momentum=0.9, fused=True)

    def step() -> Any:
        sgd.zero_grad()
        loss = functional.cross_entropy(model(x), torch.arange(count))
        loss.backward()
        sgd.step()
        return loss.detach()

    return step
