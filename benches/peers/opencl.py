"""PyOpenCL's `ElementwiseKernel` on the statements of compare/gpu.rs, and its scan."""

import functools

import numpy as np
import pyopencl as cl
import pyopencl.array
from protocol import Idiom
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.scan import GenericScanKernel
from works import operand

BODIES = [
    "y[i] *= s",
    "y[i] = a[i]*s + b[i]",
    "y[i] = (a[i]*b[i] + c[i])*(a[i] - b[i]) + c[i]*s + a[i]",
    "y[i] = 1.0f/(exp(-a[i]) + 1.0f)",
    "y[i] = y[i]*y[i] - b[i]",
    "y[i] = a[i] > 0.0f ? a[i] : a[i]*s",
    "q[i] = convert_uchar_sat(p[i]*s + 200.0f)",
    # It takes no pitched arrays.
    None,
    "y[i] = a[i]*s + b[i]",
]
PARAMETERS = "float *y, float *a, float *b, float *c, unsigned char *q, unsigned char *p, float s"


@functools.cache
def context() -> cl.Context:
    """It is kept here, since on Intel's runtime a queue does not keep its context valid."""
    return cl.Context(cl.get_platforms()[0].get_devices()[:1])


@functools.cache
def queue() -> cl.CommandQueue:
    return cl.CommandQueue(context())


def finish() -> list[float]:
    queue().finish()
    return [0.0]


def idioms(index: int, n: int) -> list[Idiom]:
    if (body := BODIES[index]) is None:
        return []
    kinds = [("f32", 0), ("f32", 0), ("f32", 1), ("f32", 2), ("u8", 1), ("u8", 1)]
    arrays = [pyopencl.array.to_device(queue(), operand(*kind, n, n)) for kind in kinds]
    kernel = ElementwiseKernel(context(), PARAMETERS, body)
    return [Idiom("PyOpenCL", lambda: kernel(*arrays, np.float32(-1)), finish)]


def running_sums(count: int) -> list[Idiom]:
    terms = pyopencl.array.to_device(queue(), operand("f32", 0, 1, count).ravel())
    sums = pyopencl.array.empty_like(terms)
    kernel = GenericScanKernel(
        context(),
        np.float32,
        arguments="__global const float *terms, __global float *sums",
        input_expr="terms[i]",
        scan_expr="a + b",
        neutral="0",
        output_statement="sums[i] = item;",
    )
    return [Idiom("PyOpenCL", lambda: kernel(terms, sums), finish)]
