"""SciPy, NumPy, Reikna and PyOpenCL on the work of compare/science.rs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl.array
import scipy.fft
from opencl import context, queue
from protocol import Idiom
from pyopencl.algorithm import RadixSort
from reikna import cluda, fft
from reikna.core import Annotation, Parameter, Transformation, Type

FRAME, HOP = 1024, 512


def uniform(*shape: int) -> Any:
    x = np.arange(1, np.prod(shape) + 1, dtype="u8")
    for _ in range(3):
        x = (x ^ x >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (x >> np.uint64(40)).astype("f4").reshape(shape) / 2**24 - 0.5


def sound(count: int) -> tuple[Any, Any]:
    window = np.sin(np.pi * np.arange(FRAME) / FRAME) ** 2
    return (uniform(count) * 65535).astype("i2"), window.astype("f4")


def on_host(name: str, rows: int, cols: int) -> list[Callable[[], Any]]:
    if name == "spectrogram":
        samples, window = sound(cols)
        frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME)[::HOP]

        def terms() -> Any:
            return scipy.fft.rfft(frames * window, workers=-1, overwrite_x=True)

        def by_parts() -> Any:
            z = terms()
            return z.real**2 + z.imag**2

        def by_size() -> Any:
            sizes = np.abs(terms())
            return np.square(sizes, out=sizes)

        return [by_parts, by_size]
    if name == "fft":
        field = uniform(rows, 2 * cols).view("c8")
        return [lambda: scipy.fft.fft2(field, workers=-1)]
    x = uniform(rows, cols)
    line = x[0]

    def top() -> Any:
        places = np.argpartition(line, -50)[-50:]
        return line[places[np.argsort(-line[places])]]

    ways: dict[str, list[Callable[[], Any]]] = {
        "sort": [lambda: np.sort(x)],
        "top": [top],
        "median": [lambda: np.median(line)],
        "compress": [lambda: line[line > 0], lambda: np.compress(line > 0, line)],
        "histogram": [lambda: np.histogram(line, 100, (-0.5, 0.5))[0]],
    }
    return ways[name]


def on_device(column: str, run: Callable[[], Any], read: Callable[[], Any]) -> list[Idiom]:
    """Only the first result is brought to the host."""
    first = functools.cache(read)
    return [Idiom(column, run, lambda: (queue().finish(), first())[1])]


def with_reikna(name: str, rows: int, cols: int) -> list[Idiom]:
    thread = cluda.ocl_api().Thread(queue())
    if name == "fft":
        field = thread.to_device(uniform(rows, 2 * cols).view("c8"))
        terms, plan = thread.empty_like(field), fft.FFT(field).compile(thread)
        return on_device("Reikna", lambda: plan(terms, field), terms.get)
    # It has no real transform. The cast, the window and the power are fused into a complex one.
    samples, window = map(thread.to_device, sound(cols))
    frames = Type(np.complex64, ((cols - FRAME) // HOP + 1, FRAME))
    power = thread.array((frames.shape[0], FRAME // 2 + 1), np.float32)
    load = Transformation(
        [
            Parameter("frames", Annotation(frames, "o")),
            Parameter("samples", Annotation(samples, "i")),
            Parameter("window", Annotation(window, "i")),
        ],
        f"float x = ${{samples.load_idx}}(${{idxs[0]}} * {HOP} + ${{idxs[1]}});"
        "${frames.store_same}((float2)(x * ${window.load_idx}(${idxs[1]}), 0));",
        connectors=["frames"],
    )
    store = Transformation(
        [Parameter("power", Annotation(power, "o")), Parameter("terms", Annotation(frames, "i"))],
        f"float2 z = ${{terms.load_same}}; if (${{idxs[1]}} <= {FRAME // 2})"
        "${power.store_idx}(${idxs[0]}, ${idxs[1]}, z.x * z.x + z.y * z.y);",
        connectors=["terms"],
    )
    whole = fft.FFT(frames, axes=(1,))
    whole.parameter.input.connect(load, load.frames, samples=load.samples, window=load.window)
    whole.parameter.output.connect(store, store.terms, power=store.power)
    plan = whole.compile(thread)
    return on_device("Reikna", lambda: plan(power, samples, window), power.get)


def radix_sort(count: int) -> list[Idiom]:
    keys = pyopencl.array.to_device(queue(), ((uniform(count) + 0.5) * 2.0**32).astype("u4"))
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue()))
    idioms = []
    for bits in (2, 4):
        sort = RadixSort(context(), "uint *keys", "keys[i]", ["keys"], bits_at_a_time=bits)

        def run(sort: Any = sort) -> Any:
            return sort(keys, allocator=pool)[0][0]

        idioms += on_device("PyOpenCL", run, run().get)
    return idioms


def idioms(name: str, rows: int, cols: int) -> list[Idiom]:
    if name == "opencl-sort":
        return radix_sort(cols)
    if name.startswith("opencl-"):
        return with_reikna(name.removeprefix("opencl-"), rows, cols)
    column = "SciPy" if name in ("spectrogram", "fft") else "NumPy"
    return [Idiom(column, run, functools.cache(run)) for run in on_host(name, rows, cols)]
